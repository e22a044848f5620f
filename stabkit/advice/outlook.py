"""A pilot run, and the curves that it measures and forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stabkit.advice import forecast
from stabkit.engine import Engine
from stabkit.metrics import Estimate
from stabkit.protocol import Protocol
from stabkit.study import MEASURES, Record, Tested, settling_point

GRID = tuple(step * 10**power for power in range(6) for step in (1, 2, 3, 5))
_NEEDS = {
    "accuracy": "accuracy",
    "predictions": "prediction_stability",
    "selection": "selection_stability",
}


@dataclass(frozen=True)
class Outlook:
    """One method and importance. The last row of `curves` is for infinitely many trees."""

    importance: str
    pilot: int
    curves: pd.DataFrame
    scores: np.ndarray  # (splits, features) at the pilot's size
    selections: np.ndarray  # (splits, s) likewise

    @property
    def ceiling(self) -> float:
        """The selection stability that no number of trees can pass."""
        return float(self.curves["selection_stability"].iloc[-1])

    def at(self, trees: float) -> pd.Series:
        """The row of `curves` for one size."""
        return self.curves.set_index("trees").loc[trees]

    def with_predictions_of(self, other: "Outlook") -> "Outlook":
        """Predictions do not depend on the importance, so a larger pilot's serve this one too."""
        borrowed = other.curves.filter(regex="^(accuracy|bcr|prediction_stability|vote_agreement)")
        return replace(self, curves=self.curves.assign(**borrowed))

    def trees_needed(self, tolerances: dict[str, float]) -> dict[str, int]:
        """The least size from which each curve stays within its tolerance of its limit."""
        finite, limit = self.curves.iloc[:-1], self.curves.iloc[-1]
        return {
            need: settling_point(list(finite["trees"]), finite[name], limit[name], tolerances[name])
            for need, name in _NEEDS.items()
        }


def look_ahead(
    protocol: Protocol,
    engine: Engine,
    method: str,
    importance: str,
    pilot: int,
    count: int,
    top: int,
    extra_sizes: Sequence[int] = (),
) -> Outlook:
    """Grow `pilot` trees on `count` splits, and on all rows with half as many seeds."""
    data, design = protocol.data, protocol.design
    sizes = sorted({*GRID, *extra_sizes, pilot})
    measured, beyond = [t for t in sizes if t <= pilot], [*(t for t in sizes if t > pilot), np.inf]
    learner, splits = protocol.trees(method, measured, [importance], True), design.holdouts(count)
    seeds = [design.everything(k) for k in range(max(3, count // 2))]
    fits = engine.fit(data, learner, splits + seeds, top, f"pilot, {importance}")
    fits, refits = fits[:count], fits[count:]

    tested, record = Tested.of(splits), Record.of(measured, [importance], fits)
    reseeded = Record.of(measured, [importance], refits)
    scores = np.array([fit.scores[0] for fit in fits])
    variances = np.array([fit.variances[0] for fit in fits])
    shares = np.concatenate([fit.shares[-1] for fit in fits])
    places = range(len(measured))
    predicted = [
        *record.predictions,
        *(forecast.predictions(tested, shares, pilot, t) for t in beyond),
    ]
    columns = {name: [tested.estimate(name, each) for each in predicted] for name in MEASURES[:3]}
    columns["selection_stability"] = [
        *(record.stability(0, place, top) for place in places),
        *forecast.selection(scores, variances, pilot, beyond, top),
    ]
    columns["seed_agreement"] = [
        *(reseeded.stability(0, place, top) for place in places),
        *forecast.seed_agreement(np.array([fit.scores[0] for fit in refits]), pilot, beyond, top),
    ]
    curves = pd.DataFrame({"method": method, "importance": importance, "trees": measured + beyond})
    curves["measured"] = curves["trees"] <= pilot
    for name, estimates in columns.items():
        curves[[name, f"{name}_low", f"{name}_high"]] = [_range(name, e) for e in estimates]
    curves["vote_agreement"] = forecast.vote_agreement(shares, pilot, measured + beyond)
    return Outlook(importance, pilot, curves, scores, record.rankings[0, -1])


def _range(measure: str, estimate: Estimate) -> tuple[float, float, float]:
    """Where a real run of as many splits should land: it has an error like the pilot's own."""
    widened = Estimate(estimate.value, estimate.error * np.sqrt(2))
    return estimate.value, *widened.interval(0 if measure in MEASURES[:3] else -1)
