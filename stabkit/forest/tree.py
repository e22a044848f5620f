"""A tree as an array of nodes, and the way down it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stabkit.forest.columns import Columns, rank_of
from stabkit.forest.compiled import bundle, step

LEAF = -1  # in place of a feature
BY_LEVEL = -1  # in place of a cut: `Tree.sides` says where each level of a category goes

NODE = np.dtype(
    [
        ("feature", np.int32),
        ("cut", np.int32),  # ranks above it go right
        ("left", np.int32),  # the right child comes next
        ("above", np.int32),  # the nearest node above that splits on the same feature, or -1
        ("parent", np.int32),
        ("label", np.int32),  # a leaf's class,
        ("mean", np.float64),  # or its mean level of a numeric response
        ("threshold", np.float64),  # the cut as a value
        ("gain", np.float64),  # the fall in impurity, times the node's weight
        ("seed", np.uint64),
        ("start", np.int32),  # the node's entries of the bag begin here,
        ("stop", np.int32),  # those that were drawn end here,
        ("end", np.int32),  # and the out-of-bag ones here
        ("depth", np.int32),
    ],
    align=True,
)


@bundle
class Tree(NamedTuple):
    """Node 0 is the root."""

    nodes: np.ndarray
    sides: np.ndarray  # (nodes, levels) 1 if that level goes right


def empty_tree(n_nodes: int, most_levels: int) -> Tree:
    return Tree(np.zeros(n_nodes, NODE), np.zeros((n_nodes, most_levels), np.uint8))


def joined(trees: Sequence[Tree]) -> Tree:
    """Several trees in one. A node's `left` still counts from its own root."""
    raw = np.concatenate([tree.nodes.view(np.uint8) for tree in trees])  # faster than by field
    return Tree(raw.view(NODE), np.concatenate([tree.sides for tree in trees]))


@step
def copy_tree(tree: Tree, n_nodes: int, target: Tree, offset: int) -> None:
    for index in range(n_nodes):
        target.nodes[offset + index] = tree.nodes[index]
        for level in range(tree.sides.shape[1]):
            target.sides[offset + index, level] = tree.sides[index, level]


@step
def side(cut: int, sides: np.ndarray, index: Any, rank: Any) -> Any:
    """0 if a row with this rank goes left at node `index`, which has that `cut`; 1 if right."""
    return np.uint64(sides[index, rank] if cut == BY_LEVEL else np.uint8(rank > cut))


@step
def descend(tree: Tree, columns: Columns, row: Any) -> Any:
    """The leaf of `row`."""
    index = np.uint32(0)
    while tree.nodes[index].feature != LEAF:
        node = tree.nodes[index]
        rank = rank_of(columns, np.uint32(node.feature), row)
        index = np.uint32(np.uint32(node.left) + side(node.cut, tree.sides, index, rank))
    return tree.nodes[index]
