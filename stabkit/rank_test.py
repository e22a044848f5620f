"""Each feature against the outcome on its own: a rank test that respects batches and patients."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri
from scipy.stats import rankdata

from stabkit._base import matrix
from stabkit._base.matrix import centred_ranks, group_means
from stabkit.dataset import Dataset
from stabkit.forest.compiled import entry
from stabkit.learners import ranked
from stabkit.outcome import Outcome
from stabkit.resampling import Design

DIGITS = 9  # ranks often tie, and a processor's rounding errors must not part them
TINY = 1e-9  # stands in for a variance of 0
_SLACK = 10.0**-DIGITS
_NOTABLE = 0.01  # the p-value past which a feature adds to the test of all features together
_POOLED_SHUFFLES = 1000  # times the features, these resolve any false discovery rate in use
_SUM_HANDICAP = 3  # no feature is surer than the whole, so the largest score gets most of the rate
_TILE = 512  # the statistics of so many columns and half as many labellings stay in the cache


class Observations(NamedTuple):
    """What a test of features counts: the rows of one group, block and outcome are one."""

    rows: np.ndarray  # the rows that take part
    members: np.ndarray  # (rows that take part) the observation of each
    blocks: np.ndarray  # (observations) ascending from 0
    codes: np.ndarray  # (observations)

    @classmethod
    def of(cls, design: Design, rows: np.ndarray | None = None) -> "Observations":
        """The observations that some rows make, or all of them."""
        rows = np.arange(len(design.codes)) if rows is None else np.unique(rows)
        keys = np.c_[design.blocks, design.units, design.tested_codes][rows]
        distinct, members = np.unique(keys, axis=0, return_inverse=True)
        _, blocks = np.unique(distinct[:, 0], return_inverse=True)
        return cls(rows, members, blocks, distinct[:, 2])

    def means(self, values: np.ndarray) -> np.ndarray:
        """Each observation's mean of the known `values`, which have an entry for every row."""
        takes_all = len(values) == len(self.rows)
        return group_means(values if takes_all else values[self.rows], self.members)


class Association(NamedTuple):
    """For each feature."""

    p: np.ndarray
    highest: np.ndarray  # the class in which it runs highest; -1 for unordered categories


class Shuffled(NamedTuple):
    """The real labels against their shuffles."""

    family_p: np.ndarray  # (features) adjusted for all features, by Westfall and Young's step-down
    largest: np.ndarray  # (1 + shuffles) each labelling's largest statistic; the real one is first
    total: np.ndarray  # (1 + shuffles) the sum by which its statistics pass `_NOTABLE`
    least_p: float  # the `family_p` of a feature that follows the outcome perfectly

    @property
    def global_p(self) -> float:
        return global_p(self.largest, self.total)


class _Contrasts(NamedTuple):
    """The outcome's scores, centred in each block and made orthonormal."""

    values: np.ndarray  # (contrasts, observations)
    weights: np.ndarray  # (observations) a value's variance over the shuffles of its block
    variances: np.ndarray | None  # (observations) its own variance, if the outcome gives one
    shifts: np.ndarray  # (scores, observations) times a feature: how it rises with each score

    @classmethod
    def of(cls, outcome: Outcome, codes: np.ndarray, blocks: np.ndarray) -> "_Contrasts":
        scores, variances = outcome.rank_scores(codes, blocks)
        centred = scores - group_means(scores, blocks)[blocks]
        scatter = centred.T @ centred
        # No shuffle changes a block's scores, so one set of contrasts serves them all.
        sizes, vectors = np.linalg.eigh(scatter)
        kept = sizes > TINY
        kept[-1] = True
        sizes = np.maximum(sizes[kept], TINY)
        values = (centred @ (vectors[:, kept] / np.sqrt(sizes))).T
        freedom = np.maximum(np.bincount(blocks) - 1, 1)
        return cls(
            values=values,
            weights=(np.bincount(blocks, (values**2).mean(axis=0)) / freedom)[blocks],
            variances=None if variances is None else variances / sizes[-1],
            shifts=(scores / np.maximum(scatter.diagonal(), TINY)).T,
        )


