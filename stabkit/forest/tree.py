"""A tree as an array of nodes, and the way down it."""

from typing import Any, NamedTuple

import numpy as np

from stabkit.forest.compiled import step

LEAF = -1  # in place of a feature
BY_LEVEL = -1  # in place of a cut: `Tree.sides` says where each level of a category goes

NODE = np.dtype(
    [
        ("feature", np.int32),
        ("cut", np.int32),  # ranks above it go right
        ("left", np.int32),  # the right child comes next
        ("label", np.int32),
        ("threshold", np.float64),  # the cut as a value
        ("gain", np.float64),  # the fall in Gini impurity, times the node's weight
        ("seed", np.uint64),
        ("start", np.int32),  # the node's entries of the bag begin here,
        ("stop", np.int32),  # those that were drawn end here,
        ("end", np.int32),  # and the out-of-bag ones here
        ("depth", np.int32),
    ],
    align=True,
)


class Tree(NamedTuple):
    """Room for one tree at a time. Node 0 is the root."""

    nodes: np.ndarray
    sides: np.ndarray  # (nodes, levels) 1 if that level goes right


def empty_tree(n_entries: int, most_levels: int) -> Tree:
    """Room for a tree with one leaf an entry."""
    return Tree(np.zeros(2 * n_entries, NODE), np.zeros((2 * n_entries, most_levels), np.uint8))


@step
def side(tree: Tree, index: Any, rank: Any) -> Any:
    """0 if a row with this rank in the node's feature goes left, and 1 if right."""
    cut = tree.nodes[index].cut
    return tree.sides[index, rank] if cut == BY_LEVEL else np.uint8(rank > cut)


@step
def predict(tree: Tree, ranks: np.ndarray, row: Any, index: Any, swapped: int, donor: Any) -> Any:
    """The class of `row` from node `index` down, with `donor`'s value in the feature `swapped`."""
    node = tree.nodes[index]
    while node.feature != LEAF:
        rank = ranks[np.uint32(node.feature), donor if node.feature == swapped else row]
        index = np.uint32(node.left + side(tree, index, rank))
        node = tree.nodes[index]
    return node.label
