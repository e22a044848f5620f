"""Ridge regression on the best few features, with its size and penalty chosen by cross-validation.

One least-squares fit serves every outcome: of the classes as 0 and 1, the value, or the log-rank
scores. A link is then fitted to the held-out scores, so that predictions are not overconfident.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import solve_triangular

from stabkit._base import matrix
from stabkit.dataset import Dataset
from stabkit.resampling import Design, Split
from stabkit.signature.classes import ClassLink
from stabkit.signature.link import Link
from stabkit.signature.numeric import ValueLink
from stabkit.signature.survival import RiskLink

LINKS: dict[str, type[Link]] = {link.kind: link for link in (ClassLink, ValueLink, RiskLink)}
PENALTIES = (0.01, 0.1, 1.0, 10.0)  # beside features of variance 1
INNER_FOLDS = 5

# From sets of training rows to each one's features, best first.
Ranker: TypeAlias = Callable[[list[np.ndarray]], Sequence[np.ndarray]]


class Model(NamedTuple):
    """A term is a feature, or one level of a category. A missing value takes the centre."""

    features: np.ndarray
    centres: np.ndarray  # (terms)
    weights: np.ndarray  # (terms, scores)
    intercepts: np.ndarray  # (scores)

    def linear(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        """(rows, scores)."""
        centred = np.nan_to_num(terms(data, self.features)[0][rows] - self.centres)
        return centred @ self.weights + self.intercepts


def link_of(data: Dataset) -> Link:
    return LINKS[data.outcome.kind].of(data)


def terms(data: Dataset, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(rows, terms), and the number of terms up to and with each feature."""
    X = matrix.dense(data.X[:, features]).astype(float)
    widths = np.array([len(data.categories.get(feature, "x")) for feature in features.tolist()])
    if (coded := np.repeat(data.categorical[features], widths)).any():
        X, levels = np.repeat(X, widths, axis=1), np.concatenate([np.arange(w) for w in widths])
        X = np.where(coded & ~np.isnan(X), levels == X, X)
    return X, widths.cumsum()


