"""Tables as CSV text that is safe to open in a spreadsheet."""

import re

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGN_OR_NUMBER = re.compile(r" *[+-](([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)?")


def csv_text(table: pd.DataFrame, digits: int = 10) -> str:
    """A table as CSV. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = table.rename(columns=_inert)
    for at, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "f":  # pandas's own `float_format` takes five times as long
            safe.isetitem(at, column.map(f"{{:.{digits}g}}".format, na_action="ignore"))
        elif column.dtype.kind not in "iub":
            safe.isetitem(at, column.astype(object).map(_inert))
    return str(safe.to_csv(index=False, lineterminator="\n"))


def _inert(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return cell if _SIGN_OR_NUMBER.fullmatch(cell) else f"'{cell}"
    return cell
