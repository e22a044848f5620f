"""Which rows train and which are scored."""

from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from stabkit import options
from stabkit._base.errors import StabkitError
from stabkit._base.words import counted, quoted
from stabkit.dataset import Dataset

_HOLDOUT_FOLDS = 3


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        return np.union1d(self.train, self.test)


def has_parts(data: Dataset) -> bool:
    """Whether the sheet's column `part` marks every row as "train" or "valid"."""
    return "part" in data.sheet and set(data.sheet["part"]) == {"train", "valid"}


def holdout(data: Dataset, group: str | None, seed: int) -> Fold:
    """The data's own training and validation rows, or else a stratified two thirds and a third."""
    if not has_parts(data):
        return cross_folds(data, np.arange(data.n_samples), _HOLDOUT_FOLDS, group, seed)[0]
    training = (data.sheet["part"] == "train").to_numpy()
    fold = Fold(np.flatnonzero(training), np.flatnonzero(~training))
    if any(len(set(data.codes[rows])) < 2 for rows in fold):
        raise StabkitError(f"{data.name}: both parts, train and valid, must hold both classes")
    return fold


def cross_folds(
    data: Dataset, rows: np.ndarray, count: int, group: str | None, seed: int
) -> list[Fold]:
    """`count` stratified folds of `rows`. Rows that share a value of `group` stay together."""
    count, codes = options.whole_number("folds", count, least=2), data.codes[rows]
    groups = _groups(data, group)[rows]
    unit = f"{quoted(group)} group" if group else "sample"
    for code, name in enumerate(data.classes):
        if (found := len(set(groups[codes == code]))) < count:
            raise StabkitError(
                f"class {quoted(name)} has {counted(found, unit)}, too few to split {count} ways"
            )
    splitter = (StratifiedGroupKFold if group else StratifiedKFold)(
        count, shuffle=True, random_state=seed
    )
    splits = splitter.split(rows, codes, groups if group else None)
    folds = [Fold(rows[train], rows[test]) for train, test in splits]
    if any(len(set(data.codes[fold.test])) < 2 for fold in folds):
        raise StabkitError(f"a fold of whole {unit}s lacks a class; try another --seed")
    return folds


def _groups(data: Dataset, group: str | None) -> np.ndarray:
    if not group:
        return np.arange(data.n_samples)
    codes, _ = data.sheet[group].factorize()
    if (codes < 0).any():
        raise StabkitError(f"sample {quoted(data.sample_ids[codes.argmin()])} has no {group}")
    return codes
