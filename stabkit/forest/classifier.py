"""The kernel as a scikit-learn classifier."""

import math
from collections.abc import Iterable
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from stabkit import options
from stabkit._base import limits
from stabkit._base.errors import StabkitError
from stabkit._base.words import number, quoted, spell
from stabkit.forest import IMPORTANCES
from stabkit.forest.bootstrap import Structure
from stabkit.forest.columns import RankedMatrix
from stabkit.forest.ensemble import Forest, Recipe, tree_variance
from stabkit.forest.stored import StoredForest
from stabkit.forest.tree import Tree, joined
from stabkit.tabular.table import as_pandas

_INPUT: dict[str, Any] = {
    "accept_sparse": "csr",
    "dtype": [np.float64, np.float32],
    "ensure_all_finite": "allow-nan",
}
_MOST_BATCHES = 16  # they do not depend on `n_jobs`, so sums are always added in one order


class ForestClassifier(ClassifierMixin, BaseEstimator):
    """A random forest with a hard majority vote and out-of-bag importances.

    Args:
        n_estimators: The number of trees.
        importance: "permutation", "count", "gini", "expected" or "expected-oob". It chooses what
            the importances measure, and never changes a prediction.
        max_features: How many features each node is offered: a number, a share, "sqrt", "log2",
            or None for all of them, which is bagging.
        max_depth: The most splits between a root and a leaf. 1 gives stumps.
        balance: Whether each tree draws from every class as many rows as the rarest has.
        categorical_features: The columns whose values are unordered, as names, indices or a mask.
            A DataFrame's `category` columns of words are categorical without being named.
        n_jobs: The number of threads, or -1 for all cores. It changes no result.
        random_state: The seed.

    Attributes:
        signed_importances_: (n_features,) The mean over trees, not normalised. An out-of-bag
            importance is negative where a feature's splits did harm.
        feature_importances_: (n_features,) The same with 0 for every negative value, because
            scikit-learn's selectors rank by absolute values or squares.
        feature_importances_se_: (n_features,) The standard error of the mean over trees.
        oob_decision_function_: (n_samples, n_classes) Each row's vote among the trees that did
            not draw it, and NaN if all did.
        oob_score_: The accuracy of those votes.
    """

    def __init__(
        self,
        n_estimators: int = 500,
        *,
        importance: str = "permutation",
        max_features: int | float | str | None = "sqrt",
        max_depth: int | None = None,
        balance: bool = False,
        categorical_features: Iterable[int | str | bool] | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.importance = importance
        self.max_features = max_features
        self.max_depth = max_depth
        self.balance = balance
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow the trees. Missing values take their column's median, or its mode in a category.

        Args:
            X: (n_samples, n_features) An array, a sparse matrix or a DataFrame.
            y: (n_samples,) The classes.
        """
        X = as_pandas(X)
        self._levels = self._word_levels(X) if isinstance(X, pd.DataFrame) else {}
        values, labels = validate_data(self, self._coded(X), y, **_INPUT)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        size = options.whole_number("n_estimators", self.n_estimators, most=limits.MAX_TREES)
        recipe, seed = self._recipe(), int(check_random_state(self.random_state).randint(2**31 - 1))
        categorical = self._declared(list(getattr(self, "feature_names_in_", ())), values.shape[1])
        categorical[list(self._levels)] = True
        matrix = RankedMatrix.of(values, categorical, len(self.classes_))

        scans_all = recipe.mtry == values.shape[1] or self.importance.startswith("expected")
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

        self._forest = StoredForest.of(joined(trees), matrix, forest.response, seed)
        self.signed_importances_ = np.ravel(sums) / size
        self.feature_importances_ = self.signed_importances_.clip(min=0)
        variance = tree_variance(np.ravel(sums), np.ravel(squares), size)
        self.feature_importances_se_ = np.sqrt(variance / size)
        self._score_out_of_bag(votes, codes)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The share of the trees that vote for each class.

        A tie goes to a class picked from the seed and the row's leaves, by a billionth of a vote.

        Args:
            X: The rows to predict. A category that training lacked counts as missing.
        """
        check_is_fitted(self)
        return self._forest.shares(self._checked(X))

    def staged_predict_proba(self, X: ArrayLike, sizes: Iterable[int]) -> np.ndarray:
        """(sizes, rows, classes): `predict_proba` by the first trees alone, for each size.

        Args:
            X: The rows to predict.
            sizes: Numbers of trees, up to `n_estimators`.
        """
        check_is_fitted(self)
        values, most = self._checked(X), len(self._forest.roots)
        sizes = [options.whole_number("size", size, most=most) for size in sizes]
        return np.array([self._forest.shares(values, size) for size in sizes])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class with the most votes, for each row of `X`."""
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]

    def __sklearn_tags__(self) -> Tags:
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

    def _word_levels(self, X: pd.DataFrame) -> dict[int, pd.Index]:
        """The words of each column that holds any."""
        declared, found = self._declared(list(X.columns), X.shape[1]), {}
        for column in np.flatnonzero([dtype.kind == "O" for dtype in X.dtypes]).tolist():
            values = X.iloc[:, column]
            words = sorted(map(spell, values.dropna().unique()))
            if all(number(word) is not None for word in words):
                continue
            if not (declared[column] or values.dtype == "category"):
                raise StabkitError(
                    f"{quoted(str(values.name))} holds words; drop it, give it the dtype "
                    "'category', or name it in categorical_features"
                )
            found[column] = pd.Index(words).unique()
        return found

    def _coded(self, X: Any) -> Any:
        """`X` with each word replaced by its place among the words seen in training."""
        if not self._levels:
            return X
        frame = pd.DataFrame(as_pandas(X)).copy(deep=False)
        for column, words in self._levels.items():
            if column < frame.shape[1]:  # scikit-learn words the error for a frame too narrow
                codes = words.get_indexer(list(map(spell, frame.iloc[:, column])))
                frame.isetitem(column, np.where(codes < 0, np.nan, codes))
        return frame

    def _checked(self, X: ArrayLike) -> np.ndarray:
        return validate_data(self, self._coded(as_pandas(X)), reset=False, **_INPUT)

    def _declared(self, names: list[str], n_features: int) -> np.ndarray:
        mask = np.zeros(n_features, bool)
        try:
            given = options.items(self.categorical_features)
            mask[[names.index(item) if isinstance(item, str) else item for item in given]] = True
        except (IndexError, ValueError) as error:
            raise StabkitError(f"categorical_features does not fit X: {error}") from error
        return mask

    def _score_out_of_bag(self, votes: np.ndarray, codes: np.ndarray) -> None:
        voters = votes.sum(axis=1, keepdims=True)
        self.oob_decision_function_ = votes / np.where(voters > 0, voters, np.nan)
        winners = (votes == votes.max(axis=1, keepdims=True))[voters[:, 0] > 0]
        # A tie counts as its chance of being broken the right way.
        correct = winners[np.arange(len(winners)), codes[voters[:, 0] > 0]] / winners.sum(axis=1)
        self.oob_score_ = float(correct.mean()) if len(correct) else np.nan


def _grow(forest: Forest, first: int, stop: int) -> tuple[Forest, Tree]:
    return forest, forest.grow_and_keep(first, stop)


def _features_offered(given: int | float | str | None, n_features: int) -> int:
    if given is None:
        return n_features
    if isinstance(given, str):
        rule = options.choice("max_features", given, ("sqrt", "log2"))
        return max(1, math.isqrt(n_features) if rule == "sqrt" else int(math.log2(n_features)))
    if isinstance(given, Real) and not isinstance(given, Integral) and 0 < float(given) <= 1:
        return max(1, int(float(given) * n_features))
    return min(options.whole_number("max_features", given), n_features)
