"""Breiman's importance: the out-of-bag accuracy that a tree loses when one feature is shuffled."""

import numpy as np

from stabkit.forest.compiled import step
from stabkit.forest.streams import below
from stabkit.forest.tree import LEAF, Tree, predict, side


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

    A row takes its donor's value, and only a feature on its path can matter: it is sent down
    again from the first node where that value turns the other way. `diverted` is scratch.
    """
    for place in range(len(rows)):
        other = below(seed, place, place + 1)
        donors[place] = donors[other]
        donors[other] = rows[place]

    for place in range(len(rows)):
        row, donor = rows[place], donors[place]
        index, n_diverted = np.uint32(0), 0
        while tree.nodes[index].feature != LEAF:
            feature, left = np.uint32(tree.nodes[index].feature), tree.nodes[index].left
            own, lent = (
                side(tree, index, ranks[feature, row]),
                side(tree, index, ranks[feature, donor]),
            )
            diverted[n_diverted, 0], diverted[n_diverted, 1] = feature, left + lent
            n_diverted += own != lent
            index = np.uint32(left + own)
        correct = np.int64(tree.nodes[index].label == codes[row])
        for turn in range(n_diverted):
            feature, repeated = diverted[turn, 0], False
            for earlier in range(turn):
                repeated |= diverted[earlier, 0] == feature
            if not repeated:
                label = predict(tree, ranks, row, diverted[turn, 1], feature, donor)
                credit[feature] += correct - (label == codes[row])
