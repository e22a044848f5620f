"""P-values from shuffled labels. The null hypothesis is that no feature bears on the label."""

from typing import NamedTuple

import numpy as np
from scipy.stats import false_discovery_control, rankdata

from stabkit.engine import Engine
from stabkit.protocol import Protocol

CONTROLS = ("fwer", "fdr")
VERDICTS = ("trusted", "uncertain", "not_supported")


class Evidence(NamedTuple):
    """`family_p` bounds the chance of any false find, and `discovery_p` their expected share."""

    global_p: float
    family_p: np.ndarray
    discovery_p: np.ndarray


def against_shuffles(
    protocol: Protocol, engine: Engine, trees: int, shuffles: int, top: int
) -> Evidence:
    """Grow the same forest on all rows under the real labels and under each shuffle of them."""
    design, learner = protocol.design, protocol.trees("forest", [trees], ["expected"])
    splits = [design.everything(), *(design.shuffled(k).everything() for k in range(shuffles))]
    fits = engine.fit(protocol.data, learner, splits, 1, "label shuffles")
    scores = np.array([fit.scores[0] for fit in fits])
    return weigh(scores[0], scores[1:], top)


def weigh(observed: np.ndarray, shuffled: np.ndarray, top: int) -> Evidence:
    """Set the features' scores against the (shuffles, features) scores of the same forest."""
    n_shuffles, n_features = shuffled.shape
    beaten_by = n_shuffles - np.searchsorted(np.sort(shuffled.max(axis=1)), observed)
    pooled = np.sort(np.concatenate([observed, shuffled.ravel()]))
    marginal = (len(pooled) - np.searchsorted(pooled, observed)) / len(pooled)
    best = [np.partition(s, n_features - top)[-top:] for s in (observed, *shuffled)]
    global_p = _global_p(np.array(best, float))
    # No feature is surer than the list as a whole, so the verdicts cannot contradict each other.
    return Evidence(
        global_p,
        np.maximum((1 + beaten_by) / (1 + n_shuffles), global_p),
        np.maximum(false_discovery_control(marginal), global_p),
    )


def _global_p(best: np.ndarray) -> float:
    """One strong feature raises the largest score, and many weak ones the list's sum.

    The statistic is the better of those two ranks among all labellings, the real one first.
    """
    ranks = np.sort(rankdata([-best.max(axis=1), -best.sum(axis=1)], "max", axis=1), axis=0)
    statistic = ranks[0] * (len(best) + 1) + ranks[1]
    return float(np.mean(statistic <= statistic[0]))


def verdicts(
    evidence: Evidence, control: str, rate: float, q_values: np.ndarray, frequency: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's adjusted p-value and verdict."""
    adjusted = evidence.family_p if control == "fwer" else evidence.discovery_p
    regular = (frequency >= 0.5) & (evidence.global_p <= rate)
    hinted = regular | (evidence.discovery_p <= rate) | (q_values <= rate)
    return adjusted, np.select([adjusted <= rate, hinted], VERDICTS[:2], VERDICTS[2])
