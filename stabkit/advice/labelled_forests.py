"""The forests of the test of features: one under the real labels, and one under each shuffle."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from stabkit._base import matrix
from stabkit._base.cache import digest
from stabkit.adjustment.adjusted_test import AdjustedRankTest
from stabkit.advice.plan import Plan
from stabkit.dataset import Dataset
from stabkit.engine import Engine
from stabkit.forest.ensemble import tree_variance
from stabkit.learners import Fit, Summary, TreeLearner, new_forest, ranked
from stabkit.protocol import Protocol
from stabkit.rank_test import RankTest
from stabkit.resampling import Split

_HALF_CREDIT = 16  # the squared rank z that halves a credit; about where Bonferroni's bar lies


class _Labellings(NamedTuple):
    """The real labels, and then each shuffle."""

    splits: list[Split]
    residuals: dict[int, np.ndarray]  # with covariates: (contrasts, rows) for each split's seed
    squared_z: np.ndarray  # (labellings, features) the rank statistics


class Credit(NamedTuple):
    """Each feature's credit under the real labels."""

    heat: np.ndarray  # in the first round
    scores: np.ndarray  # over all the trees
    errors: np.ndarray  # of those, from the trees

    def past(self, cut: float) -> np.ndarray:
        """(2, features): the scores and errors, or 0 where the first round missed the cut."""
        return np.array([self.scores, self.errors]) * (self.heat >= cut)


class Forests:
    """One forest for each labelling. No tree is grown twice: a second round adds to the first."""

    def __init__(
        self, protocol: Protocol, engine: Engine, plan: Plan, ranks: RankTest, discounted: bool
    ) -> None:
        self._protocol = protocol
        self._engine = engine
        self.n_features = protocol.data.n_features
        if isinstance(ranks, AdjustedRankTest):
            self._splits, self._residuals, squared_z = _given_covariates(ranks, plan.shuffles)
        else:
            self._splits, self._residuals, squared_z = _within_blocks(ranks, plan.shuffles)
        self._discounts = (
            1 + squared_z / _HALF_CREDIT if discounted else np.ones((len(squared_z), 1))
        )
        further = plan.test_trees - plan.heat_trees
        self._trees = [plan.heat_trees, further] if further else [plan.heat_trees]  # in each round
        self._shuffled: list[dict[int, np.ndarray]] = [{} for _ in self._trees]  # by labelling
        self._real: dict[bytes, Credit] = {}  # by the features that are blank

    @property
    def has_two_rounds(self) -> bool:
        return len(self._trees) > 1

    def first_round(self, count: int) -> np.ndarray:
        """(shuffles, features): the credit under the first `count` shuffles."""
        return self._shuffled_credit(1 + np.arange(count), 0)

    def both_rounds(self, shuffles: np.ndarray) -> np.ndarray:
        """Likewise over all the trees, for some of the shuffles."""
        rounds = [self._shuffled_credit(1 + shuffles, stage) for stage in (0, 1)]
        return np.average(rounds, axis=0, weights=self._trees)

    def real(self, blank: np.ndarray) -> Credit:
        """With the features of a mask turned into noise."""
        if blank.tobytes() not in self._real:
            self._real[blank.tobytes()] = self._real_credit(blank)
        return self._real[blank.tobytes()]

    def _real_credit(self, blank: np.ndarray) -> Credit:
        data = self._protocol.data
        if blank.any():
            data = _blanked(data, blank, self._protocol.design.seed)
        fits = [self._fits(data, [0], stage)[0] for stage in range(len(self._trees))]
        discounts = self._discounts[0]
        rounds = [fit.scores[0] / discounts for fit in fits]  # rounded as a shuffle's, so ties hold
        variances = np.average([fit.variances[0] for fit in fits], axis=0, weights=self._trees)
        errors = np.sqrt(variances / sum(self._trees)) / discounts
        return Credit(rounds[0], np.average(rounds, axis=0, weights=self._trees), errors)

    def _shuffled_credit(self, labellings: np.ndarray, stage: int) -> np.ndarray:
        """(labellings, features) in one round."""
        grown = self._shuffled[stage]
        new = [k for k in labellings.tolist() if k not in grown]
        for k, fit in zip(new, self._fits(self._protocol.data, new, stage), strict=True):
            grown[k] = fit.scores[0] / self._discounts[k]
        return np.array([grown[k] for k in labellings.tolist()])

    def _fits(self, data: Dataset, labellings: list[int], stage: int) -> list[Summary]:
        protocol = self._protocol
        is_real = labellings == [0]
        trees = self._trees[stage]
        if self._residuals:
            forest: TreeLearner = _TreesOnResiduals(protocol, trees, self._residuals)
        else:
            forest = protocol.bare_trees("forest", [trees], ["expected"], detailed=is_real)
        learner = protocol.prepared(forest.after(sum(self._trees[:stage])))
        splits = [self._splits[k] for k in labellings]
        title = "real labels" if is_real else "label shuffles"
        return self._engine.fit(data, learner, splits, 1, title)


