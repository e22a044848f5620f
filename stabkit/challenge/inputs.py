"""What the selectors and models do to their inputs before they learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from stabkit import options
from stabkit._base import matrix
from stabkit._base.errors import StabkitError
from stabkit.dataset import Dataset

SCALES = ("each", "common")
_ACCEPTED: dict[str, Any] = {
    "accept_sparse": "csr",
    "dtype": (np.float64, np.float32),
    "ensure_all_finite": "allow-nan",
}


class TwoClassEstimator(BaseEstimator):
    """An estimator that learns from two classes, and takes sparse rows and missing values."""

    def _training_rows(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        """The checked rows, and whether each is of the second class. Sets `classes_`."""
        X, y = validate_data(self, X, y, **_ACCEPTED)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if (count := len(self.classes_)) != 2:
            found = "1 class" if count == 1 else f"{count} classes"
            raise StabkitError(f"Only binary classification is supported. The labels hold {found}")
        return X, codes == 1

    def _new_rows(self, X: Any) -> Any:
        return validate_data(self, X, reset=False, **_ACCEPTED)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


@dataclass(frozen=True)
class Scaler:
    """Centres each column and divides it by a spread. A missing value becomes the mean."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, X: Any, scale: str) -> "Scaler":
        """`scale` is "each" for z-scores, or "common" for columns that share a unit."""
        columns = np.ma.masked_invalid(matrix.dense(X).astype(float))
        variance = columns.var(axis=0).filled(0)
        if options.choice("scale", scale, SCALES) == "common":
            variance = np.full_like(variance, variance.mean())
        centre = columns.mean(axis=0).filled(0)
        varies = np.sqrt(variance) > 1e-14 * np.abs(centre)  # beyond the rounding of the mean
        return cls(centre, np.where(varies, np.sqrt(variance), np.inf))

    def __call__(self, X: Any) -> np.ndarray:
        scaled = (matrix.dense(X) - self.centre) / self.spread
        return np.nan_to_num(scaled.astype(np.float32))


def with_indicators(data: Dataset) -> Dataset:
    """One 0/1 feature for each level of a categorical one, whose codes mean nothing as numbers."""
    if not data.categories:
        return data
    numeric = np.flatnonzero(~data.categorical).tolist()
    blocks, names = [data.X[:, numeric]], [data.feature_names[column] for column in numeric]
    for column, levels in data.categories.items():
        blocks.append(matrix.dense(data.X[:, [column]]) == np.arange(len(levels)))
        names += [f"{data.feature_names[column]}={level}" for level in levels]
    X = sparse.hstack(blocks) if sparse.issparse(data.X) else np.hstack(blocks)
    kept = {"name": data.name, "sample_ids": data.sample_ids, "sheet": data.sheet}
    note = "Each level of a categorical feature became a 0/1 feature."
    return Dataset(X, data.y, feature_names=names, notes=(*data.notes, note), **kept)
