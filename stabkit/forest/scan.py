"""The Gini gain of every cut of sixteen features at once, one feature in each SIMD lane.

A node's entries become keys (rank, class, weight), a sorting network orders all lanes without
a branch, and one sweep down the keys scores the cuts.
"""

from typing import Any, NamedTuple

import numpy as np

from stabkit.forest.bootstrap import MOST_WEIGHT, Bag
from stabkit.forest.columns import WEIGHT_BITS, Columns
from stabkit.forest.compiled import routine, step
from stabkit.forest.lanes import WIDTH, floats, integers, load, padded, sort_lanes, store, where

NO_CUT = -1.0  # the score between equal values
ABSENT = -1  # the position of a level that a node lacks
WEIGHTS, HITS, POSITIONS = range(3)  # the rows of a table of levels
_CACHE_LINE = 64  # bytes, on x86-64 and most ARM processors


class Scan(NamedTuple):
    """Scratch for one block of features at one node."""

    class_weights: np.ndarray  # (classes) in the node
    present: np.ndarray  # the classes that have some
    features: np.ndarray  # (WIDTH) the feature in each lane
    keys: np.ndarray  # (entries, WIDTH)
    out_ranks: np.ndarray  # (entries, WIDTH) of the out-of-bag entries, if the bag carries them
    scores: np.ndarray  # (entries, WIDTH) gain times node weight, for a cut after each entry
    best: np.ndarray  # (WIDTH) the highest score in each lane
    left: np.ndarray  # (classes, WIDTH) weight up to the cut
    levels: np.ndarray  # (3, levels) for `order_levels`


class Mix(NamedTuple):
    """A node's classes in brief."""

    weight: int
    n_present: int


def empty_scan(n_entries: int, n_classes: int, most_levels: int, key_type: np.dtype) -> Scan:
    """Room to scan the root."""
    return Scan(
        class_weights=np.zeros(n_classes, np.int64),
        present=np.zeros(n_classes, np.int64),
        features=np.zeros(WIDTH, np.uint32),
        keys=_aligned(padded(n_entries), key_type),
        out_ranks=_aligned(n_entries, key_type),
        scores=_aligned(n_entries, np.dtype(np.float32)),
        best=np.zeros(WIDTH, np.float32),
        left=_aligned(n_classes, np.dtype(np.float32)),
        levels=np.zeros((3, most_levels), np.int64),
    )


def _aligned(n_rows: int, dtype: np.dtype) -> np.ndarray:
    """Rows of lanes, none of which straddles a cache line."""
    size = n_rows * WIDTH * dtype.itemsize
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    skip = -room.ctypes.data % _CACHE_LINE
    return room[skip : skip + size].view(dtype).reshape(n_rows, WIDTH)


@step
def weigh_classes(scan: Scan, bag: Bag, node: Any) -> Mix:
    """Count the node's classes into `scan`."""
    scan.class_weights[:] = 0
    for tag in bag.tags[node.start : node.stop]:
        scan.class_weights[tag >> np.uint8(WEIGHT_BITS)] += tag & MOST_WEIGHT
    weight = n_present = 0
    for label in range(len(scan.class_weights)):
        scan.present[n_present] = label
        n_present += scan.class_weights[label] > 0
        weight += scan.class_weights[label]
    return Mix(weight, n_present)


@step
def take_block(scan: Scan, block: int, n_features: int) -> int:
    """Put a block of adjacent features in the lanes, and return how many there are."""
    for lane in range(WIDTH):
        scan.features[lane] = block * WIDTH + lane
    return min(WIDTH, n_features - block * WIDTH)


@step
def count_orderings(scan: Scan, columns: Columns, width: int, mix: Mix) -> int:
    """A category is ordered by the share of each class in turn; with two, both orders agree."""
    if mix.n_present > 2 and scan.levels.shape[1] > 0:
        for lane in range(width):
            if columns.unordered[scan.features[lane]]:
                return mix.n_present
    return 1


