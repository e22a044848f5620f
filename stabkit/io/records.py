"""From rows of text to a `Table`, in one pass and in little more memory than its floats."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from stabkit._base import limits
from stabkit._base.errors import StabkitError
from stabkit._base.words import counted, fold, listing
from stabkit.io import header
from stabkit.io.numerals import Numerals
from stabkit.io.rows import Cells, Record, Row, to_floats
from stabkit.tabular.cells import Vocabulary
from stabkit.tabular.table import Table

_HEAD_ROWS, _HEAD_WIDE_ROWS, _WIDE = 200, 12, 500
_BLOCK_CELLS = 1 << 16
_TOTALS = ("total", "totals", "grand total", "sum")


def peek(rows: Iterable[Row]) -> tuple[list[Record], Iterator[Row]]:
    """The first non-empty rows, enough to judge a layout by, and the rest."""
    rest = (row for row in rows if any(map(str.strip, row[1])))
    head, wide_rows = [], 0
    for place, cells in rest:
        head.append((place, list(cells)))
        wide_rows += len(cells) > _WIDE
        if len(head) == _HEAD_ROWS or wide_rows == _HEAD_WIDE_ROWS:
            break
    return head, rest


def tabulate(
    head: Sequence[Record],
    rest: Iterator[Row],
    most_rows: int,
    source: str,
    label: str | None,
    numerals: Numerals,
    unit: str = "line",
) -> Table:
    """The table in rows as people lay them out, with titles above and remarks or totals below."""
    if not head:
        raise StabkitError(f"{source} is empty")
    names, start, notes = header.find(head, source, label)
    remarks: list[str] = []
    body = _without_remarks(chain(head[start:], rest), len(names), remarks)
    table = fill(body, most_rows, source, names, numerals, unit).noting(*notes)
    if remarks:
        lines = counted(len(remarks), f"one-cell {unit}")
        table = table.noting(f"Skipped {lines} of {source}: {listing(remarks, 3)}.")
    blank = [j for j, name in enumerate(names) if not name and not any(table.texts(j))]
    return _without_totals(table.without(blank))


def fill(
    body: Iterable[Row],
    most_rows: int,
    source: str,
    names: list[str],
    numerals: Numerals,
    unit: str = "line",
) -> Table:
    """The table of these rows under these names. `most_rows` is how many there can be."""
    width = len(names)
    limits.require_table(most_rows, width, source)
    cells, vocabulary = np.empty((most_rows, width)), Vocabulary(numerals.read)
    lines: list[int] = []
    # Rows may be named in the first column that has a heading, and "1.10" must then stay as typed.
    verbatim = np.arange(width) <= next((j for j in range(min(width, 3)) if names[j]), 0)
    for places, rows in _blocks(body, names, f"{source}, {unit}"):
        values = to_floats(rows, numerals.mark, vocabulary, np.tile(verbatim, len(places)))
        cells[len(lines) : len(lines) + len(places)] = values.reshape(-1, width)
        lines += places
    if not lines:
        raise StabkitError(f"{source} has a header but no rows below it")
    table = Table.of(source, names, cells[: len(lines)], vocabulary, lines, unit=unit)
    return table.noting(*numerals.notes)


def _blocks(
    body: Iterable[Row], names: list[str], where: str
) -> Iterator[tuple[list[int], list[Cells]]]:
    """Runs of rows with their places, each row checked against the header."""
    width = len(names)
    named = max((column + 1 for column, name in enumerate(names) if name), default=width)
    places: list[int] = []
    rows: list[Cells] = []
    for place, cells in body:
        if len(cells) != width:
            cells = list(cells)
            if len(cells) < named or any(map(str.strip, cells[width:])):
                raise StabkitError(
                    f"{where} {place} has {counted(len(cells), 'cell')} but the header has "
                    f"{width:,}; look for a separator inside a value, or a file cut short"
                )
            cells = (cells + [""] * width)[:width]
        places.append(place)
        rows.append(cells)
        if len(rows) * width >= _BLOCK_CELLS:
            yield places, rows
            places, rows = [], []
    if places:
        yield places, rows


def _without_remarks(body: Iterable[Row], width: int, remarks: list[str]) -> Iterator[Row]:
    """Rows with more than one cell. The text of the others is added to `remarks`."""
    for place, cells in body:
        filled = filter(str.strip, cells)
        first = next(filled)
        if width > min(2, len(cells)) and next(filled, None) is None:
            remarks.append(first.strip())
        else:
            yield place, cells


def _without_totals(table: Table) -> Table:
    """Leave out a last row that is called a total and is the sum of the rows above."""
    ends = table.take(columns=slice(0, 50))
    name = ends.vocabulary.texts(ends.cells[ends.rows[-1], ends.columns])
    if not any(fold(text) in _TOTALS for text in name[:2]):
        return table
    values = ends.numbers()
    stated = ~np.isnan(values[-1])
    adds_up = np.isclose(np.nansum(values[:-1], axis=0), values[-1], rtol=1e-3)
    if adds_up.sum() <= stated.sum() / 2:
        return table
    return table.take(rows=slice(-1)).noting(f"Skipped the row of totals in {table.source}.")
