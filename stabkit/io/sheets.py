"""Joining a sample sheet to a table: by ID, and by position only where there are no IDs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from stabkit.errors import StabkitError
from stabkit.io import formats, matching, orientation
from stabkit.io.request import Request
from stabkit.tabular import identifiers
from stabkit.tabular.table import Table, text_array
from stabkit.words import counted, find_name, fold, listing, number, quoted

_HEADER = -1


class _Ids(NamedTuple):
    """Possible sample IDs: a column, or the header."""

    texts: np.ndarray
    column: int
    name: str = ""
    is_index: bool = False


class _Match(NamedTuple):
    ours: _Ids
    theirs: _Ids
    rows: np.ndarray  # for each of our IDs, its place among theirs or -1
    spelling: matching.Spelling

    @property
    def found(self) -> int:
        return int((self.rows >= 0).sum())

    @property
    def merit(self) -> tuple[int, bool, int]:
        same_name = bool(self.ours.name) and fold(self.ours.name) == fold(self.theirs.name)
        return len(set(self.rows[self.rows >= 0])), same_name, len(set(self.theirs.texts))


def attach(table: Table, request: Request) -> Table:
    """`table` with its samples in rows, and the columns of `request.labels` in its sheet."""
    sheet = formats.open_sheet(request.labels, request)
    table = table.noting(*sheet.notes)
    ours, theirs = list(_table_ids(table, request)), list(_sheet_ids(sheet, request))
    if request.id not in (None, orientation.NO_ID) and not any(
        fold(ids.name) == fold(request.id) for ids in ours + theirs
    ):
        raise StabkitError(f"--id: neither file has a column {quoted(request.id)}")
    match = _best_match(ours, theirs, table.source)
    if match and match.found >= max(2, min(len(match.ours.texts), len(match.theirs.texts)) / 2):
        return _join_by_id(table, sheet, match, request)
    named = [ids for ids in ours if ids.column != _HEADER or table.oriented]
    listed = [ids for ids in theirs if ids.column != _HEADER]
    if any(_are_comparable(mine, other) for mine in named for other in listed):
        shown = " or ".join(listing(ids.texts[:3]) for ids in _one_of_each_kind(ours))
        raise StabkitError(
            f"the sample IDs of {sheet.source} ({listing(listed[0].texts[:3])}) are not those of "
            f"{table.source} ({shown}); make them agree, or name their column with --id"
        )
    unmatched = [ids.column for ids in listed if ids.name not in request.aside]
    return _join_by_position(table, sheet.without(unmatched[:1]), request)


def _are_comparable(ours: _Ids, theirs: _Ids) -> bool:
    """Whether two lists should have matched. Row numbers can only have matched other numbers."""
    if not (ours.is_index or theirs.is_index):
        return True
    return ours.is_index != theirs.is_index and all(
        number(ids.texts[0]) is not None for ids in (ours, theirs)
    )


def _one_of_each_kind(candidates: list[_Ids]) -> list[_Ids]:
    return list({ids.column == _HEADER: ids for ids in reversed(candidates)}.values())


def _table_ids(table: Table, request: Request) -> Iterator[_Ids]:
    if table.ids is not None:  # a format with samples in columns, or an array's row numbers
        yield _Ids(table.ids, _HEADER, is_index=not table.transposed)
        return
    if request.orientation != "columns":
        yield from _column_ids(table, orientation.sample_id_columns(table, request), request)
    if request.orientation != "rows" and not table.oriented:
        yield _Ids(table.names, _HEADER)


def _sheet_ids(sheet: Table, request: Request) -> Iterator[_Ids]:
    if len(sheet.names) > 1:
        columns = orientation.sample_id_columns(sheet, replace(request, categorical=()))
        yield from _column_ids(sheet, columns, request)
        yield _Ids(sheet.names[1:], _HEADER)


def _column_ids(table: Table, columns: list[int], request: Request) -> list[_Ids]:
    """Row numbers are positions in disguise, so they count only where nothing else does."""
    if request.id and (named := find_name(request.id, table.names)):
        columns = named[:1]
    elif 0 not in columns and _could_be_ids(table, request):
        columns = [*columns, 0]
    return [
        _Ids(table.texts(j), j, table.names[j], _counts_rows(table, j))
        for j in [j for j in columns if not identifiers.is_row_number(table, j)] or columns
    ]


def _counts_rows(table: Table, column: int) -> bool:
    if not identifiers.is_row_number(table, column):
        return False
    offsets = set(table.vocabulary.resolve(table.column(column)) - np.arange(len(table)))
    return offsets in ({0}, {1})


def _could_be_ids(table: Table, request: Request) -> bool:
    """Whether the first column might match, though it is not surely IDs: mostly distinct codes."""
    texts = table.texts(0)
    if table.oriented or request.id == orientation.NO_ID or len(set(texts)) < 0.8 * len(texts):
        return False
    return all(value is None or value.is_integer() for value in map(number, texts[:1000]))


def _best_match(ours: list[_Ids], theirs: list[_Ids], source: str) -> _Match | None:
    best = None
    for spelling in matching.spellings_for([text for ids in theirs for text in ids.texts[:5]]):
        matches = sorted(_matches(ours, theirs, spelling), key=lambda m: m.merit, reverse=True)
        if matches and matches[0].found > (best.found if best else 0):
            best = matches[0]
            _refuse_rivals(matches, source)
        if best and best.found >= min(len(best.ours.texts), len(best.theirs.texts)):
            break
    return best


def _matches(ours: list[_Ids], theirs: list[_Ids], spelling: matching.Spelling) -> Iterator[_Match]:
    keys = [list(map(spelling.reduce, ids.texts)) for ids in theirs]
    for mine in ours:
        reduced = list(map(spelling.reduce, mine.texts))
        if not spelling.may_merge and len(set(reduced)) < len(set(map(str.strip, mine.texts))):
            continue
        for other, other_keys in zip(theirs, keys, strict=True):
            match = _Match(mine, other, matching.positions(reduced, other_keys), spelling)
            both_headers = mine.column == other.column == _HEADER
            if both_headers and match.found < 0.8 * len(other.texts):
                continue  # two tables can share a few column names
            # Row numbers from 0 would pair with IDs from 1 all but once, and all wrongly.
            if mine.is_index == other.is_index or set(reduced) == set(other_keys):
                yield match


def _refuse_rivals(matches: list[_Match], source: str) -> None:
    best = matches[0]
    for rival in matches[1:]:
        across = (rival.ours.column == _HEADER) != (best.ours.column == _HEADER)
        if across and rival.merit[0] == best.merit[0] and rival.theirs.column != _HEADER:
            raise StabkitError(
                f"the sample IDs match both the rows and the columns of {source}; say where the "
                "samples are with --orientation rows or --orientation columns"
            )
        if not across and rival.merit == best.merit and not np.array_equal(rival.rows, best.rows):
            names = dict.fromkeys(ids.name for m in (best, rival) for ids in (m.ours, m.theirs))
            raise StabkitError(
                f"the columns {listing(filter(None, names))} match samples in different ways; "
                "name the right one with --id"
            )


def _join_by_id(table: Table, sheet: Table, match: _Match, request: Request) -> Table:
    columns, keys = _sheet_columns(sheet, match, request.label)
    reduced = list(map(match.spelling.reduce, keys))
    if match.ours.column != _HEADER:
        table = orientation.in_rows(table, request, match.ours.column)
    elif not table.oriented:
        table = orientation.from_columns(table, request, set(np.flatnonzero(match.rows >= 0)))
    assert table.ids is not None
    ids = list(map(match.spelling.reduce, table.ids))
    _refuse_conflicts(columns, reduced, set(ids), sheet.source)
    rows = matching.positions(ids, reduced)
    notes = [f"Matched {sheet.source} to the samples by ID{match.spelling.description}."]
    if len(absent := table.ids[rows < 0]):
        what = counted(len(absent), "column" if table.transposed else "sample")
        notes.append(f"Left out {what} that {sheet.source} does not list: {listing(absent)}.")
    if len(unused := keys[matching.positions(reduced, ids) < 0]):
        what = counted(len(unused), "sample")
        notes.append(f"{sheet.source} lists {what} with no data: {listing(unused)}.")
    if match.theirs.name in request.aside:
        columns[match.theirs.name] = keys
    table = table.take(rows=rows >= 0).noting(*notes)
    return _merge(table, {name: texts[rows[rows >= 0]] for name, texts in columns.items()})


def _sheet_columns(
    sheet: Table, match: _Match, label: str | None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The sheet's columns other than its IDs, and those IDs."""
    if match.theirs.column == _HEADER:
        sheet = sheet.without([0]).transpose(map(str.strip, sheet.texts(0)))
        return _columns(sheet), match.theirs.texts
    name, reduce = match.theirs.name, match.spelling.reduce
    is_heading = identifiers.is_id_name(name) or (label and find_name(label, sheet.names))
    if not is_heading and reduce(name) in map(reduce, match.ours.texts[match.rows < 0]):
        columns = _with_header_as_row(sheet)
        return columns, columns.pop(str(match.theirs.column + 1))
    return _columns(sheet.without([match.theirs.column])), match.theirs.texts


