"""What a notebook needs besides its science: checked parameters, and results that show well.

A cell ends in a DataFrame or a Figure, as in any notebook. Under the report's builder each result
also carries a record, from which the page and its files are made. See docs/notebooks.md.
"""

import ast
import base64
import inspect
import json
import logging
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from IPython import get_ipython
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.category import StrCategoryLocator
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from stabkit import io, markup, options
from stabkit._base.errors import StabkitError, StabkitWarning
from stabkit.dataset import Dataset
from stabkit.forest import COMPILING
from stabkit.plots import style
from stabkit.protocol import Protocol

if TYPE_CHECKING:
    from stabkit.signature import Signature, Validation
    from stabkit.widgets.explorer import Explorer

__all__ = ["explorer", "finding", "parameters", "say"]

BUILDING = "STABKIT_BUILDING_REPORT"  # set by the builder, to the folder of a reader's notebooks
RECORD = "text/vnd.stabkit.record"  # the media type of the records
WIDGET = "application/vnd.jupyter.widget-view+json"
LIVE = "Run this cell to get its controls."  # a saved widget is dead without its kernel

Bundle = dict[str, object]  # one result in several media types

_INJECTED = "# Parameters\n"  # how papermill begins the cell that it adds
_PRINTED_ROWS = 100  # in the plain text of a table, which only a terminal shows
_python_showwarning = warnings.showwarning
_warned: set[str] = set()
_declared: set[str] = set()  # kept, so that a later cell's variable never passes for a parameter


@dataclass(frozen=True)
class Given:
    """Those of a notebook's parameters that are set, checked, to be passed on in groups."""

    values: Mapping[str, Any]

    @property
    def design(self) -> dict[str, Any]:
        """How to split and fit, as keywords for `stabkit.run` and `stabkit.advise`."""
        return self._among(options.DESIGN) | self.engine

    @property
    def engine(self) -> dict[str, Any]:
        """The part of `design` that changes no result: `jobs`, `cache` and `scheduler`."""
        return self._among(options.ENGINE)

    @property
    def advice(self) -> dict[str, Any]:
        """All the keywords of `stabkit.advise`, which takes only the first of several methods."""
        chosen = self._among(options.CURVES | options.ADVICE) | self.design
        return chosen | {"methods": chosen.get("methods", [])[:1] or None}

    def protocol(self, data: Dataset) -> Protocol:
        """The data under the notebook's design, from which splits and learners are made.

        Args:
            data: What `read` returned.
        """
        return Protocol.of(data, **self._among(options.DESIGN))

    def read(self, dataset: str | os.PathLike[str] | pd.DataFrame | Dataset) -> Dataset:
        """Open the data under the notebook's reading options, without constant features.

        Args:
            dataset: A catalog name, a file, or data in memory.
        """
        named = [*self._among(["group", "strata"]).values(), *self.values.get("covariates", ())]
        aside = [str(name) for name in named if np.isscalar(name)]
        data = io.open_data(
            dataset, **self._among(options.READING), aside=aside
        ).without_constants()
        if BUILDING in os.environ:
            display(_record("read", name=data.name, fingerprint=data.fingerprint), raw=True)
        return data

    def validate(self, signature: "Signature") -> "Validation | None":
        """The signature on the notebook's `cohort`, if it names one.

        Args:
            signature: What `advice.model()` returned.
        """
        if not (cohort := self.cohort):
            return None
        return signature.validate(
            cohort.pop("dataset"), **cohort, **self._among(["rescale", "preprocess"])
        )

    @property
    def cohort(self) -> dict[str, Any]:
        """How to read the second cohort: as the first, but for its own sheet and conditions."""
        values = self.values
        if not (values.get("cohort") or values.get("cohort_where")):
            return {}
        dataset = values.get("cohort", values["dataset"])
        labels = values.get("labels") if dataset == values["dataset"] else None
        own = {"labels": values.get("cohort_labels", labels), "where": values.get("cohort_where")}
        return (
            self._among(options.READING.keys() - {"drop", "categorical"})
            | own
            | {"dataset": dataset}
        )

    def _among(self, names: Collection[str]) -> dict[str, Any]:
        return {name: value for name, value in self.values.items() if name in names}


def parameters(**own: Callable[[str, Any], object]) -> Given:
    """Check the parameters in the cell before, and put their parsed values in their place.

    It also sets up the display of tables, figures, data sets and errors.

    Args:
        own: A parser for each parameter that is not one of stabkit's options. It takes the name
            and the value, as `options.whole_number` does.
    """
    set_up_display()
    check_names()
    space, last_cell = inspect.stack(0)[1].frame.f_globals, set(_assigned(_history()[-1]))
    if not _declared or _declared <= last_cell:
        names = options.OPTIONS.keys() & (last_cell if _declared else space)
        _declared.update(
            n for n in names if not isinstance(space.get(n), ModuleType | FunctionType)
        )
    raw = {name: value for name, value in space.items() if name in _declared or name in own}
    values = options.checked({name: value for name, value in raw.items() if name not in own})
    values |= {n: parse(n, raw[n]) for n, parse in own.items() if not options.is_unset(raw[n])}
    space.update(dict.fromkeys(raw) | values)
    return Given(values)


