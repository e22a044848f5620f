"""The gain of every cut of sixteen features, from their sorted keys or from counts of levels.

A cut that sends the weights L left and R right has the score (l R - r L)^2 / (L R) in a channel
whose sums there are l and r. That is its gain times `Mix.divisor`. Both sweeps do the same
arithmetic on the same whole numbers, so their scores are equal to the last bit.
"""

from typing import Any

from stabkit.forest.compiled import step
from stabkit.forest.lanes import floats, integers, load, store, where
from stabkit.forest.response import MOST_WEIGHT, WEIGHT_BITS
from stabkit.forest.scan import HALF, MOST_COUNTED, NO_CUT, Mix, Scan


@step
def sweep_keys(scan: Scan, count: int, mix: Mix, tag_bits: int, numeric: bool, others: int) -> None:
    """Score the cut after each of `count` sorted keys. `others` are the channels past the first."""
    tag_mask = (1 << tag_bits) - 1
    first = scan.channels[0]
    weight = floats(mix.weight)
    first_weight = floats(0 if numeric else scan.class_weights[first])
    left = floats(0)
    first_left = floats(0)
    level_sum = integers(0)
    best = floats(NO_CUT)
    for other in range(others):
        store(scan.sides, other, floats(0))

    key = load(scan.keys, 0)  # masks and comparisons cost half as much on narrow keys
    for entry in range(count - 1):
        count_of = integers(key & MOST_WEIGHT)
        code = key & (tag_mask - MOST_WEIGHT)
        own = floats(count_of)
        left = left + own
        if numeric:
            level_sum = level_sum + (integers(code >> WEIGHT_BITS) - mix.centre) * count_of
            spread = _of_levels(level_sum, mix.total, left, weight)
        else:
            first_left = where(code == first << WEIGHT_BITS, first_left + own, first_left)
            spread = of_class(first_left, first_weight, left, weight)
            for other in range(others):
                label = scan.channels[other + 1]
                on_left = load(scan.sides, other) + where(code == label << WEIGHT_BITS, own, 0)
                store(scan.sides, other, on_left)
                spread = spread + of_class(on_left, floats(scan.class_weights[label]), left, weight)
        following = load(scan.keys, entry + 1)
        score = where(following > (key | tag_mask), spread / (left * (weight - left)), NO_CUT)
        store(scan.scores, entry, score)
        best = where(best > score, best, score)
        key = following
    store(scan.best, 0, best)


@step
def sweep_counts(scan: Scan, levels: int, mix: Mix, tag_bits: int, numeric: bool) -> None:
    """Score the cut after each level, from the top down.

    Each level's key becomes that of the first level from there up that the node has. So the keys
    on either side of a cut hold its two ranks, as sorted keys do.
    """
    weight = floats(mix.weight)
    best = floats(NO_CUT)
    following = integers(0)
    first_weight = floats(0 if numeric else scan.class_weights[scan.channels[0]])
    right = integers(0)
    first_right = integers(0)
    for other in range(1, mix.n_channels):
        store(scan.sides, other, floats(scan.class_weights[scan.channels[other]]))

    for level in range(levels - 1, -1, -1):
        first = load(scan.counts, level)
        own = load(scan.counts, MOST_COUNTED + level) if numeric else first & (1 << HALF) - 1
        left = weight - floats(right)
        if numeric:
            spread = _of_levels(integers(mix.total) - first_right, mix.total, left, weight)
        else:
            spread = of_class(first_weight - floats(first_right), first_weight, left, weight)
            for other in range(1, mix.n_channels):
                on_left = load(scan.sides, other)
                whole = scan.class_weights[scan.channels[other]]
                spread = spread + of_class(on_left, floats(whole), left, weight)
                here = load(scan.counts, other * MOST_COUNTED + level) >> HALF
                store(scan.sides, other, on_left - floats(here))
        score = where((own > 0) & (right > 0), spread / (left * (weight - left)), NO_CUT)
        best = where(best > score, best, score)
        following = where(own > 0, integers(level << tag_bits), following)
        store(scan.scores, level, score)
        store(scan.keys, level, following)
        right = right + own
        first_right = first_right + (first if numeric else first >> HALF)
    store(scan.best, 0, best)


@step
def of_class(on_left: Any, in_node: Any, left: Any, weight: Any) -> Any:
    excess = on_left * weight - left * in_node
    return excess * excess


@step
def _of_levels(on_left: Any, in_node: int, left: Any, weight: Any) -> Any:
    """In a form that rounds a cut and its mirror image alike, so that they tie."""
    excess = floats(on_left) * (weight - left) - floats(integers(in_node) - on_left) * left
    return excess * excess
