"""What is kept of one learner's work on one split."""

from typing import NamedTuple

import numpy as np

SUMMARY_VERSION = 1  # part of every cache key


class Summary(NamedTuple):
    """What a learner does not give has a first axis of length 0."""

    predictions: np.ndarray  # (sizes, test rows) class codes
    rankings: np.ndarray  # (importances, sizes, keep) the best features, best first
    chosen: np.ndarray  # (importances, sizes) how many features score above 0
    scores: np.ndarray  # (importances, features) at the largest size
    shares: np.ndarray  # (sizes, test rows, classes)
    variances: np.ndarray  # (importances, features) of one tree's score


def summarise(
    predictions: np.ndarray | None,
    scores: np.ndarray | None,
    shares: np.ndarray | None,
    variances: np.ndarray | None,
    keep: int,
    seed: int,
) -> Summary:
    """Cut the rankings down to `keep`. Ties break at random: column order would look stable."""
    scores = np.zeros((0, 1, 0)) if scores is None else np.asarray(scores)
    shuffle = np.random.default_rng([seed, 1]).permutation(scores.shape[2])
    rankings = np.empty((*scores.shape[:2], min(keep, scores.shape[2])), np.int32)
    for place in np.ndindex(scores.shape[:2]):
        rankings[place] = shuffle[_best(scores[place][shuffle], rankings.shape[2])]
    return Summary(
        predictions=np.asarray(np.zeros((0, 0)) if predictions is None else predictions, np.int16),
        rankings=rankings,
        chosen=(scores > 0).sum(axis=2),
        scores=scores[:, -1].astype(np.float32),
        shares=np.asarray(() if shares is None else shares, np.float32),
        variances=np.asarray(() if variances is None else variances, np.float32),
    )


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` highest scores, highest first; of equal ones, the earliest."""
    if count == 0:
        return np.zeros(0, int)
    last = np.partition(scores, -count)[-count]
    above = np.flatnonzero(scores > last)
    above = above[np.argsort(-scores[above], kind="stable")]
    return np.concatenate([above, np.flatnonzero(scores == last)[: count - len(above)]])
