"""Measures of accuracy and stability, as pure functions. Features and classes count from 0."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

__all__ = ["auc", "bcr", "corrected_t_test", "kuncheva", "nogueira", "prediction_stability"]

Z95 = 1.959963984540054


class Estimate(NamedTuple):
    """A value and its standard error over splits, which says nothing of a new cohort."""

    value: float
    error: float

    @classmethod
    def mean_of(cls, values: Any) -> "Estimate":
        count = len(values)
        error = np.std(values, ddof=1) / np.sqrt(count) if count > 1 else np.nan
        return cls(float(np.mean(values)), float(error))

    def interval(self, least: float = -1.0) -> tuple[float, float]:
        """The 95% interval of a measure that lies between `least` and 1."""
        low, high = np.clip(self.value + Z95 * self.error * np.array([-1, 1]), least, 1)
        return float(low), float(high)


UNDEFINED = Estimate(np.nan, np.nan)


def bcr(truth: Any, predicted: Any) -> float:
    """Balanced classification rate: the mean recall of the classes present in `truth`."""
    _, classes = np.unique(truth, return_inverse=True)
    correct = np.asarray(truth) == np.asarray(predicted)
    return float(np.mean(np.bincount(classes, correct) / np.bincount(classes)))


def auc(positive: Any, score: Any) -> float:
    """The chance that a positive sample outscores a negative one, ties counting half."""
    positive, score = np.asarray(positive, bool), np.asarray(score)
    if positive.all() or not positive.any():
        return np.nan
    negatives = np.sort(score[~positive])
    beaten = sum(np.searchsorted(negatives, score[positive], side) for side in ("left", "right"))
    return float(np.mean(beaten) / (2 * len(negatives)))


def prediction_stability(samples: Any, predicted: Any) -> float:
    """The share of a sample's predictions that are its commonest one, averaged over samples.

    Both arguments have one entry a prediction. Samples that were never tested do not count.
    """
    samples, predicted = (np.unique(x, return_inverse=True)[1] for x in (samples, predicted))
    return prediction_stability_estimate(samples, predicted, np.zeros_like(samples)).value


def prediction_stability_estimate(samples: Any, predicted: Any, splits: Any) -> Estimate:
    """`prediction_stability`, with the jackknife error over the `splits` that made the entries."""
    counts = np.zeros((samples.max() + 1, int(predicted.max()) + 1), int)
    np.add.at(counts, (samples, predicted), 1)
    tested = counts.sum(axis=1)
    share = counts.max(axis=1) / np.maximum(tested, 1)
    total, n_tested, n_splits = share.sum(), np.count_nonzero(tested), splits.max() + 1
    if n_splits < 2:
        return Estimate(float(total / n_tested), np.nan)
    others = counts[samples]
    others[np.arange(len(samples)), predicted] -= 1
    change = others.max(axis=1) / np.maximum(tested[samples] - 1, 1) - share[samples]
    lost = np.bincount(splits, tested[samples] == 1)
    without = (total + np.bincount(splits, change)) / (n_tested - lost)
    return Estimate(float(total / n_tested), float(np.sqrt((n_splits - 1) * without.var())))


def kuncheva(sets: Iterable[Iterable[int]], p: int) -> float:
    """The mean overlap of pairs of equal-sized sets out of `p` features, corrected for chance."""
    members, sizes = _flatten(sets, p)
    s, count = int(sizes[0]), len(sizes)
    if (sizes != s).any():
        raise ValueError(f"kuncheva needs sets of one size, not {sizes.min()} to {sizes.max()}")
    if not 0 < s < p:
        raise ValueError(f"kuncheva needs a set size s with 0 < s < p, not s = {s} and p = {p}")
    chosen = np.bincount(members)
    return float(chance_corrected(chosen @ (chosen - 1) / (count * (count - 1)), s, p))


def chance_corrected(overlap: Any, s: int, p: int) -> Any:
    """The Kuncheva index of two sets of size `s` that share `overlap` features."""
    return (overlap * p - s * s) / (s * (p - s))


def nogueira(sets: Iterable[Iterable[int]], p: int) -> float:
    """Nogueira, Sechidis and Brown's measure: `kuncheva`, extended to sets of unequal sizes.

    It is NaN if every set is empty, or every set is full.
    """
    return nogueira_estimate(sets, p).value


def nogueira_estimate(sets: Iterable[Iterable[int]], p: int) -> Estimate:
    """`nogueira`, with the error that its authors derive."""
    members, sizes = _flatten(sets, p)
    count, shares = len(sizes), sizes / p
    mean_share = shares.mean()
    chance = mean_share * (1 - mean_share)
    if chance == 0:
        return UNDEFINED
    frequency = np.bincount(members) / count
    value = 1 - count / (count - 1) * (frequency * (1 - frequency)).sum() / p / chance
    typical = np.bincount(np.repeat(np.arange(count), sizes), frequency[members], count) / p
    size_effect = value / 2 * (2 * shares * mean_share - shares - mean_share + 1)
    influence = (typical - shares * mean_share + size_effect) / chance
    return Estimate(float(value), float(2 * influence.std() / np.sqrt(count)))


def corrected_t_test(differences: Any, test_to_train: float) -> tuple[float, float]:
    """Nadeau and Bengio's t and two-sided p, for paired differences over random splits."""
    from scipy.special import stdtr

    count, mean = len(differences), float(np.mean(differences))
    if count < 2:
        raise ValueError("the corrected t-test needs at least two splits")
    error = np.sqrt((1 / count + test_to_train) * np.var(differences, ddof=1))
    if error == 0:
        return (0.0, 1.0) if mean == 0 else (float(np.copysign(np.inf, mean)), 0.0)
    return float(mean / error), float(2 * stdtr(count - 1, -abs(mean / error)))


def _flatten(sets: Iterable[Iterable[int]], p: int) -> tuple[np.ndarray, np.ndarray]:
    """All members, set after set, and the size of each set."""
    arrays = [s if isinstance(s, np.ndarray) else np.array(list(s)) for s in sets]
    if len(arrays) < 2:
        raise ValueError(f"stability needs at least two sets, not {len(arrays)}")
    given, sizes = np.concatenate(arrays), np.array([len(array) for array in arrays])
    members = given.astype(np.int64)
    if (wrong := (members != given) | (members < 0) | (members >= p)).any():
        raise ValueError(f"feature {given[wrong][0]} is not a whole number from 0 to {p - 1}")
    cells = np.sort(np.repeat(np.arange(len(sizes)), sizes) * p + members)
    if len(repeats := cells[1:][cells[1:] == cells[:-1]]):
        raise ValueError(f"set {repeats[0] // p} holds feature {repeats[0] % p} twice")
    return members, sizes
