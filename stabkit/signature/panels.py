"""The whole choice of a signature as a learner, so that it can be repeated on any split."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stabkit._base import limits, matrix
from stabkit._base.cache import digest
from stabkit._base.errors import StabkitError
from stabkit._base.words import find_name, quoted, suggestion
from stabkit.adjustment.adjusted_test import rank_test
from stabkit.adjustment.covariates import read
from stabkit.dataset import Dataset
from stabkit.forest import KERNEL_VERSION
from stabkit.learners import Fit, Learner, ranked
from stabkit.protocol import Protocol
from stabkit.ranking import ranking
from stabkit.resampling import Split
from stabkit.signature import candidates
from stabkit.signature.candidates import USUAL_SIZE, Candidates, inner_folds
from stabkit.signature.lesson import Fitted, Lesson
from stabkit.signature.links import link_of

PANEL_VERSION = 7  # part of the cache key
SIZES = (1, 2, 3, 4, 5, 7, 10, 15, 25, 50, 100, 200)  # that the rule chooses among
SCREEN = 500  # the least number of features, by the rank test, that a panel is picked from
_WIDEST_SCREEN = 2000


class Rule(NamedTuple):
    """How the signature's features are chosen: by "rule" or "size", or as "trusted" or "named"."""

    name: str
    sizes: tuple[int, ...] = (limits.MAX_PANEL,)
    names: tuple[str, ...] = ()
    bar: float = -np.inf  # the least rank statistic
    model: str = "auto"

    @property
    def stepwise(self) -> bool:
        """Whether the model picks its features, or is given them."""
        return self.name in ("rule", "size")


class WithCovariates(NamedTuple):
    """The covariates' model, and the one whose further features are the signature's points."""

    lesson: Lesson  # on the covariates alone
    alone: Fitted
    both: Fitted
    alone_scores: np.ndarray  # of the test rows
    both_scores: np.ndarray


def rule_for(data: Dataset, panel: int | str | tuple[str, ...] | None, model: str = "auto") -> Rule:
    """What `--panel` and `--model` ask for, checked against the data."""
    if panel is None:
        most = min(data.n_features, data.n_samples)
        sizes = [size for size in SIZES if size <= max(most, USUAL_SIZE)]
        return Rule("rule", tuple(sorted({min(s, data.n_features) for s in sizes})), model=model)
    if isinstance(panel, str):
        return Rule("trusted", model=model)
    if isinstance(panel, int):
        if panel > data.n_features:
            raise StabkitError(f"--panel {panel} is more than the {data.n_features:,} features")
        return Rule("size", (panel,), model=model)
    names: dict[str, None] = {}
    for name in panel:
        columns = find_name(name, data.feature_names) or find_name(name, data.symbols or ())
        if not columns:
            advice = suggestion(name, [*data.feature_names, *filter(None, data.symbols or ())])
            raise StabkitError(
                f"--panel: {data.name} has no feature {quoted(name)} that varies; {advice}"
            )
        names |= dict.fromkeys(data.feature_names[column] for column in columns)
    return Rule("named", names=tuple(names), model=model)


