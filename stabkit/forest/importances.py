"""The two importances that need more than a tree's own splits.

Permutation importance is Breiman's: the out-of-bag accuracy that a tree loses when one feature is
shuffled. Expected credit is, at each node, every feature's gain times its chance of winning the
draw. It watches the ordinary tree grow and changes nothing in it, and its mean is that of Gini
importance.
"""

from typing import Any, NamedTuple

import numpy as np

from stabkit.forest.bootstrap import Bag
from stabkit.forest.columns import WEIGHT_BITS, Columns
from stabkit.forest.compiled import njit, routine, step
from stabkit.forest.lanes import WIDTH, floats, integers, load, store, where
from stabkit.forest.scan import NO_CUT, Mix, Scan, count_orderings, score_block, take_block
from stabkit.forest.streams import below
from stabkit.forest.tree import LEAF, Tree, predict, side

_GOLDEN = 0x9E3779B97F4A7C1  # 2**60 over the golden ratio, for Knuth's multiplicative hash


@step
def credit_permutation(
    credit: np.ndarray,
    tree: Tree,
    ranks: np.ndarray,
    codes: np.ndarray,
    rows: np.ndarray,
    donors: np.ndarray,
    seed: np.uint64,
    diverted: np.ndarray,
) -> None:
    """Add to `credit` the number of out-of-bag `rows` that each feature's shuffle gets wrong.

    A row takes the value of another, its donor. Only a feature on its path can matter, so it is
    sent down again from the first node where that value turns the other way. `diverted` is scratch.
    """
    for position in range(len(rows)):
        other = below(seed, position, position + 1)
        donors[position] = donors[other]
        donors[other] = rows[position]

    for position in range(len(rows)):
        row, donor = rows[position], donors[position]
        index, n_diverted = np.uint32(0), 0
        while tree.nodes[index].feature != LEAF:
            feature, left = np.uint32(tree.nodes[index].feature), tree.nodes[index].left
            own, donated = (
                side(tree, index, ranks[feature, row]),
                side(tree, index, ranks[feature, donor]),
            )
            diverted[n_diverted, 0], diverted[n_diverted, 1] = feature, left + donated
            n_diverted += own != donated
            index = np.uint32(left + own)
        correct = np.int64(tree.nodes[index].label == codes[row])
        for turn in range(n_diverted):
            feature, repeated = diverted[turn, 0], False
            for earlier in range(turn):
                repeated |= diverted[earlier, 0] == feature
            if not repeated:
                label = predict(tree, ranks, row, diverted[turn, 1], feature, donor)
                credit[feature] += correct - (label == codes[row])


class Observer(NamedTuple):
    """Scratch for scoring every feature at one node. Empty if expected credit is not wanted."""

    missed: np.ndarray  # [k]: the chance that a draw holds none of the k best features
    scores: np.ndarray  # (features, padded) each one's best score
    oob_gain: np.ndarray  # (features, padded) its gain on out-of-bag rows; empty if not wanted
    slots: np.ndarray  # (features) where each one's score is in the hash table below
    distinct: np.ndarray  # the scores that occur, each above its slot
    table_scores: np.ndarray
    table_counts: np.ndarray
    table_chances: np.ndarray


