"""A signature of a measured value predicts that value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from scipy.stats import linregress

from stabkit import labels, metrics
from stabkit._base.matrix import group_means
from stabkit._base.words import MISSING_AMONG_NUMBERS, fold, is_missing, quoted, spell
from stabkit.outcome import Numeric, Outcome, Tested
from stabkit.resampling import Design, Split
from stabkit.signature.link import (
    LEAST_SLOPE,
    Json,
    Link,
    Observed,
    Scorer,
    influence_error,
    limits,
)

# A weak model predicts nearly the mean, so its samples' errors hide how much a refit may differ.
# This, over the number of samples, widens the interval. It is from the benchmark's tuning seeds.
_REFITTED_REACH = 8


@dataclass(frozen=True)
class ValueLink(Link):
    """The linear score is the prediction."""

    kind, measure, called, chance, grades = "numeric", "r2", "an R²", 0.0, (0.3, 0.7)
    figures = ("observed_predicted",)

    def calibration(
        self, scores: np.ndarray, outcome: Outcome, codes: np.ndarray, blocks: np.ndarray
    ) -> tuple[float, np.ndarray]:
        values = outcome.labels(codes)
        x = scores[:, 0] - group_means(scores[:, 0], blocks)[blocks]
        slope = x @ (values - values.mean()) / max(x @ x, 1e-12)
        return max(slope, LEAST_SLOPE * values.std()), values.mean(keepdims=True)

    def predictions(self, shares: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({"prediction": shares[:, 0], "score": shares[:, 0]})

    def scorer(
        self, outcome: Outcome, design: Design, splits: Sequence[Split], refitted: bool = True
    ) -> Scorer:
        assert isinstance(outcome, Numeric)
        return _R2Scorer(outcome, Tested.of(splits, design.strata), design.units, refitted)

    def observed(self, given: pd.DataFrame) -> Observed:
        texts = np.array([spell(value) for value in given.iloc[:, 0]], object)
        rows = np.flatnonzero(
            [not is_missing(t) and fold(t) not in MISSING_AMONG_NUMBERS for t in texts]
        )
        places = [f"sample {quoted(name)}" for name in given.index[rows]]
        values = labels.numbers(texts[rows], "the label, which should be a measured value,", places)
        table, codes = np.unique(values, return_inverse=True)
        return Observed(rows, Numeric(table[:, None]), codes)

    def details(self, observed: Observed, shares: np.ndarray) -> dict[str, Json]:
        truth, predicted = observed.outcome.labels(observed.codes), shares[:, 0]
        calibration = {"predicted": predicted.mean(), "observed": truth.mean()}
        found: dict[str, Json] = {"rmse": metrics.rmse(truth, predicted)}
        if len(truth) > 2 and np.ptp(predicted) and np.ptp(truth):
            line = linregress(predicted, truth)
            reach = stdtrit(len(truth) - 2, 0.975) * line.stderr
            calibration |= limits("slope", line.slope, line.slope - reach, line.slope + reach)
            found["correlation"] = line.rvalue
        return found | {"calibration": dict(calibration)}


class _R2Scorer(Scorer):
    """The interval is normal on the logarithm of the share that is not predicted."""

    def __init__(self, outcome: Numeric, tested: Tested, units: np.ndarray, refitted: bool) -> None:
        self._outcome, self._tested, self._refitted = outcome, tested, refitted
        self._units, self._truth = units[tested.rows], outcome.centred(tested.codes, tested.strata)

    def rates(self, shares: Sequence[np.ndarray]) -> dict[str, float]:
        errors = (self._truth - np.concatenate(shares)[:, 0]) ** 2 + 1e-300
        spreads, count = (self._truth - self._truth.mean()) ** 2, len(np.unique(self._units))
        rmse = {"rmse": float(np.sqrt(errors.mean()))}
        if not spreads.any() or count < 3:
            return limits("r2", np.nan, np.nan, np.nan) | rmse
        influences = errors / errors.sum() - spreads / spreads.sum()
        reach = stdtrit(count - 1, 0.975) * influence_error(self._units, influences, self._refitted)
        reach = np.hypot(reach, self._refitted * _REFITTED_REACH / count)
        return limits("r2", *(1 - errors.sum() / spreads.sum() * np.exp([0, reach, -reach]))) | rmse

    def per_split(self, shares: Sequence[np.ndarray]) -> np.ndarray:
        return self._outcome.per_split("r2", self._tested, np.concatenate(shares)[:, 0])