def say(template: str, /, **values: object) -> None:
    """Show prose that quotes results.

    Args:
        template: Markdown, filled as by `str.format`, as in "The BCR is {bcr:.2f}."
        values: What fills it. Unlike in an f-string, they cannot turn into markup.
    """
    display(_prose("prose", template, values), raw=True)


def finding(template: str, /, **values: object) -> None:
    """Show a main result, in a sentence or two that stand alone. The front page repeats it.

    Args:
        template: Markdown, filled as by `str.format`.
        values: What fills it. Unlike in an f-string, they cannot turn into markup.
    """
    display(_prose("finding", template, values), raw=True)


def explorer(controls: "Explorer") -> None:
    """Show controls over finished results: live in Jupyter, and without a kernel in the report.

    Args:
        controls: The results, and the columns to choose by.
    """
    if BUILDING in os.environ:
        lines = (controls.lines, controls.y, controls.series, controls.x)
        display(explorer_bundle(controls.first, controls.tables, *lines), raw=True)
    else:
        display({**controls._repr_mimebundle_(), "text/plain": LIVE}, raw=True)


def set_up_display() -> None:
    """From now on, show results as this module does, and our errors and warnings as one line."""
    mpl.rcParams.update(style._SETTINGS)
    logging.getLogger(COMPILING).disabled = True  # it would show in some runs and not in others
    if shell := get_ipython():
        show = shell.display_formatter.mimebundle_formatter.for_type
        show(pd.DataFrame, table_bundle)
        show(
            pd.Series, lambda one: table_bundle(one.to_frame("" if one.name is None else one.name))
        )
        show(Figure, figure_bundle)
        show(Dataset, dataset_bundle)
        warnings.showwarning = _show_warning
        StabkitError._render_traceback_ = lambda error: [f"stabkit: {error}"]  # type: ignore[attr-defined]


def _show_warning(
    message: Warning | str, category: type[Warning], *place: Any, **more: Any
) -> None:
    if not issubclass(category, StabkitWarning):
        _python_showwarning(message, category, *place, **more)
    elif str(message) not in _warned:
        _warned.add(str(message))
        say("**Warning.** {message}", message=str(message))


def load_ipython_extension(_shell: object) -> None:
    """Prepare the builder's kernel. A reader's notebook can import the files that lie beside it."""
    set_up_display()
    sys.path += filter(None, [os.environ.get(BUILDING)])


def check_names() -> None:
    """Refuse a misspelt parameter, of which papermill only warns."""
    *_, declared, injected = _history()
    if injected.startswith(_INJECTED) and (known := _assigned(declared, literal=True)):
        for name in _assigned(injected):
            options.choice("parameter", name, known)


def _history() -> list[str]:
    """The cells that ran before this one. Under nbval none is kept."""
    shell = get_ipython()
    return ["", "", *(shell.user_ns["In"][:-1] if shell else [])]


def _assigned(source: str, literal: bool = False) -> list[str]:
    """The names that a cell assigns to; with `literal`, only if it gives any a plain value."""
    with suppress(SyntaxError):
        lines = [line for line in ast.parse(source).body if isinstance(line, ast.Assign)]
        if not literal or any(isinstance(line.value, ast.Constant) for line in lines):
            return [ast.unparse(line.targets[0]) for line in lines]
    return []


def table_bundle(table: pd.DataFrame, **about: object) -> Bundle:
    """A table for display. `about` overrides the cell's metadata in the report."""
    table = markup.flat(table)
    if BUILDING in os.environ:
        return _record("table", data=table, **{"values": _plain_values(), **about})
    link = markup.download(table) if len(table) > markup.LONG else ""
    grid = markup.searchable(markup.table_html(table), len(table), link)
    text = markup.as_text(table.head(_PRINTED_ROWS)).to_string(index=False)
    more = f"\n... {len(table):,} rows in all" if len(table) > _PRINTED_ROWS else ""
    return {"text/html": markup.without_math(grid), "text/plain": text + more}


def figure_bundle(figure: Figure, **about: object) -> Bundle:
    """A figure for display. nbval skips pictures, so its text form sums up the plotted data."""
    if BUILDING in os.environ:
        svg = style.render(figure, "svg").decode()
        return _record("figure", svg=svg, **{"values": _plain_values(), **about})
    png = base64.b64encode(style.render(figure, "png")).decode()
    return {"image/png": png, "text/plain": plotted(figure)}


def explorer_bundle(
    first: Mapping[str, object],
    tables: object,
    lines: pd.DataFrame | None,
    y: object,
    series: str,
    x: str = "trees",
) -> Bundle:
    """The record from which the report makes its controls."""
    return _record("explorer", first=first, tables=tables, lines=lines, x=x, y=y, series=series)


