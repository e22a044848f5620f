"""Expected credit: at each node, every feature's gain times its chance of winning the draw.

It watches the ordinary tree grow and changes nothing in it. Its mean is that of Gini importance.
"""

from typing import Any, NamedTuple

import numpy as np

from stabkit.forest.blocks import (
    count_orderings,
    fetch_ranks,
    has_unordered,
    score_block,
    take_block,
)
from stabkit.forest.bootstrap import Bag
from stabkit.forest.boundaries import Pivots, best_boundary, empty_pivots, find_pivots
from stabkit.forest.columns import Columns
from stabkit.forest.compiled import bundle, routine, step
from stabkit.forest.lanes import WIDTH, floats, integers, load, store, where
from stabkit.forest.response import MOST_WEIGHT, value_in
from stabkit.forest.scan import NO_CUT, Mix, Scan

_GOLDEN = 0x9E3779B97F4A7C1  # 2**60 over the golden ratio, for Knuth's multiplicative hash
# A score's bits, inverted so that a vacant slot holds 0; how many features have it; their chance.
_SLOT = np.dtype([("score", np.int32), ("count", np.int32), ("chance", np.float64)], align=True)
_BUCKETS = 256  # of the radix sort
_FEW = 48  # so few scores are sorted faster by insertion


@bundle
class Observer(NamedTuple):
    """Scratch for scoring every feature at one node."""

    missed: np.ndarray  # [k]: the chance that a draw holds none of the k best features
    scores: np.ndarray  # (features, padded) each one's best score, in the order of the tiles
    oob_gain: np.ndarray  # (features, padded) its gain on out-of-bag rows; empty if not wanted
    slots: np.ndarray  # (features) where each one's score is in the hash table below
    distinct: np.ndarray  # the scores that occur, each above its slot
    spare: np.ndarray  # for sorting those
    table: np.ndarray  # of _SLOT
    pivots: Pivots


def empty_observer(n_features: int, mtry: int, out_of_bag: bool) -> Observer:
    """Room for `n_features`, of which a node is offered `mtry`."""
    remaining = np.arange(n_features, 0, -1)
    missed = np.cumprod(np.concatenate([[1.0], np.maximum(remaining - mtry, 0) / remaining]))
    missed[missed < 1e-100] = 0  # arithmetic on subnormal numbers is slow
    padded = n_features + -n_features % WIDTH
    table_size = 2 << n_features.bit_length()
    return Observer(
        missed=missed,
        scores=np.zeros(padded, np.float32),
        oob_gain=np.zeros(padded * out_of_bag, np.float32),
        slots=np.zeros(n_features, np.uint32),
        distinct=np.zeros(n_features, np.int64),
        spare=np.zeros(n_features + _BUCKETS, np.int64),
        table=np.zeros(table_size, _SLOT),
        pivots=empty_pivots(),
    )


