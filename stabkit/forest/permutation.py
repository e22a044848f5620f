"""Permutation importance, without sending every row down the tree again for every feature.

An out-of-bag row takes the value of another, its donor. Only a feature on its path can matter, so
it goes down again from the first node where that value turns it aside. All rows take one step
before any takes the next: their steps then overlap in the processor, and no branch is guessed.
"""

import numpy as np

from stabkit.forest.columns import Columns
from stabkit.forest.compiled import step
from stabkit.forest.grower import Workspace
from stabkit.forest.response import loss
from stabkit.forest.streams import below
from stabkit.forest.tree import LEAF, Tree, side

_PLACE, _NODE, _SWAPPED = range(3)  # a journey: which row, where it is, and its donor's feature


@step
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
        count = _walk(work, columns, codes, first, min(batch, n_out - first))
        _follow(credit, work, columns, codes, count)


@step
def _walk(work: Workspace, columns: Columns, codes: np.ndarray, first: int, n_own: int) -> int:
    """Take rows to their own leaves. Note each one's loss, and return how many turns were noted."""
    tree, ranks, rows, donors = work.tree, columns.ranks, work.bag.out, work.bag.spare_rows
    own, aside, n_aside = work.journeys[0], work.journeys[1], np.uint64(0)
    for journey in range(n_own):
        own[journey, _PLACE], own[journey, _NODE] = first + journey, 0
    while n_own > 0:
        n_left = np.uint64(0)
        for journey in range(n_own):
            place, index = own[journey, _PLACE], own[journey, _NODE]
            node, row, donor = tree.nodes[index], rows[place], donors[place]
            feature = np.uint32(node.feature)
            way = side(tree, index, ranks[feature, row])
            turned, above = way != side(tree, index, ranks[feature, donor]), node.above
            while above >= 0:
                before = side(tree, above, ranks[feature, row])
                turned &= before == side(tree, above, ranks[feature, donor])
                above = tree.nodes[above].above
            aside[n_aside, _PLACE], aside[n_aside, _SWAPPED] = place, feature
            aside[n_aside, _NODE] = node.left + 1 - way
            n_aside += np.uint64(turned)
            child = np.uint32(node.left + way)
            work.losses[place] = loss(tree.nodes[child], codes[row], columns.numeric)
            own[n_left, _PLACE], own[n_left, _NODE] = place, child
            n_left += np.uint64(tree.nodes[child].feature != LEAF)
        n_own = np.int64(n_left)  # type: ignore[assignment]
    return np.int64(n_aside)  # type: ignore[return-value]


@step
def _follow(
    credit: np.ndarray, work: Workspace, columns: Columns, codes: np.ndarray, count: int
) -> None:
    """Take the rows that were turned aside to their leaves."""
    tree, ranks, rows, donors = work.tree, columns.ranks, work.bag.out, work.bag.spare_rows
    aside = work.journeys[1]
    while count > 0:
        n_left = np.uint64(0)
        for journey in range(count):
            place, index = aside[journey, _PLACE], aside[journey, _NODE]
            swapped, node = aside[journey, _SWAPPED], tree.nodes[index]
            arrived, feature = node.feature == LEAF, np.uint32(max(node.feature, 0))
            added = loss(node, codes[rows[place]], columns.numeric) - work.losses[place]
            credit[swapped] += added if arrived else 0.0
            rank = ranks[feature, donors[place] if feature == swapped else rows[place]]
            aside[n_left, _PLACE], aside[n_left, _SWAPPED] = place, swapped
            aside[n_left, _NODE] = node.left + side(tree, index, rank)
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
