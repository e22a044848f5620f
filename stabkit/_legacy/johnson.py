"""What the released notebooks 07 to 11 call. Today's notebooks do these experiments themselves."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame

from stabkit import io, metrics, options
from stabkit.challenge import evaluation, paper, scoring, verdicts
from stabkit.challenge.bench import Bench
from stabkit.challenge.evaluation import among as among
from stabkit.challenge.figures import Browser, ToyFit
from stabkit.challenge.models import BoostedNetsClassifier, penalty_shares
from stabkit.challenge.presets import Preset
from stabkit.challenge.presets import checked as checked
from stabkit.challenge.scoring import KEYS
from stabkit.challenge.selectors import ranked_columns

PAPER, browse = verdicts.PAPER, Browser
Benches = Sequence[Bench]
Names = Sequence[str]
_CHEAP = evaluation.CHEAP


def open_benches(dataset: object, label: str | None = None, **settings: Any) -> list[Bench]:
    return [Bench(io.open_data(each, label), **settings) for each in evaluation.sources(dataset)]


def fold_count(bench: Bench, folds: int) -> int:
    return bench.preset.folds(options.whole_number("folds", folds, least=2))


def validation(benches: Benches, features: Names, models: Names) -> DataFrame:
    tables = [evaluation.validate(bench, features, models) for bench in benches]
    return pd.concat(tables).merge(paper.errors(), "left", KEYS)


def _pairs(features: Names, models: Names) -> list[tuple[str, str]]:
    return list(product(features, [m for m in models if m != "bayes-net-no-ard"] or models))


def cross_validation(benches: Benches, features: Names, models: Names, folds: int) -> DataFrame:
    tables = []
    for bench in benches:
        pairs, count = _pairs(features, models), fold_count(bench, folds)
        pairs = evaluation.affordable(bench, pairs)
        leaky = evaluation.optimism(bench, [p for p in pairs if p[1] in _CHEAP] or pairs, count)
        leaky = leaky[[*KEYS, "leaky_ber", "leaky_auc", "optimism"]]
        tables.append(evaluation.cross_validate(bench, pairs, count).merge(leaky, "left"))
    return pd.concat(tables, ignore_index=True)


def training_choice(benches: Benches, features: Names, models: Names, folds: int) -> DataFrame:
    ranked = []
    for bench in benches:
        repeats = 1 if bench.preset.effort == "quick" else math.ceil(300 / len(bench.holdout.train))
        splits = bench.training_folds(count := fold_count(bench, folds), repeats)
        fits = pd.concat(bench.evaluate([m], f, splits) for f, m in _pairs(features, models))
        inner = scoring.pooled(fits).sort_values(["ber", "auc"], ascending=[True, False])
        ranked.append(inner[KEYS].assign(folds=count, repeats=repeats, training_ber=inner["ber"]))
    outer = validation(benches, features, models)[[*KEYS, "ber", "ber_low", "ber_high"]]
    return pd.concat(ranked).merge(outer, on=KEYS)


def shuffled_labels(bench: Bench, models: Names, folds: int, shuffles: int) -> DataFrame:
    rng, tables = np.random.default_rng(bench.seed), []
    pairs = [("sel", model) for model in models if model in _CHEAP] or [("sel", models[0])]
    for shuffle in range(1, options.whole_number("shuffles", shuffles) + 1):
        noise = bench.like(bench.source.with_labels(rng.permutation(bench.source.y)))
        tables.append(evaluation.optimism(noise, pairs, folds).assign(shuffle=shuffle))
    return pd.concat(tables, ignore_index=True)


def fitting_times(bench: Bench, models: Names) -> DataFrame:
    preset = Preset(bench.preset.dataset, "quick" if bench.preset.effort == "quick" else "full")
    timed = {m: preset.model(m) for m in [m for m in paper.SECONDS if m in models] or models}
    fits = bench.evaluate(timed, "sel", bench.validation())
    printed = fits["model"].map(paper.SECONDS if bench.name == "arcene" else {}).astype(float)
    columns = ["dataset", "model", "members", "epochs_run", "seconds"]
    return fits.reindex(columns=columns).assign(paper_seconds=printed)


def relevances(bench: Bench) -> DataFrame:
    order = np.random.default_rng(bench.seed).permutation(bench.source.n_features)
    bench = bench.like(bench.source.take(columns=order))
    (columns, t, _), red = (bench.select(name, bench.holdout) for name in ("sel", "red"))
    real = None if bench.data.truth is None else np.isin(columns, bench.data.truth)
    names = np.array(bench.data.feature_names)[columns]
    table = {"feature": names, "relevance": red.scores[columns], "t": t[columns], "real": real}
    return DataFrame({"dataset": bench.name} | table).sort_values(
        "relevance", ascending=False, ignore_index=True
    )


def _staged(bench: Bench, features: str, model: str, folds: int, **settings: object) -> DataFrame:
    estimator = bench.preset.model(model, features).set_params(**settings)
    grown = scoring.by_size(bench.evaluate({model: estimator}, features, bench.folds(folds)))
    return grown.assign(fold=grown["split"] + 1)[["dataset", "features", "fold", "size", "ber"]]


def _over_folds(errors: DataFrame) -> DataFrame:
    by_size = errors.groupby(["dataset", "features", "size"], as_index=False, sort=False)
    return by_size["ber"].agg(ber="mean", sd="std", folds="size")


def by_depth(bench: Bench, features: Names, depths: Sequence[int], folds: int) -> DataFrame:
    trees = min(1000, bench.preset.most.boosted_trees)
    curves = [
        _staged(bench, f, "boosted-trees", folds, depth=d, n_estimators=trees)
        .pipe(_over_folds)
        .assign(depth=d)
        for f, d in product(features, depths)
    ]
    return pd.concat(curves, ignore_index=True).rename(columns={"size": "trees"})


def by_round(bench: Bench, features: Names, iterations: Sequence[int], folds: int) -> DataFrame:
    curves = [
        _staged(bench, name, "boosted-nets", folds, max_iter=limit).assign(iterations=limit)
        for name, limit in product(features, iterations)
    ]
    return pd.concat(curves, ignore_index=True).rename(columns={"size": "rounds"})


def by_penalty(benches: Benches, features: str, folds: int) -> DataFrame:
    paths = [_over_folds(_staged(bench, features, "l1-logistic", folds)) for bench in benches]
    paths = [path.drop(columns="size").assign(penalty=penalty_shares(len(path))) for path in paths]
    return pd.concat(paths, ignore_index=True)


def rivals(benches: Benches, features: str, models: Names, folds: int) -> DataFrame:
    pairs = [(features, model) for model in models]
    return pd.concat([evaluation.cross_validate(bench, pairs, folds) for bench in benches])


def toy_boosting(seed: int = 0) -> ToyFit:
    rng, rounds, axis = np.random.default_rng(seed), (1, 2, 5, 20, 100), np.linspace(-2, 2, 61)
    points = rng.uniform(-2, 2, (300, 2))
    inside = np.hypot(*points.T) + rng.normal(0, 0.1, 300) < 1.4
    model = BoostedNetsClassifier(100, hidden=2, decay=0.5, random_state=seed).fit(points, inside)
    staged = model.staged_decisions(np.dstack(np.meshgrid(axis, axis)).reshape(-1, 2), rounds)
    return ToyFit(points, inside, axis, dict(zip(rounds, staged.reshape(-1, 61, 61), strict=True)))


def prediction_stability(bench: Bench, features: str, models: Names, splits: int) -> DataFrame:
    curves = scoring.stability_by_size(bench.evaluate(models, features, bench.subsamples(splits)))
    flips = np.random.default_rng(bench.seed).integers(2, size=(int(splits), 1000)).mean(axis=0)
    return curves.assign(coin=np.maximum(flips, 1 - flips).mean())


def selection_stability(bench: Bench, features: Names, splits: int) -> DataFrame:
    rows, p, folds = [], bench.data.n_features, bench.subsamples(splits)
    names = dict.fromkeys(name.removesuffix("-small") for name in features)
    for size, name in product(dict.fromkeys(bench.sizes), names):
        if size <= bench.size(name):
            chosen = zip(bench.select_all(name, folds), folds, strict=True)
            lists = [ranked_columns(one.scores, fold.seed)[:size] for one, fold in chosen]
            index = metrics.nogueira_estimate(lists, p)
            rows.append((bench.name, name, size, index.value, *index.interval()))
    index_columns = ["kuncheva", "kuncheva_low", "kuncheva_high"]
    return DataFrame(rows, columns=["dataset", "features", "size", *index_columns])


def together(*judged: DataFrame) -> DataFrame:
    return pd.concat(judged, ignore_index=True)


def _one_seed(claim: str, table: DataFrame, *by: str, **only: Sequence[object]) -> DataFrame:
    """The released notebooks run one seed, which today's rule does not take for a verdict."""
    for column, values in {"dataset": list(paper.SIZES), **only}.items():
        table = table[table[column].isin(values)]
    row = verdicts.judge(claim, {})
    if len(table):
        means = table.groupby(list(by), sort=False)["ber"].mean()
        words = "; ".join(f"{', '.join(map(str, np.ravel(k)))}: {v:.1f}" for k, v in means.items())
        ours = f"Mean BER by {' and '.join(by)}, from one seed where a verdict takes four: {words}."
        row |= {"ours": ours, "verdict": "cannot tell"}
    return DataFrame([row])[["claim", "rule", "ours", "verdict"]]


