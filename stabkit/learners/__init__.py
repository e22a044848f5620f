"""The seam between the resampling loop and whatever is fitted in it."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from stabkit.resampling import Split

if TYPE_CHECKING:
    from stabkit.dataset import Dataset

__all__ = ["METHODS", "Learner", "Outcome", "Split"]

METHODS = ("forest", "bagging", "forest-stumps", "bagging-stumps")


class Outcome(NamedTuple):
    """What a learner found on one split. What it has not got is None."""

    predictions: np.ndarray | None  # (sizes, test rows) class codes
    scores: np.ndarray | None  # (importances, sizes, features); above 0 if chosen at all
    shares: np.ndarray | None = None  # (sizes, test rows, classes) of the vote, or probabilities
    variances: np.ndarray | None = None  # (importances, features) of one tree's score


class Learner(ABC):
    """Fits training rows, and gives predictions and importances at each of its sizes."""

    sizes: tuple[int, ...] = (1,)
    importances: tuple[str, ...] = ()
    key: str | None = None  # all that its results depend on; None keeps them out of the cache

    @abstractmethod
    def fit(self, data: "Dataset", split: Split) -> Outcome:
        """Learn from `split.codes`, not `data.codes`. Several threads may call this at once."""

    def working_bytes(self, data: "Dataset", jobs: int) -> int:
        """About how much memory `jobs` fits at once need, besides the data."""
        return jobs * 16 * len(self.importances) * len(self.sizes) * data.n_features
