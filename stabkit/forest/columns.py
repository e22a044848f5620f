"""A matrix as small whole numbers: each column is ranked once, for all splits and trees."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stabkit._base.errors import StabkitError
from stabkit._base.matrix import Matrix
from stabkit.forest.lanes import WIDTH

WEIGHT_BITS = 2  # a sort key holds a rank, then a class, then a bootstrap count of up to 3
_CELLS_AT_ONCE = 1_000_000  # keeps the scratch of ranking to a few tens of MB


class Columns(NamedTuple):
    """What the kernel reads. It has no missing values."""

    ranks: np.ndarray  # (features, rows): which of the column's distinct values a row has
    tiles: np.ndarray  # (blocks, rows, WIDTH): the same, laid out for scans of every feature
    values: np.ndarray  # each column's distinct values, ascending, one column after another
    starts: np.ndarray  # (features + 1) offsets into `values`
    unordered: np.ndarray  # (features) categorical with over two levels; two need no ordering
    tag_bits: int  # the bits of a sort key below its rank


@dataclass
class RankedMatrix:
    """A ranked matrix, in which a missing value ranks just above its column's largest."""

    ranks: np.ndarray
    values: np.ndarray
    starts: np.ndarray
    categorical: np.ndarray
    n_classes: int

    @classmethod
    def of(cls, X: Matrix, categorical: np.ndarray, n_classes: int) -> "RankedMatrix":
        """Rank a dense or sparse (rows, features) matrix, a slab of columns at a time."""
        n_rows, n_features = X.shape
        sparse = not isinstance(X, np.ndarray)
        X = X.tocsc() if sparse else X
        ranks = np.empty((n_features, n_rows), _key_type(n_rows, n_classes))
        values, sizes = [], []
        width = max(1, _CELLS_AT_ONCE // n_rows)
        for first in range(0, n_features, width):
            slab = X[:, first : first + width].T
            slab = slab.toarray(order="C") if sparse else np.ascontiguousarray(slab)
            distinct, counts = _rank(slab, ranks[first : first + width])
            values.append(distinct)
            sizes.append(counts)
        starts = np.concatenate([[0], *sizes]).cumsum()
        return cls(ranks, np.concatenate(values, dtype=float), starts, categorical, n_classes)

    @cached_property
    def levels(self) -> np.ndarray:
        """The number of distinct values in each column."""
        return np.diff(self.starts)

    def typical_ranks(self, features: np.ndarray, train: np.ndarray) -> np.ndarray:
        """The training rows' lower median in each of `features`; in a category, their mode."""
        known = np.sort(self.ranks[np.ix_(features, train)], axis=1)
        counts = (known < self.levels[features, None]).sum(axis=1)
        typical = known[np.arange(len(features)), (counts - 1) // 2]
        for index in np.flatnonzero(self.categorical[features] & (counts > 0)):
            typical[index] = np.bincount(known[index, : counts[index]]).argmax()
        return np.where(counts > 0, typical, 0)

    def columns(self, train: np.ndarray, tiled: bool) -> Columns:
        """The kernel's view, with missing values filled from the `train` rows alone."""
        ranks = self.ranks
        features, rows = self._missing
        if len(rows):
            incomplete, index = np.unique(features, return_inverse=True)
            ranks = ranks.copy()
            ranks[features, rows] = self.typical_ranks(incomplete, train)[index]
        tiles = self._tiles if tiled and not len(rows) else _tile(ranks if tiled else ranks[:0])
        tag_bits = _tag_bits(self.n_classes)
        return Columns(ranks, tiles, self.values, self.starts, self.unordered, tag_bits)

    @cached_property
    def unordered(self) -> np.ndarray:
        """The categorical columns with over two levels."""
        return self.categorical & (self.levels > 2)

    @cached_property
    def _missing(self) -> tuple[np.ndarray, np.ndarray]:
        incomplete = np.flatnonzero(self.ranks.max(axis=1) == self.levels)
        index, rows = np.nonzero(self.ranks[incomplete] == self.levels[incomplete, None])
        return incomplete[index], rows

    @cached_property
    def _tiles(self) -> np.ndarray:
        return _tile(self.ranks)


def _tag_bits(n_classes: int) -> int:
    return WEIGHT_BITS + (n_classes - 1).bit_length()


def _key_type(n_rows: int, n_classes: int) -> type:
    bits = n_rows.bit_length() + _tag_bits(n_classes)
    if bits > 31:
        raise StabkitError(f"{n_rows:,} samples in {n_classes:,} classes are too many; use fewer")
    return np.uint16 if bits <= 16 else np.uint32


def _rank(slab: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fill `ranks` from a (features, rows) slab; return the distinct values and their counts."""
    order = slab.argsort(axis=1)
    ascending = np.take_along_axis(slab, order, axis=1)
    missing = np.isnan(ascending)
    fresh = np.ones(slab.shape, bool)
    fresh[:, 1:] = (ascending[:, 1:] != ascending[:, :-1]) & ~missing[:, :-1]
    np.put_along_axis(ranks, order, fresh.cumsum(axis=1) - 1, axis=1)
    fresh &= ~missing
    return ascending[fresh], fresh.sum(axis=1)


def _tile(ranks: np.ndarray) -> np.ndarray:
    n_features, n_rows = ranks.shape
    tiles = np.zeros((-(-n_features // WIDTH), n_rows, WIDTH), ranks.dtype)
    for lane in range(WIDTH):
        features = ranks[lane::WIDTH]
        tiles[: len(features), :, lane] = features
    return tiles