def _on_sel_and_red(claim: str, errors: DataFrame, models: Names, *by: str) -> DataFrame:
    return _one_seed(claim, errors, *by, "model", features=["sel", "red"], model=models)


def bayesian_network_leads(errors: DataFrame) -> DataFrame:
    return _on_sel_and_red("lead", errors, paper.MODELS)


def only_boosted_nets_gain(errors: DataFrame) -> DataFrame:
    return _on_sel_and_red("red", errors, paper.MODELS, "features")


def forests_rival_boosting(errors: DataFrame, times: DataFrame) -> DataFrame:
    return _on_sel_and_red("forest", errors, ["forest", "boosted-trees"])


def smaller_bagged_nets_win(errors: DataFrame) -> DataFrame:
    return _on_sel_and_red("small", errors, ["bagged-small-nets", "bagged-nets"])


def madelon_needs_depth(by_depth: DataFrame) -> DataFrame:
    grown = {"dataset": ["madelon"], "trees": [by_depth["trees"].max()]}
    return _one_seed("depth", by_depth, "depth", **grown)


def boosted_nets_do_not_overfit(by_round: DataFrame) -> DataFrame:
    last = by_round.groupby("features")["rounds"].max().min()
    return _one_seed("rounds", by_round, "rounds", dataset=["arcene"], rounds=[last // 5, last])


def bayesian_logistic_wins(by_penalty: DataFrame, rival: DataFrame) -> DataFrame:
    lowest = by_penalty.groupby("dataset", as_index=False)["ber"].min().assign(model="l1-logistic")
    return _one_seed("logistic", pd.concat([rival, lowest]), "dataset", "model")
