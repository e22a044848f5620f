"""A user's scikit-learn transformer in front of a learner, refitted inside each split."""

import pkgutil
import runpy
from typing import Any

import numpy as np

from stabkit import matrix
from stabkit.dataset import Dataset
from stabkit.engine.cache import digest
from stabkit.errors import StabkitError
from stabkit.learners import Learner, Outcome, Split
from stabkit.learners.estimators import blaming, estimator_key, seeded, source_columns


class Preprocessed(Learner):
    """Scores stay with the original columns, and one that the transformer drops scores 0."""

    def __init__(self, learner: Learner, transformer: Any) -> None:
        self.learner, self.transformer = learner, transformer
        self.sizes, self.importances = learner.sizes, learner.importances
        key = estimator_key(transformer)
        self.key = key and learner.key and digest(key, learner.key)

    def fit(self, data: Dataset, split: Split) -> Outcome:
        transformer = seeded(self.transformer, split.seed)
        with blaming("preprocess"):
            transformer.fit(data.X[split.train], split.codes[split.train])
            X = transformer.transform(data.X.copy())
        X = matrix.as_matrix(X if matrix.is_sparse(X) else np.asarray(X))
        columns = source_columns(transformer, data.n_features, X.shape[1])
        if columns is None or not len(columns):
            raise StabkitError(
                "preprocess must keep some of the features, each as one column: "
                "after a step such as PCA, no importance belongs to a feature of yours"
            )
        if place := matrix.first_infinity(X):
            name = data.feature_names[columns[place[1]]]
            raise StabkitError(f"preprocess made the feature {name!r} infinite")
        outcome = self.learner.fit(data.take(columns=columns).replace(X=X), split)
        return outcome._replace(
            scores=_widen(outcome.scores, columns, data.n_features),
            variances=_widen(outcome.variances, columns, data.n_features),
        )

    def working_bytes(self, data: Dataset, jobs: int) -> int:
        return jobs * (24 * data.X.size + self.learner.working_bytes(data, 1))


def find_transformer(given: Any) -> Any:
    """A transformer, given as itself or by name: `module:name` or `file.py:name`."""
    found = given
    if isinstance(given, str):
        home, _, name = given.rpartition(":")
        try:
            found = (
                runpy.run_path(home)[name] if home.endswith(".py") else pkgutil.resolve_name(given)
            )
        except (ImportError, AttributeError, KeyError, OSError, ValueError) as error:
            raise StabkitError(
                f"preprocess {given!r} was not found ({error}); give module:name or file.py:name"
            ) from error
    found = found() if isinstance(found, type) else found
    if not all(hasattr(found, method) for method in ("fit", "transform", "get_params")):
        raise StabkitError(f"preprocess must be a scikit-learn transformer, not {given!r}")
    return found


def _widen(values: np.ndarray | None, columns: np.ndarray, n_features: int) -> np.ndarray | None:
    if values is None:
        return None
    wide = np.zeros((*values.shape[:-1], n_features))
    wide[..., columns] = values
    return wide
