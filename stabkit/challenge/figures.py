"""The figures of Johnson's study, and menus over its finished results."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stabkit.challenge import paper
from stabkit.challenge.tables import feature_set, readable
from stabkit.plots import style
from stabkit.widgets.panel import Panel, Part

ALL = "all"
PAPER_RED = "#CC3311"
BER_TITLE = "Balanced error, %"

_MOST_COLUMNS = 3
_INSIDE, _OUTSIDE = "#004488", "#DDAA33"
_CHAOTIC = "bayes|nets"  # models whose last digits differ from one processor to the next


class ToyFit(NamedTuple):
    points: np.ndarray  # (rows, 2)
    inside: np.ndarray
    axis: np.ndarray  # of a square grid
    decisions: dict[int, np.ndarray]  # on that grid, by the number of rounds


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
        if cells["model"].str.contains(_CHAOTIC).any():
            panel.set_gid("x varies")
        panel.grid(False, axis="y")
        panel.grid(True, axis="y", which="minor")
        panel.tick_params(axis="y", which="both", length=0)
    style.legend(figure, columns=5)
    return figure


@style.styled
def relevances(table: pd.DataFrame) -> Figure:
    """The screened features ranked by ARD and by the t-test, real ones apart if they are known."""
    figure, (by_ard, by_t) = grid(2, 3.2)
    table = table.assign(truth=table["real"].map({True: "Real feature", False: "Noise"}))
    for panel, score in ((by_ard, "relevance"), (by_t, "t")):
        ranked = table.sort_values(score, ascending=False, ignore_index=True)
        for truth, rows in ranked.groupby(ranked["truth"].fillna("Feature")):
            noise = truth == "Noise"
            look = (
                {"color": style.GREY, "zorder": 1}
                if noise
                else {"color": style.colour("bayes-net")}
            )
            panel.plot(
                rows.index + 1, rows[score], "x" if noise else "o", ms=5, label=truth, **look
            )
    by_ard.set(xlabel="Rank by ARD", ylabel="Prior width of the input's weights")
    by_ard.set(title=style.label(table["dataset"].iloc[0]), gid="x varies, y varies")
    by_t.set(xlabel="Rank by the t-test", ylabel="Size of the t statistic")
    style.log_scale(by_ard, "y")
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


@style.styled
def depths(table: pd.DataFrame) -> Figure:
    """Figure 1: a panel for each feature set, and a line for each depth."""
    sets = table.groupby(["dataset", "features"], sort=False)
    figure, axes = grid(len(sets), 3.5, sharey=True)
    shades = colormaps["viridis"](np.linspace(0.85, 0, table["depth"].nunique()))
    for panel, ((dataset, features), cells) in zip(axes, sets, strict=True):
        for shade, (depth, rows) in zip(shades, cells.groupby("depth"), strict=True):
            panel.plot(rows["trees"], rows["ber"], color=shade, label=f"Depth {depth}")
        _finish(panel, dataset, features)
        style.log_axis(panel, "Trees")
    style.legend(figure, columns=4)
    return figure


@style.styled
def toy(fit: ToyFit) -> Figure:
    """Figure 2: the decision boundary after more and more rounds."""
    figure, axes = style.panels(1, len(fit.decisions), height=2.5, sharex=True, sharey=True)
    for panel, (rounds, surface) in zip(axes[0], fit.decisions.items(), strict=True):
        surfaces = fit.axis, fit.axis, surface
        panel.contourf(*surfaces, [-np.inf, 0, np.inf], colors=[_OUTSIDE, _INSIDE], alpha=0.15)
        panel.contour(*surfaces, [0], colors=style.INK, linewidths=1.2)
        panel.plot(*fit.points[fit.inside].T, "o", color=_INSIDE, ms=1.8, label="Inside the disc")
        panel.plot(*fit.points[~fit.inside].T, "^", color=_OUTSIDE, ms=1.8, label="Outside")
        panel.set(title=f"Round {rounds}", xlabel="First input", aspect="equal")
        panel.set_gid("x varies, y varies")
        panel.grid(False)
    axes[0, 0].set_ylabel("Second input")
    style.legend(figure)
    return figure


@style.styled
def rounds(table: pd.DataFrame) -> Figure:
    """Figure 3: a panel for each feature set and number of iterations, and a line a fold."""
    settings = table.groupby(["dataset", "features", "iterations"], sort=False)
    figure, axes = grid(len(settings), 2.9, sharey=True)
    colour = style.colour("boosted-nets")
    for panel, ((dataset, features, iterations), cells) in zip(axes, settings, strict=True):
        folds = cells.pivot(index="rounds", columns="fold", values="ber")
        panel.plot(folds, color=colour, linewidth=0.7, alpha=0.8, label="One fold")
        panel.plot(folds.mean(axis=1), color=style.INK, label="Mean of the folds")
        _finish(panel, dataset, features, f", {iterations} iterations")
        panel.set(xlabel="Rounds of boosting", gid="y varies")
        panel.locator_params(axis="x", integer=True)
    style.legend(figure)
    return figure


@style.styled
def penalties(table: pd.DataFrame, rival: pd.DataFrame) -> Figure:
    """Figure 4: the L1 path with one standard deviation, and a rival's BER on the same folds."""
    sets = table.groupby(["dataset", "features"], sort=False)
    figure, axes = grid(len(sets), 3.4)
    look = style.look("l1-logistic")
    for panel, ((dataset, features), rows) in zip(axes, sets, strict=True):
        panel.plot(rows["penalty"], rows["ber"], label=style.label("l1-logistic"), **look)
        band = np.column_stack([rows["ber"] - rows["sd"], rows["ber"] + rows["sd"]])
        panel.plot(rows["penalty"], band, ":", color=look["color"], label="One standard deviation")
        for model, ber in rival.loc[rival["dataset"] == dataset, ["model", "ber"]].to_numpy():
            panel.axhline(ber, color=style.colour(model), label=f"{style.label(model)} (ours)")
        panel.set(title=f"{style.label(dataset)}, {feature_set(features)}", ylabel=BER_TITLE)
        panel.set_ylim(bottom=0)
        style.log_axis(panel, "Penalty, as a share of the least that keeps no feature")
        panel.invert_xaxis()
    style.legend(figure)
    return figure


