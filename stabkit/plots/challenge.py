"""Figures that compare Johnson's models and feature sets."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stabkit.plots import style
from stabkit.plots.challenge_tables import feature_set

PAPER_RED = "#CC3311"
BER_TITLE = "Balanced error, %"

_MOST_COLUMNS = 3


def grid(count: int, height: float, **sharing: bool) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, in rows of at most three."""
    columns = 2 if count == 4 else min(count, _MOST_COLUMNS)
    width = style.WIDTH if columns > 1 else 6.5
    figure, axes = style.panels(-(-count // columns), columns, height, width, **sharing)
    for spare in axes.flat[count:]:
        spare.remove()
    return figure, list(axes.flat[:count])


@style.styled
def errors(table: pd.DataFrame, measure: str = "ber") -> Figure:
    """Each model's BER or AUC with its interval, a panel for each data set."""
    models, sets = list(table["model"].unique()), list(table["features"].unique())
    shifts = 0.19 * (table["features"].map(sets.index) - (len(sets) - 1) / 2)
    datasets = table.assign(place=table["model"].map(models.index) + shifts).groupby(
        "dataset", sort=False
    )
    figure, axes = grid(len(datasets), 1.3 + 0.34 * len(models), sharey=True)
    for panel, (name, cells) in zip(axes, datasets, strict=True):
        for features, rows in cells.groupby("features", sort=False):
            look, ends = style.look(features), (rows[f"{measure}_low"], rows[f"{measure}_high"])
            panel.hlines(rows["place"], *ends, color=look["color"], linewidth=0.8, alpha=0.6)
            panel.plot(rows[measure], rows["place"], ls="", label=feature_set(features), **look)
        if measure == "ber" and cells["paper_ber"].notna().any():
            title = "The paper's test error"
            panel.plot(cells["paper_ber"], cells["place"], "x", color=PAPER_RED, ms=4, label=title)
        panel.set(title=style.label(name), xlabel=BER_TITLE if measure == "ber" else "AUC")
        panel.set_yticks(range(len(models)), map(style.label, models))
        panel.set_yticks(np.arange(len(models)) + 0.5, minor=True)
        panel.set_ylim(len(models) - 0.5, -0.5)
        panel.grid(False, axis="y")
        panel.grid(True, axis="y", which="minor")
        panel.tick_params(axis="y", which="both", length=0)
    style.legend(figure, columns=5)
    return figure


@style.styled
def relevances(table: pd.DataFrame) -> Figure:
    """ARD's relevance of each screened feature by rank, real features apart if they are known."""
    figure, axes = grid(1, 3.2)
    kinds = table["real"].map({True: "Real feature", False: "Noise"}).fillna("Feature")
    for kind, rows in table.groupby(kinds, sort=False):
        colour = style.GREY if kind == "Noise" else style.colour("bayes-net")
        marker = "x" if kind == "Noise" else "o"
        axes[0].plot(rows.index + 1, rows["relevance"], marker, color=colour, ms=5, label=kind)
    axes[0].set(xlabel="Rank by ARD", ylabel="Prior width of the input's weights")
    axes[0].set_title(style.label(table["dataset"].iloc[0]))
    style.log_scale(axes[0], "y")
    style.legend(figure)
    return figure


@style.styled
def optimism(table: pd.DataFrame) -> Figure:
    """Leaky against honest BER. A point below the diagonal flatters its model."""
    datasets = table.dropna(subset="leaky_ber").groupby("dataset", sort=False)
    figure, axes = grid(len(datasets), 3.1)
    for panel, (name, cells) in zip(axes, datasets, strict=True):
        for features, rows in cells.groupby("features", sort=False):
            title, look = feature_set(features), style.look(features)
            panel.plot(rows["ber"], rows["leaky_ber"], ls="", ms=5, label=title, **look)
        limits = 0, 1.1 * max(1, cells[["ber", "leaky_ber"]].max(axis=None))
        panel.plot(limits, limits, color=style.GREY, linewidth=0.8, label="No optimism")
        panel.set(title=style.label(name), xlim=limits, ylim=limits)
        panel.set(xlabel="Honest BER, %", ylabel="Leaky BER, %")
    style.legend(figure, columns=5)
    return figure


@style.styled
def stability(curves: pd.DataFrame) -> Figure:
    """BER above and prediction stability below, against the size of each ensemble."""
    datasets = curves.groupby("dataset", sort=False)
    width = min(style.WIDTH, 2 + 4.5 * len(datasets))
    figure, axes = style.panels(2, len(datasets), 2.7, width, sharex=True)
    for (upper, lower), (name, cells) in zip(axes.T, datasets, strict=True):
        for model, rows in cells.groupby("model", sort=False):
            look = style.look(model)
            upper.plot(rows["members"], rows["ber"], label=style.label(model), **look)
            lower.plot(rows["members"], rows["prediction_stability"], **look)
        lower.axhline(cells["coin"].iloc[0], color=style.GREY, linestyle=":", label="Coin flips")
        upper.set(title=style.label(name), ylabel=BER_TITLE)
        lower.set_ylabel(style.label("prediction_stability"))
        style.log_axis(lower, "Trees, networks or posterior draws")
    style.legend(figure)
    return figure
