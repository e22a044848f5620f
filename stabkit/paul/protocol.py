"""The grids of the experiment: which T for each method, and which list sizes s."""

from collections.abc import Sequence
from typing import Any

from stabkit import options

_TOPS = (5, 10, 25, 50, 100)


def sizes(methods: Any, trees: Any, most_bagged: Any = None) -> dict[str, list[int]]:
    """Each method's T grid. Bagging scans every feature at every node, so it may stop early."""
    from stabkit.learners import METHODS
    from stabkit.limits import MAX_TREES

    grid = options.whole_numbers("trees", trees, most=MAX_TREES)
    cap = options.whole_number("most_bagged", most_bagged or MAX_TREES, least=grid[0])
    return {
        method: [size for size in grid if size <= cap or not method.startswith("bagging")]
        for method in options.choices("method", methods, METHODS)
    }


def tops(top: int, n_features: int) -> Sequence[int]:
    """The list sizes on offer: `top`, and the usual ones that leave out half the features."""
    return sorted({top, *(size for size in _TOPS if 2 * size <= n_features)})