def _finish(panel: Axes, dataset: str, features: str, detail: str = "") -> None:
    """Title a panel, and draw Neal's error where the paper gives one."""
    printed = paper.errors().set_index(["dataset", "features", "model"])["paper_ber"]
    if neal := printed.get((dataset, features, "bayes-net")):
        panel.axhline(neal, color=PAPER_RED, label="Neal's test error")
    panel.set(title=f"{style.label(dataset)}, {feature_set(features)}{detail}", ylabel=BER_TITLE)


class Browser(Panel):
    """Menus over finished results, above a figure and a table of the rows that match.

    Args:
        results: The rows.
        by: The columns that get a menu. The first shows one value at a time, and the others start
            on all of theirs. Only combinations that were run are offered.
        draw: Makes the figure from the matching rows.
        columns: The columns of the table. The HTML report shows this table alone.
    """

    lines, x, y, series = None, "", (), ""

    def __init__(
        self,
        results: pd.DataFrame,
        by: Sequence[str],
        draw: Callable[[pd.DataFrame], Figure] | None = None,
        columns: Sequence[str] = (),
    ) -> None:
        def view(**chosen: str) -> list[Part]:
            rows = results
            for name, value in chosen.items():
                if name == by[0] or value != ALL:
                    rows = rows[rows[name] == value]
            table = [readable(rows[[*columns]])] if columns else []
            return [draw(rows), *table] if draw else [*table]

        self.tables = [readable(results[[*dict.fromkeys([*by, *columns])]])]
        self.first = self.tables[0][[*by[:2]]].iloc[0].to_dict()
        offered = [
            (first, *rest)
            for first, *others in results[[*by]].drop_duplicates().itertuples(index=False)
            for rest in product(*((ALL, value) for value in others))
        ]
        labels = {"features": feature_set}  # "forest" is here a choice of features, not a model
        super().__init__(view, pd.DataFrame(offered, columns=by), labels=labels)
