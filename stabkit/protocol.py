"""A data set together with the checked choices that every run on it shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stabkit import copies, options
from stabkit.dataset import Dataset
from stabkit.errors import StabkitError
from stabkit.forest.bootstrap import Structure
from stabkit.learners import Learner
from stabkit.learners.trees import TreeLearner
from stabkit.options import is_unset
from stabkit.resampling import Design
from stabkit.words import counted, fold, quoted, spell


@dataclass(frozen=True)
class Protocol:
    """`group`, `strata` and `covariates` are the names of columns in `data.sheet`.

    `design.groups` joins the `group` column with rows that are copies of each other, so it can be
    set when `group` is not. `copied` holds (original, copy) for each row that was joined so.
    """

    data: Dataset
    design: Design
    mtry: int | None
    balance: bool
    group: str | None
    strata: str | None
    preprocess: Any
    covariates: tuple[str, ...]
    copied: tuple[tuple[int, int], ...] = ()

    @classmethod
    def of(
        cls,
        data: Dataset,
        seed: Any = 0,
        mtry: Any = None,
        stratify: Any = False,
        balance: Any = False,
        group: Any = None,
        strata: Any = None,
        preprocess: Any = None,
        covariates: Sequence[str] = (),
    ) -> "Protocol":
        """Check the settings, set the design's columns aside and drop constant features."""
        if not isinstance(data, Dataset):
            kind = type(data).__name__
            raise StabkitError(f"data is a {kind}; use stabkit.load, read or Dataset to make it")
        data, group, groups = _sheet_column(data, "group", group)
        data, strata, batches = _sheet_column(data, "strata", strata)
        data = data.set_aside(covariates).without_constants()
        seed = options.whole_number("seed", seed, least=0)
        groups, copied = _with_copies(data, groups)
        design = Design(data.codes, seed, groups, batches, options.flag("stratify", stratify))
        _check_design(data, design, group, strata)
        mtry = None if is_unset(mtry) else options.whole_number("mtry", mtry, most=data.n_features)
        balance, preprocess = options.flag("balance", balance), _transformer(preprocess)
        return cls(
            data, design, mtry, balance, group, strata, preprocess, tuple(covariates), copied
        )

    @property
    def copies(self) -> int:
        """How many rows repeat an earlier one, and are kept with it although no `group` says so."""
        return len(self.copied)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """Sentences on identical and nearly identical samples, each with what to do."""
        data, said = self.data, []
        if self.copied:
            said.append(
                f"Found {counted(self.copies, 'sample')} identical to an earlier one "
                f"({_pairs(data, self.copied)}). Copies were kept together as one group, so that "
                "no model is tested on a sample it has seen. If they are mistakes, remove them."
            )
        if torn := [(a, b) for a, b in self.copied if data.codes[a] != data.codes[b]]:
            said.append(
                f"Identical samples have different labels ({_pairs(data, torn)}). "
                "Correct the labels, or leave those samples out with --drop."
            )
        if near := copies.near_pairs(data.X, self.design.units):
            said.append(
                f"Some samples are nearly identical ({_pairs(data, near)}). If they are repeats of "
                "one specimen, the accuracy and p-values are too good: name a column that says "
                "which belong together with --group, or keep one of each."
            )
        return tuple(said)

    @property
    def structure(self) -> Structure:
        return Structure(self.design.groups, self.design.strata, self.balance)

    def trees(
        self, method: str, sizes: Sequence[int], importances: Sequence[str], detailed: bool = False
    ) -> Learner:
        """One of the built-in ensembles, under this protocol."""
        shared = (self.data.n_features, self.mtry, self.structure)
        return self.prepared(TreeLearner(method, sizes, importances, *shared, detailed))

    def prepared(self, learner: Learner) -> Learner:
        """`learner`, behind the preprocessing if there is any."""
        if self.preprocess is None:
            return learner
        from stabkit.learners.preprocessing import Preprocessed

        return Preprocessed(learner, self.preprocess)

    def settings(self) -> dict[str, Any]:
        """The choices, as JSON values."""
        return {
            "mtry": self.mtry,
            "stratify": self.design.stratify,
            "balance": self.balance,
            "group": self.group,
            "strata": self.strata,
            "preprocess": self.preprocess and " ".join(repr(self.preprocess).split()),
        }


def _transformer(given: Any) -> Any:
    if is_unset(given):
        return None
    from stabkit.learners.preprocessing import find_transformer

    return find_transformer(given)


def _sheet_column(data: Dataset, role: str, given: Any) -> tuple[Dataset, Any, Any]:
    """The data with a column in their sheet, its name and its codes; given by name or as values."""
    if is_unset(given):
        return data, None, None
    if np.ndim(given) == 0:
        data, name = data.set_aside([str(given)]), str(given)
    else:
        given, doubts = data.aligned(given, role)
        if np.shape(given) != (data.n_samples,):
            raise StabkitError(f"{role} needs a column's name, or a value for each of the samples")
        sheet = data.sheet.assign(**{role: list(given)})
        data, name = data.replace(sheet=sheet).with_notes(*doubts), role
    column = data.sheet[name]
    # As with labels, case and outer spaces make no difference.
    words = pd.Series([fold(spell(value)) for value in column])
    if (blank := words == "").any():
        sample = quoted(data.sample_ids[int(np.argmax(blank))])
        raise StabkitError(f"{role} column {quoted(name)} is empty for sample {sample}; fill it in")
    return data, name, pd.factorize(words)[0]


def _with_copies(
    data: Dataset, groups: np.ndarray | None
) -> tuple[np.ndarray | None, tuple[tuple[int, int], ...]]:
    """Groups that also hold copies together, and each (original, copy) that they did not before."""
    firsts = copies.originals(data.X)
    units = np.arange(data.n_samples) if groups is None else groups
    apart = np.flatnonzero(units != units[firsts])
    pairs = tuple(zip(firsts[apart].tolist(), apart.tolist(), strict=True))
    return copies.joined(units, firsts) if pairs else groups, pairs


def _pairs(data: Dataset, pairs: Sequence[tuple[int, int]]) -> str:
    shown = [" and ".join(quoted(data.sample_ids[row]) for row in pair) for pair in pairs[:2]]
    return "; ".join(shown + [counted(len(pairs) - 2, "more pair")] * (len(pairs) > 2))


def _check_design(data: Dataset, design: Design, group: str | None, strata: str | None) -> None:
    for code, name in enumerate(data.classes):
        if len(np.unique(design.units[data.codes == code])) < 2:
            of = quoted(group) if group else "identical samples"
            fix = "check the --group column" if group else "leave it out with --classes"
            raise StabkitError(
                f"class {quoted(name)} lies in a single group of {of}, so no split "
                f"can both learn and test it; {fix}"
            )
    if strata and (pd.Series(data.codes).groupby(design.strata).nunique() < 2).all():
        raise StabkitError(
            f"the label coincides with {quoted(strata)}: each of its values has a single class, "
            "so no analysis can tell the two apart. It takes a batch with several classes"
        )
