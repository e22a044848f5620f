"""Does expected credit give a stable list sooner, in trees and in seconds, and is it right?"""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stabkit.catalog.synthetic import planted
from stabkit.dataset import Dataset
from stabkit.forest import IMPORTANCES
from stabkit.protocol import Protocol, run
from stabkit.study import Study

ORDINARY, EXPECTED = ("permutation", "gini"), ("expected", "expected-oob")
PAPER_TREES = "10,20,50,100,200,500,1000,2000,5000,10000"
PAPER_EXPECTED_TREES = "1,2,5,10,20,50,100"
LIST_SIZES = (5, 10, 25, 50, 100)
KINDS = ("binary signal", "binary noise", "continuous noise", "ID-like noise")
_TIMING_SECONDS = 0.05


def studies(
    data: Dataset, methods: Any, trees: Any, expected_trees: Any, splits: int, **options: Any
) -> list[Study]:
    """Two runs on the same splits, as expected credit needs far fewer trees than the others."""
    plans = ((trees, ORDINARY), (expected_trees, EXPECTED))
    return [run(data, methods, t, splits, importance=kinds, **options) for t, kinds in plans]


def stability(found: Sequence[Study], top: int) -> pd.DataFrame:
    """Selection stability by list size, method, importance and trees."""
    sizes = sorted({top, *(s for s in LIST_SIZES if s < found[0].n_features)})
    curves = [study.curves(s).assign(top=s) for s in sizes for study in found]
    measures = [f"selection_stability{end}" for end in ("", "_low", "_high")]
    return pd.concat(curves, ignore_index=True)[["top", "method", "importance", "trees", *measures]]


def nearest(sizes: Sequence[int], wanted: int) -> int:
    """The one of `sizes` that is nearest to `wanted`."""
    return min(sizes, key=lambda size: abs(np.log(size / wanted)))


def duel(curves: pd.DataFrame, few: int, many: int) -> pd.DataFrame:
    """By data set: expected credit at `few` trees, against permutation importance at `many`."""
    values = curves.set_index(["importance", "trees", "dataset"])["selection_stability"]
    table = pd.DataFrame({"dataset": curves["dataset"].unique()})
    for kind, size in (("expected", few), ("permutation", many)):
        table[kind] = [values[kind, size, name] for name in table["dataset"]]
    return table.assign(difference=table["expected"] - table["permutation"])


def with_seconds(curves: pd.DataFrame, data: Dataset, method: str) -> pd.DataFrame:
    """One method's `curves`, with the time that one forest takes on one core of this machine."""
    protocol = Protocol.of(data)
    each = {kind: _seconds_a_tree(protocol, method, kind) for kind in curves["importance"].unique()}
    return curves.assign(seconds=curves["trees"] * curves["importance"].map(each))


def _seconds_a_tree(protocol: Protocol, method: str, importance: str) -> float:
    split = protocol.design.holdouts(1)[0]

    def timed(size: int) -> float:
        start = time.thread_time()
        protocol.trees(method, [size], [importance]).fit(protocol.data, split)
        return time.thread_time() - start

    timed(1)  # compiles, and ranks the columns
    size = 8
    while timed(size) < _TIMING_SECONDS:
        size *= 4
    return min(timed(size) for _ in range(2)) / size


def at_equal_seconds(timed: pd.DataFrame, trees: int) -> pd.DataFrame:
    """What each importance reaches in the time that expected credit takes for `trees` trees."""
    curves = dict(list(timed.groupby("importance", sort=False)))
    budget = curves["expected"].set_index("trees").loc[trees, "seconds"]
    reached = {
        kind: np.interp(
            np.log(budget), np.log(c["seconds"]), c["selection_stability"], right=np.nan
        )
        for kind, c in curves.items()
    }
    return pd.DataFrame([{"seconds": budget} | reached])


def recall(
    trees: Any, expected_trees: Any, repeats: int, seed: int, **options: Any
) -> pd.DataFrame:
    """On fresh planted data sets, the share of the true features among as many top ones."""
    rows = []
    for repeat in range(repeats):
        data = planted(seed=seed + repeat)
        assert data.truth is not None
        for study in studies(data, "forest", trees, expected_trees, 2, seed=seed, **options):
            for kind, size in _settings(study):
                lists = study.selections(len(data.truth), "forest", kind, size)
                rows.append((kind, size, np.isin(lists, data.truth).mean()))
    table = pd.DataFrame(rows, columns=["importance", "trees", "recall"])
    found = table.groupby(["importance", "trees"], sort=False)["recall"]
    return found.agg(recall="mean", error="sem").reset_index()


def _settings(study: Study) -> Iterator[tuple[str, int]]:
    return ((kind, size) for kind in study.importances("forest") for size in study.sizes("forest"))


def many_valued(seed: int, samples: int = 120, each: int = 10) -> tuple[Dataset, np.ndarray]:
    """A binary feature that matches the label 65% of the time, among three kinds of noise."""
    random = np.random.default_rng(seed)
    y = random.permutation(samples) % 2
    blocks = [
        (y ^ (random.random(samples) > 0.65))[:, None],
        random.integers(2, size=(samples, each)),
        random.normal(size=(samples, each)),
        random.integers(samples // 3, size=(samples, 1)),
    ]
    kinds = np.repeat(KINDS, [block.shape[1] for block in blocks])
    return Dataset(np.hstack(blocks), y, categorical=kinds == KINDS[-1]), kinds


def bias(repeats: int, seed: int, **options: Any) -> pd.DataFrame:
    """By importance: how often the signal ranks first, and each kind's score over the signal's."""
    tables = []
    for repeat in range(repeats):
        data, kinds = many_valued(seed + repeat)
        table = run(data, "forest", 200, 2, seed, importance=IMPORTANCES, **options).features(1)
        tables.append(table.assign(kind=kinds[table["column"]]))
    every = pd.concat(tables)
    scores = every.pivot_table("score", "importance", "kind", sort=False)
    first = every[every["kind"] == KINDS[0]].groupby("importance")["frequency"].mean()
    relative = scores[list(KINDS[1:])].div(scores[KINDS[0]], axis=0).rename_axis(columns=None)
    return relative.assign(signal_first=first).reset_index()
