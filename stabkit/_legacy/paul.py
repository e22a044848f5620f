"""What the released notebooks 01 to 05 call. Today's notebooks do these steps in their cells."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pandas import DataFrame as Table

from stabkit import paul, protocol
from stabkit.catalog.synthetic import planted
from stabkit.dataset import Dataset
from stabkit.options import IMPORTANCES
from stabkit.paul import claims, experiment, tables
from stabkit.paul.claims import Results
from stabkit.plots.convergence import lines
from stabkit.study import Study
from stabkit.widgets import explorer

PAPER_TREES, PAPER_EXPECTED_TREES = paul.TREES, paul.EXPECTED_TREES
ORDINARY, EXPECTED = ("permutation", "gini"), ("expected", "expected-oob")
stack, named = tables.stack, tables.named
settling_points, vote_law = tables.settling_points, experiment.vote_law

draw_stability = partial(lines, y="selection_stability")


def draw_forecasts(table: Table) -> Figure:
    rows = table.rename(columns={"low": "forecast_low", "high": "forecast_high"})
    return lines(rows, "forecast", dots="outcome")


def draw_recall(table: Table) -> Figure:
    return lines(table.assign(dataset="planted"), "recall", "Share of true features found")


def draw_vote_law(table: Table) -> Figure:
    rows = table.assign(law=1 - table["law"], outcome=1 - table["outcome"], name="Vote law")
    return lines(rows, "law", "Share of predictions", series="name", dots="outcome")


def prepare(study: Study, top: int) -> explorer.Explorer:
    views = explorer.explore(study, top)
    views.curves = views.lines
    return views


def explore(shown: Any, first: dict[str, object] | None = None) -> explorer.Explorer:
    if first is None:
        return shown
    return explorer.Explorer(first, [shown], shown, ["selection_stability"], "importance")


def first_importance(table: Table) -> Table:
    return table[table["importance"] == table["importance"].iloc[0]]


def at_largest(table: Table) -> Table:
    return table.groupby([name for name in ("dataset", "method") if name in table]).tail(1)


def beside_references(curves: Table, references: Table) -> Table:
    shown = ["dataset", "method", "trees", "selection_stability", "shuffled", "replication"]
    return named(at_largest(curves.merge(references)).filter(shown))


def comparisons(tests: Table) -> Table:
    rows = tests[tests["measure"] == "bcr"].drop(columns="measure")
    return named(rows.assign(p=rows["p"].map("{:#.2g}".format)))


def references(data: Dataset, grids: dict[str, list[int]], **settings: Any) -> Table:
    each = (protocol.references(data, name, trees=t, **settings) for name, t in grids.items())
    return pd.concat(each, ignore_index=True)


def gather(datasets: list[Dataset], studies: dict[str, Study], top: int) -> Results:
    def parts(study: Study) -> list[Table]:
        tops = [s for s in explorer.list_sizes(top, study.n_features) if s >= top]
        size, curves = min(max(study.sizes(m)) for m in study.methods), study.curves(top)
        tests = (study.compare(m, size).assign(measure=m, trees=size) for m in ("bcr", "accuracy"))
        few = curves.query("method == 'bagging-stumps' and trees < @top")
        short = {"chosen": top - few["filled"], "filled_up": few["selection_stability"]}
        return [
            curves,
            pd.concat(study.settled(s).assign(top=s) for s in tops),
            pd.concat(tests),
            few[["trees"]].assign(**short, kept_short=few["nogueira"]),
        ]

    each = zip(*map(parts, studies.values()), strict=True)
    stacked = (stack(dict(zip(studies, part, strict=True))) for part in each)
    return Results(top, Table(map(tables.shape, datasets)), *stacked)


def judge(results: Results) -> Table:
    """As the released notebook says, a curve that is still moving counts as settling at its end."""
    judged = claims.assess(replace(results, settled=results.settled.assign(reached=True)))
    return judged.drop(columns=["caveat", "evidence"])


def studies(
    data: Dataset, methods: Any, trees: Any, expected_trees: Any, splits: int, **options: Any
) -> list[Study]:
    plans = ((trees, ORDINARY), (expected_trees, EXPECTED))
    return [protocol.run(data, methods, t, splits, importance=i, **options) for t, i in plans]


def stability(found: list[Study], top: int) -> Table:
    tops = sorted({top, *(s for s in explorer.LIST_SIZES if s < found[0].n_features)})
    curves = pd.concat([one.curves(s).assign(top=s) for s in tops for one in found])
    measures = list(curves.filter(like="selection_stability"))
    return curves[["top", "method", "importance", "trees", *measures]].reset_index(drop=True)


def nearest(sizes: list[int], wanted: int) -> int:
    return min(sizes, key=lambda size: abs(np.log(size / wanted)))


def duel(curves: Table, few: int, many: int) -> Table:
    at = dict(list(curves.set_index("dataset").groupby(["importance", "trees"])))
    pairs = (("expected", few), ("permutation", many))
    table = Table({name: at[name, size]["selection_stability"] for name, size in pairs})
    return table.assign(difference=table["expected"] - table["permutation"]).reset_index()


def with_seconds(curves: Table, data: Dataset, method: str) -> Table:
    each = {i: experiment.seconds_a_tree(data, method, i) for i in set(curves["importance"])}
    return curves.assign(seconds=curves["trees"] * curves["importance"].map(each))


def at_equal_seconds(timed: Table, trees: int) -> Table:
    budget = timed.set_index(["importance", "trees"])["seconds"]["expected", trees]
    reached = {
        name: np.interp(np.log(budget), np.log(c.seconds), c.selection_stability, right=np.nan)
        for name, c in timed.groupby("importance", sort=False)
    }
    return Table([{"seconds": budget} | reached])


def recall(trees: Any, expected_trees: Any, repeats: int, seed: int, **options: Any) -> Table:
    rows = [
        (name, size, np.isin(study.selections(len(truth), "forest", name, size), truth).mean())
        for data in (planted(seed=seed + repeat) for repeat in range(repeats))
        for truth in [np.asarray(data.truth)]
        for study in studies(data, "forest", trees, expected_trees, 2, seed=seed, **options)
        for name, size in product(study.importances("forest"), study.sizes("forest"))
    ]
    found = Table(rows, columns=["importance", "trees", "recall"])
    groups = found.groupby(["importance", "trees"], sort=False)["recall"]
    return groups.agg(recall="mean", error="sem").reset_index()


def bias(repeats: int, seed: int, **options: Any) -> Table:
    drawn = [experiment.many_valued(seed + repeat) for repeat in range(repeats)]
    runs = (
        protocol.run(d, "forest", 200, 2, seed, importance=IMPORTANCES, **options) for d, _ in drawn
    )
    every = pd.concat(study.features(1) for study in runs)
    scores = every.groupby(["importance", drawn[0][1][every["column"]]], sort=False)["score"].mean()
    scores = scores.unstack().loc[list(IMPORTANCES), list(dict.fromkeys(drawn[0][1]))]
    first = every[every["column"] == 0].groupby("importance")["frequency"].mean()
    return (
        scores.iloc[:, 1:].div(scores.iloc[:, 0], axis=0).assign(signal_first=first).reset_index()
    )


def against_outcome(
    data: Dataset, study: Study, importance: str, pilot: int, top: int, **engine: Any
) -> Table:
    sizes = [size for size in study.sizes("forest") if size > pilot]
    real = study.curves(top).query("method == 'forest' and importance == @importance")
    seeds = experiment.seed_agreement(data, importance, top, sizes, study.seed, **engine)
    real = real[real["trees"] > pilot].assign(seed_agreement=seeds).set_index("trees")
    given = (data, importance, pilot, study.splits, top, sizes, study.seed + 1)
    table = experiment.forecast(*given, **engine)
    table.columns = ["measure", "trees", "forecast", "low", "high"]
    table.insert(0, "importance", importance)
    table = table.iloc[0 if importance == "permutation" else 2 * len(sizes) :]
    outcome = pd.Series({i: real.at[row.trees, row.measure] for i, row in table.iterrows()})
    inside = outcome.between(table["low"] - 1e-9, table["high"] + 1e-9)
    return table.assign(outcome=outcome, miss=table["forecast"] - outcome, covered=inside)


def scorecard(table: Table) -> Table:
    groups = table.assign(miss=table["miss"].abs()).groupby(["importance", "measure"], sort=False)
    misses = groups["miss"].agg(forecasts="size", mean_miss="mean", worst_miss="max")
    return misses.assign(coverage=groups["covered"].mean()).reset_index()