class SignaturePanel(Learner):
    """Its shares are the test rows' linear scores, and its scores the features' importances.

    With `covariates`, two more sets of shares follow: of those alone, and of both together.
    """

    importances = ("own",)

    def __init__(self, protocol: Protocol, rule: Rule, covariates: Dataset | None = None) -> None:
        self.rule = rule
        self.design = design = protocol.design
        self.covariates = covariates
        # Trust allows for the covariates. Any other panel is the features' own best.
        allowed_for = protocol.covariates if rule.name == "trusted" else ()
        self._allowed_for = read(protocol.data.sheet, allowed_for)
        versions = (PANEL_VERSION, KERNEL_VERSION)
        given = (tuple(rule), covariates and covariates.fingerprint, protocol.data.outcome.case)
        key = digest("signature", versions, given, design.seed, design.groups, design.strata)
        self.key = None if rule.names else key  # the data's fingerprint does not see the names

    def prepare(self, data: Dataset, jobs: int) -> None:
        ranked(data, jobs)

    def fit(self, data: Dataset, split: Split) -> Fit:
        lesson = Lesson(data, self.design, link_of(data), split)
        fitted, held_out = self.choose(lesson)
        scores = [lesson.scores(fitted)]
        if self.covariates:
            clinical = self.with_covariates(lesson, held_out, scores[0])
            scores += [clinical.alone_scores, clinical.both_scores]
        importances = np.zeros(data.n_features)
        importances[fitted.columns] = np.maximum(fitted.importances, 1e-30)
        return as_fit(importances, scores)

    def choose(self, lesson: Lesson, panel: np.ndarray | None = None) -> tuple[Fitted, np.ndarray]:
        """The calibrated model, and its training rows' held-out scores.

        `panel` are the features for all the training rows, if those are known.
        """
        rule = self.rule
        pools = self._pools(lesson)
        found = Candidates(lesson, pools if panel is None else [panel, *pools[1:]], rule.stepwise)
        linear = candidates.best_size(found.linear(rule.sizes))
        if rule.model == "linear" or (rule.model == "auto" and not found.beatable(linear)):
            return found.fit(linear)
        sizes = (None, USUAL_SIZE) if rule.name == "rule" else rule.sizes
        forest = candidates.best_forest(found.forests(sizes))
        chosen = forest if rule.model == "forest" else found.better(linear, forest)
        fitted, held_out = found.fit(chosen)
        # In a very small study no split of a tree has five patients on each side.
        return (fitted, held_out) if len(fitted.columns) else found.fit(linear)

    def with_covariates(
        self, lesson: Lesson, held_out: np.ndarray, tested: np.ndarray
    ) -> WithCovariates:
        """From the signature's scores for the training rows and the test rows.

        The joint model sees each training row's held-out score, so that the features get no unfair
        lead over the covariates (Tibshirani and Efron 2002).
        """
        assert self.covariates is not None
        scores = np.zeros((lesson.data.n_samples, lesson.link.n_scores))
        scores[lesson.split.train] = held_out
        scores[lesson.split.test] = tested
        points = np.column_stack(list(lesson.link.points(scores).values()))
        alone = replace(lesson, data=self.covariates)
        joined = self.covariates.replace(X=matrix.append_columns(self.covariates.X, points))
        both = replace(lesson, data=joined)
        first = _on_every_feature(alone, straight=())
        second = _on_every_feature(both, range(self.covariates.n_features, joined.n_features))
        return WithCovariates(alone, first, second, alone.scores(first), both.scores(second))

    def _pools(self, lesson: Lesson) -> list[np.ndarray]:
        """The features that are offered to the lesson, and to each of its inner folds."""
        subsets = [each.split.train for each in (lesson, *inner_folds(lesson))]
        if self.rule.names:
            return [_named(lesson.data, self.rule.names)] * len(subsets)
        statistics = rank_test(lesson.data, lesson.design, self._allowed_for).among(subsets)
        if self.rule.stepwise:
            counts = [screen_for(len(lesson.split.train))] * len(statistics)
        else:
            counts = np.clip((statistics >= self.rule.bar).sum(axis=1), 1, limits.MAX_PANEL)
        seed = lesson.split.seed
        return [best_first(own, n, seed) for own, n in zip(statistics, counts, strict=True)]


def screen_for(n_samples: int) -> int:
    """How many features a panel is picked from. A large study can tell more weak ones apart."""
    return min(max(n_samples, SCREEN), _WIDEST_SCREEN)


def best_first(scores: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The best columns, by falling score. Ties break at random: column order would look stable."""
    return ranking(scores, np.random.default_rng(seed).random(len(scores)), count)


def as_fit(importances: np.ndarray, shares: Sequence[np.ndarray]) -> Fit:
    """What the engine keeps. Its predictions are floats, so that the shares keep their digits."""
    stacked = np.array(shares, float)
    return Fit(stacked[:, :, 0], importances[None, None], stacked)


def in_order(lesson: Lesson, order: np.ndarray, straight: Sequence[int] = ()) -> Candidates:
    """The candidates that take their features in one order, whatever the inner fold."""
    return Candidates(lesson, [order] * (1 + len(inner_folds(lesson))), straight=straight)


def _on_every_feature(lesson: Lesson, straight: Sequence[int]) -> Fitted:
    found = in_order(lesson, np.arange(lesson.data.n_features), straight)
    return found.fit(*found.linear([lesson.data.n_features]))[0]


def _named(data: Dataset, names: Sequence[str]) -> np.ndarray:
    """Those that the user's preprocessing has kept."""
    kept = [data.feature_names.index(name) for name in names if name in data.feature_names]
    if not kept:
        raise StabkitError("--preprocess drops every feature that --panel names")
    return np.array(kept)
