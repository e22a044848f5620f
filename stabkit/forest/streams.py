"""Random numbers without state: draw i of a stream depends on its seed and i alone (SplitMix64).

A draw can seed a further stream. Each tree, and each node in it, has its own, so that no result
depends on the order of the work or on which importances were asked for.
"""

import numpy as np

from stabkit.forest.compiled import step

# What the draws of a tree's stream seed, and what those of a node's stream do.
BOOTSTRAP, DONORS, ROOT = range(3)
LEFT, RIGHT, CANDIDATES, FEATURE_TIES, CUT_TIE, LABEL_TIE = range(6)


@step
def draw(seed: np.uint64, index: int) -> np.uint64:
    """64 random bits. The constants are SplitMix64's own."""
    bits = seed + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@step
def below(seed: np.uint64, index: int, bound: int) -> np.int64:
    """A whole number from 0 to `bound` - 1."""
    half = np.uint64(32)
    return np.int64(((draw(seed, index) >> half) * np.uint64(bound)) >> half)
