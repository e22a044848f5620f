"""Permutation importance, without sending every row down the tree again for every feature.

An out-of-bag row takes the value of another, its donor. Only a feature on its path can matter, so
it goes down again from the first node where that value turns it aside. All rows take one step
before any takes the next: their steps then overlap in the processor, and no branch is guessed.
"""

import numpy as np

from stabkit.forest.columns import Columns, rank_of
from stabkit.forest.compiled import routine, step
from stabkit.forest.grower import Workspace
from stabkit.forest.response import loss
from stabkit.forest.streams import below
from stabkit.forest.tree import LEAF, Tree, side

# Which out-of-bag row it is, where it is, and the feature that it takes from its donor.
JOURNEY = np.dtype([(name, np.uint32) for name in ("place", "node", "swapped")])


@routine
def credit_permutation(
    credit: np.ndarray,
    work: Workspace,
    columns: Columns,
    codes: np.ndarray,
    n_nodes: int,
    n_out: int,
    seed: np.uint64,
) -> None:
    """Add to `credit` the loss that each feature's shuffle adds on the out-of-bag rows."""
    tree, rows, donors = work.tree, work.bag.out, work.bag.spare_rows
    for place in range(n_out):  # a loop of its own, which vectorises
        donors[place] = below(seed, place, place + 1)
    for place in range(n_out):
        other = donors[place]
        donors[place] = donors[other]
        donors[other] = rows[place]
    _link_repeats(tree, n_nodes)
    depth = max(tree.nodes[n_nodes - 1].depth, 1)  # the most times that a row can be turned aside
    batch = (work.journeys.shape[1] - 1) // depth
    for first in range(0, n_out * (n_nodes > 1), batch):
        count = _walk(work, columns, first, min(batch, n_out - first))
        _follow(credit, work, columns, codes, count)


@step
def _walk(work: Workspace, columns: Columns, first: int, n_own: int) -> int:
    """Take rows to their own leaves. Note each one's leaf, and return how many turns were noted."""
    tree, rows, donors = work.tree, work.bag.out, work.bag.spare_rows
    own, aside, n_aside = work.journeys[0], work.journeys[1], np.uint64(0)
    for journey in range(n_own):
        own[journey].place, own[journey].node = first + journey, 0
    while n_own > 0:
        n_left = np.uint64(0)
        for journey in range(np.uint64(n_own)):
            place, index = own[journey].place, own[journey].node
            node = tree.nodes[index]
            feature, left, above = np.uint32(node.feature), node.left, node.above
            rank = rank_of(columns, feature, rows[place])
            donated = rank_of(columns, feature, donors[place])
            way = side(tree, index, rank)
            turned = way != side(tree, index, donated)
            while above >= 0:
                turned &= side(tree, above, rank) == side(tree, above, donated)
                above = tree.nodes[above].above
            turn, child = aside[n_aside], np.uint32(left + way)
            turn.place, turn.node, turn.swapped = place, left + 1 - way, feature
            n_aside += np.uint64(turned)
            own[n_left].place, own[n_left].node, work.leaves[place] = place, child, child
            n_left += np.uint64(tree.nodes[child].feature != LEAF)
        n_own = np.int64(n_left)  # type: ignore[assignment]
    return np.int64(n_aside)  # type: ignore[return-value]


@step
def _follow(
    credit: np.ndarray, work: Workspace, columns: Columns, codes: np.ndarray, count: int
) -> None:
    """Take the rows that were turned aside to their leaves."""
    tree, rows, donors, aside = work.tree, work.bag.out, work.bag.spare_rows, work.journeys[1]
    while count > 0:
        n_left = np.uint64(0)
        for journey in range(np.uint64(count)):
            turn = aside[journey]
            place, index, swapped = turn.place, turn.node, turn.swapped
            node, leaf, code = tree.nodes[index], tree.nodes[work.leaves[place]], codes[rows[place]]
            arrived, feature = node.feature == LEAF, np.uint32(max(node.feature, 0))
            added = loss(node, code, columns.numeric) - loss(leaf, code, columns.numeric)
            credit[swapped] += added if arrived else 0.0
            rank = rank_of(columns, feature, donors[place] if feature == swapped else rows[place])
            turn = aside[n_left]
            turn.place, turn.swapped = place, swapped
            turn.node = node.left + side(tree, index, rank)
            n_left += np.uint64(not arrived)
        count = np.int64(n_left)  # type: ignore[assignment]


@step
def _link_repeats(tree: Tree, n_nodes: int) -> None:
    """Set each node's `above`. A leaf gets a cut too, so that it can be stepped past unread."""
    tree.nodes[0].parent = -1
    for index in range(n_nodes):
        node = tree.nodes[index]
        if node.feature == LEAF:
            node.cut = 0
            continue
        tree.nodes[node.left].parent = tree.nodes[node.left + 1].parent = index
        node.above = node.parent
        while node.above >= 0 and tree.nodes[node.above].feature != node.feature:
            node.above = tree.nodes[node.above].parent
