"""A tree's bootstrap, as a count for each training row. No row of the matrix is copied."""

from typing import NamedTuple

import numpy as np

from stabkit.forest.columns import WEIGHT_BITS
from stabkit.forest.compiled import step
from stabkit.forest.streams import below

MOST_WEIGHT = 2**WEIGHT_BITS - 1


class Sampling(NamedTuple):
    """What is drawn: units, which are rows or whole groups, from one pool or one a class."""

    train: np.ndarray  # the training rows
    units: np.ndarray  # the unit of each, numbered pool by pool
    pool_starts: np.ndarray  # (pools + 1) the first unit of each pool
    draws: int  # from each pool


class Bag(NamedTuple):
    """One tree's rows, as entries that the grower reorders so that each node's are adjacent."""

    counts: np.ndarray  # (units) times drawn
    rows: np.ndarray  # (entries) a row drawn over MOST_WEIGHT times has several
    tags: np.ndarray  # (entries) class and weight, the low bits of a sort key
    spare_rows: np.ndarray
    spare_tags: np.ndarray
    out: np.ndarray  # the rows not drawn


def plan(train: np.ndarray, codes: np.ndarray, groups: np.ndarray | None, even: bool) -> Sampling:
    """Keep `groups` whole; if `even`, draw from every class as many units as the rarest has."""
    units = np.arange(len(train))
    if groups is not None:
        units = np.unique(groups[train], return_inverse=True)[1]
    pools = np.zeros(units.max() + 1, int)
    if even:
        # A group with several classes counts toward the rarest of them.
        rarity = np.bincount(codes[train]).argsort(kind="stable")[::-1].argsort()
        np.maximum.at(pools, units, rarity[codes[train]])
        units = pools.argsort(kind="stable").argsort()[units]
    sizes = np.bincount(pools)
    sizes = sizes[sizes > 0]
    starts = np.concatenate([[0], sizes.cumsum()])
    return Sampling(train.astype(np.uint32), units.astype(np.uint32), starts, int(sizes.min()))


def empty_bag(sampling: Sampling, key_type: np.dtype) -> Bag:
    """Room for the largest bag that `sampling` can give."""
    n_train, n_pools = len(sampling.train), len(sampling.pool_starts) - 1
    most_drawn = n_pools * sampling.draws * int(np.bincount(sampling.units).max())
    size = n_train + most_drawn // MOST_WEIGHT + 1
    rows, tags = np.empty((3, size), np.uint32), np.empty((2, size), key_type)
    counts = np.empty(sampling.pool_starts[-1], np.int64)
    return Bag(counts, rows[0], tags[0], rows[1], tags[1], rows[2])


@step
def fill_bag(bag: Bag, sampling: Sampling, codes: np.ndarray, seed: np.uint64) -> tuple[int, int]:
    """Draw a bootstrap. Return its number of entries, and of rows left out.

    The rows left out follow the entries, with a weight of 0.
    """
    bag.counts[:] = 0
    for pool in range(len(sampling.pool_starts) - 1):
        first, stop = sampling.pool_starts[pool], sampling.pool_starts[pool + 1]
        for index in range(pool * sampling.draws, (pool + 1) * sampling.draws):
            bag.counts[first + below(seed, index, stop - first)] += 1

    n_in = n_out = 0
    for place in range(len(sampling.train)):
        row, count = sampling.train[place], bag.counts[sampling.units[place]]
        label = codes[row] << WEIGHT_BITS
        while count > MOST_WEIGHT:
            bag.rows[n_in], bag.tags[n_in] = row, label | MOST_WEIGHT
            n_in, count = n_in + 1, count - MOST_WEIGHT
        # Writing to both lists and advancing one avoids a branch that no processor can predict.
        bag.rows[n_in], bag.tags[n_in], bag.out[n_out] = row, label | count, row
        n_in += count > 0
        n_out += count == 0
    for place in range(n_out):
        row = bag.out[place]
        bag.rows[n_in + place], bag.tags[n_in + place] = row, codes[row] << WEIGHT_BITS
    return n_in, n_out
