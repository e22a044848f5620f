"""Curves against the number of trees, and how often features are chosen."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stabkit.paul import MEASURES
from stabkit.plots import style

_RING: dict[str, Any] = {"ls": "", "marker": "o", "ms": 9, "mfc": "none", "mec": style.INK}
_AXES = {
    "bcr": "BCR",
    "prediction_stability": "Prediction stability",
    "selection_stability": "Kuncheva index",
}


@style.styled
def curves(
    table: pd.DataFrame,
    settled: pd.DataFrame | None = None,
    *,
    method: str | None = None,
    trees: int | None = None,
) -> Figure:
    """The paper's three curves, ringed where they settle. `method` and `trees` are picked out."""
    figure, axes = style.panels(1, len(MEASURES), height=3.3, sharex=True)
    # Widgets redraw this figure, and fixed margins take half the time of fitted ones.
    figure.set_layout_engine(None)
    figure.subplots_adjust(left=0.065, right=0.98, bottom=0.23, top=0.92, wspace=0.3)
    _draw_row(axes[0], table, settled, method)
    for panel, measure in zip(axes[0], MEASURES, strict=True):
        panel.set_title(style.label(measure))
        if trees is not None:
            panel.axvline(trees, color=style.GREY, linestyle=":")
    style.legend(figure, columns=5)
    return figure


@style.styled
def curves_by_dataset(table: pd.DataFrame, settled: pd.DataFrame) -> Figure:
    """The three curves again, with a row for each data set."""
    names = table["dataset"].unique()
    figure, axes = style.panels(
        len(names), len(MEASURES), height=1.9 + 0.7 / len(names), sharex=True
    )
    for row, name in zip(axes, names, strict=True):
        _draw_row(row, table[table["dataset"] == name], settled[settled["dataset"] == name])
        row[0].set_title(style.label(name), fontweight="bold")
    for panel in axes[:-1].flat:
        panel.set_xlabel("")
    style.legend(figure, columns=5)
    return figure


@style.styled
def overview(table: pd.DataFrame, settled: pd.DataFrame) -> Figure:
    """One method's three curves on a common scale, a panel for each data set."""
    groups = table.groupby("dataset", sort=False)
    figure, axes = _side_by_side(len(groups))
    for panel, (name, rows) in zip(axes, groups, strict=True):
        colour = style.colour(rows["method"].iloc[0])
        for measure, dashes in zip(MEASURES, ("--", ":", "-"), strict=True):
            _line(panel, rows, measure, style.label(measure), color=colour, linestyle=dashes)
        for measure in MEASURES:
            _ring(panel, rows, settled, measure)
        panel.set_title(style.label(name))
    axes[0].set(ylabel="Value of the measure", ylim=(-0.05, 1.05))
    style.legend(figure)
    return figure


@style.styled
def with_references(table: pd.DataFrame, references: pd.DataFrame, by: str) -> Figure:
    """Selection stability beside its two references, a panel for each value of the column `by`."""
    groups = table.merge(references).groupby(by, sort=False)
    figure, axes = _side_by_side(len(groups))
    for panel, (name, rows) in zip(axes, groups, strict=True):
        method = rows["method"].iloc[0]
        _line(panel, rows, "shuffled", "Shuffled labels", color=style.GREY, linestyle="--")
        _line(panel, rows, "replication", "Disjoint halves", color=style.INK, linestyle=":")
        _line(panel, rows, "selection_stability", style.label(method), **style.look(method))
        panel.set_title(style.label(name))
    axes[0].set(ylabel=_AXES["selection_stability"], ylim=(-0.05, 1))
    style.legend(figure, columns=3)
    return figure


@style.styled
def frequencies(features: pd.DataFrame, methods: Sequence[str], most: int = 20) -> Figure:
    """How often each method chooses the features that the first of `methods` chooses most."""
    leaders = features[features["method"] == methods[0]].head(most)
    height, width = 1 + 0.18 * len(leaders), min(style.WIDTH, 3.5 + 2 * len(methods))
    figure, axes = style.panels(1, len(methods), height, width, sharex=True, sharey=True)
    for panel, method in zip(axes[0], methods, strict=True):
        shares = features[features["method"] == method].set_index("column")["frequency"]
        bars = shares.reindex(leaders["column"], fill_value=0)
        panel.barh(range(len(leaders)), bars, height=0.7, color=style.colour(method))
        panel.set(title=style.label(method), xlabel="Share of splits", xlim=(0, 1.04))
        panel.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        panel.grid(axis="y", visible=False)
    axes[0, 0].set_yticks(range(len(leaders)), leaders["feature"].map(style.shortened))
    axes[0, 0].set(ylim=(len(leaders) - 0.4, -0.6), ylabel="Feature")
    return figure


def _side_by_side(count: int) -> tuple[Figure, Sequence[Axes]]:
    """Panels that share a logarithmic T axis, and their y axis."""
    width = min(style.WIDTH, 4.5 + 2 * count)
    figure, axes = style.panels(1, count, height=3.3, width=width, sharex=True, sharey=True)
    for panel in axes[0]:
        style.log_axis(panel, most_ticks=6 if count < 3 else 2)
    return figure, axes[0]


def _draw_row(
    row: Sequence[Axes],
    table: pd.DataFrame,
    settled: pd.DataFrame | None,
    chosen: str | None = None,
) -> None:
    for panel, measure in zip(row, MEASURES, strict=True):
        for method, rows in table.groupby("method", sort=False):
            look = style.look(method) | {"alpha": 1 if chosen in (None, method) else 0.25}
            _line(panel, rows, measure, style.label(method), band=chosen in (None, method), **look)
        if settled is not None:
            _ring(panel, table, settled, measure)
        panel.set_ylabel(_AXES[measure])
        style.log_axis(panel)
    row[-1].set_ylim(-0.05, 1)


def _line(
    panel: Axes, rows: pd.DataFrame, column: str, name: str, band: bool = True, **look: Any
) -> None:
    (line,) = panel.plot(rows["trees"], rows[column], label=name, **look)
    if band:
        low, high = rows[f"{column}_low"], rows[f"{column}_high"]
        panel.fill_between(rows["trees"], low, high, color=line.get_color(), alpha=0.13, lw=0)


def _ring(panel: Axes, table: pd.DataFrame, settled: pd.DataFrame, measure: str) -> None:
    points = table.merge(settled[(settled["measure"] == measure) & settled["reached"]])
    panel.plot(points["trees"], points[measure], label="Settled", **_RING)
