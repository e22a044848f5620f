"""Curves against the number of trees, and how often features are chosen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stabkit.paul import MEASURES
from stabkit.plots import style

_LONGEST_NAME = 32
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
        for panel, measure in zip(row, MEASURES, strict=True):
            panel.set_title(style.label(name))
            panel.label_outer(remove_inner_ticks=False)
            panel.tick_params(labelleft=True)
            panel.set_ylabel(_AXES[measure])
    style.legend(figure, columns=5)
    return figure


@style.styled
def settling(settled: pd.DataFrame) -> Figure:
    """Where each measure settles: a panel for each data set, a line for each method."""
    names = settled["dataset"].unique()
    figure, axes = style.panels(1, len(names), height=3.4, sharey=True)
    for panel, name in zip(axes[0], names, strict=True):
        methods = settled[settled["dataset"] == name].groupby("method", sort=False)
        for shift, (method, rows) in zip(np.linspace(-0.12, 0.12, 4), methods, strict=False):
            rows = rows.set_index("measure").loc[list(MEASURES)]
            places, rising = np.arange(len(MEASURES)) + shift, ~rows["reached"].to_numpy(bool)
            look = style.look(method) | {"markersize": 5}
            panel.plot(places, rows["trees"], label=style.label(method), **look)
            panel.plot(places[rising], rows["trees"][rising], ls="", mfc="white", **look)
        panel.set_title(style.label(name))
        panel.set_xticks(range(len(MEASURES)), ["BCR", "Predic-\ntions", "Selec-\ntion"])
        panel.set_xlim(-0.4, len(MEASURES) - 0.6)
        style.log_scale(panel, "y")
    axes[0, 0].set_ylabel("Trees needed to settle, T")
    style.legend(figure)
    return figure


@style.styled
def with_references(table: pd.DataFrame, references: pd.DataFrame, by: str) -> Figure:
    """Selection stability beside its two references, a panel for each value of the column `by`."""
    groups = table.merge(references).groupby(by, sort=False)
    width = min(style.WIDTH, 3.5 + 2.5 * len(groups))
    figure, axes = style.panels(1, len(groups), height=3.3, width=width, sharey=True)
    for panel, (name, rows) in zip(axes[0], groups, strict=True):
        method = rows["method"].iloc[0]
        _line(panel, rows, "shuffled", "Shuffled labels", color=style.GREY, linestyle="--")
        _line(panel, rows, "replication", "Disjoint halves", color=style.INK, linestyle=":")
        _line(panel, rows, "selection_stability", style.label(method), **style.look(method))
        panel.set_title(style.label(name))
        style.log_axis(panel, most_ticks=6 if len(groups) < 3 else 2)
    axes[0, 0].set(ylabel=_AXES["selection_stability"], ylim=(-0.05, 1))
    style.legend(figure, columns=6)
    return figure


@style.styled
def frequencies(features: pd.DataFrame, methods: Sequence[str], most: int = 20) -> Figure:
    """How often each method chooses the features that the first of `methods` chooses most."""
    leaders = features[features["method"] == methods[0]].head(most)
    figure, axes = style.panels(height=1.3 + 0.2 * len(leaders), width=7)
    panel = axes[0, 0]
    for shift, method in zip(np.linspace(-0.2, 0.2, 4), methods, strict=False):
        shares = features[features["method"] == method].set_index("column")["frequency"]
        panel.plot(
            shares.reindex(leaders["column"], fill_value=0),
            np.arange(len(leaders)) + shift,
            label=style.label(method),
            linestyle="",
            markersize=4.5,
            **style.look(method),
        )
    panel.set_yticks(range(len(leaders)), [_shortened(name) for name in leaders["feature"]])
    panel.set(xlim=(-0.02, 1.02), ylim=(len(leaders) - 0.4, -0.6), ylabel="Feature")
    panel.set_xlabel("Share of splits whose list holds the feature")
    style.legend(figure)
    return figure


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
            points = table.merge(settled[(settled["measure"] == measure) & settled["reached"]])
            panel.plot(points["trees"], points[measure], label="Settled", **_RING)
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


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
