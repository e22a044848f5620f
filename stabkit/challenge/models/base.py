"""What the classifiers share: scaled inputs, and a decision rule that suits balanced error."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from importlib.util import find_spec
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from stabkit import options
from stabkit._base.errors import StabkitError
from stabkit.challenge.inputs import Scaler, TwoClassEstimator


class TwoClassModel(ClassifierMixin, TwoClassEstimator, ABC):
    """A classifier that predicts as if its two classes were equally common.

    That is a cut at the training rows' class share, the rule with the least expected balanced
    error. A fitted model has `size_` members (trees, networks, draws or penalties), and
    `staged_decisions` says what it would have decided with fewer.
    """

    scale: str
    size_: int

    @abstractmethod
    def _fit(self, inputs: np.ndarray, positive: np.ndarray) -> None:
        """Learn from scaled rows, and set `size_`."""

    @abstractmethod
    def _log_odds(self, inputs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """(sizes, rows) log odds of the second class, at the training rows' class shares."""

    def fit(self, X: Any, y: Any) -> Self:
        X, positive = self._training_rows(X, y)
        self.scaler_ = Scaler.fit(X, self.scale)
        self.prior_log_odds_ = float(logit(positive.mean()))
        self._fit(self.scaler_(X), positive)
        return self

    def staged_decisions(self, X: Any, sizes: Sequence[int]) -> np.ndarray:
        """(sizes, rows) decision values of the first `sizes` members, or of all if too few."""
        inputs = self._inputs(X)
        stages = np.array([min(options.whole_number("size", s), self.size_) for s in sizes])
        return self._log_odds(inputs, stages) - self.prior_log_odds_

    def decision_function(self, X: Any) -> np.ndarray:
        """Log odds of the second class, had the classes been equally common."""
        check_is_fitted(self)
        return self.staged_decisions(X, [self.size_])[0]

    def predict_proba(self, X: Any) -> np.ndarray:
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Any) -> np.ndarray:
        second = self.decision_function(X) > 0
        return self.classes_[second.astype(int)]

    def _inputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.scaler_(self._new_rows(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False  # ClassifierMixin has reset it
        return tags


def pooled_log_odds(probabilities: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Log odds of the mean of the first `sizes` rows of (members, rows) probabilities."""
    means = np.cumsum(probabilities, axis=0, dtype=float)[sizes - 1] / sizes[:, None]
    return logit(means.clip(1e-12, 1 - 1e-12))


def generator(random_state: Any) -> np.random.Generator:
    """A NumPy generator from anything that scikit-learn takes as a `random_state`."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def whole_seed(random_state: Any) -> int:
    """A seed for a library that takes nothing but an integer."""
    return int(generator(random_state).integers(2**31))


def checked_decay(decay: Any) -> float:
    """A weight decay as a number."""
    if not (isinstance(decay, Real) and 0 <= float(decay) < np.inf):
        raise StabkitError(f"decay must be a number of at least 0, not {decay!r}")
    return float(decay)


def nets_installed() -> bool:
    """Whether the `nets` extra is there."""
    return all(find_spec(name) for name in ("jax", "blackjax"))


def require_nets(what: str) -> None:
    """Refuse `what` if the `nets` extra is missing."""
    if not nets_installed():
        raise StabkitError(f"{what} needs JAX and BlackJAX: pip install 'stabkit[nets]'")
