"""Forecasts from a pilot, beside real runs of the sizes forecast."""

from typing import Any

import numpy as np
import pandas as pd

from stabkit import metrics
from stabkit.advice.forecast import look_ahead, vote_agreement
from stabkit.dataset import Dataset
from stabkit.engine import Engine
from stabkit.protocol import Protocol
from stabkit.study import Study

MEASURES = ("accuracy", "prediction_stability", "selection_stability")
_SEEDS = 10  # real forests on all rows, for seed agreement


def against_outcome(
    data: Dataset, study: Study, importance: str, pilot: int, top: int, **engine: Any
) -> pd.DataFrame:
    """One row for each measure and each of the study's sizes past the pilot's.

    The pilot has another seed than the study, so the two share neither splits nor trees.
    Predictions do not depend on the importance, and are checked with permutation importance alone.
    """
    sizes = [size for size in study.sizes("forest") if size > pilot]
    real = study.curves(top).query("method == 'forest' and importance == @importance")
    real = real.set_index("trees").loc[sizes, list(MEASURES)]
    with Engine(**engine) as running:
        piloting = Protocol.of(data, study.seed + 1)
        foreseen = look_ahead(
            piloting, running, "forest", importance, pilot, study.splits, top, sizes
        )
        real["seed_agreement"] = _seed_agreement(data, study.seed, running, importance, sizes, top)
    rows = [
        (importance, name, size, *foreseen.at(size)[[name, f"{name}_low", f"{name}_high"]], outcome)
        for name in (real if importance == "permutation" else real.columns[-2:])
        for size, outcome in real[name].items()
    ]
    columns = ["importance", "measure", "trees", "forecast", "low", "high", "outcome"]
    table = pd.DataFrame(rows, columns=columns)
    inside = table["outcome"].between(table["low"] - 1e-9, table["high"] + 1e-9)
    return table.assign(miss=table["forecast"] - table["outcome"], covered=inside)


def _seed_agreement(
    data: Dataset, seed: int, engine: Engine, importance: str, sizes: list[int], top: int
) -> list[float]:
    protocol = Protocol.of(data, seed)
    splits = [protocol.design.everything(k) for k in range(_SEEDS)]
    learner = protocol.trees("forest", sizes, [importance])
    fits = engine.fit(protocol.data, learner, splits, top, "seeds")
    rankings = np.stack([fit.rankings[0] for fit in fits], axis=1)
    return [metrics.kuncheva(lists, protocol.data.n_features) for lists in rankings]


def vote_law(
    data: Dataset, pilot: int, most: int, splits: int, seed: int, **engine: Any
) -> pd.DataFrame:
    """How often T trees predict as an independent forest of `most` does, by the law and in fact."""
    protocol = Protocol.of(data, seed)
    sizes = [size for size in (1, 3, 11, 31, 101, 301, 1001) if size <= most / 5]
    holdouts = protocol.design.holdouts(splits)
    with Engine(**engine) as running:
        piloted, small, large = (
            running.fit(
                protocol.data,
                protocol.trees("forest", trees, [], detailed=True),
                [split._replace(seed=split.seed + offset) for split in holdouts],
                1,
                "votes",
            )
            for offset, trees in enumerate([[pilot], sizes, [most]])
        )
    shares = np.concatenate([fit.shares[0] for fit in piloted])
    agrees = [a.predictions == b.predictions for a, b in zip(small, large, strict=True)]
    law = vote_agreement(shares, pilot, sizes)
    return pd.DataFrame({"trees": sizes, "law": law, "outcome": np.hstack(agrees).mean(axis=1)})


def scorecard(table: pd.DataFrame) -> pd.DataFrame:
    """By importance and measure: the mean and worst miss, and how often the interval held."""
    groups = table.assign(miss=table["miss"].abs()).groupby(["importance", "measure"], sort=False)
    return groups.agg(
        forecasts=("miss", "size"),
        mean_miss=("miss", "mean"),
        worst_miss=("miss", "max"),
        coverage=("covered", "mean"),
    ).reset_index()
