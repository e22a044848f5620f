"""What stability must be read against: shuffled labels, and disjoint halves of the samples."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
import pandas as pd

from stabkit import metrics, options
from stabkit.dataset import Dataset
from stabkit.engine import Engine
from stabkit.learners import Learner, Summary
from stabkit.options import (
    METHODS,
    Flag,
    Names,
    Progress,
    Scheduler,
    Whole,
    Wholes,
)
from stabkit.protocol.checked import DesignOptions, Protocol
from stabkit.study import check_top

SHUFFLES = 5  # labellings behind the reference for noise: enough for a range, at a small cost
_HALVES_ERROR = 0.015  # the standard error at which there have been enough pairs of halves


def references(
    data: Dataset,
    method: str = "forest",
    importance: Names = "permutation",
    trees: Wholes = (10, 100, 1000),
    top: Whole = 25,
    splits: Whole = 20,
    seed: Whole = 0,
    jobs: Whole | None = None,
    cache: Flag = True,
    scheduler: Scheduler | None = None,
    progress: Progress = None,
    **design: Unpack[DesignOptions],
) -> pd.DataFrame:
    """The two figures that selection stability must be read against, at each size.

    Splits of 90% share most of their rows, so even a list drawn from noise looks fairly stable.
    `shuffled` is the stability under shuffled labels, with its range over the shuffles.
    `replication` is the agreement between disjoint halves of the samples, with its 95% interval.

    Args:
        data: The samples.
        method: One of the built-in methods.
        importance: One or more importances.
        trees: The numbers of trees to measure at.
        top: s, the length of the feature list.
        splits: The number of pairs of halves. As many forests again are shared among the shuffles.
        seed: The source of all randomness.
        jobs: As in `stabkit.run`.
        cache: As in `stabkit.run`.
        scheduler: As in `stabkit.run`.
        progress: As in `stabkit.run`.
        design: The further arguments of `Protocol.of`.
    """
    protocol = Protocol.of(data, seed, **design)
    method = options.choice("method", method, METHODS)
    importances = options.parse("importance", importance)
    sizes = options.parse("trees", trees)
    s = check_top(top, protocol.data.n_features)
    count = options.parse("splits", splits)
    forest = protocol.trees(method, sizes, importances)
    with Engine(jobs, cache, scheduler, progress) as engine:
        halves = on_halves(protocol, engine, forest, [count], s)
        shuffles = on_shuffles(protocol, engine, forest, max(2, 2 * count // SHUFFLES), s)
    n_features = protocol.data.n_features
    lists = np.array([fit.rankings for fit in halves])
    noise = np.array([stabilities(fits, n_features) for fits in shuffles])
    tables = []
    for place, name in enumerate(importances):
        replications = by_size(lists[:, place], n_features)
        tables.append(table(method, name, sizes, noise[:, place], replications))
    return pd.concat(tables, ignore_index=True)


def table(
    method: str,
    importance: str,
    sizes: Sequence[int],
    shuffled: np.ndarray,
    replications: Sequence[metrics.Estimate],
) -> pd.DataFrame:
    """The rows of `references` for one importance. `shuffled` is (shuffles, sizes)."""
    low, high = np.transpose([each.interval() for each in replications])
    return pd.DataFrame(
        {
            "method": method,
            "importance": importance,
            "trees": sizes,
            "shuffled": shuffled.mean(axis=0),
            "shuffled_low": shuffled.min(axis=0),
            "shuffled_high": shuffled.max(axis=0),
            "replication": [each.value for each in replications],
            "replication_low": low,
            "replication_high": high,
        }
    )


def on_shuffles(
    protocol: Protocol, engine: Engine, learner: Learner, each: int, top: int
) -> list[list[Summary]]:
    """For each shuffle of the labels, the fits on `each` splits."""
    splits = [
        split for k in range(SHUFFLES) for split in protocol.design.shuffled(k).holdouts(each)
    ]
    fits = engine.fit(protocol.data, learner, splits, top, "references")
    return [fits[first : first + each] for first in range(0, len(fits), each)]


def stabilities(fits: Sequence[Summary], n_features: int) -> np.ndarray:
    """(importances, sizes): the Kuncheva index of the fits' lists."""
    rankings = np.stack([fit.rankings for fit in fits], axis=2)
    return np.array([[metrics.kuncheva(lists, n_features) for lists in own] for own in rankings])


def on_halves(
    protocol: Protocol,
    engine: Engine,
    learner: Learner,
    looks: Sequence[int],
    top: int,
    known: Sequence[np.ndarray] = (),
) -> list[Summary]:
    """Fits on pairs of disjoint halves, up to the first of `looks` pairs that are enough.

    The halves whose lists are `known` already come first, and are not fitted again.
    """
    data = protocol.data

    def settled(fits: list[Summary]) -> bool:
        return between_pairs([*known, *last_lists(fits)], data.n_features).error <= _HALVES_ERROR

    splits = protocol.design.halves(looks[-1])[len(known) :]
    counts = [max(0, 2 * pairs - len(known)) for pairs in looks]
    return engine.fit_until(data, learner, splits, counts, settled, top, "halves")


def last_lists(fits: Sequence[Summary]) -> list[np.ndarray]:
    """Each fit's list by its first importance, at its largest size."""
    return [fit.rankings[0, -1] for fit in fits]


def by_size(lists: np.ndarray, n_features: int) -> list[metrics.Estimate]:
    """`between_pairs` at each size of (halves, sizes, s) lists."""
    return [between_pairs(own, n_features) for own in lists.swapaxes(0, 1)]


def between_pairs(lists: Sequence[np.ndarray] | np.ndarray, n_features: int) -> metrics.Estimate:
    """The mean Kuncheva index between lists 0 and 1, 2 and 3, and so on."""
    pairs = zip(lists[::2], lists[1::2], strict=True)
    return metrics.Estimate.mean_of([metrics.kuncheva(pair, n_features) for pair in pairs])
