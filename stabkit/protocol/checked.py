"""A data set with its checked design, which draws the splits and makes the learners."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import numpy as np

from stabkit import options
from stabkit._base.errors import StabkitError
from stabkit._base.words import Note, counted, quoted, spell
from stabkit.checks.factors import crossed, firsts
from stabkit.checks.review import review
from stabkit.dataset import Dataset, Stated
from stabkit.forest.bootstrap import Structure
from stabkit.learners import Learner, TreeLearner
from stabkit.options import (
    METHODS,
    Column,
    Estimator,
    Flag,
    Names,
    Whole,
    Wholes,
)
from stabkit.resampling import Design, Split

_FEWEST_UNITS = 7
# A stratum is a cohort if it could be a study of its own.
_COHORT_UNITS = 30
_COHORT_CASES = 10  # in each of two classes, or with the event
_MOST_COHORTS = 20
_IN_COHORTS = 0.8  # of all samples
_SPANNING = 0.02  # of the patients may lie in several cohorts, as a stray copy does


class DesignOptions(TypedDict, total=False):
    """The arguments of `Protocol.of` after the seed."""

    mtry: Whole | None
    stratify: Flag
    balance: Flag
    group: Column | None
    strata: Column | None
    preprocess: Estimator | str | None
    covariates: Names | None


@dataclass(frozen=True)
class Protocol:
    """A data set with the choices that every fit on it shares. `Protocol.of` makes one.

    `group`, `strata` and `covariates` are the names of columns in `data.sheet`, whether they were
    given or found. `design.groups` also joins rows that are copies of each other, and `copies`
    counts those. `warnings` say what the checks decided unasked, and what they doubt.
    """

    data: Dataset
    design: Design
    mtry: int | None
    balance: bool
    group: str | None
    strata: str | None
    preprocess: Estimator | None
    covariates: tuple[str, ...]
    copies: int = 0
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        data: Dataset,
        seed: Whole = 0,
        mtry: Whole | None = None,
        stratify: Flag = False,
        balance: Flag = False,
        group: Column | None = None,
        strata: Column | None = None,
        preprocess: Estimator | str | None = None,
        covariates: Names | None = None,
    ) -> "Protocol":
        """Check the design, and find the patients and the batches where none are given.

        The result's `data` are on their final scale, and lack the design's columns, what gives the
        outcome away, and constant features. Their `notes` say what was done.

        Args:
            data: The samples, from `stabkit.load`, `read` or `Dataset`.
            seed: The source of all randomness.
            mtry: How many features a forest's node is offered. The default is their square root.
            stratify: Give every test set the classes in proportion.
            balance: Draw the classes equally for each tree.
            group: The patient of each sample, as a column's name or as values; or "none".
            strata: The batch or site of each sample, likewise.
            preprocess: A scikit-learn transformer, or its "module:name", to refit in each split.
            covariates: Further columns to keep out of the features.
        """
        if not isinstance(data, Dataset):
            found = type(data).__name__
            raise StabkitError(f"data is a {found}; use stabkit.load, read or Dataset to make it")
        if not data.has_outcome:
            raise StabkitError(f"{data.name} has no outcome to learn; give it one")
        found = review(data, group, strata, covariates)
        added = [note for note in found.data.notes if note not in data.notes]
        added = [note for note in added if _is_unasked(note, data.stated)]
        data = found.data
        design = Design(
            data.codes,
            int(options.parse("seed", seed)),
            found.groups,
            found.batches,
            options.parse("stratify", stratify),
            bins=data.outcome.bins(data.codes),
        )
        protocol = cls(
            data,
            design,
            mtry=_mtry(mtry, data.n_features),
            balance=options.parse("balance", balance),
            group=found.group,
            strata=found.strata,
            preprocess=_transformer(preprocess),
            covariates=found.covariates,
            copies=found.copies,
            warnings=tuple(added),
        )
        protocol._check()
        return protocol

    def splits(self, count: Whole) -> list[Split]:
        """The random splits of `stabkit.run`, each of which tests a tenth of the samples.

        Args:
            count: K, the number of splits. Raising it leaves the earlier ones as they were.
        """
        return self.design.holdouts(options.parse("splits", count))

    def folds(self, count: Whole, rows: np.ndarray | None = None, repeat: int = 0) -> list[Split]:
        """The stratified folds of a cross-validation. A group is never divided.

        Args:
            count: The number of folds.
            rows: The rows to deal out. The default is all of them.
            repeat: Each number deals the rows afresh.
        """
        count = options.whole_number("folds", count, least=2)
        design = self.design
        rows = np.arange(self.data.n_samples) if rows is None else rows
        for code, name in enumerate(self.data.classes):
            if (found := len(set(design.units[rows][design.codes[rows] == code]))) < count:
                raise StabkitError(
                    f"class {quoted(name)} has {counted(found, self._unit)}, "
                    f"too few to split {count} ways"
                )
        folds = design.folds(count, rows, repeat)
        if any(len(set(design.codes[each.test])) < len(self.data.classes) for each in folds):
            raise StabkitError(f"a fold of whole {self._unit}s lacks a class; try another --seed")
        return folds

    def learner(
        self,
        method: str | Estimator | Learner = "forest",
        trees: Wholes = (10, 100, 1000),
        importance: Names = "permutation",
        detailed: bool = False,
        name: str | None = None,
    ) -> Learner:
        """What `stabkit.run` fits on each split. Give its `fit` this protocol's `data`.

        Args:
            method: A built-in method's name, or a scikit-learn estimator.
            trees: The numbers of trees at which predictions and importances are recorded.
            importance: One or more importances. An estimator has only its own.
            detailed: Also record each class's share of the vote, and the variance between trees.
            name: What error messages call an estimator.
        """
        sizes = options.parse("trees", trees)
        importances = options.parse("importance", importance)
        if isinstance(method, Learner):
            return self.prepared(method)
        if isinstance(method, Estimator) and not isinstance(method, type):
            from stabkit.estimators import EstimatorLearner  # scikit-learn is slow to import

            # Only a response of numbers is centred within strata.
            strata = None if self.design.bins is None else self.design.strata
            name = name or type(method).__name__
            return self.prepared(EstimatorLearner(name, method, sizes, strata))
        return self.trees(options.choice("method", method, METHODS), sizes, importances, detailed)

    def trees(
        self, method: str, sizes: Sequence[int], importances: Sequence[str], detailed: bool = False
    ) -> Learner:
        """`learner` for a built-in method, with arguments that need no checking."""
        return self.prepared(self.bare_trees(method, sizes, importances, detailed))

    def bare_trees(
        self, method: str, sizes: Sequence[int], importances: Sequence[str], detailed: bool = False
    ) -> TreeLearner:
        """`trees` before it is `prepared`."""
        shared = (self.data.n_features, self.mtry, self.structure)
        return TreeLearner(method, sizes, importances, *shared, detailed)

    def prepared(self, learner: Learner) -> Learner:
        """`learner`, behind the preprocessing if there is any."""
        if self.preprocess is None:
            return learner
        from stabkit.estimators import Preprocessed

        return Preprocessed(learner, self.preprocess)

    def preprocessed(self, split: Split) -> tuple[Dataset, np.ndarray]:
        """The data as a learner sees them in one split, and the column that each feature was."""
        if self.preprocess is None:
            return self.data, np.arange(self.data.n_features)
        from stabkit.estimators import transform

        return transform(self.preprocess, self.data, split)

    @property
    def structure(self) -> Structure:
        """What each tree's bootstrap must respect."""
        return Structure(self.design.groups, self.design.strata, self.balance)

    @cached_property
    def batch_names(self) -> tuple[str, ...]:
        """The name of each code in `design.strata`."""
        if self.design.strata is None:
            return ()
        return tuple(map(spell, self.data.sheet[self.strata].iloc[firsts(self.design.strata)]))

    @cached_property
    def cohorts(self) -> tuple[int, ...]:
        """The strata that are large enough to stand alone, if the study consists of a few such."""
        design = self.design
        if design.strata is None:
            return ()
        sizes = np.bincount(design.strata)
        large = np.flatnonzero(sizes >= _COHORT_UNITS).tolist()
        found = [code for code in large if self._stands_alone(design.strata == code)]
        spanning = crossed(design.units, design.strata).max() + 1 - design.n_units
        are_apart = spanning <= _SPANNING * design.n_units
        hold_most = sizes[found].sum() >= _IN_COHORTS * sizes.sum()
        return tuple(found) if 2 <= len(found) <= _MOST_COHORTS and are_apart and hold_most else ()

    def settings(self) -> dict[str, object]:
        """The choices, as JSON values."""
        step = None if self.preprocess is None else " ".join(repr(self.preprocess).split())
        return {
            "mtry": self.mtry,
            "stratify": self.design.stratify,
            "balance": self.balance,
            "group": self.group,
            "strata": self.strata,
            "preprocess": step,
        }

    @property
    def _unit(self) -> str:
        return "sample" if self.group is None else f"{quoted(self.group)} group"

    def _stands_alone(self, rows: np.ndarray) -> bool:
        units = self.design.units[rows]
        codes = self.data.codes[rows]
        if len(np.unique(units)) < _COHORT_UNITS:
            return False
        codes = codes[firsts(crossed(units, codes))]
        if self.data.classes:
            return bool((np.bincount(codes) >= _COHORT_CASES).sum() >= 2)
        if self.data.outcome.kind == "survival":
            return bool(self.data.outcome.labels(codes)["event"].sum() >= _COHORT_CASES)
        return bool(np.ptp(codes))

    def _check(self) -> None:
        data = self.data
        units = self.design.units
        if shortage := data.outcome.shortage(data.codes[firsts(crossed(units, data.codes))]):
            raise StabkitError(shortage)
        if self.balance and not data.classes:
            raise StabkitError("--balance draws classes equally, but this outcome has none")
        if self.design.n_units < _FEWEST_UNITS and not data.classes:
            raise StabkitError(
                f"there are only {counted(self.design.n_units, self._unit)}, and a regression tree "
                f"needs {_FEWEST_UNITS} to be split and tested"
            )
        for code, name in enumerate(data.classes):
            if len(np.unique(units[data.codes == code])) < 2:
                raise StabkitError(
                    f"class {quoted(name)} lies in a single {self._unit}, so no split can both "
                    "learn and test it; leave it out with --classes, or if its samples are "
                    "independent, pass --group none"
                )


def _is_unasked(note: str, stated: Stated) -> bool:
    """A doubt, or a decision that neither the user nor the catalog made."""
    if not isinstance(note, Note) or note.columns in [(stated.group,), (stated.strata,)]:
        return False
    return note.topic == "warning" or (note.topic != "outcome" and bool(note.undo))


def _mtry(given: Whole | None, n_features: int) -> int | None:
    return None if options.is_unset(given) else options.whole_number("mtry", given, 1, n_features)


def _transformer(given: Estimator | str | None) -> Estimator | None:
    if given is None or options.is_unset(given):
        return None
    from stabkit.estimators import find_estimator

    return find_estimator(given)
