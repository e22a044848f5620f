"""Ridge regression on the features' ranks, built up one feature at a time.

One least-squares fit serves every outcome: of the classes as 0 and 1, the value, or the log-rank
scores. A feature enters as the normal score of its rank, read off its knots, so that neither skew
nor an outlier can sway the fit.
"""

from collections.abc import Sequence

import numpy as np

from stabkit.signature.forward import forward
from stabkit.signature.knots import Knots
from stabkit.signature.lesson import Fitted, Lesson
from stabkit.signature.models import Input, Linear, Term, read_all

PENALTIES = (0.03, 0.3, 1.0, 3.0, 10.0)  # beside terms of variance 1


class Ridge:
    """Some columns as standardised terms, on the scale of one lesson's training rows.

    The `straight` columns are not ranked. A pool is some of the columns, best first. If `stepwise`,
    each next feature is the one of the pool that adds most, and otherwise it is the next in line.
    """

    def __init__(
        self, lesson: Lesson, columns: np.ndarray, stepwise: bool, straight: Sequence[int] = ()
    ) -> None:
        self._lesson = lesson
        self._columns = columns
        self._stepwise = stepwise
        train = lesson.split.train
        values = lesson.values(columns)
        self._inputs = _inputs(values[train], lesson.data.categorical[columns])
        self._sources = columns[[each.feature for each in self._inputs]]
        given = read_all(self._inputs, values)
        self._knots = Knots.of(given[train], lesson.patients)
        self._fills = self._knots.middles
        self._ranked = ~np.isin(self._sources, straight)

        filled = np.where(np.isnan(given), self._fills, given)
        heights = np.where(self._ranked, self._knots.heights_of(filled), filled)
        self._centres = heights[train].mean(axis=0)
        spreads = heights[train].std(axis=0)
        self._usable = spreads > 1e-9 * (1 + np.abs(self._centres))
        self._spreads = np.where(self._usable, spreads, np.inf)
        self._terms = (heights - self._centres) / self._spreads

    def held_out(self, fold: Lesson, pool: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
        """(penalties, sizes, test rows, scores): what models of one fold give its test rows."""
        terms = self._terms_of(pool)
        order, parts = self._forward(fold, terms, np.array(PENALTIES), max(sizes))
        none = np.zeros((len(parts), 1, *parts.shape[2:]))
        totals = np.concatenate([none, parts.cumsum(axis=1)], axis=1)
        ends = [self._steps_for(terms[own], sizes) for own in order]
        return totals[np.arange(len(ends))[:, None], ends]

    def fit(self, pool: np.ndarray, penalty: float, size: int) -> Fitted:
        """The model of `size` features on all the training rows, not yet calibrated."""
        lesson = self._lesson
        terms = self._terms_of(pool)
        if not len(terms):
            return self._constant(pool[0])
        terms = terms[self._forward(lesson, terms, np.array([penalty]), size)[0][0]]
        terms = terms[: self._steps_for(terms, [size])[0]]
        X = lesson.within(self._terms[np.ix_(lesson.split.train, terms)])
        gram = X.T @ X / len(X) + penalty * np.eye(len(terms))
        weights = np.linalg.solve(gram, X.T @ lesson.targets / len(X))
        model = Linear([0.0] * weights.shape[1], list(map(self._term, terms, weights)))
        return Fitted.of(model, self._columns, np.abs(weights).sum(axis=1))

    def _terms_of(self, pool: np.ndarray) -> np.ndarray:
        places = np.full(self._lesson.data.n_features, -1)
        places[pool] = np.arange(len(pool))
        terms = np.flatnonzero(self._usable & (places[self._sources] >= 0))
        return terms[places[self._sources[terms]].argsort(kind="stable")]

    def _forward(
        self, fold: Lesson, terms: np.ndarray, penalties: np.ndarray, size: int
    ) -> tuple[np.ndarray, np.ndarray]:
        levels = len(terms) - len(np.unique(self._sources[terms]))  # beyond a category's first
        steps = min(size + levels, len(terms))
        X = self._terms[:, terms if self._stepwise else terms[:steps]]
        train = X[fold.split.train]
        test = X[fold.split.test] - train.mean(axis=0)
        return forward(fold.within(train), fold.targets, test, penalties, steps, self._stepwise)

    def _steps_for(self, terms: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
        """How many of the terms, in their order, belong to the first so many features."""
        firsts = np.sort(np.unique(self._sources[terms], return_index=True)[1])
        return np.r_[firsts, len(terms)][np.minimum(sizes, len(firsts))]

    def _term(self, term: int, weights: np.ndarray) -> Term:
        knots, heights = self._knots.curve(term)
        return Term(
            self._inputs[term]._replace(fill=float(self._fills[term])),
            knots.tolist() if self._ranked[term] else [],
            heights.tolist() if self._ranked[term] else [],
            float(self._centres[term]),
            (weights / self._spreads[term]).tolist(),
        )

    def _constant(self, column: int) -> Fitted:
        """A model that ignores its one feature, for a pool in which every feature is too rare."""
        zeros = [0.0] * self._lesson.link.n_scores
        model = Linear(zeros, [Term(Input(0, (), 0.0), [0.0], [0.0], 0.0, zeros)])
        return Fitted(model, np.array([column]), np.ones(1))


def _inputs(values: np.ndarray, categorical: np.ndarray) -> list[Input]:
    """One for a number, and one for each level of a category. Of two levels, one says all."""
    inputs = []
    for feature, own in enumerate(values.T):
        if not categorical[feature]:
            inputs.append(Input(feature, (), np.nan))
            continue
        levels = np.unique(own[~np.isnan(own)]).tolist()
        levels = levels if len(levels) > 2 else levels[1:]
        inputs += [Input(feature, [level], np.nan) for level in levels]
    return inputs
