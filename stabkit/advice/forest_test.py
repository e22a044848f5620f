"""The forest's test of features: each one's expected credit, against that under shuffled labels."""

import math
from functools import cached_property

import numpy as np
from scipy.special import bdtrc

from stabkit.advice.labelled_forests import Credit, Forests
from stabkit.advice.p_values import NEAR_MISS, SEED_ERRORS, PValues
from stabkit.advice.plan import Plan
from stabkit.engine import Engine
from stabkit.protocol import Protocol
from stabkit.rank_test import RankTest, global_p

_MOST_STEPS = 10
_FINALISTS = 16  # times the labellings that the error rate allows to win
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
    forests = Forests(protocol, engine, plan, ranks, discounted=known is not None)
    for count in plan.shuffle_looks:
        null = Null(forests.first_round(count), plan.top)
        if forests.has_two_rounds:
            finalists = null.finalists(rate)
            null.settle(finalists, forests.both_rounds(finalists))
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

    def beats_all(self, real: Credit, candidates: np.ndarray, share: float) -> bool:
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
        count = len(self._scores)
        by_number = bdtrc(np.arange(count + 1) - 1, count, min(share, 1)) < _HOPELESS
        return by_number[ahead]

    @cached_property
    def _pooled(self) -> np.ndarray:
        return np.sort(self._scores, axis=None)

    def _best(self, scores: np.ndarray) -> np.ndarray:
        return np.sort(np.partition(scores, -self._top)[-self._top :]).astype(float)


def _is_hopeless(forests: Forests, null: Null, rate: float, known: np.ndarray | None) -> bool:
    """Whether every feature that is still open is beaten too often to be even a near miss.

    Unless a signal is known already, the sum of the top s must have lost too.
    """
    near_miss = NEAR_MISS * rate
    none = np.zeros(forests.n_features, bool)
    known = none if known is None else known
    if not all(null.beats_all(forests.real(blank), ~known, near_miss) for blank in (none, known)):
        return False
    return bool(known.any()) or null.beats_sum(forests.real(none).heat, near_miss)


def _as_high(ascending: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return len(ascending) - np.searchsorted(ascending, scores)


def _share_as_high(ascending: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return (1 + _as_high(ascending, scores)) / (1 + len(ascending))
