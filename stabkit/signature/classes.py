"""A signature of classes gives each class's chance."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from stabkit import prose
from stabkit._base.words import is_missing, meaning, spell
from stabkit.dataset import Dataset
from stabkit.options import Estimator
from stabkit.outcome import Classes, Outcome
from stabkit.resampling import Design, Split
from stabkit.signature.auc import AucScorer, wilson
from stabkit.signature.link import LEAST_SLOPE, Json, Link, Observed, Scorer, limits

_NEGATIVE = re.compile(
    r"(control|ctrl|normal|healthy|benign|neg|wt|non?(?![a-z])|0$|false$|n$)", re.I
)
_NEWTON_STEPS, _BINS = 30, 5


@dataclass(frozen=True)
class ClassLink(Link):
    """The class is called whose chance most exceeds its share of the training samples."""

    classes: Sequence[str]
    priors: Sequence[float]
    positive: int | None  # of two classes, the one that `score` and sensitivity are about

    kind, measure, called, chance, grades = "classes", "auc", "an AUC", 0.5, (0.75, 0.9)
    figures = ("roc", "calibration", "confusion")

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """The positive class is the one not named like controls, or else the rarer."""
        counts = np.bincount(data.codes)
        negative = [bool(_NEGATIVE.match(name)) for name in data.classes]
        positive = negative.index(False) if sum(negative) == 1 else int(counts.argmin())
        priors = (counts / counts.sum()).tolist()
        return cls(list(map(str, data.classes)), priors, positive if len(counts) == 2 else None)

    @property
    def n_scores(self) -> int:
        return len(self.classes)

    def targets(self, outcome: Outcome, split: Split, strata: np.ndarray | None) -> np.ndarray:
        return np.eye(self.n_scores)[split.codes[split.train]]

    def calibration(
        self, scores: np.ndarray, outcome: Outcome, codes: np.ndarray, blocks: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Logistic, with Platt's softened labels, so that separated classes have a finite slope."""
        count, eye = self.n_scores, np.eye(self.n_scores)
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
        return (
            (found[0], found[1:]) if found[0] > LEAST_SLOPE else (LEAST_SLOPE, np.log(self.priors))
        )

    def shares(self, linear: np.ndarray) -> np.ndarray:
        return softmax(linear, axis=1)

    def merits(self, shares: np.ndarray) -> np.ndarray:
        """The log odds of each class if all were equally common."""
        odds = np.maximum(shares / self.priors, 1e-150)
        return np.log(odds / (odds @ (1 - np.eye(self.n_scores))))

    def of_estimator(self, model: Estimator, X: np.ndarray) -> np.ndarray:
        known = getattr(model, "classes_", np.arange(self.n_scores))
        method = next(
            m for m in ("predict_proba", "decision_function", "predict") if hasattr(model, m)
        )
        found = np.asarray(getattr(model, method)(X), float)
        if method == "predict" and hasattr(model, "classes_"):
            found = (found[:, None] == known).astype(float)
        elif found.ndim == 1:  # a regressor's threshold is one half, and a margin's is 0
            found = np.outer(found - (method == "predict") / 2, [-1, 1])
        merits = np.full((len(found), self.n_scores), found.min() - 1)
        merits[:, known] = found
        return merits

    def predictions(self, shares: np.ndarray) -> pd.DataFrame:
        called = self.merits(shares).argmax(axis=1)
        about = called if self.positive is None else self.positive
        table = {
            "prediction": np.array(self.classes, object)[called],
            "score": shares[np.arange(len(shares)), about],
        }
        if self.positive is None:
            table |= {
                f"chance_{name}": own for name, own in zip(self.classes, shares.T, strict=True)
            }
        return pd.DataFrame(table)

    def scorer(
        self, outcome: Outcome, design: Design, splits: Sequence[Split], refitted: bool = True
    ) -> Scorer:
        return AucScorer(design, splits, self.positive, refitted)

    def observed(self, given: pd.DataFrame) -> Observed:
        """A class of another name is never guessed at: a wrong guess would turn the AUC round."""
        texts = [spell(value) for value in given.iloc[:, 0]]
        known = {meaning(name): code for code, name in enumerate(self.classes)}
        exact = {name: code for code, name in enumerate(self.classes)}
        codes = np.array([exact.get(text, known.get(meaning(text), -1)) for text in texts])
        strange = [
            t for t, code in zip(texts, codes, strict=True) if code < 0 and not is_missing(t)
        ]
        facts = (sorted(set(strange)), self.classes, len(strange))
        warnings = (prose.warning("signature", "other_classes", *facts),) if strange else ()
        rows = np.flatnonzero(codes >= 0)
        return Observed(rows, Classes.named(self.classes), codes[rows], warnings)

    def details(self, observed: Observed, shares: np.ndarray) -> dict[str, Json]:
        counts, found = self.confusion(observed.codes, shares), dict[str, Json]()
        if self.positive is not None:
            found = {
                "positive": self.classes[self.positive],
                "threshold": self.priors[self.positive],
            }
            for name, code in (("sensitivity", self.positive), ("specificity", 1 - self.positive)):
                if total := counts[code].sum():
                    rate = counts[code, code] / total
                    found |= limits(name, rate, *wilson(rate, total))
        chances, happened = self._bets(observed.codes, shares)
        return found | {
            "accuracy": counts.trace() / counts.sum(),
            "confusion": {
                name: dict(zip(self.classes, row, strict=True))
                for name, row in zip(self.classes, counts.tolist(), strict=True)
            },
            "calibration": {
                "predicted": chances.mean(),
                "observed": happened.mean(),
                "brier": np.mean((chances - happened) ** 2),
                "bins": self.calibration_bins(observed, shares).to_dict("records"),
            },
        }

    def confusion(self, codes: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Counts, with the true classes in rows and the predicted ones in columns."""
        counts = np.zeros((self.n_scores, self.n_scores), int)
        np.add.at(counts, (codes, self.merits(shares).argmax(axis=1)), 1)
        return counts

    def calibration_bins(self, observed: Observed, shares: np.ndarray) -> pd.DataFrame:
        """For groups of like chance: the chance predicted, the share observed, and its interval."""
        chances, happened = self._bets(observed.codes, shares)
        count, rows = int(np.clip(len(chances) // 8, 1, _BINS)), []
        for part in np.array_split(chances.argsort(kind="stable"), count):
            rate = happened[part].mean()
            rows.append((len(part), chances[part].mean(), rate, *wilson(rate, len(part))))
        return pd.DataFrame(rows, columns=["samples", "predicted", "observed", "low", "high"])

    def _bets(self, codes: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `score` of each sample, and whether it is of the class that this is about."""
        about = self.merits(shares).argmax(axis=1) if self.positive is None else self.positive
        return shares[np.arange(len(codes)), about], codes == about