def within(values: np.ndarray, strata: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    """The `values` of `rows`, less the mean of their stratum, which then predicts nothing."""
    if strata is None:
        return values - values.mean(axis=0)
    blocks = np.unique(strata[rows], return_inverse=True)[1]
    return values - matrix.group_means(values, blocks)[blocks]


def standardised(X: np.ndarray, train: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`X` by the training rows' centres and spreads, with 0 where it is missing; and those two."""
    known = np.maximum((~np.isnan(X[train])).sum(axis=0), 1)
    centres = np.nansum(X[train], axis=0) / known
    centred = np.where(np.isnan(X), 0, X - centres)
    spreads = np.sqrt((centred[train] ** 2).sum(axis=0) / known)
    spreads = np.where(spreads > 1e-12 * np.abs(centres), spreads, np.inf)
    return centred / spreads, centres, spreads


class Candidates:
    """A model of each size on one split's training rows, with its held-out scores among them."""

    def __init__(
        self, data: Dataset, design: Design, split: Split, rank: Ranker, sizes: Sequence[int]
    ) -> None:
        self._data, self._strata, self._split = data, design.strata, split
        self.link, self._sizes, train = link_of(data), np.array(sizes), split.train
        folds = [fold for fold in design.dealt(INNER_FOLDS, train) if len(fold.train) > 1]
        self.order, *orders = rank([train, *(fold.train for fold in folds)])
        held = np.zeros((len(PENALTIES), len(sizes), data.n_samples, self.link.n_scores))
        for fold, order in zip(folds, orders, strict=True):
            held[:, :, fold.test] = self._path(fold, order[: max(sizes)])
        self._held = held[:, :, train]

        # A link will set the scale, so each candidate's squared error is at its best scale.
        wanted = within(self.link.targets(data.outcome, split, self._strata), self._strata, train)
        scores = within(np.moveaxis(self._held, 2, 0).reshape(len(train), -1), self._strata, train)
        scores = scores.reshape(len(train), -1, self.link.n_scores)
        slopes = np.einsum("rck,rk->c", scores, wanted) / ((scores**2).sum(axis=(0, 2)) + 1e-300)
        losses = ((wanted[:, None] - np.maximum(slopes, 0)[:, None] * scores) ** 2).sum(axis=2)
        units = np.unique(design.units[train], return_inverse=True)[1]
        losses = matrix.group_means(losses, units).T.reshape(len(PENALTIES), len(sizes), -1)
        losses /= losses.mean() or 1
        self._penalties = losses.mean(axis=2).round(10).argmin(axis=0)
        self._losses = losses[self._penalties, np.arange(len(sizes))]

    @property
    def smallest_as_good(self) -> int:
        """The first size whose error is within one standard error of the best size's."""
        excess = self._losses - self._losses[self._losses.mean(axis=1).argmin()]
        errors = excess.std(axis=1) / np.sqrt(max(excess.shape[1] - 1, 1))
        return int(np.argmax(excess.mean(axis=1) <= errors + 1e-10))

    def model(self, size: int) -> Model:
        """The candidate with this index, fitted to all the training rows and calibrated."""
        (model, held), split = self._uncalibrated(size), self._split
        strata = np.zeros_like(split.train) if self._strata is None else self._strata[split.train]
        blocks, codes = np.unique(strata, return_inverse=True)[1], split.codes[split.train]
        slope, intercepts = self.link.calibration(held, self._data.outcome, codes, blocks)
        return model._replace(weights=slope * model.weights, intercepts=intercepts)

    def shares(self, size: int) -> np.ndarray:
        """What that model gives the split's test rows."""
        return self.link.shares(self.model(size).linear(self._data, self._split.test))

    def prevalidated(self, size: int) -> np.ndarray:
        """(rows, scores), each from a model that has not seen the row (Tibshirani and Efron 2002).

        So a second model can weigh them fairly against other columns.
        """
        model, held = self._uncalibrated(size)
        scores = model.linear(self._data, np.arange(self._data.n_samples))
        scores[self._split.train] = held
        return scores

    def _uncalibrated(self, size: int) -> tuple[Model, np.ndarray]:
        """The model and its held-out scores, at the scale where those have a spread of 1."""
        split, features = self._split, self.order[: self._sizes[size]]
        X, centres, spreads = standardised(terms(self._data, features)[0], split.train)
        (gram, moments), penalty = self._moments(X, split), self._penalties[size]
        weights = np.linalg.solve(gram + PENALTIES[penalty] * np.eye(len(gram)), moments)
        held = self._held[penalty, size]
        scale, none = held.std() or 1, np.zeros(self.link.n_scores)
        return Model(features, centres, weights / spreads[:, None] / scale, none), held / scale

    def _moments(self, X: np.ndarray, split: Split) -> tuple[np.ndarray, np.ndarray]:
        X = within(X[split.train], self._strata, split.train)
        targets = self.link.targets(self._data.outcome, split, self._strata)
        return X.T @ X / len(X), X.T @ within(targets, None, split.train) / len(X)

    def _path(self, fold: Split, order: np.ndarray) -> np.ndarray:
        """(penalties, sizes, test rows, scores). One Cholesky factor holds each smaller one's."""
        X, ends = terms(self._data, order)
        X, ends = standardised(X, fold.train)[0], ends[np.minimum(self._sizes, len(ends)) - 1]
        (gram, moments), found = self._moments(X, fold), []
        both, included = np.c_[moments, X[fold.test].T], np.arange(len(gram)) < ends[:, None]
        for penalty in PENALTIES:
            factor = np.linalg.cholesky(gram + penalty * np.eye(len(gram)))
            solved = solve_triangular(factor, both, lower=True, check_finite=False)
            steps, tested = np.hsplit(solved, [moments.shape[1]])
            found.append(tested.T @ (included[:, :, None] * steps))
        return np.array(found)
