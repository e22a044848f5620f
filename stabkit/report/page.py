"""What a notebook puts on its page: prose, findings, figures, tables, claims and controls.

Text is a Markdown template filled as by `str.format`: `say("BCR is {bcr:.2f}", bcr=0.81)`.
Pass numbers and users' text as values, never in an f-string, and they cannot turn into markup.

In Jupyter each call shows its result. Under the report builder it outputs a record instead, from
which the builder makes the page and its files. Notebooks write no files themselves.
"""

import base64
import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from stabkit import markup, options
from stabkit.plots import style
from stabkit.report import BUILDING, RECORD, VERDICTS
from stabkit.report.explorer import Lines, describe
from stabkit.report.parameters import check_parameters

if TYPE_CHECKING:
    from stabkit.dataset import Dataset

__all__ = [
    "Lines",
    "check_parameters",
    "claims",
    "dataset",
    "explorer",
    "figure",
    "finding",
    "say",
    "table",
]


def say(template: str, /, **values: Any) -> None:
    """Prose that quotes results."""
    _prose("prose", template, values)


def finding(template: str, /, **values: Any) -> None:
    """A main result in a sentence or two that stand alone. The first page repeats it."""
    _prose("finding", template, values)


def dataset(data: "Dataset") -> None:
    """What was read, dropped and assumed. The report's manifest gets the data's hash."""
    counts = [f"{name} ({count:,})" for name, count in data.class_counts.items()]
    values = {
        "name": style.label(data.name),
        "n": data.n_samples,
        "p": data.n_features,
        "classes": markup.listed(counts),
        "notes": data.notes,
    }
    template = "**{name}**: {n:,} samples and {p:,} features, in the classes {classes}.\n"
    template += "".join(f"\n- {{notes[{index}]}}" for index in range(len(data.notes)))
    _prose("dataset", template, values, name=data.name, fingerprint=data.fingerprint)


def figure(drawn: Figure, name: str, caption: str, /, *, main: bool = False, **values: Any) -> None:
    """A figure, kept as `name`.svg. The caption says what to see; `main` marks the key one."""
    words, text = markup.fill(caption, values), caption.format(**values)
    if _building():
        svg = style.render(drawn, "svg").decode()
        _record("figure", name=name, caption=words, alt=text, main=main, svg=svg)
        return
    png = base64.b64encode(style.render(drawn, "png")).decode()
    display({"image/png": png, "text/plain": f"<figure {name}>"}, raw=True)
    _show(markup.to_html(words), text)


def table(
    result: pd.DataFrame,
    name: str,
    caption: str,
    /,
    *,
    shown: pd.DataFrame | None = None,
    digits: int | Mapping[str, int] = 3,
    **values: Any,
) -> None:
    """A table, kept whole as `name`.csv. `shown` is an excerpt or other layout for the page."""
    shown = result if shown is None else shown
    words, grid = markup.fill(caption, values), markup.table_html(shown, digits)
    if _building():
        _record("table", name=name, caption=words, html=grid, data=_columns(result))
        return
    text = markup.as_text(shown, digits).to_string(index=False)
    _show(markup.to_html(words) + grid, f"{caption.format(**values)}\n{text}")


def claims(judged: pd.DataFrame, paper: str) -> None:
    """A paper's claims, with the columns claim, ours and verdict. The first page lists them all.

    A verdict is one of `VERDICTS`. A column `rule` shows in the chapter; others in the CSV alone.
    """
    for verdict in judged["verdict"]:
        options.choice("verdict", verdict, VERDICTS)
    caption = "The claims of {paper}, beside our results."
    if _building():
        words, rows = markup.fill(caption, {"paper": paper}), judged.to_dict("records")
        _record(
            "table", name="claims", caption=words, data=_columns(judged), paper=paper, claims=rows
        )
    else:
        table(judged, "claims", caption, paper=paper)


def explorer(
    controls: Mapping[str, Any], tables: Sequence[pd.DataFrame], lines: Lines | None = None
) -> None:
    """Controls over finished results, for the HTML report alone.

    `controls` maps a column's name to its first value. Each table shows the rows that match
    the controls whose columns it has.
    """
    if _building():
        _record("explorer", data=describe(controls, tables, lines))


def _prose(kind: str, template: str, values: Mapping[str, Any], **extras: str) -> None:
    words = markup.fill(template, values)
    if _building():
        _record(kind, text=words, **extras)
    else:
        _show(markup.to_html(words), template.format(**values))


def _columns(result: pd.DataFrame) -> list[tuple[str, list[Any]]]:
    cells = result.astype(object).where(result.notna(), None)
    return [(str(name), cells[name].tolist()) for name in cells]


def _building() -> bool:
    return BUILDING in os.environ


def _show(html: str, text: str) -> None:
    display({"text/html": markup.without_math(html), "text/plain": text}, raw=True)


def _record(kind: str, **fields: Any) -> None:
    # As text, since a notebook's own JSON has no spelling for infinity.
    record = json.dumps({"kind": kind, **fields}, default=_plain)
    display({RECORD: record}, raw=True)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