class _TreesOnResiduals(TreeLearner):
    """Regression trees on what the covariates leave of the labels, so that they earn no credit.

    Several classes have a residual each, and share the trees.
    """

    def __init__(self, protocol: Protocol, trees: int, residuals: Mapping[int, np.ndarray]) -> None:
        n_features = protocol.data.n_features
        super().__init__(
            "forest", [trees], ["expected"], n_features, protocol.mtry, protocol.structure
        )
        self._residuals = residuals
        self.key = digest(self.key, *residuals.values())

    def fit(self, data: Dataset, split: Split) -> Fit:
        contrasts = self._residuals[split.seed]
        trees = math.ceil(self.sizes[0] / len(contrasts))
        scores = np.zeros((1, data.n_features))
        variances = np.zeros_like(scores)
        for residuals in contrasts:
            forest = new_forest(
                ranked(data), residuals, self.recipe, split.seed, split.train, split.test
            )
            forest.grow(self.first, self.first + trees)
            scores += forest.sums / trees
            variances += tree_variance(forest.sums, forest.squares, trees) * len(contrasts)
        return Fit(None, scores[:, None], None, variances, self.sizes, self.importances, split.seed)


def _within_blocks(ranks: RankTest, shuffles: int) -> _Labellings:
    design = ranks.design
    splits = [design.everything()._replace(codes=design.tested_codes)]
    splits += [design.shuffled(k).everything() for k in range(shuffles)]
    return _Labellings(splits, {}, ranks.squared_z(np.array([split.codes for split in splits])))


def _given_covariates(ranks: AdjustedRankTest, shuffles: int) -> _Labellings:
    """Each labelling's residuals get one size, since the model fits the real one best."""
    observations = ranks.observations
    labellings = ranks.labellings(shuffles)
    first = ranks.design.everything()._replace(train=observations.rows)
    splits = []
    by_seed = {}
    for k, residuals in enumerate(ranks.residuals(labellings).transpose(2, 0, 1)):
        codes = first.codes.copy()
        codes[observations.rows] = observations.codes[labellings[k, observations.members]]
        splits.append(first._replace(codes=codes, seed=(first.seed + k) % 2**31))
        by_row = np.zeros((len(residuals), len(codes)))
        by_row[:, observations.rows] = residuals[:, observations.members] / (residuals.std() or 1)
        by_seed[splits[k].seed] = by_row
    return _Labellings(splits, by_seed, ranks.squared_z_under(labellings))


def _blanked(data: Dataset, mask: np.ndarray, seed: int) -> Dataset:
    """With some columns shuffled. Dropping them would raise the others' chance of being drawn."""
    rows = np.random.default_rng(seed).permutation(data.n_samples)
    columns = np.flatnonzero(mask)
    noise = matrix.dense(data.X[:, columns])[rows]
    return data.replace(X=matrix.set_columns(data.X.copy(), columns.tolist(), noise))
