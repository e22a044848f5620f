"""The forest's test of features: each one's expected credit, against that under shuffled labels."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from stabkit._base import matrix
from stabkit._base.cache import digest
from stabkit.adjustment.adjusted_test import AdjustedRankTest
from stabkit.advice.p_values import NEAR_MISS, SEED_ERRORS, PValues
from stabkit.advice.plan import Plan
from stabkit.dataset import Dataset
from stabkit.engine import Engine
from stabkit.forest.ensemble import tree_variance
from stabkit.learners import Fit, Summary, TreeLearner, new_forest, ranked
from stabkit.protocol import Protocol
from stabkit.rank_test import RankTest, global_p
from stabkit.resampling import Split

_MOST_STEPS = 10
_FINALISTS = 16  # times the labellings that the error rate allows to win
_HALF_CREDIT = 16  # the squared rank z that halves a credit; about where Bonferroni's bar lies
_HOPELESS = 0.01  # the chance, at one look, of giving up on a feature that lies right at the bar
_ROUNDING = 1e-14


def forest_test(
    protocol: Protocol,
    engine: Engine,
    plan: Plan,
    rate: float,
    ranks: RankTest,
    known: np.ndarray | None = None,
) -> PValues:
    """Grow the same forest under the real labels and under each shuffle of them.

    Strong features take the credit of weaker ones. So those that are found are turned into noise,
    and the real forest is grown again.

    On wide data the test has two rounds. A feature's score counts only if it reached a cut in a
    first round of few trees, so most shuffles need no more. The real labels pass the same cut, and
    the test stays exact.

    The shuffles end early once so many have beaten the real labels that nothing new can be found.
    The test never stops because it has found something, so its error rate cannot rise.

    Args:
        protocol: The study.
        engine: Where the forests are grown.
        plan: How many shuffles and trees.
        rate: The error rate at which a feature counts as found.
        ranks: The rank test of the same study, whose covariates this test allows for too.
        known: The features that the rank test found, if it was run. Under shuffled labels the most
            credit goes to chance shifts, which are that test's business. So each credit is then
            discounted for the feature's shift, and the bar comes down.
    """
    forests = _Forests(protocol, engine, plan, ranks, discounted=known is not None)
    for count in plan.shuffle_looks:
        null = forests.null(count, rate)
        if count == plan.shuffles or _is_hopeless(forests, null, rate, known):
            break

    blank = np.zeros(forests.n_features, bool)
    first = forests.real(blank)
    real = first.past(null.cut)
    whole_p = null.global_p(real[0], first.heat)
    for _ in range(_MOST_STEPS):
        found = blank.copy() if known is None else blank | known
        if found.any() or whole_p <= rate + _ROUNDING:
            found |= null.family_p(real[0]) <= rate + _ROUNDING
        if found.all() or (found == blank).all():
            break
        blank = found
        real = np.where(blank, real, forests.real(blank).past(null.cut))

    scores, errors = real
    margin = SEED_ERRORS * np.hypot(errors, null.error_of_bar(rate))
    bounds = scores + np.outer([0, 1, -1], margin * (scores > 0))
    return PValues(whole_p, null.family_p(bounds), null.single_p(bounds), count)


class Null:
    """A forest's (shuffles, features) scores under shuffled labels."""

    def __init__(self, scores: np.ndarray, top: int) -> None:
        self._top = top
        self._scores = scores
        self._lists = np.array([self._best(row) for row in scores])
        self._largest = self._lists.max(axis=1)
        self._finalists_share = 1.0
        self.cut = -np.inf  # the first round's score from which a second round's counts

    def finalists(self, rate: float) -> np.ndarray:
        """Set the cut, and return the shuffles that reach it."""
        self._finalists_share = _FINALISTS * rate
        count = math.ceil(self._finalists_share * (1 + len(self._scores)))
        self.cut = np.sort(self._largest)[-min(len(self._scores), count)]
        return np.flatnonzero(self._largest >= self.cut)

    def settle(self, finalists: np.ndarray, scores: np.ndarray) -> None:
        """Take the finalists' scores in a second round. Who did not reach it has 0."""
        counted = scores * (self._scores[finalists] >= self.cut)
        self._largest = np.bincount(finalists, counted.max(axis=1), len(self._scores))

    def beats_all(self, real: "_Credit", candidates: np.ndarray, share: float) -> bool:
        """Whether each of a mask of features has clearly lost, to more than a `share` of shuffles.

        Few shuffles cannot place the cut well, so a feature is out only if it is clearly below it.
        """
        if self.cut > -np.inf:
            ahead = _as_high(np.sort(self._lists.max(axis=1)), real.heat)
            candidates = candidates & ~self._clearly_more(ahead, self._finalists_share)
        ahead = np.sum(self._largest >= real.scores[candidates].max(initial=0))
        return bool(self._clearly_more(ahead, share))

    def beats_sum(self, scores: np.ndarray, share: float) -> bool:
        """Likewise for the sum of the top s in the first round."""
        ahead = np.sum(self._lists.sum(axis=1) >= self._best(scores).sum())
        return bool(self._clearly_more(ahead, share))

    def family_p(self, scores: np.ndarray) -> np.ndarray:
        """The share of labellings, the real one among them, whose largest score is as high."""
        return _share_as_high(np.sort(self._largest), scores)

    def single_p(self, scores: np.ndarray) -> np.ndarray:
        """The share of all shuffled scores that are as high."""
        return _share_as_high(self._pooled, scores)

    def global_p(self, scores: np.ndarray, first_round: np.ndarray | None = None) -> float:
        """By the largest score, and by the sum of the top s."""
        lists = np.vstack([self._best(scores if first_round is None else first_round), self._lists])
        return global_p(np.r_[scores.max(), self._largest], lists.sum(axis=1))

    def error_of_bar(self, rate: float) -> float:
        """The standard error of the score that passes at `rate`, if maxima follow Gumbel's law."""
        scale = self._lists.max(axis=1).std() * np.sqrt(6) / np.pi
        return float(scale / np.sqrt(rate * len(self._lists)))

    def _clearly_more(self, ahead: np.ndarray, share: float) -> np.ndarray:
        """Whether so many shuffles are too many to have come from that share of them all."""
        return bdtrc(ahead - 1, len(self._scores), min(share, 1)) < _HOPELESS

    @cached_property
    def _pooled(self) -> np.ndarray:
        return np.sort(self._scores, axis=None)

    def _best(self, scores: np.ndarray) -> np.ndarray:
        return np.sort(np.partition(scores, -self._top)[-self._top :]).astype(float)


