"""Each feature against the label on its own: a rank test that respects batches and patients."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth
from scipy.special import chdtrc
from scipy.stats import rankdata

from stabkit._base import matrix
from stabkit.dataset import Dataset
from stabkit.resampling import MIXED, Design, shared_codes

_DIGITS = 11  # ranks often tie, and a processor's rounding errors must not part them


class Association(NamedTuple):
    """For each feature."""

    p: np.ndarray
    highest: np.ndarray  # the class in which it runs highest; -1 for unordered categories


def associate(data: Dataset, design: Design, rows: np.ndarray | None = None) -> Association:
    """The Kruskal-Wallis test on `rows`, after the means of strata and of pairs are taken out.

    A patient's samples of one class count once, as their mean rank.
    """
    rows = np.arange(data.n_samples) if rows is None else rows
    test = _RankTest(design, rows)
    X = data.X[rows]
    parts = [test(centred_ranks(slab)) for _, slab in slabs(X)]
    p, highest = (np.concatenate(part) for part in zip(*parts, strict=True))
    for column, levels in data.categories.items():
        if len(levels) > 2:
            indicators = matrix.dense(X[:, [column]]) == np.arange(len(levels))
            p[column], highest[column] = min(1, len(levels) * test(indicators).p.min()), -1
    return Association(p, highest)


def slabs(X: matrix.Matrix) -> Iterator[tuple[int, np.ndarray]]:
    """The columns, a few at a time, each with the index of its first."""
    X = X.tocsc() if matrix.is_sparse(X) else X
    for columns in matrix.row_slices(X.shape[1], X.shape[0]):
        yield columns.start, matrix.dense(X[:, columns])


def centred_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks down each column, less their mean. A missing value is 0."""
    missing = np.isnan(values)
    ranks = rankdata(np.where(missing, np.inf, values), axis=0)
    return np.where(missing, 0, ranks - (len(values) - missing.sum(axis=0) + 1) / 2)


class _RankTest:
    def __init__(self, design: Design, rows: np.ndarray) -> None:
        codes, units = design.codes[rows], np.unique(design.units[rows], return_inverse=True)[1]
        cells = np.unique(units * (codes.max() + 1) + codes, return_inverse=True)[1]
        self._order, self._sizes = cells.argsort(kind="stable"), np.bincount(cells)

        blocks = [np.zeros_like(codes) if design.strata is None else design.strata[rows]]
        if np.mean(shared_codes(codes, units) == MIXED) >= 0.5:
            blocks.append(units)
        self._nuisance = orth(np.hstack([self._means(_indicators(block)) for block in blocks]))
        self._classes = self._residuals(_indicators(codes))
        self._contrasts = orth(self._classes, 1e-9) if np.abs(self._classes).max() > 1e-9 else None

    def __call__(self, values: np.ndarray) -> Association:
        residuals = self._residuals(values.astype(float))
        spread = np.maximum((self._classes**2).sum(axis=0), 1e-9)
        highest = ((self._classes / spread).T @ residuals).round(_DIGITS).argmax(axis=0)
        if self._contrasts is None:
            return Association(np.ones(values.shape[1]), highest)
        explained = ((self._contrasts.T @ residuals) ** 2).sum(axis=0)
        share = (explained / np.maximum((residuals**2).sum(axis=0), 1e-9)).round(_DIGITS)
        freedom = len(residuals) - self._nuisance.shape[1]
        return Association(chdtrc(self._contrasts.shape[1], freedom * share), highest)

    def _means(self, values: np.ndarray) -> np.ndarray:
        starts = self._sizes.cumsum() - self._sizes
        return np.add.reduceat(values[self._order], starts) / self._sizes[:, None]

    def _residuals(self, values: np.ndarray) -> np.ndarray:
        means = self._means(values)
        return means - self._nuisance @ (self._nuisance.T @ means)


def _indicators(codes: np.ndarray) -> np.ndarray:
    return (codes[:, None] == np.arange(codes.max() + 1)).astype(float)
