"""What selection stability must be read against.

Splits of 90% share most of their rows, so a list drawn from pure noise looks fairly stable.
`shuffled` is the same protocol on shuffled labels, and `replication` is the agreement between
lists from disjoint halves of the samples.
"""

from typing import Any

import numpy as np
import pandas as pd

from stabkit import metrics, options
from stabkit.dataset import Dataset
from stabkit.engine import Engine, Progress
from stabkit.forest import IMPORTANCES
from stabkit.learners import METHODS
from stabkit.protocol import Protocol
from stabkit.runner import check_sizes, check_splits
from stabkit.study import check_top

SHUFFLES = 5


def references(
    data: Dataset,
    method: str = "forest",
    importance: Any = "permutation",
    trees: Any = (10, 100, 1000),
    top: Any = 25,
    splits: Any = 20,
    seed: Any = 0,
    jobs: Any = None,
    cache: Any = True,
    scheduler: Any = None,
    progress: Progress = None,
    **design: Any,
) -> pd.DataFrame:
    """Both references at each size. `design` takes the further options of `stabkit.run`."""
    protocol = Protocol.of(data, seed, **design)
    method = options.choice("method", method, METHODS)
    importances = options.choices("importance", importance, IMPORTANCES)
    sizes, top = check_sizes(trees), check_top(top, protocol.data.n_features)
    with Engine(jobs, cache, scheduler, progress) as engine:
        return measure(protocol, engine, method, importances, sizes, top, check_splits(splits))


def measure(
    protocol: Protocol,
    engine: Engine,
    method: str,
    importances: list[str],
    sizes: list[int],
    top: int,
    splits: int,
) -> pd.DataFrame:
    """`splits` pairs of halves, and as many forests again shared among the shuffles.

    The band of `shuffled` is its range over the shuffles; that of `replication` is a 95% interval.
    """
    data, design = protocol.data, protocol.design
    learner, each = protocol.trees(method, sizes, importances), max(2, 2 * splits // SHUFFLES)
    shuffles = [split for k in range(SHUFFLES) for split in design.shuffled(k).holdouts(each)]
    summaries = engine.fit(data, learner, shuffles + design.halves(splits), top, "references")
    rankings, rows = np.stack([summary.rankings for summary in summaries], axis=2), []
    for kind, place in np.ndindex(rankings.shape[:2]):
        noise, halves = np.split(rankings[kind, place], [len(shuffles)])
        shuffled = [metrics.kuncheva(lists, data.n_features) for lists in np.split(noise, SHUFFLES)]
        pairs = [metrics.kuncheva(lists, data.n_features) for lists in np.split(halves, splits)]
        replication = metrics.Estimate.mean_of(pairs)
        band = (np.mean(shuffled), min(shuffled), max(shuffled))
        setting = (method, importances[kind], sizes[place])
        rows.append((*setting, *band, replication.value, *replication.interval()))
    names = [name + end for name in ("shuffled", "replication") for end in ("", "_low", "_high")]
    return pd.DataFrame(rows, columns=["method", "importance", "trees", *names])
