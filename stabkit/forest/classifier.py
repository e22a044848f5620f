"""The kernel as a scikit-learn classifier."""

import math
from collections.abc import Iterable
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from stabkit import limits, options
from stabkit.errors import StabkitError
from stabkit.forest import IMPORTANCES
from stabkit.forest.bootstrap import Structure
from stabkit.forest.columns import RankedMatrix
from stabkit.forest.ensemble import Forest, Recipe, tree_variance
from stabkit.forest.stored import StoredForest
from stabkit.forest.tree import Tree, joined

_INPUT: dict[str, Any] = {
    "accept_sparse": "csr",
    "dtype": [np.float64, np.float32],
    "ensure_all_finite": "allow-nan",
}
_MOST_BATCHES = 16  # they do not depend on `n_jobs`, so sums are always added in one order


class ForestClassifier(ClassifierMixin, BaseEstimator):
    """A random forest with a hard majority vote and out-of-bag importances.

    Parameters
    ----------
    n_estimators, max_features, max_depth, n_jobs, random_state
        As in scikit-learn. `max_features=None` is bagging, and `max_depth=1` gives stumps.
    importance : {"permutation", "count", "gini", "expected", "expected-oob"}
        What `feature_importances_` holds. It never changes a prediction.
    balance : bool
        Draw from each class as many rows as the rarest has.
    categorical_features : list of int or str, or a mask
        The columns whose numbers are unordered codes.

    Attributes
    ----------
    feature_importances_, feature_importances_se_ : (n_features,)
        The mean over trees, not normalised, and its standard error over trees.
    oob_decision_function_ : (n_samples, n_classes)
        Each row's vote among the trees that did not draw it; NaN if all did.
    oob_score_ : float
        The accuracy of those votes.
    """

    def __init__(
        self,
        n_estimators: int = 500,
        *,
        importance: str = "permutation",
        max_features: Any = "sqrt",
        max_depth: int | None = None,
        balance: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.importance = importance
        self.max_features = max_features
        self.max_depth = max_depth
        self.balance = balance
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Grow the trees. Missing values take their column's median, or its mode in a category."""
        X, y = validate_data(self, X, y, **_INPUT)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        size = options.whole_number("n_estimators", self.n_estimators, most=limits.MAX_TREES)
        recipe, seed = self._recipe(), int(check_random_state(self.random_state).randint(2**31 - 1))
        matrix = RankedMatrix.of(X, self._categorical(), len(self.classes_))

        scans_all = recipe.mtry == X.shape[1] or self.importance.startswith("expected")
        n_batches = min(1 + size // (8 if scans_all else 200), _MOST_BATCHES)
        edges = np.linspace(0, size, n_batches + 1).astype(int).tolist()
        batches = Parallel(self.n_jobs, require="sharedmem", return_as="generator")(
            delayed(_grow)(Forest(matrix, codes, recipe, seed), first, stop)
            for first, stop in pairwise(edges)
        )
        trees, votes, sums, squares = [], np.zeros((len(codes), len(self.classes_))), 0.0, 0.0
        for forest, grown in batches:
            trees.append(grown)
            votes, sums, squares = (
                votes + forest.votes,
                sums + forest.sums,
                squares + forest.squares,
            )

        self._forest = StoredForest.of(joined(trees), matrix, seed)
        self.feature_importances_ = np.ravel(sums) / size
        variance = tree_variance(np.ravel(sums), np.ravel(squares), size)
        self.feature_importances_se_ = np.sqrt(variance / size)
        self._score_out_of_bag(votes, codes)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The share of the trees that vote for each class.

        A tie goes to a class picked from the seed and the row's leaves, by a billionth of a vote.
        """
        check_is_fitted(self)
        return self._forest.shares(validate_data(self, X, reset=False, **_INPUT))

    def staged_predict_proba(self, X: Any, sizes: Iterable[int]) -> np.ndarray:
        """(sizes, rows, classes): `predict_proba` by the first trees alone, for each size."""
        check_is_fitted(self)
        X, most = validate_data(self, X, reset=False, **_INPUT), len(self._forest.roots)
        sizes = [options.whole_number("size", size, most=most) for size in sizes]
        return np.array([self._forest.shares(X, size) for size in sizes])

    def predict(self, X: Any) -> np.ndarray:
        """The class with the most votes."""
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _recipe(self) -> Recipe:
        depth = self.max_depth
        return Recipe(
            mtry=_features_offered(self.max_features, self.n_features_in_),
            max_depth=None if depth is None else options.whole_number("max_depth", depth),
            importances=[options.choice("importance", self.importance, IMPORTANCES)],
            structure=Structure(balance=options.flag("balance", self.balance)),
        )

    def _categorical(self) -> np.ndarray:
        mask = np.zeros(self.n_features_in_, bool)
        names = list(getattr(self, "feature_names_in_", ()))
        try:
            given = options.items(self.categorical_features)
            mask[[names.index(item) if isinstance(item, str) else item for item in given]] = True
        except (IndexError, ValueError) as error:
            raise StabkitError(f"categorical_features does not fit X: {error}") from error
        return mask

    def _score_out_of_bag(self, votes: np.ndarray, codes: np.ndarray) -> None:
        heard = votes.sum(axis=1, keepdims=True)
        self.oob_decision_function_ = votes / np.where(heard > 0, heard, np.nan)
        winners = (votes == votes.max(axis=1, keepdims=True))[heard[:, 0] > 0]
        # A tie counts as its chance of being broken the right way.
        correct = winners[np.arange(len(winners)), codes[heard[:, 0] > 0]] / winners.sum(axis=1)
        self.oob_score_ = float(correct.mean()) if len(correct) else np.nan


def _grow(forest: Forest, first: int, stop: int) -> tuple[Forest, Tree]:
    return forest, forest.grow_and_keep(first, stop)


def _features_offered(given: Any, n_features: int) -> int:
    if given is None:
        return n_features
    if isinstance(given, str):
        rule = options.choice("max_features", given, ("sqrt", "log2"))
        return max(1, math.isqrt(n_features) if rule == "sqrt" else int(math.log2(n_features)))
    if isinstance(given, Real) and not isinstance(given, Integral) and 0 < float(given) <= 1:
        return max(1, int(float(given) * n_features))
    return min(options.whole_number("max_features", given), n_features)
