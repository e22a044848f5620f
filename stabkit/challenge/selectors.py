"""The three ways to choose features: a t-test screen (SEL), ARD (RED) and a forest."""

import warnings
from abc import abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_selection import SelectorMixin, f_classif
from sklearn.impute import SimpleImputer
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from stabkit import options
from stabkit._base import matrix
from stabkit.challenge.estimator import Rows, Seed, TwoClassEstimator, generator, whole_seed
from stabkit.challenge.networks import BayesianNetClassifier
from stabkit.forest import KERNEL_VERSION
from stabkit.ranking import ranking
from stabkit.scikit.classifier import ForestClassifier

_BLOCK_CELLS = 1 << 24  # bounds the copies that the t-test makes of a wide matrix


def ranked_columns(scores: np.ndarray, random_state: Seed) -> np.ndarray:
    """The columns from the highest score to the lowest. Ties break at random."""
    return ranking(scores, generator(random_state).random(len(scores)))


class _TopSelector(SelectorMixin, TwoClassEstimator):
    """Keeps the `k` features with the highest `scores_`, or all if there are fewer."""

    k: int
    random_state: Seed

    @abstractmethod
    def _scores(self, X: Rows, positive: np.ndarray) -> np.ndarray: ...

    def fit(self, X: Rows, y: ArrayLike) -> Self:
        k = options.whole_number("k", self.k)
        self.scores_ = self._scores(*self._training_rows(X, y))
        self.columns_ = np.sort(ranked_columns(self.scores_, self.random_state)[:k])
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(len(self.scores_)), self.columns_)


class ScreenSelector(_TopSelector):
    """SEL: the features with the largest two-sample t statistics, in absolute value.

    Args:
        k: How many features to keep.
        random_state: The seed, which breaks ties.
    """

    def __init__(self, k: int = 300, *, random_state: Seed = None) -> None:
        self.k = k
        self.random_state = random_state

    def _scores(self, X: Rows, positive: np.ndarray) -> np.ndarray:
        if sparse.issparse(X):
            return _t_statistics(X, positive)
        blocks = gen_batches(X.shape[1], max(1, _BLOCK_CELLS // len(X)))
        return np.concatenate([_t_statistics(X[:, block], positive) for block in blocks])


def _t_statistics(X: Rows, positive: np.ndarray) -> np.ndarray:
    varies = ~matrix.constant_columns(X)
    X = X.astype(float)
    if matrix.count_missing(X):
        X = SimpleImputer(keep_empty_features=True).fit_transform(X)
    if not sparse.issparse(X):
        X -= X.mean(axis=0)  # f_classif subtracts sums of squares, which a large mean swamps
    with warnings.catch_warnings(action="ignore"):  # about constant columns, which score 0
        squared, _ = f_classif(X, positive)
    # A column that is constant within each class may round to a negative variance.
    return np.where(varies, np.sqrt(np.abs(np.nan_to_num(squared))), 0)


class ARDSelector(_TopSelector):
    """RED: the features most relevant to a Bayesian `network` fitted on the `screen` best of SEL.

    Args:
        k: How many features to keep.
        screen: The size of SEL. Features that fail the screen score 0.
        network: The network to fit; by default a `BayesianNetClassifier()`.
        random_state: The seed.

    Needs `stabkit[nets]`.
    """

    version = BayesianNetClassifier.version

    def __init__(
        self,
        k: int = 100,
        *,
        screen: int = 300,
        network: BayesianNetClassifier | None = None,
        random_state: Seed = None,
    ) -> None:
        self.k = k
        self.screen = screen
        self.network = network
        self.random_state = random_state

    def _scores(self, X: Rows, positive: np.ndarray) -> np.ndarray:
        size = max(self.k, options.whole_number("screen", self.screen))
        screened = ScreenSelector(size, random_state=self.random_state).fit(X, positive).columns_
        network = BayesianNetClassifier() if self.network is None else clone(self.network)
        network.set_params(ard=True, random_state=self.random_state)
        self.network_ = network.fit(X[:, screened], positive)
        scores = np.zeros(X.shape[1])
        scores[screened] = self.network_.relevance_
        return scores


class ForestSelector(_TopSelector):
    """The features with the most expected credit in a forest, which also sees interactions.

    Each tree draws the classes equally, as balanced error weighs them.

    Args:
        k: How many features to keep.
        n_estimators: The number of trees.
        random_state: The seed.
    """

    version = f"1, kernel {KERNEL_VERSION}"

    def __init__(self, k: int = 300, *, n_estimators: int = 50, random_state: Seed = None) -> None:
        self.k = k
        self.n_estimators = n_estimators
        self.random_state = random_state

    def _scores(self, X: Rows, positive: np.ndarray) -> np.ndarray:
        seed = whole_seed(self.random_state)
        forest = ForestClassifier(
            self.n_estimators, importance="expected", balance=True, n_jobs=1, random_state=seed
        )
        return np.asarray(forest.fit(X, positive).feature_importances_)
