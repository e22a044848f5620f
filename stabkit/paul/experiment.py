"""The measurements of notebooks 01 to 04 that are too long, or too dull, for a cell."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from stabkit import metrics, options
from stabkit.advice.forecast import look_ahead
from stabkit.dataset import Dataset
from stabkit.engine import Engine
from stabkit.outcome import Tested
from stabkit.protocol import Protocol
from stabkit.resampling import Split

_TIMING_SECONDS = 0.05  # long enough for the clock, and for set-up to be a small part
_SEEDS = 10  # real forests on all rows: 45 pairs, at a twentieth of the cost of 200 splits
_ODD_SIZES = (1, 3, 11, 31, 101, 301, 1001)  # two classes cannot tie


def sizes(
    methods: options.Names, trees: options.Wholes, most_bagged: options.Whole | None = None
) -> dict[str, list[int]]:
    """Each method's grid of T, as `stabkit.run` takes it.

    Args:
        methods: Built-in methods.
        trees: The grid.
        most_bagged: Where bagging stops. It scans every feature at every node, so it costs more.
    """
    grid = options.parse("trees", trees)
    cap = options.whole_number("most_bagged", most_bagged or grid[-1], least=grid[0])
    return {
        method: [size for size in grid if size <= cap or not method.startswith("bagging")]
        for method in options.choices("method", methods, options.METHODS)
    }


def scored(
    protocol: Protocol, splits: Sequence[Split], predicted: Sequence[np.ndarray]
) -> list[float]:
    """The R² or concordance of each split's `predicted` values together, and their stability."""
    outcome, tested = protocol.data.outcome, Tested.of(splits, protocol.design.strata)
    found = outcome.estimates(tested, np.concatenate(predicted))
    return [found[outcome.headline].value, found["prediction_stability"].value]


def seconds_a_tree(data: Dataset, method: str, importance: str) -> float:
    """The time of one tree of `method` with one `importance`, on a split of `data` and one core."""
    protocol = Protocol.of(data)
    split = protocol.splits(2)[0]

    def timed(size: int) -> float:
        start = time.thread_time()
        protocol.learner(method, size, importance).fit(protocol.data, split)
        return time.thread_time() - start

    timed(1)  # compiles, and ranks the columns
    size = 8
    while timed(size) < _TIMING_SECONDS:
        size *= 4
    return min(timed(size) for _ in range(2)) / size


def many_valued(seed: int, samples: int = 120, each: int = 10) -> tuple[Dataset, np.ndarray]:
    """A binary feature that matches the label 65% of the time, among three kinds of noise.

    Args:
        seed: The source of the values.
        samples: The number of rows.
        each: The number of binary noise features, and of continuous ones.

    Returns:
        The data, whose first column is the signal, and the kind of each column in words.
    """
    random = np.random.default_rng(seed)
    y = random.permutation(samples) % 2
    blocks = {
        "binary signal": (y ^ (random.random(samples) > 0.65))[:, None],
        "binary noise": random.integers(2, size=(samples, each)),
        "continuous noise": random.normal(size=(samples, each)),
        "ID-like noise": random.integers(samples // 3, size=(samples, 1)),
    }
    kinds = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
    return Dataset(np.hstack([*blocks.values()]), y, categorical=kinds == "ID-like noise"), kinds


def forecast(
    data: Dataset,
    importance: str,
    pilot: int,
    splits: int,
    top: int,
    trees: Sequence[int],
    seed: int = 0,
    **engine: Any,
) -> pd.DataFrame:
    """What `stabkit.advise` forecasts of a forest: measure, trees, forecast, and its 95% interval.

    Args:
        data: The samples.
        importance: One importance.
        pilot: The trees that are really grown.
        splits: K, the number of splits that they are grown on.
        top: s, the length of the feature list.
        trees: The sizes to forecast.
        seed: The source of the pilot's splits and trees.
        engine: `jobs`, `cache` and `scheduler`, as in `stabkit.run`.
    """
    with Engine(**engine) as running:
        protocol = Protocol.of(data, seed)
        outlook = look_ahead(protocol, running, "forest", importance, pilot, splits, top, trees)
    rows = [
        (name, size, *outlook.at(size)[[name, f"{name}_low", f"{name}_high"]])
        for name in (
            outlook.measure,
            "prediction_stability",
            "selection_stability",
            "seed_agreement",
        )
        for size in trees
    ]
    columns = ["measure", "trees", "forecast", "forecast_low", "forecast_high"]
    return pd.DataFrame(rows, columns=columns)


def seed_agreement(
    data: Dataset, importance: str, top: int, trees: Sequence[int], seed: int = 0, **engine: Any
) -> list[float]:
    """At each size, the Kuncheva index of ten forests on all rows that differ in their seed alone.

    The arguments are those of `forecast`.
    """
    protocol = Protocol.of(data, seed)
    splits = [protocol.design.everything(k) for k in range(_SEEDS)]
    with Engine(**engine) as running:
        learner = protocol.learner("forest", trees, importance)
        fits = running.fit(protocol.data, learner, splits, top, "seeds")
    rankings = np.stack([fit.rankings[0] for fit in fits], axis=1)
    return [metrics.kuncheva(lists, protocol.data.n_features) for lists in rankings]


def vote_law(
    data: Dataset, pilot: int, most: int, splits: int, seed: int = 0, **engine: Any
) -> pd.DataFrame:
    """How often T trees predict as an independent forest of `most` does, by the law and in fact.

    The other arguments are those of `forecast`.
    """
    protocol = Protocol.of(data, seed)
    trees = [size for size in _ODD_SIZES if size <= max(1, most / 5)]
    holdouts = protocol.splits(splits)
    with Engine(**engine) as running:
        piloted, small, large = (
            running.fit(
                protocol.data,
                protocol.trees("forest", grown, [], detailed=True),
                [split._replace(seed=split.seed + offset) for split in holdouts],
                1,
                "votes",
            )
            for offset, grown in enumerate([[pilot], trees, [most]])
        )
    shares = np.concatenate([fit.shares[0] for fit in piloted])
    agrees = [a.predictions == b.predictions for a, b in zip(small, large, strict=True)]
    law = protocol.data.outcome.vote_agreement(shares, pilot, trees)
    return pd.DataFrame({"trees": trees, "law": law, "outcome": np.hstack(agrees).mean(axis=1)})
