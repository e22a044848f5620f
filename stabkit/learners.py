"""What is fitted on a split: training rows in, predictions and importances at each size out."""

import copy
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from stabkit import options
from stabkit._base import interrupts
from stabkit._base.cache import digest
from stabkit._base.errors import StabkitError
from stabkit.dataset import Dataset
from stabkit.forest import KERNEL_VERSION
from stabkit.forest.bootstrap import Structure
from stabkit.forest.columns import RankedMatrix
from stabkit.forest.ensemble import Forest, Recipe, tree_variance
from stabkit.forest.response import TooManySamples
from stabkit.options import METHODS
from stabkit.ranking import ranking
from stabkit.resampling import Split

__all__ = ["METHODS", "Fit", "Learner", "Split", "Summary", "TreeLearner"]

SUMMARY_VERSION = 1  # part of every cache key

_ranked: WeakKeyDictionary[Dataset, RankedMatrix] = WeakKeyDictionary()
_ranking = threading.Lock()


class Summary(NamedTuple):
    """What is kept of a `Fit`. What a learner does not give has a first axis of length 0."""

    predictions: np.ndarray  # (sizes, test rows) class codes, values or risks
    rankings: np.ndarray  # (importances, sizes, keep) the best features, best first
    chosen: np.ndarray  # (importances, sizes) how many features score above 0
    scores: np.ndarray  # (importances, features) at the largest size
    shares: np.ndarray  # as in `Fit`
    variances: np.ndarray  # (importances, features) of one tree's score


class Fit(NamedTuple):
    """What a learner found on one split. What it has not got is None."""

    predictions: np.ndarray | None  # (sizes, test rows) class codes, values or risks
    scores: np.ndarray | None  # (importances, sizes, features); above 0 if chosen at all
    # (sizes, test rows, classes) of the vote; of numbers, their mean and one tree's variance
    shares: np.ndarray | None = None
    variances: np.ndarray | None = None  # (importances, features) of one tree's score
    sizes: tuple[int, ...] = (1,)
    importances: tuple[str, ...] = ("own",)
    seed: int = 0  # the split's, which breaks ties

    def predicted(self, trees: int | None = None) -> np.ndarray:
        """The class code, the value or the risk predicted for each test row.

        Args:
            trees: One of the learner's sizes. The default is the largest.
        """
        if self.predictions is None:
            raise StabkitError("this learner selects features, and predicts nothing")
        return self.predictions[options.size_index(self.sizes, trees)]

    def importance(self, trees: int | None = None, importance: str | None = None) -> np.ndarray:
        """The score of each feature, by column.

        Args:
            trees: One of the learner's sizes. The default is the largest.
            importance: One of the learner's importances. The default is the first.
        """
        if self.scores is None:
            raise StabkitError("this learner has no importances")
        name = options.choice("importance", importance or self.importances[0], self.importances)
        return self.scores[self.importances.index(name), options.size_index(self.sizes, trees)]

    def top(self, s: int, trees: int | None = None, importance: str | None = None) -> np.ndarray:
        """The columns of the best features, best first, with ties broken as `stabkit.run` does.

        Args:
            s: How many features to list.
            trees: One of the learner's sizes. The default is the largest.
            importance: One of the learner's importances. The default is the first.
        """
        scores = self.importance(trees, importance)
        return _rankings(scores, options.whole_number("s", s, most=len(scores)), self.seed)

    def __repr__(self) -> str:
        return f"<Fit at sizes {self.sizes}>"


class Learner(ABC):
    """Fits training rows, and gives predictions and importances at each of its sizes."""

    sizes: tuple[int, ...] = (1,)
    importances: tuple[str, ...] = ()
    key: str | None = None  # all that its results depend on; None keeps them out of the cache

    @abstractmethod
    def fit(self, data: Dataset, split: Split) -> Fit:
        """Learn from the training rows and predict the test rows. Threads may call this at once.

        Args:
            data: The features. Their labels are not used.
            split: The rows, their labels in `split.codes`, and the seed.
        """

    def prepare(self, data: Dataset, jobs: int) -> None:
        """Do, on `jobs` threads, the work that all fits on `data` share. It changes no result."""
        return

    def working_bytes(self, data: Dataset, jobs: int) -> int:
        """About how much memory `jobs` fits at once need, besides the data."""
        return jobs * 16 * len(self.importances) * len(self.sizes) * data.n_features  # two float64


