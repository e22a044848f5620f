"""Accuracy and stability at any number of trees, from a pilot.

An importance, like a vote share, is a mean over trees. Its variance over splits is therefore a
part from the samples plus one tree's variance over T. The pilot measures both. Shrinking each
split's departure from the mean to the variance that T trees would leave gives stand-ins for
forests of that size, and those are scored like real ones.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from stabkit import metrics
from stabkit.engine import Engine
from stabkit.learners import Summary
from stabkit.metrics import Estimate, settling_point
from stabkit.outcome import Outcome, Tested
from stabkit.protocol import Protocol
from stabkit.ranking import ranking
from stabkit.study import Record

GRID = tuple(step * 10**power for power in range(6) for step in (1, 2, 3, 5))
ENOUGH = {"accuracy": 0.02, "selection": 0.015}  # standard errors at which a pilot stops
_CANDIDATES = 1500  # features this far past the top s in mean importance can still enter a list
_NEIGHBOURS = 25  # one feature's variances are too noisy, so those of like importance are pooled
_GROUPS = 10  # of splits, for the jackknife
_MODEL_ERROR = 0.05  # an allowance for the method itself, as a share of the distance extrapolated


@dataclass(frozen=True)
class Outlook:
    """One method and importance. The last row of `curves` is for infinitely many trees."""

    importance: str
    measure: str  # of accuracy
    pilot: int
    curves: pd.DataFrame
    scores: np.ndarray  # (splits, features) at the pilot's size
    selections: np.ndarray  # (splits, s) likewise
    recalls: pd.Series  # by class code: the share of its test rows that the pilot got right

    @property
    def ceiling(self) -> float:
        """The selection stability that no number of trees can pass."""
        return float(self.curves["selection_stability"].iloc[-1])

    @property
    def splits(self) -> int:
        return len(self.scores)

    def at(self, trees: float) -> pd.Series:
        """The row of `curves` for one size."""
        return self.curves.set_index("trees").loc[trees]

    def with_predictions_of(self, other: "Outlook") -> "Outlook":
        """Predictions do not depend on the importance, so a larger pilot's serve this one too."""
        borrowed = other.curves.filter(regex="^(?!method|importance|trees|measured|selection|seed)")
        return replace(self, curves=self.curves.assign(**borrowed), recalls=other.recalls)

    def trees_needed(self, tolerances: dict[str, float]) -> dict[str, int]:
        """The least size from which each curve stays within its tolerance of its limit."""
        finite = self.curves.iloc[:-1]
        limit = self.curves.iloc[-1]
        needs = {
            "accuracy": self.measure,
            "predictions": "prediction_stability",
            "selection": "selection_stability",
        }
        return {
            need: settling_point(list(finite["trees"]), finite[name], limit[name], tolerances[name])
            for need, name in needs.items()
        }


