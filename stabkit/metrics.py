"""Measures of accuracy and stability, as pure functions. Features and classes count from 0."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

__all__ = [
    "auc",
    "bcr",
    "concordance",
    "corrected_t_test",
    "kuncheva",
    "nogueira",
    "prediction_stability",
    "r2",
    "rmse",
    "value_stability",
]

Z95 = 1.959963984540054  # the 97.5% point of the normal distribution
_RANGES = {"r2": (-np.inf, 1), "rmse": (0, np.inf)}
_RANGES |= dict.fromkeys(["selection_stability", "seed_agreement"], (-1, 1))
_PAIRS_AT_ONCE = 1 << 22
_Number = TypeVar("_Number", float, np.ndarray)


class Estimate(NamedTuple):
    """A value and its standard error over splits, which says nothing of a new cohort."""

    value: float
    error: float

    @classmethod
    def mean_of(cls, values: Sequence[float] | np.ndarray) -> "Estimate":
        count = len(values)
        error = np.std(values, ddof=1) / np.sqrt(count) if count > 1 else np.nan
        return cls(float(np.mean(values)), float(error))

    def interval(self, least: float = -1.0, most: float = 1.0) -> tuple[float, float]:
        """The 95% interval of a measure that lies between `least` and `most`."""
        low, high = np.clip(self.value + Z95 * self.error * np.array([-1, 1]), least, most)
        return float(low), float(high)

    def interval_of(self, measure: str) -> tuple[float, float]:
        """The 95% interval, within the range of the named measure."""
        return self.interval(*_RANGES.get(measure, (0, 1)))


UNDEFINED = Estimate(np.nan, np.nan)


def jackknife(statistic: Callable[..., np.ndarray], sums: np.ndarray) -> Estimate:
    """A `statistic` of the totals of (terms, splits) `sums`, with its error over the splits."""
    totals = sums.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = statistic(*totals)
        without = statistic(*(totals[:, None] - sums))
    if not np.isfinite(value):
        return UNDEFINED
    known = len(without) > 1 and np.isfinite(without).all()
    return Estimate(float(value), float(jackknife_error(without)) if known else np.nan)


def jackknife_error(without: ArrayLike) -> np.ndarray:
    """The standard error of a statistic, from its value without each part, along the first axis."""
    values = np.asarray(without)
    return np.sqrt((len(values) - 1) * values.var(axis=0))


def wilson(rate: float, count: float) -> tuple[float, float]:
    """Wilson's 95% interval for a proportion of `count` trials."""
    centre = (count * rate + Z95**2 / 2) / (count + Z95**2)
    reach = Z95 * np.sqrt(count * rate * (1 - rate) + Z95**2 / 4) / (count + Z95**2)
    return float(np.clip(centre - reach, 0, rate)), float(np.clip(centre + reach, rate, 1))


def settling_point(sizes: Sequence[int], values: ArrayLike, limit: float, tolerance: float) -> int:
    """The least size from which `values` stay within `tolerance` of `limit`; else the largest."""
    astray = np.flatnonzero(np.abs(np.asarray(values) - limit) > tolerance + 1e-12)  # rounding
    first = astray[-1] + 1 if len(astray) else 0
    return int(sizes[min(first, len(sizes) - 1)])


def bcr(truth: ArrayLike, predicted: ArrayLike) -> float:
    """Balanced classification rate: the mean recall of the classes present in `truth`.

    Args:
        truth: The class of each sample.
        predicted: The class predicted for each, in the same order.
    """
    classes = np.unique(truth, return_inverse=True)[1]
    correct = np.asarray(truth) == np.asarray(predicted)
    return float(mean_recalls(classes, correct, np.zeros_like(classes))[0])


