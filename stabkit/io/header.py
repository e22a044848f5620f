"""Finding the row of column names among the titles, comments and data at the top of a table."""

from collections.abc import Sequence
from statistics import median_high
from typing import NamedTuple

import numpy as np

from stabkit._base.errors import StabkitError
from stabkit._base.words import counted, fold, number, quoted
from stabkit.io.rows import Record
from stabkit.tabular.identifiers import is_id_name

_NARROW = 4  # in so few columns, a title has nearly as many cells as a header
_LOOKED_AT = 2000  # cells at each end of a row; enough to tell names from values


class Header(NamedTuple):
    """A name for every column, the index of the first data row, and what was assumed."""

    names: list[str]
    body: int
    notes: tuple[str, ...] = ()


def find(head: Sequence[Record], source: str, label: str | None) -> Header:
    """The header among the first non-empty rows. `label` is a name that it may hold."""
    rows = [cells for _, cells in head]
    width = median_high(len(cells) for cells in rows[len(rows) // 2 :])
    rows = [cells[1:] if cells[0] == "#" and len(cells) == width + 1 else cells for cells in rows]
    index = _header_index(rows, [line for line, _ in head], width, label)
    notes = []
    if index:
        title = quoted(" ".join(_filled(rows[0])))
        notes.append(f"Skipped {counted(index, 'line')} above the table in {source}, from {title}.")
    if _is_data(rows[index], label):
        notes.append(f"{source} has no header, so its columns are named by number, from 1.")
        return Header([str(column + 1) for column in range(width)], index, tuple(notes))
    names = [name.strip() for name in rows[index]]
    names[0] = names[0].removeprefix("# ")
    if index + 1 == len(rows):
        raise StabkitError(f"{source} has a header but no rows below it")
    if _is_one_short(names, rows[index + 1 :]):
        names = ["", *names[: _extent(names)]]
        notes.append(f"The header of {source} is one cell short, so each row starts with its name.")
    return Header(names, index + 1, tuple(notes))


def _header_index(rows: list[list[str]], lines: list[int], width: int, label: str | None) -> int:
    sizes = [len(_filled(cells)) if _extent(cells) <= width else 0 for cells in rows]
    enough = max(1, min(max(sizes) - 1, 0.8 * max(sizes)))

    def is_title(index: int) -> bool:
        if sizes[index] < enough:
            return True
        if index + 1 == len(rows):
            return False
        if _is_comment(rows[index]) and not _is_comment(rows[-1]):
            return _is_comment(rows[index + 1]) or not _numbers(rows[index + 1])
        if sizes[index] < max(sizes) <= _NARROW and rows[index][0].strip():
            return lines[index + 1] > lines[index] + 1 or sizes[index] == 1 < len(rows[index])
        return False

    first = next((index for index in range(len(rows)) if not is_title(index)), 0)
    if label is None or _holds(rows[first], label):
        return first
    for index, cells in enumerate(rows):
        if _holds(cells, label) and len(_filled(cells)) >= min(enough, max(sizes) / 2):
            # Lower down, the label may head a row of classes instead, which repeat.
            words = len(set(_filled(cells))) - len(set(_numbers(cells)))
            if (index < first and not _is_comment(cells)) or words >= len(
                set(_filled(rows[first]))
            ):
                return index
    return first


def _is_data(cells: list[str], label: str | None) -> bool:
    """Numbers can be names (gene IDs, wavelengths), but then are distinct, and whole or sorted."""
    values = _numbers(cells)
    if len(values) <= len(_filled(_ends(cells))) / 2 or is_id_name(cells[0]):
        return False
    if label is not None and number(label) is None and _holds(cells, label):
        return False
    steps = np.diff(values)
    in_order = len(values) > 2 and ((steps > 0).all() or (steps < 0).all())
    whole = all(value.is_integer() and value >= 0 for value in values)
    by_number = label is not None and label.isdigit() and not _holds(cells, label)
    return by_number or len(set(values)) < len(values) or not (in_order or whole)


def _is_one_short(names: list[str], body: list[list[str]]) -> bool:
    """Whether the rows start with names that have no heading, as R's write.table leaves them."""
    extents = [_extent(cells) for cells in body if len(cells) > 1]
    if not extents or max(extents) != _extent(names) + 1 or not names[0]:
        return False
    if len(names) > _extent(names):  # a spreadsheet has padded it, or the last name is just empty
        firsts = [cells[0] for cells in body]
        named = len(set(firsts)) == len(firsts) and all(v.is_integer() for v in _numbers(firsts))
        counts_rows = firsts[:3] == ["1", "2", "3"] and not _numbers([body[0][1]])
        return named and (counts_rows or not is_id_name(names[0]))
    longer = sum(len(cells) > len(names) for cells in body)
    firsts = [cells[0] for cells in body if len(cells) > 1]
    values = _numbers(firsts)
    are_names = len(values) <= longer / 2 or (
        len(set(values)) == len(values) and all(value.is_integer() for value in values)
    )
    return longer > len(extents) / 2 and are_names


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and fold(cells[0]) not in ("#", "#sampleid")


def _holds(cells: list[str], name: str) -> bool:
    folded = fold(name)
    return name in cells or any(fold(cell) == folded for cell in _ends(cells))


def _ends(cells: list[str]) -> list[str]:
    return cells if len(cells) <= 2 * _LOOKED_AT else cells[:_LOOKED_AT] + cells[-_LOOKED_AT:]


def _filled(cells: list[str]) -> list[str]:
    return list(filter(str.strip, cells))


def _extent(cells: list[str]) -> int:
    """How many cells there are up to the last that is not empty."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def _numbers(cells: list[str]) -> list[float]:
    values = (number(cell.replace(",", ".")) for cell in _ends(cells))
    return [value for value in values if value is not None]
