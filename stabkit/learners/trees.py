"""The four tree ensembles, as learners on the compiled kernel."""

import threading
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from stabkit.dataset import Dataset
from stabkit.engine.cache import digest
from stabkit.forest import KERNEL_VERSION
from stabkit.forest.bootstrap import Structure
from stabkit.forest.columns import RankedMatrix
from stabkit.forest.ensemble import Forest, Recipe, tree_variance
from stabkit.learners import Learner, Outcome, Split

_ranked: WeakKeyDictionary[Dataset, RankedMatrix] = WeakKeyDictionary()
_ranking = threading.Lock()


class TreeLearner(Learner):
    """One pass gives every size. `detailed` adds shares and variances."""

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
        self.sizes, self.importances, self.detailed = tuple(sizes), tuple(importances), detailed
        self.recipe = Recipe(
            mtry=n_features if method.startswith("bagging") else mtry,
            max_depth=1 if method.endswith("stumps") else None,
            importances=self.importances,
            structure=structure or Structure(),
        )
        shape = (self.recipe.features_offered(n_features), self.recipe.max_depth)
        outputs = (self.sizes, self.importances, detailed)
        self.key = digest("trees", KERNEL_VERSION, shape, outputs, *self.recipe.structure)

    def fit(self, data: Dataset, split: Split) -> Outcome:
        forest = Forest(ranked(data), split.codes, self.recipe, split.seed, split.train, split.test)
        votes = np.empty((len(self.sizes), len(split.test), len(data.classes)))
        scores = np.empty((len(self.importances), len(self.sizes), data.n_features))
        for place, size in enumerate(self.sizes):
            forest.grow(forest.size, size)
            votes[place], scores[:, place] = forest.votes[split.test], forest.sums / size
        tie_breaks = np.random.default_rng(split.seed).random(votes.shape[1:]) / 2
        outcome = Outcome((votes + tie_breaks).argmax(axis=2), scores)
        if not self.detailed:
            return outcome
        variances = tree_variance(forest.sums, forest.squares, forest.size)
        return outcome._replace(shares=votes / votes.sum(2, keepdims=True), variances=variances)

    def working_bytes(self, data: Dataset, jobs: int) -> int:
        ranks, values = 4 * data.n_samples * data.n_features, 16 * data.X.size
        shared = 0 if data in _ranked else ranks + values
        return shared + jobs * 220 * data.n_features + super().working_bytes(data, jobs)


def ranked(data: Dataset) -> RankedMatrix:
    """The data's ranks, worked out once in each process and kept as long as the data are."""
    with _ranking:
        if data not in _ranked:
            _ranked[data] = RankedMatrix.of(data.X, data.categorical, len(data.classes))
        return _ranked[data]