def mean_recalls(classes: np.ndarray, correct: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """The `bcr` of many splits at once. Each argument has one entry a prediction."""
    shape = (splits.max() + 1, classes.max() + 1)
    cells = np.ravel_multi_index((splits, classes), shape)
    counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    hits = np.bincount(cells, correct, np.prod(shape)).reshape(shape)
    return (hits / np.maximum(counts, 1)).sum(axis=1) / (counts > 0).sum(axis=1)


def auc(positive: ArrayLike, score: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The chance that a positive sample outscores a negative one, ties counting half.

    It is NaN if either class is absent, or a score is NaN.

    Args:
        positive: Whether each sample is of the positive class.
        score: Each sample's score.
        weights: How much each sample counts. A pair counts as the product of its two.
    """
    positive = np.asarray(positive, bool)
    weights = np.ones(len(positive)) if weights is None else np.asarray(weights, float)
    scores, places = np.unique(score, return_inverse=True)
    cases = np.bincount(places, weights * positive)
    controls = np.bincount(places, weights * ~positive)
    pairs = cases.sum() * controls.sum()
    if not pairs or np.isnan(scores[-1]):
        return np.nan
    return float(cases @ (controls.cumsum() - controls / 2) / pairs)


def r2(truth: ArrayLike, predicted: ArrayLike) -> float:
    """The share of the variance of `truth` that is predicted. Below 0, its mean does better.

    Args:
        truth: The value of each sample.
        predicted: The value predicted for each, in the same order.
    """
    return float(1 - rmse(truth, predicted) ** 2 / (np.asarray(truth, float).var() or np.nan))


def rmse(truth: ArrayLike, predicted: ArrayLike) -> float:
    """The root of the mean squared error.

    Args:
        truth: The value of each sample.
        predicted: The value predicted for each, in the same order.
    """
    return float(np.sqrt(np.mean((np.asarray(truth, float) - np.asarray(predicted, float)) ** 2)))


def concordance(time: ArrayLike, event: ArrayLike, risk: ArrayLike) -> float:
    """Harrell's concordance: how often the sample that has its event first has the higher risk.

    As in R's `survival`, equal risks count half, a censored sample outlives an event at the same
    time, and two events at one time are no pair. It is NaN if there are no pairs.

    Args:
        time: How long each sample was followed.
        event: Whether that ended in the event.
        risk: Each sample's predicted risk.
    """
    times, events, risks = (np.asarray(each, float) for each in (time, event, risk))
    right, pairs = concordant_pairs(times, events, risks, np.zeros(len(times), int)).sum(axis=1)
    return float(right / pairs) if pairs else np.nan


def concordant_pairs(
    times: np.ndarray, events: np.ndarray, risks: np.ndarray, blocks: np.ndarray
) -> np.ndarray:
    """(2, samples): each one's concordant pairs within its block, and all its pairs."""
    ends = 2 * np.unique(times, return_inverse=True)[1] + (events == 0)
    order = blocks.argsort(kind="stable")
    counts = np.zeros((2, len(times)))
    for block in np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1):
        died = block[events[block] > 0]
        step = 1 + _PAIRS_AT_ONCE // (1 + len(block))
        for some in (died[start : start + step] for start in range(0, len(died), step)):
            pairs = ends[some, None] < ends[block]
            right = pairs * (np.sign(risks[some, None] - risks[block]) + 1) / 2
            counts[:, some] += [right.sum(axis=1), pairs.sum(axis=1)]
            counts[:, block] += [right.sum(axis=0), pairs.sum(axis=0)]
    return counts


def value_stability(samples: ArrayLike, predicted: ArrayLike) -> float:
    """Prediction stability for numbers: the share of their variance that lies between samples.

    This intraclass correlation is 1 if each sample always gets one prediction, and 0 if its
    predictions differ as much as those of different samples. It is NaN if none was tested twice.

    Args:
        samples: For each prediction of each split, the sample that it is about.
        predicted: The value or risk that was predicted, in the same order.
    """
    rows = np.unique(samples, return_inverse=True)[1]
    return value_stability_estimate(rows, np.asarray(predicted, float), np.zeros_like(rows)).value


def value_stability_estimate(
    samples: np.ndarray, predicted: np.ndarray, splits: np.ndarray
) -> Estimate:
    """`value_stability`, with a jackknife error over the `splits` that made the entries."""
    counts = np.bincount(samples)[samples]
    within = (predicted - np.bincount(samples, predicted)[samples] / counts) ** 2
    about_mean = (predicted - predicted.mean()) ** 2
    sums = [np.bincount(splits, each) for each in (within, 1 - 1 / counts, about_mean, None)]

    def share(
        within: np.ndarray, freedom: np.ndarray, total: np.ndarray, n: np.ndarray
    ) -> np.ndarray:
        return np.maximum(1 - within / freedom / np.where(total > 0, total / (n - 1), 1), 0)

    return jackknife(share, np.array(sums, float))


def prediction_stability(samples: ArrayLike, predicted: ArrayLike) -> float:
    """The share of a sample's predictions that are its commonest one, averaged over samples.

    Samples that were never tested do not count.

    Args:
        samples: For each prediction of each split, the sample that it is about.
        predicted: The class that was predicted, in the same order.
    """
    rows, codes = (np.unique(x, return_inverse=True)[1] for x in (samples, predicted))
    return prediction_stability_estimate(rows, codes, np.zeros_like(rows)).value


def prediction_stability_estimate(
    samples: np.ndarray, predicted: np.ndarray, splits: np.ndarray
) -> Estimate:
    """`prediction_stability`, with the jackknife error over the `splits` that made the entries."""
    counts = np.zeros((samples.max() + 1, int(predicted.max()) + 1), int)
    np.add.at(counts, (samples, predicted), 1)
    tested = counts.sum(axis=1)
    share = counts.max(axis=1) / np.maximum(tested, 1)
    total = share.sum()
    n_tested = np.count_nonzero(tested)
    if not splits.any():
        return Estimate(float(total / n_tested), np.nan)
    others = counts[samples]
    others[np.arange(len(samples)), predicted] -= 1
    change = others.max(axis=1) / np.maximum(tested[samples] - 1, 1) - share[samples]
    lost = np.bincount(splits, tested[samples] == 1)
    without = (total + np.bincount(splits, change)) / (n_tested - lost)
    return Estimate(float(total / n_tested), float(jackknife_error(without)))


def kuncheva(sets: Iterable[Iterable[int]], p: int) -> float:
    """Kuncheva's index: the mean overlap of two feature lists, 0 by chance and 1 if identical.

    Args:
        sets: Two or more lists of column numbers, all of one length.
        p: How many features the lists were chosen from.
    """
    members, sizes = _flatten(sets, p)
    s = int(sizes[0])
    if (sizes != s).any():
        raise ValueError(f"kuncheva needs sets of one size, not {sizes.min()} to {sizes.max()}")
    if not 0 < s < p:
        raise ValueError(f"kuncheva needs a set size s with 0 < s < p, not s = {s} and p = {p}")
    chosen = np.bincount(members)
    pairs = len(sizes) * (len(sizes) - 1)
    return float(chance_corrected(chosen @ (chosen - 1) / pairs, s, p))


def chance_corrected(overlap: _Number, s: int, p: int) -> _Number:
    """The Kuncheva index of two sets of size `s` that share `overlap` features."""
    return (overlap * p - s * s) / (s * (p - s))


def nogueira(sets: Iterable[Iterable[int]], p: int) -> float:
    """Nogueira, Sechidis and Brown's measure: `kuncheva`, extended to sets of unequal sizes.

    It is NaN if every set is empty, or every set is full.

    Args:
        sets: Two or more lists of column numbers.
        p: How many features the lists were chosen from.
    """
    return nogueira_estimate(sets, p).value


def nogueira_estimate(sets: Iterable[Iterable[int]], p: int) -> Estimate:
    """`nogueira`, with the error that its authors derive."""
    members, sizes = _flatten(sets, p)
    count = len(sizes)
    shares = sizes / p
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


def corrected_t_test(
    differences: Sequence[float] | np.ndarray, test_to_train: float
) -> tuple[float, float]:
    """Nadeau and Bengio's t and two-sided p, for paired differences over random splits.

    Args:
        differences: One method's score less another's, on each split.
        test_to_train: The number of test rows over the number of training rows.
    """
    from scipy.special import stdtr

    if len(differences) < 2:
        raise ValueError("the corrected t-test needs at least two splits")
    mean = float(np.mean(differences))
    error = _corrected_error(differences, test_to_train)
    if error == 0:
        return (0.0, 1.0) if mean == 0 else (float(np.copysign(np.inf, mean)), 0.0)
    return float(mean / error), float(2 * stdtr(len(differences) - 1, -abs(mean / error)))


def corrected_reach(differences: np.ndarray, test_to_train: float) -> float:
    """Half the 95% interval that goes with `corrected_t_test`. NaN differences do not count."""
    from scipy.special import stdtrit

    differences = differences[~np.isnan(differences)]
    if len(differences) < 2:
        return np.nan
    return float(
        stdtrit(len(differences) - 1, 0.975) * _corrected_error(differences, test_to_train)
    )


def _corrected_error(differences: Sequence[float] | np.ndarray, test_to_train: float) -> float:
    """The second term allows for the training rows that splits share."""
    return float(np.sqrt((1 / len(differences) + test_to_train) * np.var(differences, ddof=1)))


def _flatten(sets: Iterable[Iterable[int]], p: int) -> tuple[np.ndarray, np.ndarray]:
    """All members, set after set, and the size of each set."""
    arrays = [s if isinstance(s, np.ndarray) else np.array(list(s)) for s in sets]
    if len(arrays) < 2:
        raise ValueError(f"stability needs at least two sets, not {len(arrays)}")
    given = np.concatenate(arrays)
    sizes = np.array([len(array) for array in arrays])
    members = given.astype(np.int64)
    if (wrong := (members != given) | (members < 0) | (members >= p)).any():
        raise ValueError(f"feature {given[wrong][0]} is not a whole number from 0 to {p - 1}")
    cells = np.sort(np.repeat(np.arange(len(sizes)), sizes) * p + members)
    if len(repeats := cells[1:][cells[1:] == cells[:-1]]):
        raise ValueError(f"set {repeats[0] // p} holds feature {repeats[0] % p} twice")
    return members, sizes
