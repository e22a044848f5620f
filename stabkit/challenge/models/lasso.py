"""The path of L1-penalised logistic regression."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from stabkit import options
from stabkit.challenge.models.base import TwoClassModel, whole_seed

_FOLDS = 3
_LAST_PENALTY = 0.003  # as a share of the least penalty that keeps every coefficient at 0


def penalty_shares(n_penalties: int) -> np.ndarray:
    """The path's penalties, as shares of the least one that keeps every coefficient at 0."""
    return np.geomspace(1, _LAST_PENALTY, n_penalties + 1)[1:]


class L1LogisticClassifier(TwoClassModel):
    """Fits `n_penalties` ever weaker penalties, and picks one by cross-validation.

    Both classes carry the same total weight. `path_` holds the coefficients of the scaled inputs
    and then the intercept, a row for each of `penalty_shares`; `best_` is the row that predicts.
    """

    def __init__(
        self, n_penalties: int = 12, *, scale: str = "each", random_state: Any = None
    ) -> None:
        self.n_penalties = n_penalties
        self.scale = scale
        self.random_state = random_state

    def _fit(self, inputs: np.ndarray, positive: np.ndarray) -> None:
        seed = whole_seed(self.random_state)
        self.size_ = options.whole_number("n_penalties", self.n_penalties)
        self.path_ = self._path(inputs, positive, seed)
        folds = min(_FOLDS, *np.bincount(positive))
        if folds < 2:
            self.best_ = self.size_ // 2
            return
        wrong = np.empty((self.size_, len(inputs)), dtype=bool)
        for train, test in StratifiedKFold(folds, shuffle=True, random_state=seed).split(
            inputs, positive
        ):
            path = self._path(inputs[train], positive[train], seed)
            wrong[:, test] = (_outputs(path, inputs[test]) > 0) != positive[test]
        self.best_ = int(np.argmin(wrong[:, positive].mean(1) + wrong[:, ~positive].mean(1)))

    def _path(self, inputs: np.ndarray, positive: np.ndarray, seed: int) -> np.ndarray:
        gap = inputs[positive].mean(axis=0) - inputs[~positive].mean(axis=0)
        empty_at = max(len(inputs) * float(np.abs(gap).max()) / 4, 1e-12)
        fits = [
            LogisticRegression(
                C=1 / (share * empty_at),
                l1_ratio=1,
                solver="liblinear",
                class_weight="balanced",
                intercept_scaling=10,  # liblinear penalises the intercept, but now hardly
                tol=1e-3,
                max_iter=1000,
                random_state=seed,
            ).fit(inputs, positive)
            for share in penalty_shares(self.size_)
        ]
        return np.array([np.append(fit.coef_, fit.intercept_) for fit in fits])

    def decision_function(self, X: Any) -> np.ndarray:
        inputs = self._inputs(X)
        return _outputs(self.path_, inputs)[self.best_]

    def _log_odds(self, inputs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return _outputs(self.path_[sizes - 1], inputs) + self.prior_log_odds_


def _outputs(path: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return path[:, :-1] @ inputs.T.astype(float) + path[:, -1:]