def _columns(sheet: Table) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    for column, name in enumerate(sheet.names):
        texts = sheet.plain_texts(column)
        if name in columns and not np.array_equal(columns[name], texts):
            raise StabkitError(f"{sheet.source} has two columns named {quoted(name)}; rename one")
        if name and not identifiers.is_row_number(sheet, column):
            columns[name] = texts
    return columns


def _with_header_as_row(sheet: Table) -> dict[str, np.ndarray]:
    """The columns, numbered from 1, of a sheet whose first line proves to be a sample."""
    return {str(j + 1): text_array([name, *sheet.texts(j)]) for j, name in enumerate(sheet.names)}


def _refuse_conflicts(
    columns: dict[str, np.ndarray], keys: list[str], used: set[str], source: str
) -> None:
    rows = pd.DataFrame(dict(enumerate([keys, *columns.values()]))).drop_duplicates()
    repeated = [key for key in rows[0][rows[0].duplicated()].unique() if key and key in used]
    if repeated:
        raise StabkitError(
            f"{source} lists {listing(repeated)} more than once, with different values; "
            "keep one row for each sample"
        )


def _join_by_position(table: Table, sheet: Table, request: Request) -> Table:
    columns, count = _columns(sheet), len(sheet)
    if len(sheet.names) == 1 and fold(sheet.names[0]) in map(fold, sheet.texts(0)):
        columns, count = _with_header_as_row(sheet), count + 1
    layouts = {}
    if table.oriented or request.orientation != "columns":
        layouts["rows"] = orientation.in_rows(table, request)
    if not table.oriented and request.orientation != "rows":
        turned = orientation.from_columns(table, request)
        described = turned.take(rows=_is_numeric(table, turned))
        layouts["columns"] = described if len(described) else turned
    fitting = [layout for layout in layouts.values() if len(layout) == count]
    if len(fitting) > 1:
        raise StabkitError(
            f"{table.source} is square and shares no IDs with {sheet.source}; say where the "
            "samples are with --orientation rows or --orientation columns"
        )
    if not fitting:
        sizes = " or ".join(f"{len(layout):,}" for layout in layouts.values())
        raise StabkitError(
            f"{sheet.source} has {counted(count, 'label')} for the {sizes} samples of "
            f"{table.source}, and no IDs to match them by"
        )
    note = f"Matched {sheet.source} to the samples by position, since one of the two has no IDs."
    return _merge(fitting[0].noting(note), columns)


def _is_numeric(table: Table, turned: Table) -> np.ndarray:
    """Which of the turned table's rows were columns of values, as opposed to descriptions."""
    return np.isin(turned.rows, table.columns[table.text_counts() <= len(table) / 2])


def _merge(table: Table, columns: dict[str, np.ndarray]) -> Table:
    """The sheet's only column, if it has but one, is the label unless another is named."""
    label = next(iter(columns)) if len(columns) == 1 else table.label
    return replace(table, sheet={**table.sheet, **columns}, label=label)
