"""The experiments behind the paper's four figures."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from stabkit.challenge.bench import Bench
from stabkit.challenge.evaluation import cross_validate, staged_errors
from stabkit.challenge.models.boosted_nets import BoostedNetsClassifier
from stabkit.challenge.models.lasso import penalty_shares

_DEPTH_TREES = 1000
_TOY_ROUNDS = (1, 2, 5, 20, 100)
_TOY_ROWS = 300


def by_depth(
    bench: Bench, features: Sequence[str], depths: Sequence[int], folds: int
) -> pd.DataFrame:
    """Figure 1: boosted trees' cross-validated BER, by depth and number of trees."""
    trees = min(_DEPTH_TREES, bench.preset.most.boosted_trees)
    curves = [
        _over_folds(
            staged_errors(bench, name, "boosted-trees", folds, depth=depth, n_estimators=trees)
        ).assign(depth=depth)
        for name in features
        for depth in depths
    ]
    return pd.concat(curves, ignore_index=True).rename(columns={"size": "trees"})


class ToyFit(NamedTuple):
    points: np.ndarray  # (rows, 2)
    inside: np.ndarray
    axis: np.ndarray  # of a square grid
    decisions: dict[int, np.ndarray]  # on that grid, by the number of rounds


def toy_boosting(seed: int = 0) -> ToyFit:
    """Figure 2: two-unit networks boosted on a synthetic noisy disc, which no one of them fits."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(-2, 2, (_TOY_ROWS, 2))
    inside = np.hypot(*points.T) + rng.normal(0, 0.1, _TOY_ROWS) < 1.4
    model = BoostedNetsClassifier(max(_TOY_ROUNDS), hidden=2, decay=0.5, random_state=seed)
    axis = np.linspace(-2, 2, 61)
    grid = np.column_stack([part.ravel() for part in np.meshgrid(axis, axis)])
    staged = model.fit(points, inside).staged_decisions(grid, _TOY_ROUNDS)
    surfaces = staged.reshape(-1, len(axis), len(axis))
    return ToyFit(points, inside, axis, dict(zip(_TOY_ROUNDS, surfaces, strict=True)))


def by_round(
    bench: Bench, features: Sequence[str], iterations: Sequence[int], folds: int
) -> pd.DataFrame:
    """Figure 3: boosted networks' BER in each fold, by round and by each network's iterations."""
    curves = [
        staged_errors(bench, name, "boosted-nets", folds, max_iter=limit).assign(iterations=limit)
        for name in features
        for limit in iterations
    ]
    return pd.concat(curves, ignore_index=True).rename(columns={"size": "rounds"})


def by_penalty(benches: Sequence[Bench], features: str, folds: int) -> pd.DataFrame:
    """Figure 4: cross-validated BER along the L1 path, from strong penalties to weak."""
    curves = []
    for bench in benches:
        curve = _over_folds(staged_errors(bench, features, "l1-logistic", folds))
        curves.append(curve.drop(columns="size").assign(penalty=penalty_shares(len(curve))))
    return pd.concat(curves, ignore_index=True)


def rivals(
    benches: Sequence[Bench], features: str, models: Sequence[str], folds: int
) -> pd.DataFrame:
    """Figure 4's level lines: other models on the path's folds."""
    pairs = [(features, model) for model in models]
    return pd.concat([cross_validate(bench, pairs, folds) for bench in benches])


def _over_folds(errors: pd.DataFrame) -> pd.DataFrame:
    by_size = errors.groupby(["dataset", "features", "size"], as_index=False, sort=False)
    return by_size["ber"].agg(ber="mean", sd="std", folds="size")
