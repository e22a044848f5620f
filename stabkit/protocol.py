"""A data set together with the checked choices that every run on it shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stabkit import options
from stabkit.dataset import Dataset
from stabkit.errors import StabkitError
from stabkit.forest.bootstrap import Structure
from stabkit.learners import Learner
from stabkit.learners.trees import TreeLearner
from stabkit.options import is_unset
from stabkit.resampling import Design
from stabkit.words import quoted


@dataclass(frozen=True)
class Protocol:
    """`group`, `strata` and `covariates` are the names of columns in `data.sheet`."""

    data: Dataset
    design: Design
    mtry: int | None
    balance: bool
    group: str | None
    strata: str | None
    preprocess: Any
    covariates: tuple[str, ...]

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
        design = Design(data.codes, seed, groups, batches, options.flag("stratify", stratify))
        _check_design(data, design, group, strata)
        mtry = None if is_unset(mtry) else options.whole_number("mtry", mtry, most=data.n_features)
        balance, preprocess = options.flag("balance", balance), _transformer(preprocess)
        return cls(data, design, mtry, balance, group, strata, preprocess, tuple(covariates))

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
    elif np.shape(given) == (data.n_samples,):
        data, name = data.replace(sheet=data.sheet.assign(**{role: list(given)})), role
    else:
        raise StabkitError(f"{role} needs a column's name, or a value for each of the samples")
    column = data.sheet[name]
    # As with labels, case and outer spaces make no difference.
    words = column.astype(str).str.strip().str.casefold()
    if (blank := column.isna() | (words == "")).any():
        sample = quoted(data.sample_ids[int(np.argmax(blank))])
        raise StabkitError(f"{role} column {quoted(name)} is empty for sample {sample}; fill it in")
    return data, name, pd.factorize(words)[0]


def _check_design(data: Dataset, design: Design, group: str | None, strata: str | None) -> None:
    for code, name in enumerate(data.classes):
        if group and len(np.unique(design.units[data.codes == code])) < 2:
            raise StabkitError(
                f"class {quoted(name)} lies in a single group of {quoted(group)}, so no split "
                "can both learn and test it; check the --group column"
            )
    if strata and (pd.Series(data.codes).groupby(design.strata).nunique() < 2).all():
        raise StabkitError(
            f"the label coincides with {quoted(strata)}: each of its values has a single class, "
            "so no analysis can tell the two apart. It takes a batch with several classes"
        )
