"""Johnson's two tree ensembles: LightGBM in place of R's gbm, and our forest."""

from typing import Any

import numpy as np
from scipy.special import logit

import stabkit
from stabkit import options
from stabkit.challenge.models.base import TwoClassModel, whole_seed


class BoostedTreesClassifier(TwoClassModel):
    """Gradient boosting with Bernoulli loss, on a fresh 80% of the rows for each tree.

    `depth` is gbm's interaction depth, the number of splits: a tree has `depth` + 1 leaves.
    A leaf holds 10 rows as in gbm, or a tenth of the rows if there are under 100.
    """

    scale = "each"  # which changes no split

    def __init__(
        self,
        n_estimators: int = 1000,
        *,
        depth: int = 5,
        shrinkage: float = 0.05,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.depth = depth
        self.shrinkage = shrinkage
        self.random_state = random_state

    def _fit(self, inputs: np.ndarray, positive: np.ndarray) -> None:
        import lightgbm

        settings = {
            "objective": "binary",
            "num_leaves": options.whole_number("depth", self.depth) + 1,
            "learning_rate": options.fraction("shrinkage", self.shrinkage),
            "bagging_fraction": 0.8,
            "bagging_freq": 1,
            "min_data_in_leaf": min(10, max(1, len(inputs) // 10)),
            "seed": whole_seed(self.random_state),
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 1,
            "verbosity": -1,
        }
        self.size_ = options.whole_number("n_estimators", self.n_estimators)
        self.booster_ = lightgbm.train(settings, lightgbm.Dataset(inputs, positive), self.size_)

    def _log_odds(self, inputs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        stages, places = np.unique(sizes, return_inverse=True)
        gains = [
            self.booster_.predict(inputs, first, last - first, raw_score=True, num_threads=1)
            for first, last in zip([0, *stages[:-1].tolist()], stages.tolist(), strict=True)
        ]
        return np.cumsum(gains, axis=0)[places]


class BalancedForestClassifier(TwoClassModel):
    """`stabkit.ForestClassifier` at its defaults, with its votes cut at the class share."""

    scale = "each"

    def __init__(self, n_estimators: int = 500, *, random_state: Any = None) -> None:
        self.n_estimators = n_estimators
        self.random_state = random_state

    def _fit(self, inputs: np.ndarray, positive: np.ndarray) -> None:
        seed = whole_seed(self.random_state)
        self.size_ = options.whole_number("n_estimators", self.n_estimators)
        self.forest_ = stabkit.ForestClassifier(self.size_, n_jobs=1, random_state=seed)
        self.forest_.fit(inputs, positive)

    def _log_odds(self, inputs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        shares = self.forest_.staged_predict_proba(inputs, sizes)[..., 1]
        return logit(shares.clip(1e-12, 1 - 1e-12))