class TreeLearner(Learner):
    """A tree ensemble. One pass gives every size. `detailed` adds shares and variances."""

    first = 0  # the number of its first tree
    watched: int | None = None  # the size past which trees earn no expected credit

    def __init__(
        self,
        method: str,
        sizes: Sequence[int],
        importances: Sequence[str],
        n_features: int,
        mtry: int | None = None,
        structure: Structure | None = None,
        detailed: bool = False,
    ) -> None:
        self.sizes = tuple(sizes)
        self.importances = tuple(importances)
        self.detailed = detailed
        self.recipe = Recipe(
            mtry=n_features if method.startswith("bagging") else mtry,
            max_depth=1 if method.endswith("stumps") else None,
            importances=self.importances,
            structure=structure or Structure(),
        )
        shape = (self.recipe.features_offered(n_features), self.recipe.max_depth)
        outputs = (self.sizes, self.importances, detailed)
        self.key = digest("trees", KERNEL_VERSION, shape, outputs, *self.recipe.structure)

    def after(self, grown: int) -> Self:
        """The trees that come next in the same forests, so that the first need not grow again."""
        later = copy.copy(self)
        later.first = grown
        later.key = digest(self.key, grown)
        return later

    def watching(self, trees: int) -> Self:
        """The same forests, with the costly expected credit only up to one of the sizes."""
        cheaper = copy.copy(self)
        cheaper.watched = trees
        cheaper.key = digest(self.key, "watched", trees)
        return cheaper

    def fit(self, data: Dataset, split: Split) -> Fit:
        if len(split.codes) != data.n_samples:
            raise StabkitError(
                f"the split is of {len(split.codes):,} samples and the data have {data.n_samples:,}"
            )
        y = data.outcome.response(split, self.recipe.structure.strata)
        forest = new_forest(ranked(data), y, self.recipe, split.seed, split.train, split.test)
        votes = np.empty((len(self.sizes), len(split.test), forest.response.n_votes))
        scores = np.empty((len(self.importances), len(self.sizes), data.n_features))
        for index, size in enumerate(self.sizes):
            forest.grow(self.first + forest.size, self.first + size)
            votes[index] = forest.votes[split.test]
            np.divide(forest.sums, size, out=scores[:, index])
            if size == self.watched:
                forest.stop_observing()
        shares = forest.response.shares(votes)
        half_votes = np.random.default_rng(split.seed).random(votes.shape[1:]) / 2
        predictions = data.outcome.decide(shares, half_votes / np.reshape(self.sizes, (-1, 1, 1)))
        fit = Fit(predictions, scores, None, None, self.sizes, self.importances, split.seed)
        if not self.detailed:
            return fit
        variances = tree_variance(forest.sums, forest.squares, forest.size)
        return fit._replace(shares=shares, variances=variances)

    def prepare(self, data: Dataset, jobs: int) -> None:
        ranked(data, jobs)

    def working_bytes(self, data: Dataset, jobs: int) -> int:
        ranks = 4 * data.n_samples * data.n_features
        values = 16 * data.X.size * (data.X.dtype.itemsize > 1)  # single bytes have few
        shared = 0 if data in _ranked else ranks + values
        forests = jobs * 220 * data.n_features  # a forest's arrays with one entry a feature
        return shared + forests + super().working_bytes(data, jobs)


def new_forest(
    matrix: RankedMatrix,
    y: np.ndarray,
    recipe: Recipe,
    seed: int,
    train: np.ndarray | None = None,
    test: np.ndarray | None = None,
) -> Forest:
    """A `Forest` that stops at Ctrl-C, and refuses too many samples in one line."""
    try:
        return Forest(matrix, y, recipe, seed, train, test, interrupts.check)
    except TooManySamples as error:
        raise StabkitError(str(error)) from error


def ranked(data: Dataset, jobs: int = 1) -> RankedMatrix:
    """The data's ranks, worked out once in each process and kept as long as the data are."""
    with _ranking:
        if data not in _ranked:
            _ranked[data] = RankedMatrix.of(data.X, data.categorical, len(data.classes), jobs)
        return _ranked[data]


def summarise(fit: Fit, keep: int, seed: int) -> Summary:
    """A fit with its rankings cut down to the `keep` best features."""
    scores = np.zeros((0, 1, 0)) if fit.scores is None else np.asarray(fit.scores)
    predictions = np.zeros((0, 0), int) if fit.predictions is None else np.asarray(fit.predictions)
    measured = predictions.dtype.kind == "f"  # a measurement may need all its digits
    return Summary(
        predictions=predictions.astype(float if measured else np.int16),
        rankings=_rankings(scores, keep, seed),
        chosen=(scores > 0).sum(axis=2),
        scores=scores[:, -1].astype(np.float32),
        shares=np.asarray(
            () if fit.shares is None else fit.shares, float if measured else np.float32
        ),
        variances=np.asarray(() if fit.variances is None else fit.variances, np.float32),
    )


def _rankings(scores: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The best columns of the last axis, with ties broken by the split's seed."""
    n_features = scores.shape[-1]
    tie_breaks = np.empty(n_features)
    tie_breaks[np.random.default_rng([seed, 1]).permutation(n_features)] = np.arange(n_features)
    return ranking(scores, tie_breaks, count).astype(np.int32)
