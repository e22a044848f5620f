"""Excel workbooks, old and new."""

import datetime
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any
from zipfile import ZipFile

from stabkit._base import limits
from stabkit._base.errors import StabkitError
from stabkit._base.words import find_name, fold, listing, quoted, spell, suggestion
from stabkit.io import numerals, records
from stabkit.io.source import File, Request
from stabkit.tabular.table import Table

Rows = list[tuple[int, list[Any]]]

XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_CLEARLY_LARGER = 4
_BYTES_A_CELL = 60
_UNCOMPUTED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*</f>(<v ?/>|<v></v>)?</c>')


def read(file: File, request: Request) -> Table:
    with file.open() as stream:
        content = stream.read()
    sheets, notes = _load(content, file.name)
    title = _choose(sheets, file.name, request)
    rows = sheets[title]
    if len(sheets) > 1:
        notes.append(
            f"Read the worksheet {quoted(title)} of {file.name}; --worksheet picks another."
        )
    typed = [(place, [c if isinstance(c, str) else "" for c in row]) for place, row in rows[:200]]
    style = numerals.infer(typed, file.name, "", request.decimal)
    width = max(len(row) for _, row in rows)
    head, rest = records.peek(
        (place, [_text(cell, style.mark) for cell in row] + [""] * (width - len(row)))
        for place, row in rows
    )
    table = records.tabulate(head, rest, len(rows), file.name, request.label, style, "row")
    return table.noting(*notes)


def _load(content: bytes, name: str) -> tuple[dict[str, Rows], list[str]]:
    """The worksheets that are not empty."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about styles, which are not used
            is_old = content.startswith(XLS_SIGNATURE)
            found = _xls_sheets(content) if is_old else _xlsx_sheets(content)
            sheets = {title: _collect(rows, name) for title, rows in found}
            notes = [] if is_old else _uncomputed_formulas(content, name)
    except StabkitError:
        raise
    except Exception as error:  # neither library has one class for a file that it cannot parse
        raise StabkitError(
            f"{name} is not a readable Excel workbook; it may be damaged or have a password"
        ) from error
    return {title: rows for title, rows in sheets.items() if rows}, notes


def _xlsx_sheets(content: bytes) -> Iterator[tuple[str, Iterable[Iterable[Any]]]]:
    from openpyxl import load_workbook

    for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
        sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table
        yield sheet.title, sheet.iter_rows(values_only=True)


def _xls_sheets(content: bytes) -> Iterator[tuple[str, Iterable[Iterable[Any]]]]:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, logfile=io.StringIO())

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    for sheet in book.sheets():
        yield sheet.name, (map(value, row) for row in sheet.get_rows())


def _collect(rows: Iterable[Iterable[Any]], name: str) -> Rows:
    kept, cells = [], 0
    for place, values in enumerate(rows, 1):
        row = list(values)
        while row and row[-1] in (None, ""):
            row.pop()
        if row:
            kept.append((place, row))
            cells += len(row)
            if len(kept) & (len(kept) - 1) == 0:  # at each doubling, is there room for another?
                limits.require_memory(_BYTES_A_CELL * cells, f"reading {name}", "save it as CSV")
    return kept


def _uncomputed_formulas(content: bytes, name: str) -> list[str]:
    """A script can write a formula without its result, and that reads as an empty cell."""
    with ZipFile(io.BytesIO(content)) as archive:
        parts = (archive.read(part) for part in archive.namelist() if "worksheets/" in part)
        cells = [found[1].decode() for part in parts for found in _UNCOMPUTED.finditer(part)]
    if not cells:
        return []
    return [
        f"{name} has formulas with no stored result ({listing(cells)}), which count as missing. "
        "Open it in a spreadsheet and save it to compute them."
    ]


def _choose(sheets: dict[str, Rows], name: str, request: Request) -> str:
    titles = list(sheets)
    if not titles:
        raise StabkitError(f"{name} is empty")
    if request.worksheet:
        if found := find_name(request.worksheet, titles):
            return titles[found[0]]
        advice = suggestion(request.worksheet, titles)
        raise StabkitError(f"{name} has no filled worksheet {quoted(request.worksheet)}; {advice}")
    if request.label:  # the features are with the label, unless it is in a sample sheet
        with_label = request.labels is None
        titles = [t for t in titles if _mentions(sheets[t], request.label) == with_label] or titles
    sizes = {title: sum(len(row) for _, row in sheets[title]) for title in titles}
    rivals = [title for title in titles if sizes[title] * _CLEARLY_LARGER > max(sizes.values())]
    if len(rivals) > 1:
        raise StabkitError(f"{name} has tables in {listing(rivals)}; pick one with --worksheet")
    return rivals[0]


def _mentions(rows: Rows, label: str) -> bool:
    margins = (row if index < 30 else row[:2] for index, (_, row) in enumerate(rows))
    return any(isinstance(c, str) and fold(c) == fold(label) for row in margins for c in row)


def _text(cell: Any, mark: str) -> str:
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return spell(cell).replace(".", mark) if isinstance(cell, float) else spell(cell)