@routine
def observe(
    observer: Observer,
    scan: Scan,
    columns: Columns,
    bag: Bag,
    node: Any,
    mix: Mix,
    credit: np.ndarray,
    oob_credit: np.ndarray,
) -> None:
    """Add the node's expected gains to `credit`, and the out-of-bag ones to `oob_credit`.

    Both are in the order of the tiles.
    """
    n_features = len(observer.slots)
    out_of_bag = len(observer.oob_gain) > 0
    rows, tags = bag.rows[node.start : node.stop], bag.tags[node.start : node.stop]
    # The gain out of bag needs the place of the best cut, and pivots give only its score.
    n_pivots = 0 if out_of_bag else find_pivots(observer.pivots, scan, tags, mix)
    for block in range(len(observer.scores) // WIDTH):
        width = min(WIDTH, n_features - block * WIDTH)
        take_block(scan, columns, block)
        levels = np.int64(columns.levels[scan.features[width - 1]])
        if 0 < n_pivots < levels and not has_unordered(scan, columns, width):
            fetch_ranks(scan, columns, rows, block, levels)
            best = best_boundary(observer.pivots, n_pivots, scan, len(rows), mix)
            store(observer.scores, block, best)
            continue
        best = floats(NO_CUT)
        oob_gain = floats(0)
        for ordering in range(count_orderings(scan, columns, width, mix)):
            n_cuts = score_block(scan, columns, bag, node, mix, block, width, ordering)
            score = load(scan.best, 0)
            if out_of_bag:
                gain = _out_of_bag_gain(scan, bag, node, mix, n_cuts, columns.tag_bits)
                oob_gain = where(score > best, gain, oob_gain)
            best = where(score > best, score, best)
        store(observer.scores, block, best)
        if out_of_bag:
            store(observer.oob_gain, block, oob_gain)

    _find_chances(observer)
    scale = 1 / mix.divisor
    table = observer.table
    slots = observer.slots
    for place in range(n_features):
        credit[place] += table[slots[place]].chance * max(observer.scores[place], 0) * scale
    for place in range(n_features * out_of_bag):
        oob_credit[place] += table[slots[place]].chance * observer.oob_gain[place]


@routine
def _find_chances(observer: Observer) -> None:
    """Few rows allow few distinct scores, so count those in a hash table and sort only them."""
    bits = observer.scores.view(np.int32)  # which order as the scores do, with NO_CUT below all
    slots = observer.slots
    table = observer.table
    mask = len(observer.table) - 1
    n_distinct = 0
    for feature in range(len(slots)):  # a loop of its own, which vectorises
        slots[feature] = (bits[feature] * _GOLDEN >> 32) & mask
    for feature in range(np.uint64(len(slots))):
        slot = slots[feature]
        score = bits[feature]
        while table[slot].score != ~score:
            if table[slot].score == 0:
                table[slot].score = ~score
                observer.distinct[n_distinct] = np.int64(score) << 32 | slot
                n_distinct += 1
            else:
                slot = slots[feature] = np.uint32((slot + 1) & mask)
        table[slot].count += 1

    _sort(observer.distinct, n_distinct, observer.spare)
    n_better = 0
    for position in range(n_distinct - 1, -1, -1):
        tied = table[np.uint32(observer.distinct[position] & mask)]
        chance = observer.missed[n_better] - observer.missed[n_better + tied.count]
        n_better += tied.count
        tied.chance = chance / tied.count
        tied.score = 0
        tied.count = 0


@routine
def _sort(values: np.ndarray, count: int, spare: np.ndarray) -> None:
    """Sort the first `count` by their upper halves. numba's own sort takes seconds to compile."""
    if count <= _FEW:
        for place in range(1, count):
            value = values[place]
            gap = place
            while gap > 0 and values[gap - 1] > value:
                values[gap] = values[gap - 1]
                gap = gap - 1
            values[gap] = value
        return
    for shift in range(32, 64, 8):
        sign = 128 * (shift == 56)
        for bucket in range(_BUCKETS):
            spare[bucket] = 0
        for place in range(count):
            spare[np.uint8(values[place] >> shift ^ sign)] += 1
        start = _BUCKETS
        for bucket in range(_BUCKETS):
            spare[bucket], start = start, start + spare[bucket]
        for place in range(count):
            byte = np.uint8(values[place] >> shift ^ sign)
            spare[np.uint64(spare[byte])] = values[place]
            spare[byte] += 1
        for place in range(count):
            values[place] = spare[_BUCKETS + place]


@step
def _out_of_bag_gain(scan: Scan, bag: Bag, node: Any, mix: Mix, n_cuts: int, tag_bits: int) -> Any:
    """The gain of each lane's best cut, L R / N sum(d d'), with a mean of 0 for noise.

    d is a class's share, or the mean response, on the left less that on the right, and d' the same
    out of bag. Rows between the two values that the cut separates are on neither side.
    """
    best = load(scan.best, 0)
    low = high = integers(load(scan.keys, 0))
    for cut in range(n_cuts):
        chosen = load(scan.scores, cut) == best
        low = where(chosen, integers(load(scan.keys, cut)), low)
        high = where(chosen, integers(load(scan.keys, cut + 1)), high)
    low, high = low >> tag_bits, high >> tag_bits

    agreement = out_left = out_right = zero = floats(0)
    for index in range(mix.n_present):
        left = own = out_left = own_left = out_right = own_right = zero
        total = 0
        for entry in range(node.start, node.end):
            rank = integers(load(scan.ranks, entry - node.start))
            tag = bag.tags[entry]
            value = value_in(scan.channels[index], tag) - mix.centre
            if entry < node.stop:
                weight = where(rank <= low, floats(tag & MOST_WEIGHT), 0)
                left = left + weight
                own = own + weight * value
                total += value * (tag & MOST_WEIGHT)
            else:
                first = where(rank <= low, zero + 1, 0)
                second = where(rank >= high, zero + 1, 0)
                out_left = out_left + first
                own_left = own_left + first * value
                out_right = out_right + second
                own_right = own_right + second * value
        excess = own * mix.weight - left * total  # d L R
        agreement = agreement + excess * (own_left / out_left - own_right / out_right)
    return where(out_left * out_right > 0, agreement / mix.weight, 0)
