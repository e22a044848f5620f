"""Which columns name samples. An ID among the features would be learnt: IDs often follow class."""

import re

import numpy as np

from stabkit._base.words import MISSING, fold, is_date, is_dressed_number
from stabkit.tabular.table import Table

_UNNAMED = re.compile(r"|unnamed: \d+(\.\d+)?|\.\.\.\d+|index|level_0|row[ _.]?(names?|numbers?)?")
_ID_NAME = re.compile(
    r"#? ?((sample|patient|subject|participant|specimen|donor|individual|animal|mouse|array)s?"
    r"([ _.#-]*(ids?|identifier|no|nr|num|number|name|code|barcode|))\.?"
    r"|(case|record|study|cell|person)[ _.-]?(id|no|nr|number)"
    r"|(.*[ _.-])?(id|barcode|accession)|id[ _.-]\D+|identifier|iid|fid|eid|mrn|no\.|nr\.?|#)"
)
_LEADING_ID_NAMES = ("case", "key", "name", "number", "record")
_LONG_RUN = 12  # fewer rising numbers than this can be a small table's real values
_MOST_TEXT_COLUMNS = 20  # of a table full of words, only so many at each end are tried as IDs


def is_unnamed(name: str) -> bool:
    """Whether `name` is what pandas or R calls row names that had no heading."""
    return bool(_UNNAMED.fullmatch(fold(name)))


def is_id_name(name: str) -> bool:
    return is_unnamed(name) or bool(_ID_NAME.fullmatch(fold(name)))


def is_row_number(table: Table, column: int) -> bool:
    """Whether a column is only the index that pandas or R wrote."""
    return is_unnamed(table.names[column]) and whole_numbers(table, column) is not None


def whole_numbers(table: Table, column: int) -> np.ndarray | None:
    """A column's values, if every one is a whole number."""
    values = table.vocabulary.resolve(table.column(column))
    return values if np.isfinite(values).all() and (values == values.round()).all() else None


def is_distinct(texts: np.ndarray) -> bool:
    """Whether no two samples have the same text, and most have some."""
    present = [text.strip() for text in texts if fold(text) not in MISSING]
    return len(set(present)) == len(present) > len(texts) / 2


def id_columns(table: Table, guess: bool = True) -> list[int]:
    """The columns that identify samples or patients, the likeliest sample ID first.

    Without `guess`, a column of numbers needs the name of an ID as well.
    """
    worded = np.flatnonzero(table.text_counts() > len(table) / 2).tolist()
    ends = {*worded[:_MOST_TEXT_COLUMNS], *worded[-_MOST_TEXT_COLUMNS:]}
    found = {column for column in ends if _holds_names(table.texts(column))}
    for column, name in enumerate(table.names):
        named = is_id_name(name) if name else column == 0
        if named and (column in worded or _holds_codes(table, column)):
            found.add(column)
    if guess and len(table.names) > 1 and _starts_with_numbering(table):
        found.add(0)

    def unlikeliness(column: int) -> tuple[bool, bool, bool, int]:
        repeats = not is_distinct(table.texts(column))
        return repeats, is_row_number(table, column), not is_id_name(table.names[column]), column

    return sorted(found, key=unlikeliness)


def _holds_names(texts: np.ndarray) -> bool:
    measured = sum(is_date(text) or is_dressed_number(text) for text in texts[:100])
    return is_distinct(texts) and measured <= len(texts[:100]) / 2


def _holds_codes(table: Table, column: int) -> bool:
    """Under the name of an ID, anything but measurements, which are seldom whole."""
    values = table.vocabulary.resolve(table.column(column))
    values = values[np.isfinite(values)]
    return bool((values == values.round()).all()) or (column == 0 and (values >= 0).all())


def _starts_with_numbering(table: Table) -> bool:
    """Whether the first column is whole numbers that only rise, or are distinct and so named."""
    values = whole_numbers(table, 0)
    first, second = (fold(name).rstrip("0123456789") for name in table.names[:2])
    if values is None or first == second:  # g1 beside g2 is a feature like it
        return False
    if first in _LEADING_ID_NAMES:
        return len(set(values)) == len(values)
    return len(values) >= _LONG_RUN and bool((np.diff(values) > 0).all())
