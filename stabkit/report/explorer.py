"""The data behind the report's controls, which work without a kernel. explorer.js draws them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from stabkit import markup
from stabkit.plots import style


@dataclass(frozen=True)
class Lines:
    """One panel for each of `y`, against log `x`, with a line for each value of `series`.

    A control on `x` moves a marker, one on `series` picks out a line, and others filter rows.
    """

    table: pd.DataFrame
    y: Sequence[str]
    x: str = "trees"
    series: str = "method"


def describe(
    controls: Mapping[str, Any], tables: Sequence[pd.DataFrame], lines: Lines | None
) -> dict[str, Any]:
    """What explorer.js needs, as JSON values. `controls` maps a column to its first value."""
    sources = [*tables, *([lines.table] if lines else [])]
    return {
        "controls": [_control(name, first, sources) for name, first in controls.items()],
        "tables": [_views(table, [name for name in controls if name in table]) for table in tables],
        "lines": _lines(lines, list(controls)) if lines else None,
    }


def _control(name: str, first: Any, tables: Sequence[pd.DataFrame]) -> dict[str, Any]:
    column = pd.concat([table[name] for table in tables if name in table]).drop_duplicates()
    slider = markup.is_number(column)
    values = (column.sort_values() if slider else column).tolist()
    return {
        "name": name,
        "title": style.control_title(name),
        "slider": slider,
        "values": values,
        "labels": [f"{value:,}" if slider else style.label(value) for value in values],
        "first": values.index(first),
    }


def _views(table: pd.DataFrame, keys: list[str]) -> dict[str, Any]:
    shown = table.drop(columns=keys)
    return {
        "keys": keys,
        "headings": [markup.heading(name) for name in shown],
        "numeric": [markup.is_number(shown[name]) for name in shown],
        "views": [
            {"key": rows[keys].head(1).to_dict("records")[0], "rows": _text(rows[shown.columns])}
            for _, rows in table.groupby(keys, sort=False)
        ],
    }


def _text(rows: pd.DataFrame) -> list[list[str]]:
    return markup.as_text(rows).to_numpy().tolist()


def _lines(lines: Lines, controls: list[str]) -> dict[str, Any]:
    filters = [n for n in controls if n in lines.table and n not in (lines.x, lines.series)]
    points = lines.table[[*filters, lines.series, lines.x, *lines.y]].round(4)
    names = points[lines.series].unique()
    return {
        "x": lines.x,
        "xTitle": style.control_title(lines.x),
        "series": lines.series,
        "filters": filters,
        "panels": [{"y": y, "title": style.label(y)} for y in lines.y],
        "looks": [{"name": n, "label": style.label(n), "colour": style.colour(n)} for n in names],
        "points": points.astype(object).where(points.notna(), None).to_dict("records"),
    }
