"""The references of a verdict. The halves are measured, and the shuffled labels forecast.

docs/performance.md has the check by which the one is forecast and the other is not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from stabkit.advice import forecast, samples
from stabkit.advice.forecast import GRID, Outlook
from stabkit.advice.plan import Plan
from stabkit.engine import Engine
from stabkit.learners import Learner
from stabkit.protocol import Protocol, baselines

_STILL_RISING = 0.02  # a gain in replication, over the last half or more of the trees


class References(NamedTuple):
    """The table of `stabkit.protocol.references`, and what the forecast of samples can reuse."""

    table: pd.DataFrame  # with the `pairs` of halves, and `shuffled_measured`
    expected_lists: list[np.ndarray]  # of the halves, after their first `samples.TREES` trees


def for_pilot(protocol: Protocol, engine: Engine, plan: Plan, main: Outlook) -> References:
    """Up to the size at which the list settles, as far as that is affordable.

    A large study starts with fewer trees, and gets them all only if its halves are still gaining.
    """
    wanted = max(main.trees_needed(plan.tolerances)["selection"], main.pilot)
    for last in sorted({min(wanted, most) for most in plan.reference_trees}):
        sizes = [size for size in sorted({*GRID, last}) if size <= last]
        forest = _for_halves(protocol, plan, sizes)
        halves = baselines.on_halves(protocol, engine, forest, plan.halves, plan.top)
        lists = np.array([fit.rankings for fit in halves])
        replications = baselines.by_size(lists[:, 0], protocol.data.n_features)
        halfway = replications[np.searchsorted(sizes, last // 2, "right") - 1]
        if replications[-1].value - halfway.value <= _STILL_RISING:
            break

    grown = plan.shuffled_trees(last)
    noise = shuffled(protocol, engine, plan, sizes, grown)
    table = baselines.table(plan.method, main.importance, sizes, noise, replications)
    table = table.assign(pairs=len(halves) // 2, shuffled_measured=table["trees"] <= grown)
    if not _serves_samples(plan, sizes):
        return References(table, [])
    expected = lists[:, forest.importances.index("expected"), sizes.index(samples.TREES)]
    return References(table, list(expected))


def shuffled(
    protocol: Protocol, engine: Engine, plan: Plan, sizes: Sequence[int], grown: int
) -> np.ndarray:
    """(shuffles, sizes): the stability under shuffled labels, forecast past `grown` trees."""
    measured = [size for size in sizes if size <= grown]
    beyond = sizes[len(measured) :]
    forest = protocol.trees(plan.method, measured, plan.importances[:1], detailed=True)
    found = []
    for fits in baselines.on_shuffles(protocol, engine, forest, plan.shuffled_splits, plan.top):
        scores = np.array([fit.scores[0] for fit in fits])
        variances = np.array([fit.variances[0] for fit in fits])
        ahead = forecast.selection(scores, variances, grown, beyond, plan.top) if beyond else []
        own = baselines.stabilities(fits, protocol.data.n_features)[0]
        found.append([*own, *(each.value for each in ahead)])
    return np.array(found)


def _serves_samples(plan: Plan, sizes: Sequence[int]) -> bool:
    """Whether the halves' first trees are those that the forecast of samples would grow."""
    return plan.method == "forest" and samples.TREES in sizes


def _for_halves(protocol: Protocol, plan: Plan, sizes: Sequence[int]) -> Learner:
    importance = plan.importances[0]
    if importance == "expected" or not _serves_samples(plan, sizes):
        return protocol.trees(plan.method, sizes, [importance])
    forest = protocol.bare_trees(plan.method, sizes, [importance, "expected"])
    return protocol.prepared(
        forest if plan.is_heavy(importance) else forest.watching(samples.TREES)
    )
