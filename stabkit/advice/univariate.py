"""Each feature against the label on its own: a rank test that respects batches and patients."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri
from scipy.stats import rankdata

from stabkit._base import matrix
from stabkit.dataset import Dataset
from stabkit.metrics import Z95
from stabkit.resampling import Design

_DIGITS = 9  # ranks often tie, and a processor's rounding errors must not part them
_NOTABLE = 0.01  # the p-value past which a feature adds to the test of all features together
_POOLED_SHUFFLES = 1000  # times the features, these resolve any false discovery rate in use


class Association(NamedTuple):
    """For each feature."""

    p: np.ndarray
    highest: np.ndarray  # the class in which it runs highest; -1 for unordered categories


class Shuffled(NamedTuple):
    """The real labels against their shuffles."""

    family_p: np.ndarray  # (features) adjusted for all features, by Westfall and Young's step-down
    single_p: np.ndarray  # (features) not adjusted: the share of all shuffled statistics as high
    n_pooled: int  # how many of those there were
    largest: np.ndarray  # (1 + shuffles) each labelling's largest statistic; the real one is first
    total: np.ndarray  # (1 + shuffles) the sum by which its statistics pass `_NOTABLE`
    least_p: float  # the `family_p` of a feature that separates the classes perfectly


def associate(data: Dataset, design: Design, rows: np.ndarray | None = None) -> Association:
    """The rank test on `rows`, with p-values from the chi-squared distribution."""
    return RankTest(data, design, rows).association()


def slabs(X: matrix.Matrix) -> Iterator[tuple[int, np.ndarray]]:
    """The columns, a few at a time, each with the index of its first."""
    X = X.tocsc() if matrix.is_sparse(X) else X
    for columns in matrix.row_slices(X.shape[1], X.shape[0]):
        yield columns.start, matrix.dense(X[:, columns])


def centred_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks down each column, less their mean. A missing value stays NaN."""
    missing = np.isnan(values)
    ranks = rankdata(np.where(missing, np.inf, values), axis=0)
    return np.where(missing, np.nan, ranks - (len(values) - missing.sum(axis=0) + 1) / 2)


