"""The whole study: which experiments run on which data sets."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from stabkit import catalog, io, options
from stabkit.challenge import evaluation, paper
from stabkit.challenge.bench import Bench, Trial
from stabkit.challenge.evaluation import KEYS
from stabkit.challenge.models.base import require_nets
from stabkit.challenge.presets import FEATURES, MODELS, NEED_NETS, Preset

_CHEAP = ("forest", "boosted-trees", "l1-logistic")
_EVERYWHERE = {*product(("sel", "forest"), _CHEAP), ("forest", "bayes-logistic")}
_ALSO = {"madelon": ("forest-small", "bayes-net")}  # where neither a line nor trees can compete
_LARGE, _LARGE_FOLDS = ("dorothea", "madelon"), 3
_DECISIONS_TO_CHOOSE = 300  # with fewer, the luck of the folds outweighs the gaps between pairs


def open_benches(dataset: Any, label: str | None = None, **settings: Any) -> list[Bench]:
    """A bench for each of some catalog names, or for one file. `settings` are those of `Bench`."""
    names = options.items(dataset)
    sources = names if names and set(names) <= set(catalog.NAMES) else [dataset]
    return [Bench(io.open_data(source, label), **settings) for source in sources]


def checked(features: Any, models: Any) -> tuple[list[str], list[str]]:
    """The names of feature sets and models, given as lists, as text or as "all"."""
    features = options.choices("feature set", FEATURES if features == "all" else features, FEATURES)
    models = options.choices("model", MODELS if models == "all" else models, MODELS)
    if needy := [name for name in (*models, *features) if name in NEED_NETS]:
        require_nets(needy[0])
    return features, models


def among(benches: Sequence[Bench], *names: str) -> list[Bench]:
    """The benches with these names, or failing those the first."""
    return [bench for bench in benches if bench.name in names] or [benches[0]]


def fold_count(bench: Bench, folds: int) -> int:
    """`folds`, but fewer on the paper's two largest sets unless the effort is "full"."""
    folds = options.whole_number("folds", folds, least=2)
    cut = bench.preset.dataset in _LARGE and bench.preset.effort != "full"
    return min(folds, _LARGE_FOLDS) if cut else folds


def validation(benches: Sequence[Bench], features: list[str], models: list[str]) -> pd.DataFrame:
    """`validate` on every bench, beside the paper's test error where it has one."""
    tables = [evaluation.validate(bench, features, models) for bench in benches]
    return pd.concat(tables).merge(paper.errors(), "left", KEYS)


def cross_validation(
    benches: Sequence[Bench], features: list[str], models: list[str], folds: int
) -> pd.DataFrame:
    """Honest cross-validation on all labelled rows, and for the cheap models the leaky kind too.

    Arcene, and data that the paper does not have, get every pair of feature set and model.
    """
    tables = []
    for bench in benches:
        pairs, count = _candidates(features, models), fold_count(bench, folds)
        if bench.preset.dataset not in ("arcene", None):
            planned = {*_EVERYWHERE, _ALSO.get(bench.name)}
            pairs = [pair for pair in pairs if pair in planned] or pairs
        cheap = [pair for pair in pairs if pair[1] in _CHEAP] or pairs
        honest = evaluation.cross_validate(bench, pairs, count)
        leaky = evaluation.optimism(bench, cheap, count)
        tables.append(honest.merge(leaky[[*KEYS, "leaky_ber", "leaky_auc", "optimism"]], "left"))
    return pd.concat(tables, ignore_index=True)


def training_choice(
    benches: Sequence[Bench], features: list[str], models: list[str], folds: int
) -> pd.DataFrame:
    """Every pair, best first by cross-validation on the training rows, and its validation BER."""
    ranked = []
    for bench in benches:
        pairs, count = _candidates(features, models), fold_count(bench, folds)
        enough = math.ceil(_DECISIONS_TO_CHOOSE / len(bench.holdout.train))
        repeats = 1 if bench.preset.effort == "quick" else enough
        inner = evaluation.training_errors(bench, pairs, count, repeats)
        ranked.append(inner.sort_values(["ber", "auc"], ascending=[True, False], kind="stable"))
    inner = pd.concat(ranked).drop(columns="auc").rename(columns={"ber": "training_ber"})
    outer = validation(benches, features, models)[[*KEYS, "ber", "ber_low", "ber_high"]]
    return inner.merge(outer, on=KEYS)


def shuffled_labels(bench: Bench, models: list[str], folds: int, shuffles: int) -> pd.DataFrame:
    """`optimism` of SEL once the labels are shuffled, when the truth is a BER of 50."""
    rng, tables = np.random.default_rng(bench.seed), []
    pairs = [("sel", model) for model in models if model in _CHEAP]
    for shuffle in range(1, options.whole_number("shuffles", shuffles) + 1):
        noise = bench.like(bench.source.with_labels(rng.permutation(bench.source.y)))
        table = evaluation.optimism(noise, pairs or [("sel", models[0])], folds)
        tables.append(table.assign(shuffle=shuffle))
    return pd.concat(tables, ignore_index=True)


def fitting_times(bench: Bench, models: list[str]) -> pd.DataFrame:
    """Table 2: CPU seconds on SEL, at the paper's uncut settings unless the effort is "quick"."""
    preset = Preset(bench.preset.dataset, "quick" if bench.preset.effort == "quick" else "full")
    timed = [model for model in paper.SECONDS if model in models] or models
    rows = []
    for model in timed:
        fit = bench.fit(Trial(model, "sel", bench.holdout, settings=preset.settings(model, "sel")))
        rows.append(
            {
                "dataset": bench.name,
                "model": model,
                "members": int(fit.sizes[-1]),
                "epochs_run": float(fit.details.get("epochs_run", np.nan)),
                "seconds": fit.seconds,
                "paper_seconds": paper.SECONDS.get(model) if bench.name == "arcene" else None,
            }
        )
    return pd.DataFrame(rows).astype({"paper_seconds": float})


def relevances(bench: Bench) -> pd.DataFrame:
    """ARD's ranking of SEL, with the columns shuffled first so that their order tells nothing."""
    order = np.random.default_rng(bench.seed).permutation(bench.source.n_features)
    shuffled = bench.like(bench.source.take(columns=order))
    data, screen = shuffled.data, shuffled.select("sel", shuffled.holdout)
    table = pd.DataFrame(
        {
            "dataset": bench.name,
            "feature": [data.feature_names[column] for column in screen.columns],
            "relevance": shuffled.select("red", shuffled.holdout).scores[screen.columns],
            "t": screen.scores[screen.columns],
            "real": None if data.truth is None else np.isin(screen.columns, data.truth),
        }
    )
    return table.sort_values("relevance", ascending=False, ignore_index=True)


def _candidates(features: list[str], models: list[str]) -> list[tuple[str, str]]:
    """The pairs to cross-validate. The slow network without ARD only explains the one with it."""
    return list(product(features, [m for m in models if m != "bayes-net-no-ard"] or models))
