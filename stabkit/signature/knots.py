"""A feature's distribution in training, as a few knots that give no patient away.

The sorted values are cut into bins that do not overlap, each of at least five patients. A knot is
the mean of a bin. A value that fills a bin by itself, such as a genotype or an abundance of 0, is
a knot as it stands. A model's curves, thresholds and fills are all worked out from the knots.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from stabkit.forest.compiled import entry, routine
from stabkit.signature.link import FEWEST

BINS = 20  # of a feature with no ties, in a study that is large enough
_ROOM = 2 * BINS + 2  # between two common values there may be a small bin


class Knots(NamedTuple):
    """For each column, its first `counts` entries hold. One with fewer than two is of no use."""

    values: np.ndarray  # (columns, room) ascending
    heights: np.ndarray  # (columns, room) the normal score of the bin's middle rank
    counts: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, patients: np.ndarray) -> "Knots":
        """From the training rows' (rows, columns) values, and the patient of each row."""
        order = np.ascontiguousarray(X.T).argsort(axis=1)
        ascending = np.take_along_axis(X.T, order, axis=1).astype(float, order="C")
        values = np.zeros((X.shape[1], _ROOM))
        shares = np.full(values.shape, 0.5)
        counts = np.zeros(len(values), np.int64)
        seen = np.zeros(FEWEST, np.int64)
        _place(ascending, patients.astype(np.int64)[order], seen, values, shares, counts)
        return cls(values, ndtri(shares), counts)

    @property
    def middles(self) -> np.ndarray:
        """The knot of each column that is nearest to its median."""
        held = np.arange(_ROOM) < self.counts[:, None]
        nearest = np.where(held, np.abs(self.heights), np.inf).argmin(axis=1)
        return self.values[np.arange(len(nearest)), nearest]

    def heights_of(self, X: np.ndarray) -> np.ndarray:
        """(rows, columns) values, none missing, each read off its column's curve."""
        by_column = np.array(X.T, float, order="C")
        _read_off(by_column, self.values, self.heights, self.counts)
        return by_column.T

    def curve(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """One column's knots and their heights."""
        count = max(self.counts[column], 1)
        return self.values[column, :count], self.heights[column, :count]


@routine
def enough(patients: np.ndarray, seen: np.ndarray) -> bool:
    """Whether there are as many different patients as `seen` has room for."""
    count = 0
    for patient in patients:
        place = 0
        while place < count and seen[place] != patient:
            place += 1
        if place == count:
            seen[count] = patient
            count += 1
        if count == len(seen):
            return True
    return False


@entry
def _read_off(X: np.ndarray, values: np.ndarray, heights: np.ndarray, counts: np.ndarray) -> None:
    """`numpy.interp` for each of the (columns, rows), in place."""
    for column in range(len(X)):
        knots = values[column]
        own = heights[column]
        last = max(counts[column], 1) - 1
        for row in range(X.shape[1]):
            value = X[column, row]
            below = 0
            for place in range(1, last + 1):
                below += knots[place] <= value
            X[column, row] = own[below]
            if below < last and value > knots[below]:
                slope = (own[below + 1] - own[below]) / (knots[below + 1] - knots[below])
                X[column, row] += slope * (value - knots[below])


@entry
def _place(
    ascending: np.ndarray,
    patients: np.ndarray,
    seen: np.ndarray,
    values: np.ndarray,
    shares: np.ndarray,
    counts: np.ndarray,
) -> None:
    for column in range(len(ascending)):
        known = ascending.shape[1]
        while known and np.isnan(ascending[column, known - 1]):
            known -= 1
        own = ascending[column, :known]
        counts[column] = _bin(own, patients[column], seen, values[column], shares[column])


@routine
def _bin(
    ascending: np.ndarray,
    patients: np.ndarray,
    seen: np.ndarray,
    values: np.ndarray,
    shares: np.ndarray,
) -> np.int64:
    """Write one column's knots, with the share of the values below each. Return their number."""
    known = len(ascending)
    width = max(FEWEST, -(-known // BINS))
    count = first = start = 0  # the open bin begins at `first`, and a run of equals at `start`
    tied = False
    while start < known:
        stop = start + 1
        while stop < known and ascending[stop] == ascending[start]:
            stop += 1
        if stop - start >= width and enough(patients[start:stop], seen):
            if enough(patients[first:start], seen):
                count = _close(ascending, first, start, values, shares, count)
            count = _close(ascending, start, stop, values, shares, count)
            first = stop
            tied = True
        elif stop == known or stop - first >= width:
            leaves_enough = stop == known or enough(patients[stop:known], seen)
            if leaves_enough and enough(patients[first:stop], seen):
                count = _close(ascending, first, stop, values, shares, count)
                first = stop
        start = stop
    if count == 1 and not tied and ascending[-1] > ascending[0]:
        return _widen(ascending, values, shares)
    return np.int64(count)


@routine
def _widen(ascending: np.ndarray, values: np.ndarray, shares: np.ndarray) -> np.int64:
    """Patients who fill only one bin get knots at two standard deviations from their mean."""
    mean = values[0]
    squares = 0.0
    for value in ascending:
        squares += (value - mean) ** 2
    reach = 2 * np.sqrt(squares / len(ascending))
    values[0], values[1] = mean - reach, mean + reach
    shares[0], shares[1] = 0.025, 0.975
    return np.int64(2)


@routine
def _close(
    ascending: np.ndarray, first: int, stop: int, values: np.ndarray, shares: np.ndarray, count: int
) -> np.int64:
    excess = 0.0  # over the least, so that the mean of equal values is exact
    for value in ascending[first:stop]:
        excess += value - ascending[first]
    values[count] = ascending[first] + excess / (stop - first)
    shares[count] = (first + stop) / 2 / len(ascending)
    return np.int64(count + 1)
