"""The best score of sixteen features at a small node of two classes, without a sort.

A best cut never lies inside a run of one class (Fayyad and Irani 1992), so it lies just below or
just above a row of the rarer class. Those rows are the pivots. One pass over the node weighs what
lies below a pivot, and for few pivots that is cheaper than sorting. The score is that of the sweep.
"""

from typing import Any, NamedTuple

import numpy as np

from stabkit.forest.compiled import bundle, step
from stabkit.forest.lanes import floats, integers, load, where
from stabkit.forest.response import MOST_WEIGHT, value_in
from stabkit.forest.scan import NO_CUT, Mix, Scan
from stabkit.forest.sweep import of_class

_BYTE = 8  # bits: one sum holds a weight, and above it the weight of the rarer class
_MOST_WEIGHED = 2**_BYTE - 1
_MOST_PIVOTS = 10  # past so many the sort is as fast, as measured on DLBCL and van 't Veer


@bundle
class Pivots(NamedTuple):
    """Scratch for one node."""

    entries: np.ndarray  # those of the rarer class
    addends: np.ndarray  # what each entry of the node adds to a sum


def empty_pivots() -> Pivots:
    return Pivots(np.zeros(_MOST_WEIGHED + 1, np.uint8), np.zeros(_MOST_WEIGHED, np.uint16))


@step
def find_pivots(pivots: Pivots, scan: Scan, tags: np.ndarray, mix: Mix) -> int:
    """Fill `pivots` from a node's drawn entries. Return their number, or 0 if it must be sorted."""
    if mix.n_present != 2 or mix.weight > _MOST_WEIGHED:
        return 0
    rarer = _rarer_class(scan)
    count = 0
    for entry in range(len(tags)):
        is_pivot = value_in(rarer, tags[entry])
        pivots.addends[entry] = (tags[entry] & MOST_WEIGHT) * (is_pivot << _BYTE | 1)
        pivots.entries[count] = entry
        count += is_pivot
    pivots.entries[count] = pivots.entries[0]  # they are taken in twos
    return count if count <= _MOST_PIVOTS else 0


@step
def best_boundary(pivots: Pivots, n_pivots: int, scan: Scan, n_drawn: int, mix: Mix) -> Any:
    """The best score in each lane, from the unsorted ranks in `scan.keys`."""
    weight = floats(mix.weight)
    rarer_weight = floats(scan.class_weights[_rarer_class(scan)])
    best = floats(NO_CUT)
    for place in range(0, n_pivots, 2):
        first = load(scan.keys, pivots.entries[place])
        second = load(scan.keys, pivots.entries[place + 1])
        below_first = above_first = below_second = above_second = first & 0
        for entry in range(np.uint64(n_drawn)):
            ranks = load(scan.keys, entry)
            addend = pivots.addends[entry]
            below_first = where(ranks < first, below_first + addend, below_first)
            above_first = where(ranks > first, above_first + addend, above_first)
            below_second = where(ranks < second, below_second + addend, below_second)
            above_second = where(ranks > second, above_second + addend, above_second)
        best = _better(best, below_first, rarer_weight, weight)
        best = _better(best, above_first, rarer_weight, weight)
        best = _better(best, below_second, rarer_weight, weight)
        best = _better(best, above_second, rarer_weight, weight)
    return best


@step
def _rarer_class(scan: Scan) -> int:
    first, second = scan.channels[0], scan.channels[1]
    return first if scan.class_weights[first] <= scan.class_weights[second] else second


@step
def _better(best: Any, sums: Any, rarer_weight: Any, weight: Any) -> Any:
    """`best`, or the score of the cut that parts the rows in `sums` from the rest."""
    side = floats(integers(sums & _MOST_WEIGHED))
    rarer = floats(integers(sums >> _BYTE))
    score = of_class(rarer, rarer_weight, side, weight) / (side * (weight - side))
    return where(score > best, score, best)  # an empty side gives NaN, which is never better
