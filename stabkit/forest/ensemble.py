"""A forest that need not keep its trees: only votes, and running sums of each feature's credit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from stabkit.forest import IMPORTANCES
from stabkit.forest.bootstrap import (
    Sampling,
    Structure,
    carry_out_of_bag,
    empty_bag,
    fill_bag,
    plan,
)
from stabkit.forest.columns import Columns, RankedMatrix
from stabkit.forest.compiled import bundle, entry, step
from stabkit.forest.expected import Observer, empty_observer
from stabkit.forest.grower import (
    COUNT,
    EXPECTED,
    EXPECTED_OOB,
    GINI,
    PERMUTATION,
    Workspace,
    grow_tree,
)
from stabkit.forest.permutation import JOURNEY, credit_permutation
from stabkit.forest.response import MOST_WEIGHT, Response, vote
from stabkit.forest.scan import empty_scan
from stabkit.forest.streams import BOOTSTRAP, DONORS, ROOT, draw
from stabkit.forest.tree import LEAF, Tree, copy_tree, descend, empty_tree, joined

_NO_LIMIT = 2**31 - 1  # the greatest depth that a node can record
_NODES_AT_ONCE = 100_000  # about 6 MB of kept nodes
_CELLS_AT_ONCE = 20_000_000  # rows times features scanned between checkpoints: about 0.2 s
_NO_TREE = empty_tree(0, 0)


@dataclass(frozen=True)
class Recipe:
    """How trees are grown and scored. Bagging is an `mtry` of all the features."""

    mtry: int | None = None  # features offered to a node; by default the root of their number
    max_depth: int | None = None
    importances: Sequence[str] = ("permutation",)
    structure: Structure = field(default_factory=Structure)

    def features_offered(self, n_features: int) -> int:
        return min(self.mtry or math.isqrt(n_features), n_features)


@bundle
class _Task(NamedTuple):
    codes: np.ndarray
    test: np.ndarray
    seed: np.uint64
    mtry: int
    max_depth: int
    permute: bool
    vote_out_of_bag: bool


@bundle
class _Tally(NamedTuple):
    votes: np.ndarray  # (rows, classes), or the count, sum and sum of squares of a numeric vote
    sums: np.ndarray  # (importances, features), in the order of IMPORTANCES
    squares: np.ndarray


class Forest:
    """Trees on the `train` rows, which vote on the `test` rows. Tree t depends on `seed` and t.

    With no `test` rows, each tree votes on the training rows that it did not draw. `y` has an
    entry for every row: whole numbers are classes, and floats grow regression trees.
    `checkpoint` is called a few times a second while trees grow, and may raise to stop them.
    """

    def __init__(
        self,
        matrix: RankedMatrix,
        y: np.ndarray,
        recipe: Recipe,
        seed: int,
        train: np.ndarray | None = None,
        test: np.ndarray | None = None,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> None:
        self._checkpoint = checkpoint
        n_features, n_rows = matrix.ranks.shape
        train = np.arange(n_rows) if train is None else train
        mtry = recipe.features_offered(n_features)
        self._wanted = [IMPORTANCES.index(name) for name in recipe.importances]
        observing = EXPECTED in self._wanted or EXPECTED_OOB in self._wanted
        scans_all = observing or mtry == n_features
        self.response = response = Response.of(y, train, matrix.n_classes)
        self._columns = matrix.columns(train, scans_all, response)
        # Only classes can be drawn equally.
        structure = Structure(recipe.structure.groups) if response.numeric else recipe.structure
        self._sampling = plan(train, response.codes, structure)
        self._batch = max(1, _CELLS_AT_ONCE // (len(train) * (n_features if scans_all else mtry)))
        self._task = _Task(
            codes=response.codes,
            test=np.array([] if test is None else test, np.uint32),
            seed=np.uint64(seed),
            mtry=mtry,
            max_depth=min(recipe.max_depth or _NO_LIMIT, _NO_LIMIT),
            permute=PERMUTATION in self._wanted,
            vote_out_of_bag=test is None,
        )
        shape = (len(IMPORTANCES), n_features)
        votes = np.zeros((n_rows, response.n_votes))
        self._tally = _Tally(votes, np.zeros(shape), np.zeros(shape))

        key_type = matrix.key_type(response)
        bag = empty_bag(self._sampling, key_type)
        size = len(bag.rows)
        levels = matrix.most_unordered
        self._work = Workspace(
            bag=bag,
            tree=empty_tree(2 * size, levels),
            scan=empty_scan(self._columns, size, matrix.n_classes, levels, key_type),
            offered=np.zeros(n_features, np.uint64),
            journeys=np.zeros(16 * size, JOURNEY),
            places=np.zeros((2, size), np.uint32),
            spans=np.zeros((2 * size, 2), np.uint32),
            turned=np.zeros(size, np.uint8),
            losses=np.zeros(size),
            credit=np.zeros(shape),
        )
        out_of_bag = EXPECTED_OOB in self._wanted
        self._observer = empty_observer(n_features, mtry, out_of_bag) if observing else None
        self.size = 0

    def grow(self, first: int, stop: int) -> None:
        """Add the trees numbered `first` to `stop` - 1. No number may come twice."""
        for start in range(first, stop, self._batch):
            self._grow(start, min(start + self._batch, stop), _NO_TREE)

    def grow_and_keep(self, first: int, stop: int) -> Tree:
        """As `grow`, and return those trees, one after another."""
        most_nodes, levels = self._work.tree.sides.shape
        batch = min(self._batch, max(1, _NODES_AT_ONCE // most_nodes))
        kept = []
        room = empty_tree(most_nodes * min(batch, stop - first), levels)
        for start in range(first, stop, batch):
            n_nodes = self._grow(start, min(start + batch, stop), room)
            kept.append(joined([Tree(room.nodes[:n_nodes], room.sides[:n_nodes])]))  # a copy
        return joined(kept)

    def stop_observing(self) -> None:
        """Give later trees no expected credit. They are the same trees, and far cheaper."""
        self._observer = None

    def _grow(self, first: int, stop: int, kept: Tree) -> int:
        self._checkpoint()
        self.size += stop - first
        fixed = (self._work, self._observer, self._columns, self._sampling, self._task, self._tally)
        return _grow(*fixed, kept, first, stop)

    @property
    def votes(self) -> np.ndarray:
        """A row for each row of the matrix. `response.shares` reads them."""
        return self._tally.votes

    @property
    def sums(self) -> np.ndarray:
        """(the recipe's importances, features): credit, summed over the trees."""
        return self._in_units(self._tally.sums, 1)

    @property
    def squares(self) -> np.ndarray:
        """As `sums`, of each tree's credit squared."""
        return self._in_units(self._tally.squares, 2)

    def _in_units(self, tally: np.ndarray, power: int) -> np.ndarray:
        """By feature, and in the response's own units."""
        found = np.empty((len(self._wanted), tally.shape[1]))
        for row, importance in zip(found, self._wanted, strict=True):
            by_tile = importance in (EXPECTED, EXPECTED_OOB)
            row[self._columns.order[: len(row)] if by_tile else slice(None)] = tally[importance]
            if self.response.numeric and importance != COUNT:
                row *= self.response.step ** (2 * power)
        return found


def tree_variance(sums: np.ndarray, squares: np.ndarray, size: int) -> np.ndarray:
    """The variance of one tree's credit. One tree cannot tell, and gives NaN."""
    if size < 2:
        return np.full(sums.shape, np.nan)
    return np.maximum(squares - sums**2 / size, 0) / (size - 1)


@entry
def _grow(
    work: Workspace,
    observer: Observer | None,
    columns: Columns,
    sampling: Sampling,
    task: _Task,
    tally: _Tally,
    kept: Tree,
    first: int,
    stop: int,
) -> int:
    """Grow trees into the tally, and into `kept` if it has room. Return the nodes kept."""
    bag = work.bag
    tree = work.tree
    n_kept = 0
    for number in range(first, stop):
        seed = draw(task.seed, number)
        n_in, n_out = fill_bag(bag, sampling, task.codes, draw(seed, BOOTSTRAP))
        shape = (task.mtry, task.max_depth, draw(seed, ROOT))
        carried = 0
        if observer is not None:
            carried = n_out * (len(observer.oob_gain) > 0)
            carry_out_of_bag(bag, task.codes, n_in, carried)
        n_nodes = grow_tree(work, observer, columns, n_in, carried, *shape)
        out = bag.out[:n_out]
        for row in out if task.vote_out_of_bag else task.test:
            leaf = descend(tree, columns, row)
            vote(tally.votes, row, leaf, columns.numeric)
        if task.permute:
            credit = work.credit[PERMUTATION]
            donors = draw(seed, DONORS)
            credit_permutation(credit, work, columns, task.codes, n_nodes, n_out, donors)
        _tally_credit(work, observer, tally, n_nodes, n_out)
        if len(kept.nodes) > 0:
            copy_tree(tree, n_nodes, kept, n_kept)
            n_kept += n_nodes
    return n_kept


@step
def _tally_credit(
    work: Workspace, observer: Observer | None, tally: _Tally, n_nodes: int, n_out: int
) -> None:
    """Move the tree's credit to the tally: loss per row left out, and gain per row drawn."""
    drawn = 0
    tags = work.bag.tags
    for place in range(work.tree.nodes[0].end):
        drawn += tags[place] & MOST_WEIGHT
    for index in range(n_nodes):
        node = work.tree.nodes[index]
        if node.feature != LEAF:
            work.credit[COUNT, node.feature] += 1
            work.credit[GINI, node.feature] += node.gain
    for index in range(n_nodes):
        feature = work.tree.nodes[index].feature
        if feature != LEAF:
            _add(work.credit, tally, PERMUTATION, feature, 1 / max(n_out, 1))
            _add(work.credit, tally, COUNT, feature, 1.0)
            _add(work.credit, tally, GINI, feature, 1 / drawn)
    if observer is not None:
        for importance in range(EXPECTED, EXPECTED_OOB + (len(observer.oob_gain) > 0)):
            for place in range(len(observer.slots)):
                _add(work.credit, tally, importance, place, 1 / drawn)


@step
def _add(credit: np.ndarray, tally: _Tally, importance: int, feature: int, scale: float) -> None:
    amount = credit[importance, feature] * scale
    tally.sums[importance, feature] += amount
    tally.squares[importance, feature] += amount * amount
    credit[importance, feature] = 0