class _Labellings(NamedTuple):
    """The real labels, and then each shuffle."""

    splits: list[Split]
    residuals: dict[int, np.ndarray]  # with covariates: (contrasts, rows) for each split's seed
    squared_z: np.ndarray  # (labellings, features) the rank statistics


class _Credit(NamedTuple):
    """Each feature's credit under the real labels."""

    heat: np.ndarray  # in the first round
    scores: np.ndarray  # over all the trees
    errors: np.ndarray  # of those, from the trees

    def past(self, cut: float) -> np.ndarray:
        """(2, features): the scores and errors, or 0 where the first round missed the cut."""
        return np.array([self.scores, self.errors]) * (self.heat >= cut)


class _Forests:
    """One forest for each labelling. No tree is grown twice: a second round adds to the first."""

    def __init__(
        self, protocol: Protocol, engine: Engine, plan: Plan, ranks: RankTest, discounted: bool
    ) -> None:
        self._protocol = protocol
        self._engine = engine
        self._top = plan.top
        self.n_features = protocol.data.n_features
        if isinstance(ranks, AdjustedRankTest):
            self._splits, self._residuals, squared_z = _given_covariates(ranks, plan.shuffles)
        else:
            self._splits, self._residuals, squared_z = _within_blocks(ranks, plan.shuffles)
        self._discounts = (
            1 + squared_z / _HALF_CREDIT if discounted else np.ones((len(squared_z), 1))
        )
        further = plan.test_trees - plan.heat_trees
        self._trees = [plan.heat_trees, further] if further else [plan.heat_trees]  # in each round
        self._shuffled: list[dict[int, np.ndarray]] = [{} for _ in self._trees]  # by labelling
        self._real: dict[bytes, _Credit] = {}  # by the features that are blank

    def null(self, count: int, rate: float) -> Null:
        """The first `count` shuffles, through every round."""
        heat = self._shuffled_credit(1 + np.arange(count), 0)
        null = Null(heat, self._top)
        if len(self._trees) > 1:
            finalists = null.finalists(rate)
            rounds = [heat[finalists], self._shuffled_credit(1 + finalists, 1)]
            null.settle(finalists, np.average(rounds, axis=0, weights=self._trees))
        return null

    def real(self, blank: np.ndarray) -> _Credit:
        """With the features of a mask turned into noise."""
        if blank.tobytes() not in self._real:
            self._real[blank.tobytes()] = self._real_credit(blank)
        return self._real[blank.tobytes()]

    def _real_credit(self, blank: np.ndarray) -> _Credit:
        data = self._protocol.data
        if blank.any():
            data = _blanked(data, blank, self._protocol.design.seed)
        fits = [self._fits(data, [0], stage)[0] for stage in range(len(self._trees))]
        discounts = self._discounts[0]
        rounds = [fit.scores[0] / discounts for fit in fits]  # rounded as a shuffle's, so ties hold
        variances = np.average([fit.variances[0] for fit in fits], axis=0, weights=self._trees)
        errors = np.sqrt(variances / sum(self._trees)) / discounts
        return _Credit(rounds[0], np.average(rounds, axis=0, weights=self._trees), errors)

    def _shuffled_credit(self, labellings: np.ndarray, stage: int) -> np.ndarray:
        """(labellings, features) in one round."""
        grown = self._shuffled[stage]
        new = [k for k in labellings.tolist() if k not in grown]
        for k, fit in zip(new, self._fits(self._protocol.data, new, stage), strict=True):
            grown[k] = fit.scores[0] / self._discounts[k]
        return np.array([grown[k] for k in labellings.tolist()])

    def _fits(self, data: Dataset, labellings: list[int], stage: int) -> list[Summary]:
        protocol = self._protocol
        is_real = labellings == [0]
        trees = self._trees[stage]
        if self._residuals:
            forest: TreeLearner = _TreesOnResiduals(protocol, trees, self._residuals)
        else:
            shared = (data.n_features, protocol.mtry, protocol.structure)
            forest = TreeLearner("forest", [trees], ["expected"], *shared, detailed=is_real)
        learner = protocol.prepared(forest.after(sum(self._trees[:stage])))
        splits = [self._splits[k] for k in labellings]
        title = "real labels" if is_real else "label shuffles"
        return self._engine.fit(data, learner, splits, 1, title)