class RankTest:
    """Kruskal and Wallis's test, which is Wilcoxon's for two classes, within blocks.

    A block is a set of samples whose labels the design may exchange: a batch, or a patient with
    several classes. A patient's samples of one class are one observation, their mean rank. An
    unordered category is tested as one 0/1 column for each level.
    """

    def __init__(self, data: Dataset, design: Design, rows: np.ndarray | None = None) -> None:
        X = data.X if rows is None else data.X[rows]
        self._X, self._seed = X.tocsc() if matrix.is_sparse(X) else X, design.seed
        levels = {j: len(names) for j, names in data.categories.items() if len(names) > 2}
        self._widths = np.ones(data.n_features, int)
        self._widths[list(levels)] = list(levels.values())
        self._starts = self._widths.cumsum() - self._widths
        self._features = np.repeat(np.arange(data.n_features), self._widths)

        keys = np.c_[design.blocks, design.units, design.codes]
        keys = keys if rows is None else keys[rows]
        observed, self._observation = np.unique(keys, axis=0, return_inverse=True)
        self._blocks = np.unique(observed[:, 0], return_inverse=True)[1]
        self._codes = observed[:, 2]

        counts = np.zeros((self._blocks.max() + 1, len(data.classes)))
        np.add.at(counts, (self._blocks, self._codes), 1)
        sizes = counts.sum(axis=1)[:, None, None]
        scatter = counts[:, None] * (np.eye(len(data.classes)) - counts[:, :, None] / sizes)
        self._class_spread = np.maximum(scatter.sum(axis=0).diagonal(), 1e-9)
        values, vectors = np.linalg.eigh(scatter.sum(axis=0))
        # No shuffle changes a block's class counts, so one set of contrasts serves them all.
        self._contrasts = vectors[:, values > 1e-9] / np.sqrt(values[values > 1e-9])
        self._freedom = max(1, self._contrasts.shape[1])
        covariances = self._contrasts.T @ (scatter / np.maximum(sizes - 1, 1)) @ self._contrasts
        self._weights = np.trace(covariances, axis1=1, axis2=2)[self._blocks] / self._freedom

    def association(self) -> Association:
        """Each feature's p-value by the chi-squared distribution, and its highest class."""
        statistics, highest = self._observed()
        p = self._best_of_levels(chdtrc(self._freedom, statistics)) * self._widths
        return Association(np.minimum(p, 1), np.where(self._widths > 1, -1, highest[self._starts]))

    def against_shuffles(self, count: int) -> Shuffled:
        """Repeat the test under `count` shuffles of the labels within blocks."""
        observed = self._observed()[0]
        labellings = self._labellings(count)
        order, notable = observed.argsort(kind="stable"), chdtri(self._freedom, _NOTABLE)
        bars = observed[order] - 10.0**-_DIGITS
        largest, total = np.zeros((2, len(labellings)))
        beaten, pooled, n_pooled = np.zeros(len(order)), np.zeros(len(order)), 0
        # From the weakest column up, so that `largest` holds none stronger than the one at hand.
        for columns in self._runs():
            scores = self._scores(self._values(order[columns]))
            for some in matrix.row_slices(len(labellings), max(scores.shape)):
                statistics = self._statistics(scores, labellings[some])
                total[some] += np.maximum(statistics - notable, 0).sum(axis=1)
                if some.start <= _POOLED_SHUFFLES:
                    shuffled = np.sort(statistics[some.start == 0 :], axis=None)
                    pooled += len(shuffled) - np.searchsorted(shuffled, bars)
                    n_pooled += len(shuffled)
                statistics[:, 0] = np.maximum(statistics[:, 0], largest[some])
                running = np.maximum.accumulate(statistics, axis=1, out=statistics)
                beaten[columns] += (running >= bars[columns]).sum(axis=0)
                largest[some] = running[:, -1]
        family_p, single_p = np.empty((2, len(order)))
        family_p[order] = np.maximum.accumulate(beaten[::-1])[::-1] / len(labellings)
        single_p[order] = (1 + pooled) / (1 + n_pooled)
        perfect = self._scores(rankdata(self._codes, "ordinal")[:, None].astype(float))
        best = self._statistics(perfect, self._codes[None])[0, 0] - 10.0**-_DIGITS
        return Shuffled(
            self._best_of_levels(family_p),
            np.minimum(self._best_of_levels(single_p) * self._widths, 1),
            n_pooled,
            largest.round(_DIGITS),
            total.round(_DIGITS - 3),
            float(np.mean(largest >= best)),
        )

    def squared_z(self, codes: np.ndarray) -> np.ndarray:
        """(labellings, features): the statistic over its mean, for (labellings, rows) classes."""
        found = np.zeros((len(codes), len(self._features)), np.float32)
        contrasts = [_means(each[codes.T], self._observation).T for each in self._contrasts.T]
        for columns in self._runs():
            scores = self._scores(self._values(columns))
            for contrast in contrasts:
                found[:, columns] += np.square(contrast @ scores).round(_DIGITS)
        return np.maximum.reduceat(found, self._starts, axis=1) / self._freedom

    def effects(self, highest: np.ndarray) -> np.ndarray:
        """(3, features): the AUC of each one's `highest` class against the rest, and its interval.

        Pairs are formed within blocks, which are weighted as in van Elteren's test.
        """
        sums = np.zeros((4, len(self._features)))
        edges = np.r_[0, np.bincount(self._blocks).cumsum()]
        for columns in self._runs():
            values = self._values(columns)
            for start, stop in pairwise(edges):
                ranks = centred_ranks(values[start:stop])
                known = ~np.isnan(ranks)
                own = known & (self._codes[start:stop, None] == highest[self._features[columns]])
                size = known.sum(axis=0)
                pairs = own.sum(axis=0) * (size - own.sum(axis=0))
                excess, variance = np.sum(ranks, axis=0, where=own), pairs / (size + 1) ** 2
                sums[:, columns] += [
                    pairs / (size + 1), excess / (size + 1), variance, variance * (size / 2 - 1)
                ]  # fmt: skip
        weight, excess, *variances = sums[:, self._starts]
        weight = np.where(weight > 0, weight, np.nan)
        auc = 0.5 + excess / weight
        return np.array([auc, *_auc_interval(auc, *(part / weight**2 for part in variances))])

    def _runs(self) -> Iterator[slice]:
        return matrix.row_slices(len(self._features), self._X.shape[0])

    def _observed(self) -> tuple[np.ndarray, np.ndarray]:
        indicators = self._codes[:, None] == np.arange(len(self._class_spread))
        statistics, highest = [], []
        for columns in self._runs():
            scores = self._scores(self._values(columns))
            statistics.append(self._statistics(scores, self._codes[None])[0].round(_DIGITS + 1))
            shifts = (indicators / self._class_spread).T @ scores
            highest.append(shifts.round(_DIGITS).argmax(axis=0))
        return np.concatenate(statistics), np.concatenate(highest)

    def _values(self, columns: slice | np.ndarray) -> np.ndarray:
        """(observations, columns) mean ranks."""
        features = self._features[columns]
        values = matrix.dense(self._X[:, features])
        level = np.arange(len(self._features))[columns] - self._starts[features]
        coded = (self._widths[features] > 1) & ~np.isnan(values)
        ranks = centred_ranks(np.where(coded, values == level, values))
        return _means(ranks, self._observation)

    def _scores(self, values: np.ndarray) -> np.ndarray:
        """Centred in each block, and scaled so that a contrast has variance 1 over the shuffles."""
        centred = np.nan_to_num(values - _means(values, self._blocks)[self._blocks])
        return centred / np.sqrt(np.maximum(self._weights @ centred**2, 1e-9))

    def _statistics(self, scores: np.ndarray, labellings: np.ndarray) -> np.ndarray:
        """(labellings, columns)."""
        statistics = np.zeros((len(labellings), scores.shape[1]))
        for contrast in self._contrasts.T:
            statistics += np.square(contrast[labellings] @ scores)
        return statistics

    def _labellings(self, count: int) -> np.ndarray:
        """(1 + count, observations): the real labels, and then their shuffles."""
        random = np.random.default_rng(self._seed)
        labellings = np.tile(self._codes.astype(np.int16), (1 + count, 1))
        for block in np.split(labellings[1:], np.bincount(self._blocks).cumsum()[:-1], axis=1):
            random.permuted(block, axis=1, out=block)
        return labellings

    def _best_of_levels(self, p: np.ndarray) -> np.ndarray:
        return np.minimum.reduceat(p, self._starts)


def _means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The mean of the known values in each group of rows."""
    order, sizes = groups.argsort(kind="stable"), np.bincount(groups)
    if len(sizes) == len(groups):
        return values[order]
    starts, known = sizes.cumsum() - sizes, ~np.isnan(values[order])
    counts = np.add.reduceat(known, starts, dtype=int)
    sums = np.add.reduceat(np.where(known, values[order], 0), starts)
    return sums / np.where(counts, counts, np.nan)


def _auc_interval(auc: np.ndarray, base: np.ndarray, slope: np.ndarray) -> list[np.ndarray]:
    """The AUCs within 1.96 of their own standard errors of `auc`, so that 1 has an interval too.

    The variance is Hanley and McNeil's, in the symmetric form of Newcombe (2006).
    """
    ends = []
    for outside in (np.zeros_like(auc), np.ones_like(auc)):
        inside = auc
        for _ in range(20):  # bisection, to six decimals
            a = (inside + outside) / 2
            variance = a * (1 - a) * (base + slope * ((1 - a) / (2 - a) + a / (1 + a)))
            holds = (a - auc) ** 2 <= Z95**2 * variance
            inside, outside = np.where(holds, a, inside), np.where(holds, outside, a)
        ends.append(inside)
    return ends
