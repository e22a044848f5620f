"""Johnson's four figures."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stabkit.challenge import paper
from stabkit.challenge.tuning import ToyFit
from stabkit.plots import style
from stabkit.plots.challenge import BER_TITLE, PAPER_RED, grid
from stabkit.plots.challenge_tables import feature_set

_INSIDE, _OUTSIDE = "#004488", "#DDAA33"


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
        panel.set_xlabel("Rounds of boosting")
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
