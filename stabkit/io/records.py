"""From rows of text to a `Table`, in one pass and in little more memory than its floats."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from stabkit import limits
from stabkit.errors import StabkitError
from stabkit.io import header
from stabkit.io.numerals import Numerals, Record
from stabkit.tabular.cells import Vocabulary
from stabkit.tabular.table import Table
from stabkit.words import counted, fold, listing

_HEAD_ROWS, _HEAD_CELLS, _HEAD_LEAST = 200, 200_000, 12
_BLOCK_CELLS = 1 << 16
_VERBATIM_COLUMNS = 2  # where row names are: "1.10" there may be a name, and must stay as typed
_TOTALS = ("total", "totals", "grand total", "sum")


def peek(records: Iterable[Record]) -> tuple[list[Record], Iterator[Record]]:
    """The first non-empty rows, enough to judge a layout by, and the rest."""
    rest = (record for record in records if any(map(str.strip, record[1])))
    head, cells, wide_rows = [], 0, 0
    for record in rest:
        head.append(record)
        cells += len(record[1])
        wide_rows += len(record[1]) > _HEAD_CELLS / _HEAD_ROWS / 2
        if len(head) >= _HEAD_ROWS or (cells > _HEAD_CELLS and wide_rows >= _HEAD_LEAST):
            break
    return head, rest


def tabulate(
    head: Sequence[Record],
    rest: Iterator[Record],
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
    body: Iterable[Record],
    most_rows: int,
    source: str,
    names: list[str],
    numerals: Numerals,
    unit: str = "line",
) -> Table:
    """The table of these rows under these names. `most_rows` is how many there can be."""
    width = len(names)
    limits.require_table(most_rows, width, source)
    cells, vocabulary, lines = np.empty((most_rows, width)), Vocabulary(numerals.read), []
    margin = next((column for column, name in enumerate(names) if name), 0)
    verbatim = np.arange(width) < min(margin, _VERBATIM_COLUMNS) + _VERBATIM_COLUMNS
    for places, texts in _blocks(body, names, f"{source}, {unit}"):
        values = numerals.convert(texts, vocabulary, np.tile(verbatim, len(places)))
        cells[len(lines) : len(lines) + len(places)] = values.reshape(-1, width)
        lines += places
    if not lines:
        raise StabkitError(f"{source} has a header but no rows below it")
    table = Table.of(source, names, cells[: len(lines)], vocabulary, lines, unit=unit)
    return table.noting(*numerals.notes)


def _blocks(
    body: Iterable[Record], names: list[str], where: str
) -> Iterator[tuple[list[int], list[str]]]:
    """Runs of rows as one list of cells, each row checked against the header."""
    width = len(names)
    named = max((column + 1 for column, name in enumerate(names) if name), default=width)
    places: list[int] = []
    texts: list[str] = []
    for place, cells in body:
        if len(cells) != width:
            if len(cells) < named or any(map(str.strip, cells[width:])):
                raise StabkitError(
                    f"{where} {place} has {counted(len(cells), 'cell')} but the header has "
                    f"{width:,}; look for a separator inside a value, or a file cut short"
                )
            cells = (cells + [""] * width)[:width]
        places.append(place)
        texts += cells
        if len(texts) >= _BLOCK_CELLS:
            yield places, texts
            places, texts = [], []
    if places:
        yield places, texts


def _without_remarks(body: Iterable[Record], width: int, remarks: list[str]) -> Iterator[Record]:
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
    if not any(fold(text) in _TOTALS for text in name[:_VERBATIM_COLUMNS]):
        return table
    values = ends.numbers()
    stated = ~np.isnan(values[-1])
    adds_up = np.isclose(np.nansum(values[:-1], axis=0), values[-1], rtol=1e-3)
    if adds_up.sum() <= stated.sum() / 2:
        return table
    return table.take(rows=slice(-1)).noting(f"Skipped the row of totals in {table.source}.")