def dataset_bundle(data: Dataset) -> Bundle:
    """What was read, dropped and assumed."""
    template = "**{name}**: {n:,} samples and {p:,} features, {outcomes}.\n"
    template += "".join(f"\n- {{notes[{index}]}}" for index in range(len(data.notes)))
    classes = markup.listed(f"{name} ({count:,})" for name, count in data.class_counts.items())
    outcomes = (
        f"in the classes {classes}" if data.classes else f"with {data.outcome.summary(data.codes)}"
    )
    values = {"n": data.n_samples, "p": data.n_features, "outcomes": outcomes, "notes": data.notes}
    template_values = values | {"name": style.label(data.name)}
    return _prose(
        "dataset", template, template_values, name=data.name, fingerprint=data.fingerprint
    )


def _prose(kind: str, template: str, values: Mapping[str, object], **about: str) -> Bundle:
    words = markup.fill(template, values)
    if BUILDING in os.environ:
        return _record(kind, text=words, **about)
    html = markup.without_math(markup.to_html(words))
    return {"text/html": html, "text/plain": template.format(**values)}


def _record(kind: str, **fields: object) -> Bundle:
    # As text, since a notebook's own JSON has no spelling for infinity. The other two entries
    # keep IPython from making its own.
    record = json.dumps({"kind": kind, **fields}, default=_plain)
    return {RECORD: record, "text/plain": "", "text/html": ""}


def _plain(value: object) -> object:
    if isinstance(value, pd.DataFrame):
        cells = value.astype(object).where(value.notna(), None)
        return {"columns": list(map(str, value.columns)), "data": cells.to_numpy().tolist()}
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _plain_values() -> dict[str, object]:
    """The notebook's variables that a caption can quote."""
    space = get_ipython().user_ns.items()
    return {n: v for n, v in space if n[0] != "_" and isinstance(v, str | int | float | np.number)}


def plotted(figure: Figure) -> str:
    """A line for each set of marks: how many there are, and two moments of each coordinate.

    Where `axes.set_gid("x varies")` or `"y varies"` says that a coordinate differs from run to
    run, as seconds do, it is left out.
    """
    lines = ["<Figure>"]
    for axes in figure.axes:
        sides = [side for side in "xy" if f"{side} varies" not in (axes.get_gid() or "")]
        lines.append(f"panel {axes.get_title('left') or axes.get_title()}".strip())
        for name, values in _marks(axes):
            columns = (
                {"value": values} if values.ndim == 1 else dict(zip("xy", values.T, strict=True))
            )
            moments = [f"{s} {_moments(v)}" for s, v in columns.items() if s in (*sides, "value")]
            lines += [f"  {name}: {', '.join([str(len(values)), *moments])}"] if len(values) else []
        for side in sides:
            axis = axes.xaxis if side == "x" else axes.yaxis
            if isinstance(axis.get_major_locator(), FixedLocator | StrCategoryLocator):
                lines.append(f"  {side}: {' | '.join(t.get_text() for t in axis.get_ticklabels())}")
        if axes.texts and len(sides) == 2:
            lines.append(f"  text: {' | '.join(text.get_text() for text in axes.texts)}")
    return "\n".join(lines)


def _marks(axes: Axes) -> Iterator[tuple[str, np.ndarray]]:
    """Each set of marks, as (n, 2) places or as n values that set colours."""
    for line in axes.lines:
        label = str(line.get_label())
        yield "line" if label.startswith("_") else f"line {label}", np.asarray(line.get_xydata())
    for marks in [*axes.collections, *axes.images]:
        if (colours := marks.get_array()) is not None:
            yield "colours", np.ma.filled(colours.astype(float), np.nan).ravel()
    for marks in axes.collections:
        if isinstance(marks, PathCollection):
            yield "points", np.ma.filled(np.ma.asarray(marks.get_offsets(), float), np.nan)
        elif marks.get_array() is None and (paths := marks.get_paths()):
            yield "shapes", np.concatenate([path.vertices for path in paths])
    if corners := [p.get_patch_transform().transform(p.get_path().vertices) for p in axes.patches]:
        yield "bars", np.concatenate(corners)


def _moments(values: np.ndarray) -> str:
    """The mean and SD, to four digits of the largest value, so that the last bits do not show.

    Later values weigh more, so that their order counts, and by irrational amounts, so that
    neither figure lands on a tie in rounding.
    """
    finite = values[np.isfinite(values)]
    if not finite.any():
        return "0"
    weights = np.sqrt(np.arange(2, len(finite) + 2))
    mean = np.average(finite, weights=weights) * (1 + 1e-9)
    spread = np.sqrt(np.average((finite - mean) ** 2, weights=weights))
    digits = int(np.clip(3 - np.floor(np.log10(np.abs(finite).max() * (1 - 1e-6))), 0, 9))
    return f"{mean:z.{digits}f} ± {spread:.{digits}f}"