@step
def score_block(
    scan: Scan, columns: Columns, bag: Bag, node: Any, mix: Mix, tile: int, width: int, order: int
) -> None:
    """Score the first `width` lanes. `tile` is the block of `take_block`, or -1 for any other."""
    rows, tags = bag.rows[node.start : node.end], bag.tags[node.start : node.end]
    n_drawn = node.stop - node.start
    if tile >= 0:
        ranks = columns.tiles[tile]
        for entry in range(len(rows)):
            store(scan.keys, entry, load(ranks, rows[entry]))
    else:
        _gather(scan.keys, columns.ranks, scan.features[:width], rows)
    if scan.levels.shape[1] > 0:
        for lane in range(width):
            if columns.unordered[scan.features[lane]]:
                column = columns.ranks[scan.features[lane]]
                order_levels(scan.levels, column, rows[:n_drawn], tags, scan.present[order])
                for entry in range(len(rows)):
                    scan.keys[entry, lane] = max(scan.levels[POSITIONS, column[rows[entry]]], 0)
    for entry in range(n_drawn):
        store(scan.keys, entry, load(scan.keys, entry) << columns.tag_bits | tags[entry])
    for entry in range(n_drawn, len(rows)):
        store(scan.out_ranks, entry, load(scan.keys, entry))
    sort_lanes(scan.keys, n_drawn)
    if mix.n_present == 2:  # as a constant, this compiles to a much tighter loop
        _sweep(scan, n_drawn, Mix(mix.weight, 2), columns.tag_bits)
    else:
        _sweep(scan, n_drawn, mix, columns.tag_bits)


@step
def _gather(keys: np.ndarray, ranks: np.ndarray, features: np.ndarray, rows: np.ndarray) -> None:
    for lane in range(len(features)):
        column = ranks[features[lane]]
        for entry in range(len(rows)):
            keys[entry, lane] = column[rows[entry]]


@step
def _sweep(scan: Scan, count: int, mix: Mix, tag_bits: int) -> None:
    """Score each cut as sum((l N - L n)^2) / (L R), over classes with l of their n on the left."""
    tag_mask = (1 << tag_bits) - 1
    total, first = floats(mix.weight), scan.present[0]
    first_total = floats(scan.class_weights[first])
    left, first_left, best = floats(0), floats(0), floats(NO_CUT)
    for other in range(1, mix.n_present):
        store(scan.left, other, floats(0))

    key = integers(load(scan.keys, 0))
    for entry in range(count - 1):
        weight, label = floats(key & MOST_WEIGHT), key & (tag_mask - MOST_WEIGHT)
        left = left + weight
        first_left = first_left + where(label == first << WEIGHT_BITS, weight, 0)
        excess = first_left * total - left * first_total
        spread = excess * excess
        if mix.n_present == 2:
            spread = spread + spread
        else:
            for other in range(1, mix.n_present):
                code = scan.present[other]
                own = load(scan.left, other) + where(label == code << WEIGHT_BITS, weight, 0)
                store(scan.left, other, own)
                excess = own * total - left * scan.class_weights[code]
                spread = spread + excess * excess
        following = integers(load(scan.keys, entry + 1))
        score = where(following > (key | tag_mask), spread / (left * (total - left)), NO_CUT)
        store(scan.scores, entry, score)
        best, key = where(best > score, best, score), following
    store(scan.best, 0, best)


@routine
def order_levels(
    levels: np.ndarray, column: np.ndarray, rows: np.ndarray, tags: np.ndarray, label: int
) -> None:
    """Fill the table `levels`, which orders a category by the share of one class in its levels.

    With two classes the best cut in that order is the best of all groupings (Breiman et al. 1984).
    With more, trying each class's order is a heuristic.
    """
    weights, hits, position = levels[WEIGHTS], levels[HITS], levels[POSITIONS]
    weights[:], hits[:], position[:] = 0, 0, ABSENT
    for entry in range(len(rows)):
        level, weight = column[rows[entry]], tags[entry] & MOST_WEIGHT
        weights[level] += weight
        hits[level] += weight * (tags[entry] >> WEIGHT_BITS == label)
    for level in range(len(weights)):
        if weights[level] > 0:
            before = 0
            for other in range(len(weights)):
                lead = hits[level] * weights[other] - hits[other] * weights[level]
                before += (weights[other] > 0) & (lead + (other < level) > 0)
            position[level] = before
