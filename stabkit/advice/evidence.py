"""P-values from shuffled labels. The null hypothesis is that no feature bears on the label."""

from typing import NamedTuple

import numpy as np
from scipy.stats import false_discovery_control, rankdata

from stabkit._base import matrix
from stabkit.advice.plan import Plan
from stabkit.dataset import Dataset
from stabkit.engine import Engine
from stabkit.protocol import Protocol
from stabkit.resampling import Split

VERDICTS = ("trusted", "uncertain", "not_supported")
_MOST_STEPS = 10


class Evidence(NamedTuple):
    """`family_p` bounds the chance of any false find, and `discovery_p` their expected share."""

    global_p: float
    family_p: np.ndarray
    discovery_p: np.ndarray


def against_shuffles(protocol: Protocol, engine: Engine, plan: Plan) -> Evidence:
    """Grow the same forest on all rows under the real labels and under each shuffle of them."""
    design, learner = protocol.design, protocol.trees("forest", [plan.test_trees], ["expected"])

    def scores_of(data: Dataset, splits: list[Split]) -> np.ndarray:
        fits = engine.fit(data, learner, splits, 1, "label shuffles")
        return np.array([fit.scores[0] for fit in fits])

    shuffles = [design.shuffled(k).everything() for k in range(plan.shuffles)]
    null = Null(scores_of(protocol.data, shuffles), plan.top)
    scores = scores_of(protocol.data, [design.everything()])[0]
    global_p, found = null.global_p(scores), np.zeros(len(scores), bool)

    # Strong features take the credit of weaker ones. Step down: blank those found, and look again.
    for _ in range(_MOST_STEPS if global_p <= plan.rate else 0):
        before, found = found, null.family_p(scores) <= plan.rate
        if found.all() or (found == before).all():
            break
        rest = _blanked(protocol.data, np.flatnonzero(found), design.seed)
        scores = np.where(found, scores, scores_of(rest, [design.everything()])[0])

    # No feature is surer than the list as a whole, so the verdicts cannot contradict each other.
    adjusted = (np.maximum(p, global_p) for p in (null.family_p(scores), null.discovery_p(scores)))
    return Evidence(global_p, *adjusted)


def _blanked(data: Dataset, columns: np.ndarray, seed: int) -> Dataset:
    """With `columns` shuffled. Dropping them would raise the others' chance of being drawn."""
    rows = np.random.default_rng(seed).permutation(data.n_samples)
    noise = matrix.dense(data.X[:, columns])[rows]
    return data.replace(X=matrix.set_columns(data.X.copy(), columns.tolist(), noise))


class Null:
    """The (shuffles, features) scores under shuffled labels, which real scores are set against."""

    def __init__(self, scores: np.ndarray, top: int) -> None:
        self._top, self._pooled = top, np.sort(scores, axis=None)
        self._lists = np.array([self._best(row) for row in scores])

    def family_p(self, scores: np.ndarray) -> np.ndarray:
        """The share of labellings, the real one among them, whose largest score is as high."""
        largest = np.sort(self._lists.max(axis=1))
        return (1 + len(largest) - np.searchsorted(largest, scores)) / (1 + len(largest))

    def discovery_p(self, scores: np.ndarray) -> np.ndarray:
        """Benjamini and Hochberg's adjustment of the share of all scores that are as high."""
        as_high = 1 + len(self._pooled) - np.searchsorted(self._pooled, scores)
        return false_discovery_control(as_high / (1 + len(self._pooled)))

    def global_p(self, scores: np.ndarray) -> float:
        """One strong feature raises the largest score, and many weak ones the list's sum.

        The statistic is the better of those two ranks among all labellings.
        """
        lists = np.vstack([self._best(scores), self._lists])
        ranks = np.sort(rankdata([-lists.max(axis=1), -lists.sum(axis=1)], "max", axis=1), axis=0)
        statistic = ranks[0] * (len(lists) + 1) + ranks[1]
        return float(np.mean(statistic <= statistic[0]))

    def _best(self, scores: np.ndarray) -> np.ndarray:
        return np.sort(np.partition(scores, -self._top)[-self._top :]).astype(float)


def verdicts(
    evidence: Evidence, control: str, rate: float, q_values: np.ndarray, frequency: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's adjusted p-value and verdict."""
    adjusted = evidence.family_p if control == "fwer" else evidence.discovery_p
    regular = (frequency >= 0.5) & (evidence.global_p <= rate)
    hinted = regular | (evidence.discovery_p <= rate) | (q_values <= rate)
    return adjusted, np.select([adjusted <= rate, hinted], VERDICTS[:2], VERDICTS[2])