def look_ahead(
    protocol: Protocol,
    engine: Engine,
    method: str,
    importance: str,
    pilot: int,
    looks: Sequence[int],
    top: int,
    extra_sizes: Sequence[int] = (),
    predicts: bool = True,
) -> Outlook:
    """Grow `pilot` trees on random splits, and on all rows with several seeds.

    The splits end at the first of `looks` at which stability is known well enough, and accuracy too
    if this is the pilot that `predicts`.
    """
    data = protocol.data
    design = protocol.design
    outcome = data.outcome
    sizes = sorted({*GRID, *extra_sizes, pilot})
    measured = [size for size in sizes if size <= pilot]
    beyond = [*(size for size in sizes if size > pilot), np.inf]
    learner = protocol.trees(method, measured, [importance], detailed=True)
    splits = design.holdouts(looks[-1])

    def settled(fits: list[Summary]) -> bool:
        record = Record.of(measured, [importance], fits)
        tested = Tested.of(splits[: len(fits)], design.strata)
        accuracy = outcome.estimates(tested, record.predictions[-1])[outcome.measures[0]]
        stability = record.stability(0, len(measured) - 1, top)
        accurate = accuracy.error <= ENOUGH["accuracy"] or not predicts
        return accurate and stability.error <= ENOUGH["selection"]

    title = f"pilot, {importance}"
    fits = engine.fit_until(data, learner, splits, looks, settled, top, title)
    splits = splits[: len(fits)]
    seeds = [design.everything(k) for k in range(max(3, looks[0] // 3))]
    refits = engine.fit(data, learner, seeds, top, title)

    tested = Tested.of(splits, design.strata)
    record = Record.of(measured, [importance], fits)
    reseeded = Record.of(measured, [importance], refits)
    scores = np.array([fit.scores[0] for fit in fits])
    variances = np.array([fit.variances[0] for fit in fits])
    shares = np.concatenate([fit.shares[-1] for fit in fits])
    indices = range(len(measured))
    predicted = [*record.predictions, *predictions(outcome, tested, shares, pilot, beyond)]
    found = [outcome.estimates(tested, each) for each in predicted]
    columns = {name: [estimates[name] for estimates in found] for name in found[0]}
    columns["selection_stability"] = [
        *(record.stability(0, index, top) for index in indices),
        *selection(scores, variances, pilot, beyond, top),
    ]
    columns["seed_agreement"] = [
        *(reseeded.stability(0, index, top) for index in indices),
        *selection(np.array([fit.scores[0] for fit in refits]), None, pilot, beyond, top),
    ]
    curves = pd.DataFrame({"method": method, "importance": importance, "trees": measured + beyond})
    curves["measured"] = curves["trees"] <= pilot
    for name, estimates in columns.items():
        curves[[name, f"{name}_low", f"{name}_high"]] = [_range(name, e) for e in estimates]
    curves["vote_agreement"] = outcome.vote_agreement(shares, pilot, measured + beyond)
    recalls = pd.Series(record.predictions[-1] == tested.codes).groupby(tested.codes).mean()
    lists = record.rankings[0, -1]
    return Outlook(importance, outcome.measures[0], pilot, curves, scores, lists, recalls)


def _range(measure: str, estimate: Estimate) -> tuple[float, float, float]:
    """Where a real run of as many splits should land: it has an error like the pilot's own."""
    widened = Estimate(estimate.value, estimate.error * np.sqrt(2))
    return estimate.value, *widened.interval_of(measure)


def selection(
    scores: np.ndarray, variances: np.ndarray | None, pilot: int, sizes: Sequence[float], top: int
) -> list[Estimate]:
    """The Kuncheva index at each size, from (splits, features) scores and one-tree variances.

    Without `variances` the forests share their rows, and all variance is the seed's.
    """
    n_splits, n_features = scores.shape
    random = np.random.default_rng(0)
    means = scores.mean(axis=0)
    order = ranking(means, random.random(means.shape), top + _CANDIDATES)
    scores = scores.take(order, axis=1).astype(float)
    variances = None if variances is None else variances.take(order, axis=1)
    tie_breaks = 1e-13 * random.random(scores.shape)

    def stabilities(splits: np.ndarray) -> np.ndarray:
        own = None if variances is None else variances[splits]
        jitter = tie_breaks[splits]
        forests = stand_ins(scores[splits], own, pilot, (pilot, *sizes))
        return np.array([_agreement(each + jitter, top, n_features) for each in forests])

    (at_pilot, *values), (_, *errors) = _with_errors(stabilities, n_splits)
    return [
        Estimate(value, float(np.hypot(error, _MODEL_ERROR * (value - at_pilot))))
        for value, error in zip(values, errors, strict=True)
    ]


def stand_ins(
    scores: np.ndarray, variances: np.ndarray | None, pilot: int, sizes: Sequence[float]
) -> Iterator[np.ndarray]:
    """The (splits, features) scores at each size. The features come by falling mean score."""
    mean = scores.mean(axis=0)
    departures = scores - mean
    share = np.ones(len(mean))
    if variances is not None and len(scores) > 1:
        share = _pooled_share(variances.mean(axis=0) / pilot, departures.var(axis=0, ddof=1))
    return (mean + departures * _shrinkage(share, pilot, size) for size in sizes)


def _pooled_share(seed_part: np.ndarray, total: np.ndarray) -> np.ndarray:
    """The seed's share of each feature's variance, among its neighbours in rank."""
    scale = np.where(seed_part > 0, seed_part, np.inf)
    pooled = [uniform_filter1d(part / scale, _NEIGHBOURS) for part in (seed_part, total)]
    return np.clip(pooled[0] / np.maximum(pooled[1], 1e-9), 0, 1) * (seed_part > 0)


def _shrinkage(seed_share: np.ndarray | float, pilot: int, size: float) -> np.ndarray:
    return np.sqrt(1 - seed_share + seed_share * pilot / size)


def _agreement(scores: np.ndarray, top: int, n_features: int) -> float:
    chosen = np.bincount(ranking(scores, np.arange(scores.shape[1]), top).ravel())
    pairs = len(scores) * (len(scores) - 1)
    return metrics.chance_corrected(float(chosen @ (chosen - 1) / pairs), top, n_features)


def _with_errors(
    statistic: Callable[[np.ndarray], np.ndarray], n_splits: int
) -> tuple[np.ndarray, np.ndarray]:
    splits = np.arange(n_splits)
    n_groups = min(_GROUPS, n_splits)
    whole = statistic(splits)
    if n_splits < 3:
        return whole, np.ones_like(whole)
    parts = [statistic(splits[splits % n_groups != group]) for group in range(n_groups)]
    return whole, metrics.jackknife_error(np.array(parts))


def predictions(
    outcome: Outcome, tested: Tested, shares: np.ndarray, pilot: int, sizes: Sequence[float]
) -> list[np.ndarray]:
    """Stand-ins for the predictions of each size of forest, from the pilot's shares."""
    votes, one_tree = outcome.vote_moments(shares.astype(float))
    by_row = pd.DataFrame(votes).groupby(tested.rows)
    mean = by_row.transform("mean").to_numpy()
    repeated = np.bincount(tested.rows)[tested.rows] > 1
    total = by_row.transform("var").to_numpy().sum(axis=1)[repeated].sum()
    share = min(1.0, one_tree[repeated].sum() / max(pilot - 1, 1) / total) if total > 0 else 0.0
    tie_breaks = 1e-9 * np.random.default_rng(0).random(votes.shape)
    forests = (mean + (votes - mean) * _shrinkage(share, pilot, size) for size in sizes)
    return [outcome.decide(forest, tie_breaks) for forest in forests]
