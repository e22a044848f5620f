"""Errors on the validation rows and by cross-validation."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from stabkit.challenge import scoring
from stabkit.challenge.bench import Bench, Trial
from stabkit.challenge.folds import Fold, has_parts

KEYS = ["dataset", "features", "model"]
VALIDATION_ROWS = "the validation rows"
Pairs = Iterable[tuple[str, str]]  # each a feature set and a model


def validate(bench: Bench, features: Sequence[str], models: Sequence[str]) -> pd.DataFrame:
    """BER in percent and AUC on the validation rows, for every feature set and model.

    A Bayesian model's row also has its chains' diagnostics, and a bagged one's its epochs.
    """
    trials = [Trial(model, name, bench.holdout) for name, model in product(features, models)]
    rows = [
        {"dataset": bench.name, "features": trial.features, "model": trial.model}
        | scoring.scores(bench.positive(trial.fold.test), fit.decisions)
        | {
            "seconds": fit.seconds,
            "selection_seconds": bench.select(trial.features, trial.fold).seconds,
            "n_features": bench.size(trial.features),
            "members": int(fit.sizes[-1]),
            "scored_on": _scored_on(bench),
        }
        | {name: value.item() for name, value in fit.details.items() if value.ndim == 0}
        for trial, fit in zip(trials, bench.fit_all(trials), strict=True)
    ]
    table = pd.DataFrame(rows)
    first = [*KEYS, "ber", "auc", "seconds"]
    return table[[*first, *table.columns.difference(first, sort=False)]]


def _scored_on(bench: Bench) -> str:
    """Which rows `validate` scores, in words."""
    if has_parts(bench.data):
        return VALIDATION_ROWS
    if bench.preset.dataset:
        return "a third of the validation rows (the training rows are missing)"
    return "a held-out third of the rows"


def cross_validate(
    bench: Bench, pairs: Pairs, folds: int = 5, *, leaky: bool = False
) -> pd.DataFrame:
    """BER and AUC of the out-of-fold decisions, for each pair of a feature set and a model.

    Features are selected afresh inside each fold, or with `leaky` once on all rows, as in the
    paper.
    """
    return _pooled(bench, list(pairs), bench.folds(folds), leaky)


def training_errors(bench: Bench, pairs: Pairs, folds: int, repeats: int) -> pd.DataFrame:
    """Repeated cross-validation without the validation rows, so its best pair can be validated."""
    table = _pooled(bench, list(pairs), bench.training_folds(folds, repeats), leaky=False)
    # The intervals are left out: they would count a row once for every repeat.
    return table[KEYS].assign(folds=folds, repeats=repeats, ber=table["ber"], auc=table["auc"])


def _pooled(
    bench: Bench, pairs: list[tuple[str, str]], split: list[Fold], leaky: bool
) -> pd.DataFrame:
    trials = [Trial(model, features, fold, leaky) for features, model in pairs for fold in split]
    fits = iter(bench.fit_all(trials))
    positive = bench.positive(np.concatenate([fold.test for fold in split]))
    rows = [
        {"dataset": bench.name, "features": features, "model": model, "folds": len(split)}
        | scoring.scores(positive, np.concatenate([next(fits).decisions for _ in split]))
        for features, model in pairs
    ]
    return pd.DataFrame(rows)


def optimism(bench: Bench, pairs: Pairs, folds: int = 5) -> pd.DataFrame:
    """Honest and leaky cross-validation on the same folds, and the gap in BER between them."""
    pairs = list(pairs)
    honest = cross_validate(bench, pairs, folds)
    leaky = cross_validate(bench, pairs, folds, leaky=True)
    return honest.assign(
        leaky_ber=leaky["ber"], leaky_auc=leaky["auc"], optimism=honest["ber"] - leaky["ber"]
    )


def staged_errors(
    bench: Bench, features: str, model: str, folds: int = 5, **settings: Any
) -> pd.DataFrame:
    """Each honest fold's BER as the model grows: dataset, features, fold, size and ber."""
    trials = [Trial(model, features, fold, settings=settings) for fold in bench.folds(folds)]
    curves = [
        pd.DataFrame(
            {
                "dataset": bench.name,
                "features": features,
                "fold": number,
                "size": fit.sizes,
                "ber": scoring.balanced_error(bench.positive(trial.fold.test), fit.staged),
            }
        )
        for number, (trial, fit) in enumerate(zip(trials, bench.fit_all(trials), strict=True), 1)
    ]
    return pd.concat(curves, ignore_index=True)