class _TreesOnResiduals(TreeLearner):
    """Regression trees on what the covariates leave of the labels, so that they earn no credit.

    Several classes have a residual each, and share the trees.
    """

    def __init__(self, protocol: Protocol, trees: int, residuals: Mapping[int, np.ndarray]) -> None:
        n_features = protocol.data.n_features
        super().__init__(
            "forest", [trees], ["expected"], n_features, protocol.mtry, protocol.structure
        )
        self._residuals = residuals
        self.key = digest(self.key, *residuals.values())

    def fit(self, data: Dataset, split: Split) -> Fit:
        contrasts = self._residuals[split.seed]
        trees = math.ceil(self.sizes[0] / len(contrasts))
        scores = np.zeros((1, data.n_features))
        variances = np.zeros_like(scores)
        for residuals in contrasts:
            forest = new_forest(
                ranked(data), residuals, self.recipe, split.seed, split.train, split.test
            )
            forest.grow(self.first, self.first + trees)
            scores += forest.sums / trees
            variances += tree_variance(forest.sums, forest.squares, trees) * len(contrasts)
        return Fit(None, scores[:, None], None, variances, self.sizes, self.importances, split.seed)


def _within_blocks(ranks: RankTest, shuffles: int) -> _Labellings:
    design = ranks.design
    splits = [design.everything()._replace(codes=design.tested_codes)]
    splits += [design.shuffled(k).everything() for k in range(shuffles)]
    return _Labellings(splits, {}, ranks.squared_z(np.array([split.codes for split in splits])))


def _given_covariates(ranks: AdjustedRankTest, shuffles: int) -> _Labellings:
    """Each labelling's residuals get one size, since the model fits the real one best."""
    observations = ranks.observations
    labellings = ranks.labellings(shuffles)
    first = ranks.design.everything()._replace(train=observations.rows)
    splits = []
    by_seed = {}
    for k, residuals in enumerate(ranks.residuals(labellings).transpose(2, 0, 1)):
        codes = first.codes.copy()
        codes[observations.rows] = observations.codes[labellings[k, observations.members]]
        splits.append(first._replace(codes=codes, seed=(first.seed + k) % 2**31))
        by_row = np.zeros((len(residuals), len(codes)))
        by_row[:, observations.rows] = residuals[:, observations.members] / (residuals.std() or 1)
        by_seed[splits[k].seed] = by_row
    return _Labellings(splits, by_seed, ranks.squared_z_under(labellings))


def _is_hopeless(forests: _Forests, null: Null, rate: float, known: np.ndarray | None) -> bool:
    """Whether every feature that is still open is beaten too often to be even a near miss.

    Unless a signal is known already, the sum of the top s must have lost too.
    """
    near_miss = NEAR_MISS * rate
    none = np.zeros(forests.n_features, bool)
    known = none if known is None else known
    if not all(null.beats_all(forests.real(blank), ~known, near_miss) for blank in (none, known)):
        return False
    return bool(known.any()) or null.beats_sum(forests.real(none).heat, near_miss)


def _blanked(data: Dataset, mask: np.ndarray, seed: int) -> Dataset:
    """With some columns shuffled. Dropping them would raise the others' chance of being drawn."""
    rows = np.random.default_rng(seed).permutation(data.n_samples)
    columns = np.flatnonzero(mask)
    noise = matrix.dense(data.X[:, columns])[rows]
    return data.replace(X=matrix.set_columns(data.X.copy(), columns.tolist(), noise))


def _as_high(ascending: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return len(ascending) - np.searchsorted(ascending, scores)


def _share_as_high(ascending: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return (1 + _as_high(ascending, scores)) / (1 + len(ascending))
