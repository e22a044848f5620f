"""Nelson and Aalen's hazard and Cox's model, for thousands of features at once.

Libraries fit one model at a time. The tests hold these to the results of R's `survival`.
"""

from typing import NamedTuple

import numpy as np

_MOST_STEPS, _STEEPEST = 25, 10.0  # a column that orders the events perfectly has no finite slope


class _RiskSets(NamedTuple):
    """Rows in order of block and falling time. Those from `starts` to `stops` are at risk."""

    order: np.ndarray
    starts: np.ndarray  # the first row of each one's block
    tied: np.ndarray  # the first row with its time
    stops: np.ndarray  # one past the last row with its time

    @classmethod
    def of(cls, times: np.ndarray, blocks: np.ndarray) -> "_RiskSets":
        order = np.lexsort((-times, blocks))
        times, blocks = times[order], blocks[order]
        runs = np.r_[0, (np.diff(times) != 0) | (np.diff(blocks) != 0)].cumsum()
        tied, stops = (np.searchsorted(runs, runs, side) for side in ("left", "right"))
        return cls(order, np.searchsorted(blocks, blocks), tied, stops)


def cumulative_hazards(
    times: np.ndarray, events: np.ndarray, blocks: np.ndarray, risks: np.ndarray | None = None
) -> np.ndarray:
    """The cumulative hazard of each row's block at its time; given relative `risks`, Breslow's."""
    order, starts, tied, stops = _RiskSets.of(times, blocks)
    at_risk = _running(np.ones(len(times)) if risks is None else risks[order])
    steps = _running(events[order] / (at_risk[stops] - at_risk[starts]))
    hazards = np.empty(len(times))
    hazards[order] = steps[np.searchsorted(starts, starts, "right")] - steps[tied]
    return hazards


def cox(
    values: np.ndarray, times: np.ndarray, events: np.ndarray, blocks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slope and its standard error in a stratified Cox model of each column of `values` alone.

    Ties follow Efron's rule. The columns should be centred, with a spread near 1.
    """
    order, starts, tied, stops = _RiskSets.of(times, blocks)
    values, died = values[order], events[order] > 0
    deaths = _running(died)
    gone = (deaths[:-1] - deaths[tied])[died] / (deaths[stops] - deaths[tied])[died]
    first_tied, last_tied = deaths[tied][died].astype(int), deaths[stops][died].astype(int)

    def at_risk(terms: np.ndarray) -> np.ndarray:
        sums, dying = _running(terms), _running(terms[died])
        whole = sums[stops[died]] - sums[starts[died]]
        return whole - gone[:, None] * (dying[last_tied] - dying[first_tied])

    slopes, information = np.zeros((2, values.shape[1]))
    moving = np.arange(values.shape[1])
    for _ in range(_MOST_STEPS):
        x = values[:, moving]
        risks = np.exp(np.clip(x * slopes[moving], -12, 12))  # so that running sums keep digits
        total = np.maximum(at_risk(risks), 1e-12)
        mean = at_risk(risks * x) / total
        information[moving] = np.maximum((at_risk(risks * x * x) / total - mean**2).sum(0), 1e-9)
        step = np.clip((x[died] - mean).sum(axis=0) / information[moving], -1, 1)
        slopes[moving] = np.clip(slopes[moving] + step, -_STEEPEST, _STEEPEST)
        moving = moving[(np.abs(step) > 1e-7) & (np.abs(slopes[moving]) < _STEEPEST)]
        if not len(moving):
            break
    return slopes, information**-0.5


def _running(terms: np.ndarray) -> np.ndarray:
    """Sums of the first 0, 1, 2 ... rows."""
    return np.concatenate([np.zeros((1, *terms.shape[1:])), terms.cumsum(axis=0)])
