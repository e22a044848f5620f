"""Learners that select s features on a split's training rows, and predict from those alone."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn import __version__ as sklearn_version
from sklearn.linear_model import LogisticRegression, lars_path
from sklearn.preprocessing import StandardScaler

from stabkit._base import matrix
from stabkit._base.cache import digest
from stabkit.advice.univariate import associate
from stabkit.dataset import Dataset
from stabkit.learners import Fit, Learner, Split, TreeLearner
from stabkit.protocol import Protocol

PANEL_VERSION = 2  # part of the cache key
RANKING_TREES = 30  # few, because each of them scores every feature at every node
MODEL_TREES = 300  # a share of the vote then has a standard error of at most 0.03
LASSO_SCREEN = 2000  # the features, by univariate rank, that the lasso may choose among


def even_weights(codes: np.ndarray, strata: np.ndarray | None) -> np.ndarray:
    """Weights under which each stratum holds its classes equally, and so predicts nothing."""
    strata = np.zeros_like(codes) if strata is None else strata
    sizes = np.zeros((strata.max() + 1, codes.max() + 1))
    np.add.at(sizes, (strata, codes), 1)
    rarest = np.where(sizes > 0, sizes, len(codes)).min(axis=1) * ((sizes > 0).sum(axis=1) > 1)
    return rarest[strata] / sizes[strata, codes]


class Panel(Learner):
    """Its sizes are panel sizes. The model is a ridge logistic regression, unless overridden."""

    importances = ("own",)

    def __init__(self, protocol: Protocol, sizes: Sequence[int]) -> None:
        self.sizes, self.design, self.mtry = tuple(sizes), protocol.design, protocol.mtry
        self.structure = protocol.structure._replace(balance=True)
        ranking = self._forest(protocol.data, RANKING_TREES, ["expected"], self.mtry)
        facts = (PANEL_VERSION, sklearn_version, type(self).__name__, self.sizes)
        self.key = digest(*facts, ranking.key)

    @abstractmethod
    def score(self, data: Dataset, split: Split) -> np.ndarray:
        """Each feature's merit. One with none is never in a panel."""

    def fit(self, data: Dataset, split: Split) -> Fit:
        scores = self.score(data, split)
        ranking = _best_first(scores, split.seed)[: max(1, np.count_nonzero(scores > 0))]
        shares = [self.predict(data.take(columns=ranking[:s]), split) for s in self.sizes]
        return Fit(None, scores[None, None], np.array(shares))

    def predict(self, panel: Dataset, split: Split) -> np.ndarray:
        """(test rows, classes) probabilities."""
        X, codes = _standardised(_one_hot(panel), split.train), split.codes[split.train]
        shares = np.zeros((len(split.test), len(panel.classes)))
        if len(set(codes)) < 2:
            shares[:, codes[0]] = 1
            return shares
        model = LogisticRegression(solver="newton-cholesky")
        model.fit(X[split.train], codes, sample_weight=self._weights(split))
        shares[:, model.classes_] = model.predict_proba(X[split.test])
        return shares

    def _weights(self, split: Split) -> np.ndarray:
        strata = None if self.design.strata is None else self.design.strata[split.train]
        return np.maximum(even_weights(split.codes[split.train], strata), 1e-6)

    def _univariate(self, data: Dataset, split: Split) -> np.ndarray:
        p = associate(data, replace(self.design, codes=split.codes), split.train).p
        return -np.log(np.maximum(p, 1e-300))

    def _forest(
        self, data: Dataset, size: int, importances: list[str], mtry: int | None
    ) -> TreeLearner:
        shared = (data.n_features, mtry, self.structure)
        return TreeLearner("forest", [size], importances, *shared, detailed=True)


class ForestPanel(Panel):
    """Ranked by expected credit, and predicted by a forest."""

    def score(self, data: Dataset, split: Split) -> np.ndarray:
        scores = self._forest(data, RANKING_TREES, ["expected"], self.mtry).fit(data, split).scores
        assert scores is not None
        return scores[0, 0]

    def predict(self, panel: Dataset, split: Split) -> np.ndarray:
        shares = self._forest(panel, MODEL_TREES, [], None).fit(panel, split).shares
        assert shares is not None
        return shares[0]


class UnivariatePanel(Panel):
    """Ranked by the rank test."""

    def score(self, data: Dataset, split: Split) -> np.ndarray:
        return self._univariate(data, split)


class LassoPanel(Panel):
    """Ranked by order of entry into the lasso path of each class's indicator."""

    def __init__(self, protocol: Protocol, sizes: Sequence[int]) -> None:
        super().__init__(protocol, sizes)
        self.key = digest(self.key, LASSO_SCREEN)

    def score(self, data: Dataset, split: Split) -> np.ndarray:
        screened = data.n_features > LASSO_SCREEN
        merits = self._univariate(data, split) if screened else np.zeros(data.n_features)
        # Shuffled even with no screen: of equal columns, the path takes the first.
        columns = _best_first(merits, split.seed)[:LASSO_SCREEN]
        X = _standardised(matrix.dense(data.X[:, columns]), split.train)[split.train]
        weights, scores = self._weights(split), np.zeros(data.n_features)
        root = np.sqrt(weights)
        X = (X - np.average(X, axis=0, weights=weights)) * root[:, None]
        for code in range(len(data.classes) if len(data.classes) > 2 else 1):
            y = (split.codes[split.train] == code).astype(float)
            y = (y - np.average(y, weights=weights)) * root
            penalties, _, path = lars_path(X, y, method="lasso", max_iter=2 * self.sizes[-1])
            entered = ((path != 0) * np.r_[penalties[0], penalties[:-1]]).max(axis=1)
            scores[columns] = np.maximum(scores[columns], entered)
        return scores


class WholePanel(Panel):
    """Every feature, as for the clinical covariates."""

    def score(self, data: Dataset, split: Split) -> np.ndarray:
        return np.ones(data.n_features)


def _best_first(scores: np.ndarray, seed: int) -> np.ndarray:
    """The columns by falling score. Ties break at random: column order would look stable."""
    tie_breaks = np.random.default_rng(seed).random(len(scores))
    return np.lexsort((tie_breaks, -scores))


def _one_hot(data: Dataset) -> np.ndarray:
    X = matrix.dense(data.X)
    levels = [X[:, [j]] == np.arange(len(names)) for j, names in data.categories.items()]
    return np.hstack([X[:, ~data.categorical], *levels], dtype=float)


def _standardised(X: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Scaled by the training rows, with their mean in place of a missing value."""
    X = np.where(np.isnan(X[train]).all(axis=0), 0, X).astype(float)
    return np.nan_to_num(StandardScaler().fit(X[train]).transform(X))
