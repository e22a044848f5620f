"""Signs that a result would mislead: leaks, IDs, and structure that the design leaves out."""

import re
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from stabkit._base import matrix
from stabkit._base.words import listing, quoted
from stabkit.advice.univariate import slabs
from stabkit.dataset import Dataset
from stabkit.protocol import Protocol

_LEAST_SAMPLES = 12  # with fewer, any column can separate the classes or count the rows
_GIVEAWAY = 0.98  # balanced accuracy of one column
_STRONG_TIE, _UNLIKELY = 0.3, 0.01  # Cramér's V and its p-value
_PERSON = re.compile("patient|subject|donor|individual|participant|animal|mouse", re.I)


def gather_cautions(protocol: Protocol, suspects: np.ndarray) -> list[str]:
    """Sentences for the verdict. `suspects` are the columns that predict the label best."""
    data, found = protocol.data, []
    if data.n_samples >= _LEAST_SAMPLES:
        if leaks := [column for column in suspects if _gives_label_away(data, column)]:
            found.append(
                f"Possible leak: the label can be read off {_names(data, leaks)} alone. If such a "
                "column is recorded after the outcome, or derived from it, --drop it."
            )
        if ids := list(_id_columns(data)):
            found.append(
                f"Possible ID among the features: {_names(data, ids)}. Trees learn row order and "
                "batches from such a column, so --drop it."
            )
    for name in data.sheet:
        if name not in (protocol.group, protocol.strata, *protocol.covariates):
            found += _sheet_cautions(protocol, str(name), data.sheet[name])
    return found


def _names(data: Dataset, columns: Collection[int]) -> str:
    return listing(data.feature_names[column] for column in columns)


def _gives_label_away(data: Dataset, column: int) -> bool:
    from sklearn.tree import DecisionTreeClassifier

    values = matrix.dense(data.X[:, [column]]).astype(float)
    levels = len(data.categories.get(column, ()))
    if levels > data.n_samples / 2:
        return False  # an ID, which fits any label
    ranks = pd.DataFrame(values).rank().to_numpy()
    X = np.c_[values == np.arange(levels), np.isnan(values)] if levels else ranks
    leaves = max(len(data.classes), levels)
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, class_weight="balanced", random_state=0)
    right = tree.fit(X, data.codes).predict(X) == data.codes
    return bool(np.mean(np.bincount(data.codes, right) / np.bincount(data.codes)) >= _GIVEAWAY)


def _id_columns(data: Dataset) -> Iterator[int]:
    """Whole numbers that never repeat, and count upward or leave few gaps; or lone levels."""
    for first, slab in slabs(data.X):
        whole = np.flatnonzero((slab == slab.round()).all(axis=0))
        values = slab[:, whole]
        distinct = (np.diff(np.sort(values, axis=0), axis=0) > 0).all(axis=0)
        counting = (np.diff(values, axis=0) > 0).all(axis=0)
        close = np.ptp(values, axis=0) < 1.25 * data.n_samples
        columns = first + whole[distinct & (counting | close)]
        yield from (int(column) for column in columns if column not in data.categories)
    yield from (j for j, levels in data.categories.items() if len(levels) > data.n_samples / 2)


def _sheet_cautions(protocol: Protocol, name: str, column: pd.Series) -> list[str]:
    known = column.notna().to_numpy()
    values, codes = column[known], protocol.data.codes[known]
    n_levels = values.nunique()
    if not protocol.group and _PERSON.search(name) and len(values) / 10 < n_levels < len(values):
        return [
            f"Samples share values of {quoted(name)}. If those are the same individual, the "
            "accuracy and p-values are too good: name the column with --group."
        ]
    numbers = pd.to_numeric(values, errors="coerce")
    if numbers.notna().all() and n_levels > 8:
        values = pd.qcut(numbers, 4, duplicates="drop")
    elif n_levels > len(values) / 3:
        return []
    counts = pd.crosstab(np.asarray(values), codes).to_numpy()
    if min(counts.shape) < 2:
        return []
    test = chi2_contingency(counts, correction=False)
    strength = np.sqrt(test.statistic / counts.sum() / (min(counts.shape) - 1))
    if strength < _STRONG_TIE or test.pvalue > _UNLIKELY:
        return []
    return [
        f"The unused sample-sheet column {quoted(name)} is strongly tied to the label (Cramér's V "
        f"{strength:.2f}), so features that follow it will look like finds. Name a batch or site "
        "with --strata, and a clinical variable with --covariates."
    ]
