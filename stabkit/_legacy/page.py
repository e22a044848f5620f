"""`stabkit.report.page`, through which the released notebooks show their results."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from stabkit import markup, notebook
from stabkit.notebook import check_names as check_parameters
from stabkit.notebook import finding, say

__all__ = ["check_parameters", "finding", "say"]


class Lines(NamedTuple):
    table: pd.DataFrame
    y: Sequence[str]
    x: str = "trees"
    series: str = "method"


def dataset(data: Any) -> None:
    display(notebook.dataset_bundle(data), raw=True)


def figure(drawn: Figure, name: str, caption: str, /, *, main: bool = False, **values: Any) -> None:
    words = markup.fill(caption, values)
    display(notebook.figure_bundle(drawn, name=name, caption=words, main=main, values={}), raw=True)
    if notebook.BUILDING not in os.environ:
        say(caption, **values)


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
    shown, words = result if shown is None else shown, markup.fill(caption, values)
    places = dict.fromkeys(shown, 3) | dict(digits) if isinstance(digits, Mapping) else digits
    if notebook.BUILDING in os.environ:
        about = {"name": name, "caption": words, "shown": shown, "digits": places, "values": {}}
        bundle = notebook.table_bundle(
            result.reset_index(drop=True), claims=name == "claims", **about
        )
    else:
        html = markup.without_math(markup.to_html(words) + markup.table_html(shown, places))
        text = markup.as_text(shown, places).to_string(index=False)
        bundle = {"text/html": html, "text/plain": f"{caption.format(**values)}\n{text}"}
    display(bundle, raw=True)


def claims(judged: pd.DataFrame, paper: str) -> None:
    table(judged, "claims", "The claims of {paper}, beside our results.", paper=paper)


def explorer(
    controls: Mapping[str, Any], tables: Sequence[pd.DataFrame], lines: Lines | None = None
) -> None:
    if notebook.BUILDING in os.environ:
        drawn = (lines.table, lines.y, lines.series, lines.x) if lines else (None, (), "")
        display(notebook.explorer_bundle(controls, tables, *drawn), raw=True)
