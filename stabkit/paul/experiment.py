"""The experiment's grids of T and s, and its references for every method."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from stabkit import options
from stabkit.dataset import Dataset
from stabkit.learners import METHODS
from stabkit.protocol import references as references_of

_TOPS = (5, 10, 25, 50, 100)


def sizes(methods: Any, trees: Any, most_bagged: Any = None) -> dict[str, list[int]]:
    """Each method's T grid. Bagging scans every feature at every node, so it may stop early."""
    grid = options.parse("trees", trees)
    cap = options.whole_number("most_bagged", most_bagged or grid[-1], least=grid[0])
    return {
        method: [size for size in grid if size <= cap or not method.startswith("bagging")]
        for method in options.choices("method", methods, METHODS)
    }


def tops(chosen: int, n_features: int) -> list[int]:
    """The list sizes on offer: the chosen one, and usual ones of at most half the features."""
    return sorted({chosen, *(size for size in _TOPS if 2 * size <= n_features)})


def references(data: Dataset, grids: Mapping[str, list[int]], **settings: Any) -> pd.DataFrame:
    """Shuffled labels and disjoint halves, for each method on its own grid."""
    tables = [references_of(data, method, trees=grid, **settings) for method, grid in grids.items()]
    return pd.concat(tables, ignore_index=True)
