"""Scoring a block of sixteen features at a node, one in each SIMD lane, in the cheapest way.

Features with many values are sorted, as keys of rank, response and weight. Those with few are
counted by level. The way changes no score.
"""

from typing import Any

import numpy as np

from stabkit.forest.bootstrap import Bag
from stabkit.forest.columns import PACKED_LEVELS, ROWS_A_WORD, Columns
from stabkit.forest.compiled import routine, step
from stabkit.forest.lanes import WIDTH, gather, integers, load, prefetch, store, transpose, where
from stabkit.forest.scan import MOST_COUNTED, POSITIONS, Mix, Scan, order_levels
from stabkit.forest.sorting import sort_lanes
from stabkit.forest.sweep import sweep_counts, sweep_keys

DRAWN = -1  # in place of a tile: the features were drawn at random
# Where each way is the fastest, as measured on Arrhythmia and on genotypes.
_MOST_COMPARISONS = 16  # passes over the rows, one for each level and channel
_FEWEST_TALLIED = 64  # entries, for a tally to beat the sort
_ROWS_A_GATHER = 8  # rows that are transposed in the time of gathering one, cell by cell


@step
def take_block(scan: Scan, columns: Columns, block: int) -> None:
    """Put the features of one tile in the lanes."""
    store(scan.features, 0, load(columns.order, block))


@step
def count_orderings(scan: Scan, columns: Columns, width: int, mix: Mix) -> int:
    """A category is ordered by the share of each class in turn; with two, both orders agree."""
    return mix.n_channels if mix.n_channels > 1 and has_unordered(scan, columns, width) else 1


@step
def has_unordered(scan: Scan, columns: Columns, width: int) -> bool:
    found = False
    for lane in range(width if scan.levels.shape[1] > 0 else 0):
        found |= columns.unordered[scan.features[lane]]
    return found


@step
def score_block(
    scan: Scan, columns: Columns, bag: Bag, node: Any, mix: Mix, tile: int, width: int, order: int
) -> int:
    """Score the first `width` lanes, and return the number of cuts in `scan.scores`."""
    rows, tags = bag.rows[node.start : node.end], bag.tags[node.start : node.end]
    n_drawn = node.stop - node.start
    unordered = has_unordered(scan, columns, width)
    levels = np.int64(columns.levels[scan.features[width - 1]])  # a tile's are in order
    for lane in range(width if tile == DRAWN and (mix.passes or len(columns.words)) else 0):
        levels = max(levels, np.int64(columns.levels[scan.features[lane]]))
    comparing = 0 < mix.passes * (levels - 1) <= _MOST_COMPARISONS and levels <= n_drawn + 2
    tallying = mix.passes == 1 and not (comparing or unordered) and len(rows) == n_drawn
    tallying = tallying and levels <= MOST_COUNTED and n_drawn >= max(_FEWEST_TALLIED, 2 * levels)

    if tallying:
        _tally(scan.counts, scan.addends, columns.ranks, scan.features, width, rows, levels)
    else:
        fetch_ranks(scan, columns, rows, tile, levels)
        for lane in range(width if unordered else 0):
            if columns.unordered[scan.features[lane]]:
                column = columns.ranks[scan.features[lane]]
                channel = scan.channels[order]
                order_levels(
                    scan.levels, column, bag.rows, bag.tags, node.start, node.stop, channel
                )
                for entry in range(len(rows)):
                    scan.keys[entry, lane] = max(scan.levels[POSITIONS, column[rows[entry]]], 0)
        for entry in range(len(rows) if len(rows) > n_drawn else 0):
            store(scan.ranks, entry, load(scan.keys, entry))
    if comparing:
        _compare(scan, n_drawn, mix.passes, levels)
    if comparing or tallying:
        sweep_counts(scan, levels, mix, columns.tag_bits, columns.numeric)
        return max(int(levels) - 1, 0)

    for entry in range(n_drawn):
        store(scan.keys, entry, load(scan.keys, entry) << columns.tag_bits | tags[entry])
    sort_lanes(scan.keys, n_drawn)
    # With constants for its last two arguments, the sweep compiles to a much tighter loop.
    numeric = np.bool_(True)
    others = np.int64(0)
    if columns.numeric:
        sweep_keys(scan, n_drawn, mix, columns.tag_bits, numeric, others)
    elif mix.n_channels == 1:
        sweep_keys(scan, n_drawn, mix, columns.tag_bits, not numeric, others)
    else:
        sweep_keys(scan, n_drawn, mix, columns.tag_bits, not numeric, mix.n_channels - 1)
    return n_drawn - 1


