"""The data behind the report's controls, which work without a kernel. explorer.js draws them."""

import pandas as pd

from stabkit import markup
from stabkit.plots import style
from stabkit.report.execute import Record


def describe(record: Record) -> Record:
    """What explorer.js needs, as JSON values, from the record of `notebook.explorer`."""
    tables = [pd.DataFrame(**table) for table in record["tables"]]
    lines = record["lines"] and pd.DataFrame(**record["lines"])
    first, sources = record["first"], tables if lines is None else [lines, *tables]
    runs = max(sources, key=lambda table: len(first.keys() & set(table)))
    # Menus come first, since each control offers only what was run with those before it.
    names = sorted(
        (name for name in first if name in runs), key=lambda n: markup.is_number(runs[n])
    )
    return {
        "controls": [_control(runs[name], first[name]) for name in names],
        "runs": _rows(runs[names].drop_duplicates()),
        "tables": [_views(table, [name for name in names if name in table]) for table in tables],
        "lines": None if lines is None else _lines(lines, record, names),
    }


def _control(column: pd.Series, first: object) -> Record:
    name, slider = str(column.name), markup.is_number(column)
    values = (column.sort_values() if slider else column).drop_duplicates().tolist()
    return {
        "name": name,
        "title": style.control_title(name),
        "slider": slider,
        "values": values,
        "labels": [f"{value:,}" if slider else style.label(value) for value in values],
        "first": first,
    }


def _views(table: pd.DataFrame, keys: list[str]) -> Record:
    shown = table.drop(columns=keys)
    return {
        "headings": [markup.heading(name) for name in shown],
        "numeric": [markup.is_number(shown[name]) for name in shown],
        "keys": keys,
        "rows": table[keys].join(markup.as_text(shown)).to_numpy().tolist(),
    }


def _lines(table: pd.DataFrame, record: Record, controls: list[str]) -> Record:
    x, series = record["x"], record["series"]
    filters = [name for name in controls if name in table and name not in (x, series)]
    names = table[series].unique()
    return {
        "x": x,
        "xTitle": style.control_title(x),
        "series": series,
        "filters": filters,
        "panels": [{"y": y, "title": style.label(y)} for y in record["y"]],
        "looks": [{"name": n, "label": style.label(n), "colour": style.colour(n)} for n in names],
        "points": _rows(
            table[[*filters, series, x, *record["y"]]].round(dict.fromkeys(record["y"], 4))
        ),
    }


def _rows(table: pd.DataFrame) -> list[Record]:
    return list(table.astype(object).where(table.notna(), None).to_dict("records"))