def empty_observer(n_features: int, mtry: int, out_of_bag: bool) -> Observer:
    """Room for `n_features`, of which a node is offered `mtry`."""
    remaining = np.arange(n_features, 0, -1)
    missed = np.cumprod(np.concatenate([[1.0], np.maximum(remaining - mtry, 0) / remaining]))
    missed[missed < 1e-100] = 0  # arithmetic on subnormal numbers is slow
    padded, table_size = n_features + -n_features % WIDTH, 2 << n_features.bit_length()
    return Observer(
        missed=missed,
        scores=np.zeros(padded, np.float32),
        oob_gain=np.zeros(padded * out_of_bag, np.float32),
        slots=np.zeros(n_features, np.uint32),
        distinct=np.zeros(n_features, np.int64),
        table_scores=np.zeros(table_size, np.int32),
        table_counts=np.zeros(table_size, np.int32),
        table_chances=np.zeros(table_size),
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
    """Add the node's expected gains to `credit`, and the out-of-bag ones to `oob_credit`."""
    n_features, out_of_bag = len(observer.slots), len(observer.oob_gain) > 0
    for block in range(len(observer.scores) // WIDTH):
        width, best, oob_gain = take_block(scan, block, n_features), floats(NO_CUT), floats(0)
        for ordering in range(count_orderings(scan, columns, width, mix)):
            score_block(scan, columns, bag, node, mix, block, width, ordering)
            score = load(scan.best, 0)
            if out_of_bag:
                gain = _out_of_bag_gain(scan, bag, node, mix, columns.tag_bits)
                oob_gain = where(score > best, gain, oob_gain)
            best = where(score > best, score, best)
        store(observer.scores, block, best)
        if out_of_bag:
            store(observer.oob_gain, block, oob_gain)

    _find_chances(observer)
    scale = 1 / mix.weight
    for feature in range(n_features):
        chance = observer.table_chances[observer.slots[feature]]
        credit[feature] += chance * max(observer.scores[feature], 0) * scale
        if out_of_bag:
            oob_credit[feature] += chance * observer.oob_gain[feature]


@step
def _find_chances(observer: Observer) -> None:
    """Few rows allow few distinct scores, so count those in a hash table and sort only them."""
    bits = observer.scores.view(np.int32)  # which order as the scores do, with NO_CUT below all
    counts, mask, n_distinct = observer.table_counts, len(observer.table_counts) - 1, 0
    for feature in range(len(observer.slots)):
        slot = np.uint32((bits[feature] * _GOLDEN >> 32) & mask)
        while counts[slot] > 0 and observer.table_scores[slot] != bits[feature]:
            slot = np.uint32((slot + 1) & mask)
        if counts[slot] == 0:
            observer.table_scores[slot] = bits[feature]
            observer.distinct[n_distinct] = np.int64(bits[feature]) << 32 | slot
            n_distinct += 1
        counts[slot] += 1
        observer.slots[feature] = slot

    _sort(observer.distinct[:n_distinct])
    n_better = 0
    for position in range(n_distinct - 1, -1, -1):
        slot = np.uint32(observer.distinct[position] & mask)
        n_tied, counts[slot] = counts[slot], 0
        chance = observer.missed[n_better] - observer.missed[n_better + n_tied]
        observer.table_chances[slot] = chance / n_tied
        n_better += n_tied


@njit(_nrt=True, no_cpython_wrapper=True)
def _sort(values: np.ndarray) -> None:
    values.sort()


@step
def _out_of_bag_gain(scan: Scan, bag: Bag, node: Any, mix: Mix, tag_bits: int) -> Any:
    """The gain of each lane's best cut, L R / N sum(d d'), with a mean of 0 for noise.

    d is a class's share on the left less its share on the right, and d' the same out of bag.
    Rows between the two values that the cut separates are on neither side.
    """
    n_drawn, best = node.stop - node.start, load(scan.best, 0)
    low = high = integers(load(scan.keys, 0))
    for entry in range(n_drawn - 1):
        chosen = load(scan.scores, entry) == best
        low = where(chosen, integers(load(scan.keys, entry)), low)
        high = where(chosen, integers(load(scan.keys, entry + 1)), high)
    low, high, tags = low >> tag_bits, high >> tag_bits, bag.tags[node.start : node.end]

    left, out_left, out_right = _count_sides(scan, tags, n_drawn, tag_bits, low, high, -1)
    agreement = floats(0)
    for label in scan.present[: mix.n_present]:
        own, own_left, own_right = _count_sides(scan, tags, n_drawn, tag_bits, low, high, label)
        excess = own * mix.weight - left * scan.class_weights[label]  # d L R
        agreement = agreement + excess * (own_left / out_left - own_right / out_right)
    return where(out_left * out_right > 0, agreement / mix.weight, 0)


@step
def _count_sides(
    scan: Scan, tags: np.ndarray, n_drawn: int, tag_bits: int, low: Any, high: Any, label: int
) -> tuple[Any, Any, Any]:
    """For one class or (-1) all: drawn weight on the left, and out-of-bag rows on each side."""
    left, out_left, out_right, one = floats(0), floats(0), floats(0), floats(1)
    weight_mask, tag_mask = (1 << WEIGHT_BITS) - 1, (1 << tag_bits) - 1
    for entry in range(n_drawn):
        key = integers(load(scan.keys, entry))
        weight = where(key >> tag_bits <= low, floats(key & weight_mask), 0)
        if label >= 0:
            weight = where((key & tag_mask) >> WEIGHT_BITS == label, weight, 0)
        left = left + weight
    for entry in range(n_drawn, len(tags)):
        if label < 0 or tags[entry] >> WEIGHT_BITS == label:
            rank = integers(load(scan.out_ranks, entry))
            out_left = out_left + where(rank <= low, one, 0)
            out_right = out_right + where(rank >= high, one, 0)
    return left, out_left, out_right