@step
def fetch_ranks(scan: Scan, columns: Columns, rows: np.ndarray, tile: int, levels: int) -> None:
    """Fill `scan.keys` with the ranks of `rows`."""
    n_packed = len(columns.word_tiles)
    n_words = columns.words.shape[1]
    n_rows = columns.ranks.shape[1]
    features = load(scan.features, 0)
    if tile >= n_packed:
        ranks = columns.tiles[tile - n_packed]
        for entry in range(len(rows)):
            store(scan.keys, entry, load(ranks, rows[entry]))
            prefetch(ranks, n_rows + rows[entry])  # the next tile
    elif tile >= 0:
        _unpack(scan.keys, columns.word_tiles[tile], rows, np.bool_(True))
    elif len(columns.words) and levels <= PACKED_LEVELS:
        whole = len(rows) >= n_words  # then most words are needed, and each is copied only once
        for place in range(n_words if whole else len(rows)):
            word = place if whole else np.int64(rows[place]) // ROWS_A_WORD
            store(scan.words, place, gather(columns.words, features, word))
        _unpack(scan.keys, scan.words, rows, whole)
    elif WIDTH <= n_rows <= _ROWS_A_GATHER * len(rows):
        for first in range(0, n_rows, WIDTH):
            transpose(scan.tile, columns.ranks, features, min(first, n_rows - WIDTH))
        for entry in range(len(rows)):
            store(scan.keys, entry, load(scan.tile, rows[entry]))
    else:
        for entry in range(len(rows)):
            store(scan.keys, entry, gather(columns.ranks, features, rows[entry]))


@step
def _unpack(keys: np.ndarray, words: np.ndarray, rows: np.ndarray, whole: bool) -> None:
    """`words` are all of each lane's if `whole`, and else one for each of `rows`."""
    for entry in range(len(rows)):
        row = np.int64(rows[entry])
        word = load(words, row // ROWS_A_WORD if whole else entry)
        store(keys, entry, word >> 2 * (row % ROWS_A_WORD) & PACKED_LEVELS - 1)


@step
def _compare(scan: Scan, count: int, passes: int, levels: int) -> None:
    """Count all lanes at once, in a pass over the rows for each level but the first."""
    for index in range(passes):
        addends = scan.addends[index]
        rest = integers(addends[count])
        for level in range(1, levels):
            found = integers(0)
            for entry in range(count):
                found = where(load(scan.keys, entry) == level, found + addends[entry], found)
            store(scan.counts, index * MOST_COUNTED + level, found)
            rest = rest - found
        store(scan.counts, index * MOST_COUNTED, rest)


@routine
def _tally(
    counts: np.ndarray,
    addends: np.ndarray,
    ranks: np.ndarray,
    features: np.ndarray,
    width: int,
    rows: np.ndarray,
    levels: int,
) -> None:
    """Count one cell at a time. Four lanes take turns, so that none waits for its last store."""
    for level in range(levels):
        store(counts, level, integers(0))
    for lane in range(0, width, 4):
        a, b = ranks[features[lane]], ranks[features[min(lane + 1, width - 1)]]
        c, d = ranks[features[min(lane + 2, width - 1)]], ranks[features[min(lane + 3, width - 1)]]
        cells = counts[lane:]
        size = np.uint64(WIDTH)
        for entry in range(len(rows)):
            row = rows[entry]
            addend = addends[0, entry]
            cells[a[row] * size] += addend
            cells[b[row] * size + np.uint64(1)] += addend
            cells[c[row] * size + np.uint64(2)] += addend
            cells[d[row] * size + np.uint64(3)] += addend
