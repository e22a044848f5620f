"""Arrays and DataFrames that are handed over in memory."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from stabkit import matrix
from stabkit.errors import StabkitError
from stabkit.tabular import features
from stabkit.tabular.identifiers import id_columns
from stabkit.tabular.table import Table
from stabkit.words import listing


def as_table(X: Any) -> Any:
    """Numbers as a matrix, and anything with words in it as a DataFrame."""
    if isinstance(X, pd.DataFrame):
        return X
    if not matrix.is_sparse(X):
        try:
            X = np.asanyarray(X)
        except ValueError as error:
            raise StabkitError("the rows of X differ in length") from error
    if X.ndim == 2 and X.dtype.kind in "OUS":
        return pd.DataFrame(X).add_prefix("x")
    return matrix.as_matrix(X)


def frame_features(frame: pd.DataFrame, categorical: Collection[str]) -> features.Features:
    """A frame's features, under the rules for a file's: words are categories and IDs are not."""
    table = Table.from_frame(frame, "X")
    ids = [j for j in id_columns(table, guess=False) if table.names[j] not in categorical]
    if ids:
        table = table.noting(f"Not features, since they are IDs: {listing(table.names[ids])}.")
    return features.extract(table.set_aside(ids), categorical)


def aligned(other: Any, index: pd.Index, what: str) -> Any:
    """`other` in the order of `index`, if both name their samples. Otherwise order is trusted."""
    if not isinstance(other, pd.Series | pd.DataFrame) or other.index.equals(index):
        return other
    if is_default(index) or is_default(other.index):
        return other
    if not other.index.is_unique:
        repeated = listing(other.index[other.index.duplicated()].unique())
        raise StabkitError(f"{what} cannot be matched to X, since its index repeats {repeated}")
    if len(absent := index[~index.isin(other.index)]):
        raise StabkitError(f"the index of {what} lacks {listing(absent)}, which are rows of X")
    return other.loc[index]


def is_default(index: pd.Index) -> bool:
    """Whether an index only counts the rows."""
    return index.name is None and index.equals(pd.RangeIndex(len(index)))
