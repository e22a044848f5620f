"""Accuracy and stability at any number of trees, from a pilot.

An importance, like a vote share, is a mean over trees. Its variance over splits is therefore a
part from the samples plus one tree's variance over T. The pilot measures both. Shrinking each
split's departure from the mean to the variance that T trees would leave gives stand-ins for
forests of that size, and those are scored like real ones.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.special import betainc

from stabkit import metrics
from stabkit.metrics import Estimate
from stabkit.study import Tested

_CANDIDATES = 1500  # features this far past the top s in mean importance can still enter a list
_NEIGHBOURS = 25  # one feature's variances are too noisy, so those of like importance are pooled
_GROUPS = 10  # of splits, for the jackknife
_CHANCES, _EM_ROUNDS = 500, 50
_MODEL_ERROR = 0.05  # an allowance for the method itself, as a share of the distance extrapolated


def selection(
    scores: np.ndarray, variances: np.ndarray, pilot: int, sizes: Sequence[float], top: int
) -> list[Estimate]:
    """The Kuncheva index at each size, from (splits, features) scores and one-tree variances."""
    return _extrapolate(scores, variances, pilot, sizes, top)


def seed_agreement(
    scores: np.ndarray, pilot: int, sizes: Sequence[float], top: int
) -> list[Estimate]:
    """As `selection`, for forests on the same rows, where all variance is the seed's."""
    return _extrapolate(scores, None, pilot, sizes, top)


def _extrapolate(
    scores: np.ndarray, variances: np.ndarray | None, pilot: int, sizes: Sequence[float], top: int
) -> list[Estimate]:
    n_splits, n_features = scores.shape
    random = np.random.default_rng(0)
    order = np.lexsort((random.random(n_features), -scores.mean(axis=0)))[: top + _CANDIDATES]
    scores = scores[:, order].astype(float)
    tie_breaks = 1e-13 * random.random(scores.shape)

    def stabilities(splits: np.ndarray) -> np.ndarray:
        mean, share = scores[splits].mean(axis=0), np.ones(len(order))
        departures = scores[splits] - mean
        if variances is not None and len(splits) > 1:
            seed_part = variances[np.ix_(splits, order)].mean(axis=0) / pilot
            share = _pooled_share(seed_part, departures.var(axis=0, ddof=1))
        forests = (mean + departures * _shrinkage(share, pilot, size) for size in (pilot, *sizes))
        return np.array([_agreement(f + tie_breaks[splits], top, n_features) for f in forests])

    (at_pilot, *values), (_, *errors) = _jackknife(stabilities, n_splits)
    return [
        Estimate(value, float(np.hypot(error, _MODEL_ERROR * (value - at_pilot))))
        for value, error in zip(values, errors, strict=True)
    ]


def _pooled_share(seed_part: np.ndarray, total: np.ndarray) -> np.ndarray:
    """The seed's share of each feature's variance, among its neighbours in rank."""
    scale = np.where(seed_part > 0, seed_part, np.inf)
    pooled = [uniform_filter1d(part / scale, _NEIGHBOURS) for part in (seed_part, total)]
    return np.clip(pooled[0] / np.maximum(pooled[1], 1e-9), 0, 1) * (seed_part > 0)


def _shrinkage(seed_share: np.ndarray | float, pilot: int, size: float) -> np.ndarray:
    return np.sqrt(1 - seed_share + seed_share * pilot / size)


def _agreement(scores: np.ndarray, top: int, n_features: int) -> float:
    chosen = np.bincount(np.argpartition(-scores, top - 1, axis=1)[:, :top].ravel())
    pairs = len(scores) * (len(scores) - 1)
    return metrics.chance_corrected(chosen @ (chosen - 1) / pairs, top, n_features)


def _jackknife(
    statistic: Callable[[np.ndarray], np.ndarray], n_splits: int
) -> tuple[np.ndarray, np.ndarray]:
    splits, n_groups = np.arange(n_splits), min(_GROUPS, n_splits)
    whole = statistic(splits)
    if n_splits < 3:
        return whole, np.ones_like(whole)
    parts = [statistic(splits[splits % n_groups != group]) for group in range(n_groups)]
    return whole, np.sqrt((n_groups - 1) * np.var(parts, axis=0))


def predictions(tested: Tested, shares: np.ndarray, pilot: int, size: float) -> np.ndarray:
    """Stand-ins for the predictions of `size` trees, from the pilot's (test rows, classes) shares.

    One tree's vote is a coin toss, so a share q has the variance q (1 - q) / T.
    """
    by_row = pd.DataFrame(shares.astype(float)).groupby(tested.rows)
    mean = by_row.transform("mean").to_numpy()
    seed_part = (shares * (1 - shares)).sum(axis=1) / max(pilot - 1, 1)
    repeated = np.bincount(tested.rows)[tested.rows] > 1
    total = by_row.transform("var").to_numpy().sum(axis=1)[repeated].sum()
    share = min(1.0, seed_part[repeated].sum() / total) if total > 0 else 0.0
    tie_breaks = 1e-9 * np.random.default_rng(0).random(shares.shape)
    return (mean + (shares - mean) * _shrinkage(share, pilot, size) + tie_breaks).argmax(axis=1)


def vote_agreement(shares: np.ndarray, pilot: int, sizes: Sequence[float]) -> np.ndarray:
    """The vote law: how often T trees predict what infinitely many would on the same rows.

    With more than two classes, it sets each row's leading class against its second.
    """
    chances, weights = _chances_of_a_vote(np.sort(shares * pilot, axis=1)[:, -2:].round())
    return np.array([weights @ majority_agrees(chances, size) for size in sizes])


def majority_agrees(chance: Any, size: float) -> Any:
    """The chance that most of `size` trees vote as a single one does with `chance`."""
    half = (min(size, 1e12) + 1) // 2  # an even forest ties at random, and does as one tree fewer
    return betainc(half, half, chance)


def _chances_of_a_vote(votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distribution over rows of one tree's chance to vote with the majority, by EM.

    The pilot's own shares will not do: their noise makes close rows look decided.
    """
    chances = 0.5 + (np.arange(_CHANCES) + 0.5) / (2 * _CHANCES)
    pairs, counts = np.unique(votes, axis=0, return_counts=True)
    logs = np.log([chances, 1 - chances])
    likelihood = np.logaddexp(pairs @ logs, pairs @ logs[::-1])
    likelihood = np.exp(likelihood - likelihood.max(axis=1, keepdims=True))
    weights = np.full(_CHANCES, 1 / _CHANCES)
    for _ in range(_EM_ROUNDS):
        weights *= (counts / (likelihood @ weights)) @ likelihood / counts.sum()
    return chances, weights
