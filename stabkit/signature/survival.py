"""A signature of survival gives a risk: the log hazard over that of the median training sample."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import CensoredData, ecdf, logrank

from stabkit import metrics, prose
from stabkit.dataset import Dataset
from stabkit.metrics import Z95
from stabkit.outcome import Outcome, Survival, Tested
from stabkit.outcome.hazards import cox, cumulative_hazards
from stabkit.resampling import Design, Split
from stabkit.signature.auc import wilson
from stabkit.signature.link import (
    LEAST_SLOPE,
    Json,
    Link,
    Observed,
    Scorer,
    influence_error,
    limits,
)

GROUPS = ("low risk", "high risk")
_BINS, _EVENTS_A_BIN = 4, 8
_OTHER_UNIT = 6  # the ratio of median times that suggests months for years


@dataclass(frozen=True)
class RiskLink(Link):
    """A risk above 0 is high. `hazards` are the cumulative ones of a risk of 0, at `times`."""

    times: Sequence[float] = ()
    hazards: Sequence[float] = ()

    kind, measure, called, chance = "survival", "concordance", "a concordance", 0.5
    grades, figures = (0.65, 0.8), ("kaplan_meier", "calibration")

    @property
    def n_columns(self) -> int:
        return 2

    def locked(self, data: Dataset, held_out: np.ndarray) -> Self:
        times, events = data.outcome.table[data.codes].T
        risks = np.exp(np.clip(held_out[:, 0], -20, 20))
        hazards = cumulative_hazards(times, events, np.zeros_like(data.codes), risks)
        deciles = times.argsort()[np.arange(1, 10) * len(times) // 10]
        return replace(self, times=times[deciles].tolist(), hazards=hazards[deciles].tolist())

    def calibration(
        self, scores: np.ndarray, outcome: Outcome, codes: np.ndarray, blocks: np.ndarray
    ) -> tuple[float, np.ndarray]:
        times, events = outcome.table[codes].T
        slope = max(cox(scores - scores.mean(), times, events, blocks)[0][0], LEAST_SLOPE)
        return slope, -slope * np.median(scores, axis=0)

    def predictions(self, shares: np.ndarray) -> pd.DataFrame:
        groups = np.array(GROUPS, object)[(shares[:, 0] > 0).astype(int)]
        return pd.DataFrame({"prediction": groups, "score": shares[:, 0]})

    def scorer(
        self, outcome: Outcome, design: Design, splits: Sequence[Split], refitted: bool = True
    ) -> Scorer:
        return _ConcordanceScorer(outcome, Tested.of(splits, design.strata), design.units, refitted)

    def observed(self, given: pd.DataFrame) -> Observed:
        pairs = given.to_numpy(float)
        rows = np.flatnonzero(~np.isnan(pairs).any(axis=1))
        table, codes = np.unique(pairs[rows], axis=0, return_inverse=True)
        ours = self.times[len(self.times) // 2]
        theirs = np.median(pairs[rows, 0]) if len(rows) else ours
        alike = max(ours, theirs) <= _OTHER_UNIT * min(ours, theirs)
        doubts = () if alike else (prose.warning("signature", "other_unit", ours, theirs),)
        return Observed(rows, Survival(table), codes.ravel(), doubts)

    def details(self, observed: Observed, shares: np.ndarray) -> dict[str, Json]:
        times, events = observed.outcome.table[observed.codes].T
        risks, high, blocks = shares[:, 0], shares[:, 0] > 0, np.zeros_like(observed.codes)
        horizon, chances = self.chances(observed, shares)
        happened = by_time(times, events, horizon)[0]
        found: dict[str, Json] = {"events": int(events.sum()), "high_risk": int(high.sum())}
        found |= {"threshold": 0.0, "horizon": horizon}
        calibration: dict[str, Json] = {"predicted": chances.mean(), "observed": happened}
        calibration["bins"] = self.calibration_bins(observed, shares).to_dict("records")
        if events.any() and np.ptp(risks):
            slope, error = cox((shares - risks.mean()) / risks.std(), times, events, blocks)
            ends = (slope + Z95 * error * np.array([0, -1, 1])) / risks.std()
            calibration |= limits("slope", *ends)
        if events.any() and np.ptp(high.astype(int)):
            slope, error = cox(high[:, None] - high.mean(), times, events, blocks)
            ends = np.clip(slope + Z95 * error * np.array([0, -1, 1]), -20, 20)
            found |= limits("hazard_ratio", *np.exp(ends))
            found["log_rank_p"] = logrank(
                *(censored(times[g], events[g]) for g in (high, ~high))
            ).pvalue
        # By Bayes's rule from each group's curve, since a censored sample's fate is unknown.
        sizes = np.array([high.mean(), 1 - high.mean()])
        gone = sizes * [
            by_time(times[g], events[g], horizon)[0] if g.any() else 0 for g in (high, ~high)
        ]
        if 0 < gone.sum() < 1:
            found["sensitivity"] = gone[0] / gone.sum()
            found["specificity"] = (sizes - gone)[1] / (sizes - gone).sum()
        return found | {"calibration": calibration}

    def chances(self, observed: Observed, shares: np.ndarray) -> tuple[float, np.ndarray]:
        """A time to which half the cohort is followed, and each one's chance of an event by it."""
        median = np.median(observed.outcome.table[observed.codes, 0])
        place = max(0, int(np.searchsorted(self.times, median, "right")) - 1)
        hazards = self.hazards[place] * np.exp(np.clip(shares[:, 0], -20, 20))
        return self.times[place], 1 - np.exp(-hazards)

    def calibration_bins(self, observed: Observed, shares: np.ndarray) -> pd.DataFrame:
        """For groups of like risk: the chance predicted, the share observed, and its interval."""
        times, events = observed.outcome.table[observed.codes].T
        horizon, chances = self.chances(observed, shares)
        count = int(np.clip(events.sum() // _EVENTS_A_BIN, 1, _BINS))
        rows = [
            (len(part), chances[part].mean(), *by_time(times[part], events[part], horizon))
            for part in np.array_split(chances.argsort(kind="stable"), count)
        ]
        return pd.DataFrame(rows, columns=["samples", "predicted", "observed", "low", "high"])


def censored(times: np.ndarray, events: np.ndarray) -> CensoredData:
    """Times as scipy's survival statistics take them."""
    return CensoredData.right_censored(times, events == 0)


def by_time(times: np.ndarray, events: np.ndarray, horizon: float) -> tuple[float, float, float]:
    """Kaplan and Meier's chance of the event by `horizon`, with Greenwood's 95% interval."""
    curve = ecdf(censored(times, events)).cdf
    chance = float(curve.evaluate(horizon))
    if not 0 < chance < 1:
        return chance, *wilson(chance, max(int(np.sum((times >= horizon) | (events > 0))), 1))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of other times
        ends = curve.confidence_interval(method="log-log")
    return chance, float(ends.low.evaluate(horizon)), float(ends.high.evaluate(horizon))


class _ConcordanceScorer(Scorer):
    """The error is the infinitesimal jackknife's, as in R's `survival`, on the logit scale."""

    def __init__(self, outcome: Outcome, tested: Tested, units: np.ndarray, refitted: bool) -> None:
        self._outcome, self._tested, self._refitted = outcome, tested, refitted
        self._units = units[tested.rows]

    def rates(self, shares: Sequence[np.ndarray]) -> dict[str, float]:
        tested = self._tested
        times, events = self._outcome.table[tested.codes].T
        blocks = tested.splits * (tested.strata.max() + 1) + tested.strata
        right, pairs = metrics.concordant_pairs(times, events, np.concatenate(shares)[:, 0], blocks)
        if not pairs.any():
            return limits("concordance", np.nan, np.nan, np.nan)
        value = right.sum() / pairs.sum()
        error = influence_error(
            self._units, 2 * (right - value * pairs) / pairs.sum(), self._refitted
        )
        if error < 1e-9:  # every pair agrees, which few events can do by chance
            count = len(np.unique(self._units[events > 0]))
            return limits("concordance", value, *wilson(value, count))
        reach = Z95 * error / (value * (1 - value))
        return limits("concordance", value, *expit(logit(value) + np.array([-reach, reach])))

    def per_split(self, shares: Sequence[np.ndarray]) -> np.ndarray:
        return self._outcome.per_split("concordance", self._tested, np.concatenate(shares)[:, 0])
