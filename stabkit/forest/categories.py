"""A category becomes an ordered feature at each node, by the share of one class in its levels.

With two classes the best cut in that order is the best of all groupings (Breiman et al. 1984).
With more, trying each class's order is a heuristic.
"""

import numpy as np

from stabkit.forest.bootstrap import MOST_WEIGHT
from stabkit.forest.columns import WEIGHT_BITS
from stabkit.forest.compiled import routine

ABSENT = -1
WEIGHTS, HITS, POSITIONS = range(3)  # the rows of a table of levels


@routine
def order_levels(
    levels: np.ndarray, column: np.ndarray, rows: np.ndarray, tags: np.ndarray, label: int
) -> None:
    """Fill the table `levels`. A level that is not in `rows` has the position ABSENT."""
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
