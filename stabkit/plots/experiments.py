"""Figures for the experiments on expected credit and on the forecast."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stabkit.forest import IMPORTANCE_NAMES
from stabkit.plots import style

_AXES = {"trees": "Trees, T", "seconds": "Seconds a forest, on one core"}


@style.styled
def stability(curves: pd.DataFrame, x: str = "trees", marked: int | None = None) -> Figure:
    """Selection stability by importance, against trees or seconds, a panel for each data set."""
    figure, panels = _by_dataset(curves, "Kuncheva index")
    for panel, rows in panels:
        for kind, curve in rows.groupby("importance", sort=False):
            panel.plot(
                curve[x], curve["selection_stability"], label=_name(kind), **style.look(kind)
            )
        if marked:
            panel.axvline(marked, color=style.GREY, linestyle=":")
        style.log_axis(panel, _AXES[x], most_ticks=4)
        panel.set_ylim(-0.05, 1)
    style.legend(figure, columns=4 if len(figure.axes) > 2 else 2)
    return figure


@style.styled
def recall(table: pd.DataFrame) -> Figure:
    """The share of the planted features that each importance finds."""
    figure, axes = style.panels(height=3.4, width=6.5)
    panel = axes[0, 0]
    for kind, rows in table.groupby("importance", sort=False):
        errors, look = 1.96 * rows["error"], style.look(kind)
        panel.errorbar(rows["trees"], rows["recall"], errors, label=_name(kind), **look)
    style.log_axis(panel)
    panel.set(ylabel="Share of true features found", ylim=(0, 1), title=style.label("planted"))
    style.legend(figure, columns=4 if len(figure.axes) > 2 else 2)
    return figure


@style.styled
def forecasts(table: pd.DataFrame) -> Figure:
    """Forecast selection stability, with its interval, and the outcome."""
    figure, panels = _by_dataset(table, "Kuncheva index")
    for panel, rows in panels:
        for kind, curve in rows.groupby("importance", sort=False):
            spread = [curve["forecast"] - curve["low"], curve["high"] - curve["forecast"]]
            look: dict[str, Any] = {"color": style.colour(kind), "elinewidth": 5, "alpha": 0.5}
            panel.errorbar(curve["trees"], curve["forecast"], spread, label=_name(kind), **look)
            panel.plot(curve["trees"], curve["outcome"], "o", color=style.INK, label="Real run")
        style.log_axis(panel)
    style.legend(figure)
    return figure


@style.styled
def vote_law(table: pd.DataFrame) -> Figure:
    """How often a small forest predicts otherwise than a very large one."""
    figure, panels = _by_dataset(table, "Share of predictions")
    for panel, rows in panels:
        panel.plot(rows["trees"], 1 - rows["law"], color=style.colour("forest"), label="Vote law")
        panel.plot(rows["trees"], 1 - rows["outcome"], "o", color=style.INK, label="Real run")
        style.log_axis(panel)
    style.legend(figure)
    return figure


def _name(importance: str) -> str:
    return IMPORTANCE_NAMES[importance][0].upper() + IMPORTANCE_NAMES[importance][1:]


def _by_dataset(table: pd.DataFrame, y: str) -> tuple[Figure, Iterator[tuple[Axes, pd.DataFrame]]]:
    groups = table.groupby("dataset", sort=False)
    columns = min(3, len(groups))
    n_rows, width = math.ceil(len(groups) / columns), min(style.WIDTH, 6 + columns)
    figure, axes = style.panels(n_rows, columns, 2.5 + 0.7 / n_rows, width, sharey=True)
    for panel in axes.flat[len(groups) :]:
        panel.remove()
    for panel in axes[:, 0]:
        panel.set_ylabel(y)
    for panel, (name, _) in zip(axes.flat, groups, strict=False):
        panel.set_title(style.label(name))
    return figure, zip(axes.flat, (rows for _, rows in groups), strict=False)
