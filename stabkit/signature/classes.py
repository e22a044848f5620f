"""A signature of classes gives each class's chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from stabkit.dataset import Dataset
from stabkit.options import Estimator
from stabkit.outcome import Outcome
from stabkit.resampling import Design, Split
from stabkit.signature.auc import AucScorer
from stabkit.signature.link import LEAST_SLOPE, Link, Scorer

_NEWTON_STEPS = 30


@dataclass(frozen=True)
class ClassLink(Link):
    """The class is called whose chance most exceeds its share of the training samples."""

    classes: Sequence[str]
    priors: Sequence[float]
    positive: int | None  # of two classes, the case, which `score` and sensitivity are about

    kind = "classes"
    measure = "auc"
    called = "an AUC"
    chance = 0.5
    grades = (0.75, 0.9)

    @classmethod
    def of(cls, data: Dataset) -> Self:
        priors = np.bincount(data.codes) / data.n_samples
        return cls(list(map(str, data.classes)), priors.tolist(), data.outcome.case)

    @property
    def n_scores(self) -> int:
        return len(self.classes)

    def targets(self, outcome: Outcome, split: Split, strata: np.ndarray | None) -> np.ndarray:
        return np.eye(self.n_scores)[split.codes[split.train]]

    def calibration(
        self, scores: np.ndarray, outcome: Outcome, codes: np.ndarray, blocks: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Logistic, with Platt's softened labels, so that separated classes have a finite slope."""
        count = self.n_scores
        eye = np.eye(count)
        doubt = 1 / (np.bincount(codes)[codes, None] + 2)
        wanted = eye[codes] * (1 - doubt) + (1 - eye[codes]) * doubt / (count - 1)
        terms = np.dstack([scores, np.broadcast_to(eye, (*scores.shape, count))])
        found = np.r_[0, np.log(self.priors)]
        for _ in range(_NEWTON_STEPS):
            chances = softmax(terms @ found, axis=1)
            centred = (terms - chances[:, None] @ terms).reshape(-1, count + 1)
            information = centred.T @ (centred * chances.reshape(-1, 1)) + 1e-6 * np.eye(count + 1)
            step = np.linalg.solve(information, (wanted - chances).ravel() @ centred)
            found += step / max(1, np.abs(step).max())
            if np.abs(step).max() < 1e-7:
                break
        if found[0] <= LEAST_SLOPE:
            return LEAST_SLOPE, np.log(self.priors)
        return found[0], found[1:]

    def shares(self, linear: np.ndarray) -> np.ndarray:
        return softmax(linear, axis=1)

    def order(self, linear: np.ndarray) -> np.ndarray:
        """The log odds of each class if all were equally common."""
        even = linear - np.log(self.priors)
        others = [np.delete(even, code, axis=1) for code in range(self.n_scores)]
        return even - np.logaddexp.reduce(others, axis=2).T

    def points(self, linear: np.ndarray) -> dict[str, np.ndarray]:
        """Of two classes, the log odds of the case."""
        if self.positive is None:
            return {f"points_{name}": own for name, own in zip(self.classes, linear.T, strict=True)}
        return {"points": linear[:, self.positive] - linear[:, 1 - self.positive]}

    def of_estimator(self, model: Estimator, X: np.ndarray) -> np.ndarray:
        known = getattr(model, "classes_", np.arange(self.n_scores))
        methods = ["predict_proba", "decision_function", "predict"]
        if self.n_scores == 2:  # a margin does not round to a tie, as a chance may
            methods.insert(0, "decision_function")
        method = next(name for name in methods if hasattr(model, name))
        found = np.asarray(getattr(model, method)(X), float)
        if not np.isfinite(found).all():
            return found
        if method == "predict" and hasattr(model, "classes_"):
            found = (found[:, None] == known).astype(float)
        elif found.ndim == 1:  # a regressor's threshold is one half, and a margin's is 0
            found = np.outer(found - (method == "predict") / 2, [-1, 1])
        merits = np.full((len(found), self.n_scores), found.min() - 1)
        merits[:, known] = found
        return merits

    def predictions(self, linear: np.ndarray) -> pd.DataFrame:
        chances = self.shares(linear)
        called = self.order(linear).argmax(axis=1)
        about = called if self.positive is None else self.positive
        table = {
            "prediction": np.array(self.classes, object)[called],
            "score": chances[np.arange(len(chances)), about],
        }
        if self.positive is None:
            table |= {f"chance_{name}": chances[:, at] for at, name in enumerate(self.classes)}
        return pd.DataFrame(table)

    def scorer(
        self, outcome: Outcome, design: Design, splits: Sequence[Split], refitted: bool = True
    ) -> Scorer:
        return AucScorer(design, splits, self.positive, refitted)
