"""Gene symbols for probe and gene IDs, from a table that lists both."""

import re
from collections.abc import Sequence
from typing import Any

from stabkit._base.errors import StabkitError
from stabkit._base.words import MISSING, counted, fold, listing
from stabkit.dataset import Dataset
from stabkit.io import formats
from stabkit.io.orientation import SYMBOL_NAME
from stabkit.io.request import Request
from stabkit.tabular.table import Table

_ENSEMBL_VERSION = re.compile(r"(?<=^ENS)([A-Z]*\d+)\.\d+")
_ID_COLUMNS = 4  # IDs come early; the later columns of a platform file are long descriptions


def annotate(data: Dataset, source: Any) -> Dataset:
    """`data` with a symbol for each feature, empty where the annotation has none."""
    table = formats.open_table(source, Request(decimal="point"), ragged=True)
    features = [_key(name) for name in data.feature_names]
    wanted = set(features)
    # The header is read as a row too, in case it is one.
    ids = [_column(table, column) for column in range(min(len(table.names), _ID_COLUMNS))]
    overlaps = [len(wanted.intersection(map(_key, texts))) for texts in ids]
    if not any(overlaps):
        raise StabkitError(
            f"--annotation: {table.source} lists none of the features "
            f"({listing(data.feature_names[:3])}) in its first columns"
        )
    best = overlaps.index(max(overlaps))
    known: dict[str, dict[str, None]] = {}
    for key, symbol in zip(ids[best], _column(table, _symbol_column(table, best)), strict=True):
        if fold(symbol) not in MISSING and symbol != "---":
            known.setdefault(_key(key), {})[symbol] = None
    symbols = tuple(" /// ".join(known.get(feature, ())) for feature in features)
    found = f"{sum(map(bool, symbols)):,} of {counted(len(symbols), 'feature')}"
    return data.replace(symbols=symbols).with_notes(f"{table.source} gives symbols for {found}.")


def _column(table: Table, column: int) -> Sequence[str]:
    return [text.strip() for text in (table.names[column], *table.texts(column))]


def _key(name: str) -> str:
    return _ENSEMBL_VERSION.sub(r"\1", name)


def _symbol_column(table: Table, id_column: int) -> int:
    others = [column for column, name in enumerate(table.names) if column != id_column and name]
    named = [column for column in others if SYMBOL_NAME.fullmatch(fold(table.names[column]))]
    if named:
        return min(named, key=lambda column: "symbol" not in fold(table.names[column]))
    if len(others) != 1:
        raise StabkitError(
            f"--annotation: {table.source} needs a column named 'symbol' beside its IDs; "
            f"it has {listing(table.names)}"
        )
    return others[0]