class RankTest:
    """Wilcoxon's, Kruskal and Wallis's, Spearman's or the log-rank test, within blocks.

    A block is a set of samples whose labels the design may exchange: a batch, or a patient with
    several outcomes. A patient's samples of one outcome are one observation, their mean rank. An
    unordered category is tested as one 0/1 column for each level.

    The log-rank statistic is divided by its own variance in each shuffle. So the test holds where
    a feature predicts how long a sample is followed, although such samples are not exchangeable.

    Args:
        data: The features.
        design: The outcomes' codes, the groups and the strata.
        outcome: What the codes mean, if not what they do in `data`.
        rows: The rows to test on. The features keep their ranks among all rows.
    """

    def __init__(
        self,
        data: Dataset,
        design: Design,
        outcome: Outcome | None = None,
        rows: np.ndarray | None = None,
    ) -> None:
        self.data = data
        self.design = design
        self.outcome = outcome or data.outcome
        self.observations = Observations.of(design, rows)
        self._contrasts = _Contrasts.of(
            self.outcome, self.observations.codes, self.observations.blocks
        )
        self.freedom, self.n_observations = self._contrasts.values.shape

        levels = {j: len(names) for j, names in data.categories.items() if len(names) > 2}
        self._widths = np.ones(data.n_features, int)  # the columns that each feature is tested as
        self._widths[list(levels)] = list(levels.values())
        self._starts = self._widths.cumsum() - self._widths
        self._features = np.repeat(np.arange(data.n_features), self._widths)  # of each column

    def on(self, rows: np.ndarray) -> "RankTest":
        """The same test on some of the rows."""
        return RankTest(self.data, self.design, self.outcome, rows)

    def association(self) -> Association:
        """Each feature's p-value by the chi-squared distribution, and its highest class."""
        _, highest = self._observed
        p = self._best_of_levels(self._chi_squared_p) * self._widths
        return Association(np.minimum(p, 1), np.where(self._widths > 1, -1, highest[self._starts]))

    def against_shuffles(self, count: int) -> Shuffled:
        """Repeat the test under `count` shuffles of the labels within blocks."""
        observed, _ = self._observed
        labellings = self.labellings(count)
        order = observed.argsort(kind="stable")
        bars = observed[order] - _SLACK
        notable = chdtri(self.freedom, _NOTABLE)
        largest = np.zeros(len(labellings))
        total = np.zeros(len(labellings))
        beaten = np.zeros(len(order))
        # From the weakest column up, so that `largest` holds none stronger than the one at hand.
        for columns, some, statistics in self._pieces(order, labellings):
            by_column = np.ascontiguousarray(statistics.T)
            _step_down(
                by_column, bars[columns], notable, beaten[columns], largest[some], total[some]
            )
        family_p = np.empty(len(order))
        family_p[order] = np.maximum.accumulate(beaten[::-1])[::-1] / len(labellings)
        return Shuffled(
            family_p=self._best_of_levels(family_p),
            largest=largest.round(DIGITS),
            total=total.round(DIGITS - 4),
            least_p=float(np.mean(largest >= self._of_perfect_marker() - _SLACK)),
        )

    def single_p(self, count: int) -> tuple[np.ndarray, int]:
        """Not adjusted: the share of all shuffled statistics that are as high, and their number."""
        observed, _ = self._observed
        shuffles = self.labellings(count)[1 : 1 + _POOLED_SHUFFLES]
        order = observed.argsort()
        bars = observed[order] - _SLACK
        as_high = np.zeros(len(order))
        for _, _, statistics in self._pieces(order, shuffles):
            as_high[order] += statistics.size - np.searchsorted(np.sort(statistics, None), bars)
        pooled = len(order) * len(shuffles)
        p = self._best_of_levels((1 + as_high) / (1 + pooled)) * self._widths
        return np.minimum(p, 1), pooled

    def squared_z(self, codes: np.ndarray) -> np.ndarray:
        """(labellings, features): the statistic over its mean, for (labellings, rows) codes."""
        observations = self.observations
        # A code's score depends only on its block, so any observation with both will give it.
        span = observations.codes.max() + 1
        keys = observations.blocks * span + observations.codes
        order = keys.argsort()
        places = order[np.searchsorted(keys[order], self.design.blocks * span + codes)]
        contrasts = [observations.means(each[places.T]).T for each in self._contrasts.values]
        found = np.zeros((len(codes), len(self._features)), np.float32)
        for columns in self._runs():
            scores = self._scores(self._ranks(columns))
            for contrast in contrasts:
                found[:, columns] += np.square(contrast @ scores).round(DIGITS)
        return self._largest_of_levels(found) / self.freedom

    def among(self, subsets: Sequence[np.ndarray]) -> np.ndarray:
        """(subsets, features): the statistic from the outcomes of each subset of rows alone.

        The features keep their ranks among all rows, which no outcome goes into.
        """
        observations = self.observations
        values = np.zeros((len(subsets), self.freedom, self.n_observations))
        weights = np.zeros((len(subsets), self.n_observations))
        for index, rows in enumerate(subsets):
            kept = np.unique(observations.members[np.isin(observations.rows, rows)])
            _, blocks = np.unique(observations.blocks[kept], return_inverse=True)
            own = _Contrasts.of(self.outcome, observations.codes[kept], blocks)
            values[index][: len(own.values), kept] = own.values
            weights[index, kept] = own.weights if own.variances is None else own.variances
        found = np.empty((len(subsets), len(self._features)))
        for columns in self._runs():
            centred = self._centred(self._ranks(columns))
            sums = (values.reshape(-1, len(centred)) @ centred).reshape(*values.shape[:2], -1)
            found[:, columns] = (sums**2).sum(axis=1) / np.maximum(weights @ centred**2, TINY)
        return self._largest_of_levels(found).round(DIGITS)

    def noise(self, draws: np.ndarray) -> np.ndarray:
        """(draws, features) standard normals, correlated as the sizes of the statistics are.

        `draws` are (draws, observations) independent ones.
        """
        contrasts = self._contrasts.values
        found = np.empty((len(draws), len(self._starts)), np.float32)
        for some in matrix.row_slices(len(self._starts), self.data.n_samples):
            centred = self._centred(self._ranks(self._starts[some]))
            sums = contrasts @ centred
            signs = np.where(sums[-1].round(DIGITS) < 0, -1, 1)
            rest = (centred - contrasts.T @ sums) * signs
            found[:, some] = draws @ (rest / np.sqrt(np.maximum((rest**2).sum(axis=0), TINY)))
        return found

    def effects(self, highest: np.ndarray) -> np.ndarray:
        """(3, features): each one's effect on the outcome's own scale, and its 95% interval."""
        found = [
            self.effects_of(slab, highest[first : first + slab.shape[1]])
            for first, slab in matrix.slabs(self.data.X)
        ]
        return np.where(self._widths > 1, np.nan, np.hstack(found))

    def effects_of(self, values: np.ndarray, highest: np.ndarray) -> np.ndarray:
        """`effects`, of any (rows, columns) values."""
        observations = self.observations
        means = observations.means(values.astype(float))
        return self.outcome.effects(means, observations.codes, observations.blocks, highest)

    def labellings(self, count: int) -> np.ndarray:
        """(1 + count, observations): whose outcome each has, really and then in each shuffle."""
        random = np.random.default_rng(self.design.seed)
        labellings = np.tile(self._real, (1 + count, 1))
        ends = np.bincount(self.observations.blocks).cumsum()
        for block in np.split(labellings[1:], ends[:-1], axis=1):
            random.permuted(block, axis=1, out=block)
        return labellings

    @property
    def _real(self) -> np.ndarray:
        """(1, observations): the labelling in which each has its own outcome."""
        return np.arange(self.n_observations, dtype=np.min_scalar_type(self.n_observations))[None]

    def _runs(self) -> Iterator[slice]:
        return matrix.row_slices(len(self._features), self.data.n_samples)

    def _pieces(
        self, order: np.ndarray, labellings: np.ndarray
    ) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """A run of `order`, a run of `labellings`, and their statistics, until all are done."""
        for run in self._runs():
            scores = self._scores(self._ranks(order[run]))
            for first in range(0, len(labellings), _TILE // 2):
                some = slice(first, first + _TILE // 2)
                for start in range(0, scores.shape[1], _TILE):
                    tile = scores[:, start : start + _TILE]
                    columns = slice(run.start + start, run.start + start + tile.shape[1])
                    yield columns, some, self._statistics(tile, labellings[some])

    @cached_property
    def _observed(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's statistic under the real labels, and its highest class."""
        statistics = []
        highest = []
        for columns in self._runs():
            scores = self._scores(self._ranks(columns))
            statistics.append(self._statistics(scores, self._real)[0].round(DIGITS + 1))
            highest.append(self._shifts(scores).round(DIGITS).argmax(axis=0))
        return np.concatenate(statistics), np.concatenate(highest)

    @cached_property
    def _chi_squared_p(self) -> np.ndarray:
        return chdtrc(self.freedom, self._observed[0])

    def _of_perfect_marker(self) -> float:
        """The statistic of a feature that puts the observations in the order of their outcomes."""
        ideal = self.observations.codes
        if self.freedom == 1:
            ideal = self._contrasts.values[0].round(DIGITS)
        ranks = ideal.argsort(kind="stable").argsort().astype(float)
        return float(self._statistics(self._scores(ranks[:, None]), self._real)[0, 0])

    def _ranks(self, columns: slice | np.ndarray) -> np.ndarray:
        """(observations, columns) mean ranks."""
        features = self._features[columns]
        ranks = ranked(self.data).midranks(features)
        if len(coded := np.flatnonzero(self._widths[features] > 1)):
            values = matrix.dense(self.data.X[:, features[coded]])
            level = (np.arange(len(self._features))[columns] - self._starts[features])[coded]
            ranks[:, coded] = centred_ranks(np.where(np.isnan(values), np.nan, values == level))
        return self.observations.means(ranks)

    def _centred(self, values: np.ndarray) -> np.ndarray:
        blocks = self.observations.blocks
        means = group_means(values, blocks)
        centred = values - (means if len(means) == 1 else means[blocks])
        centred[np.isnan(centred)] = 0
        return centred

    def _scores(self, values: np.ndarray) -> np.ndarray:
        """Centred in each block, and scaled so that a contrast has variance 1 over the shuffles."""
        centred = self._centred(values)
        return centred / np.sqrt(np.maximum(self._contrasts.weights @ centred**2, TINY))

    def _shifts(self, scores: np.ndarray) -> np.ndarray:
        """(classes, columns): how each column rises with each class."""
        return self._contrasts.shifts @ scores

    def _statistics(self, scores: np.ndarray, labellings: np.ndarray) -> np.ndarray:
        """(labellings, columns), which lie in memory column by column for `_step_down`."""
        first, *others = (scores.T @ contrast[labellings].T for contrast in self._contrasts.values)
        statistics = np.square(first, out=first)
        for sums in others:
            statistics += np.square(sums, out=sums)
        if (variances := self._contrasts.variances) is not None:
            statistics /= (scores**2).T @ variances[labellings].T + 1e-12
        return statistics.T

    def _best_of_levels(self, p: np.ndarray) -> np.ndarray:
        return np.minimum.reduceat(p, self._starts)

    def _largest_of_levels(self, statistics: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(statistics, self._starts, axis=1)


def global_p(largest: np.ndarray, total: np.ndarray) -> float:
    """One strong feature raises the largest statistic, and many weak ones their total.

    Both have an entry for each labelling, the real one first. The better of its two ranks counts.
    """
    ranks = rankdata([-largest, -total], "max", axis=1) * [[1], [_SUM_HANDICAP]]
    better, worse = np.sort(ranks, axis=0)
    statistic = better * (worse.max() + 1) + worse
    return float(np.mean(statistic <= statistic[0]))


@entry
def _step_down(
    statistics: np.ndarray,
    bars: np.ndarray,
    notable: float,
    beaten: np.ndarray,
    largest: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add (columns, labellings) statistics to each labelling's `largest` and `total`.

    `beaten` gains the labellings that reach each ascending bar, at or before its column.
    """
    for column in range(len(statistics)):
        own = statistics[column]
        bar = bars[column]
        count = 0
        for labelling in range(len(own)):
            most = own[labelling] if own[labelling] > largest[labelling] else largest[labelling]
            largest[labelling] = most
            total[labelling] += own[labelling] - notable if own[labelling] > notable else 0.0
            count += most >= bar
        beaten[column] += count
