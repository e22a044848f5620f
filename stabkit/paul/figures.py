"""The figures of Paul et al.'s experiment that no other notebook draws."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stabkit._base.words import shown_names
from stabkit.plots import style
from stabkit.plots.convergence import line, measures_of, ring
from stabkit.resampling import Split


@style.styled
def tested(splits: Sequence[Split]) -> Figure:
    """A row for each of `splits`, with a mark at each sample that it tests."""
    figure, axes = style.panels(height=1 + 0.14 * len(splits))
    numbers = np.repeat(np.arange(len(splits)) + 1, [len(split.test) for split in splits])
    samples = np.concatenate([split.test for split in splits])
    axes[0, 0].plot(samples, numbers, "s", color=style.colour("forest"), ms=5)
    axes[0, 0].set(xlabel="Sample, counted from 0", xlim=(-1, len(splits[0].codes)), ylabel="Split")
    axes[0, 0].set(yticks=np.unique(numbers), ylim=(len(splits) + 0.6, 0.4))
    return figure


@style.styled
def overview(table: pd.DataFrame, settled: pd.DataFrame) -> Figure:
    """One method's three curves in `table` on a common scale, a panel for each data set.

    A curve is ringed where `settled` says that it settles.
    """
    groups = table.groupby("dataset", sort=False)
    figure, axes = _side_by_side(len(groups))
    for panel, (name, rows) in zip(axes, groups, strict=True):
        colour = style.colour(rows["method"].iloc[0])
        for measure, dashes in zip(measures_of(rows), ("--", ":", "-"), strict=True):
            line(panel, rows, measure, label=style.label(measure), color=colour, linestyle=dashes)
        for measure in measures_of(rows):
            ring(panel, rows, settled, measure)
        panel.set_title(style.label(name))
    axes[0].set(ylabel="Value of the measure", ylim=(-0.05, 1.05))
    style.legend(figure)
    return figure


@style.styled
def with_references(table: pd.DataFrame, references: pd.DataFrame, by: str) -> Figure:
    """The selection stability in `table` beside its `references`, a panel for each `by`."""
    groups = table.merge(references).groupby(by, sort=False)
    figure, axes = _side_by_side(len(groups))
    for panel, (name, rows) in zip(axes, groups, strict=True):
        method = rows["method"].iloc[0]
        line(panel, rows, "shuffled", label="Shuffled labels", color=style.GREY, linestyle="--")
        line(panel, rows, "replication", label="Disjoint halves", color=style.INK, linestyle=":")
        line(panel, rows, "selection_stability", label=style.label(method), **style.look(method))
        panel.set_title(style.label(name))
    axes[0].set(ylabel="Kuncheva index", ylim=(-0.05, 1))
    style.legend(figure, columns=3)
    return figure


@style.styled
def frequencies(features: pd.DataFrame, methods: Sequence[str], most: int = 20) -> Figure:
    """How often each of `methods` chooses the `most` features that the first chooses most.

    `features` is as `Study.features` gives it.
    """
    leaders = features[(features["method"] == methods[0]) & (features["frequency"] > 0)].head(most)
    height, width = 1 + 0.18 * len(leaders), min(style.WIDTH, 3.5 + 2 * len(methods))
    figure, axes = style.panels(1, len(methods), height, width, sharex=True, sharey=True)
    for panel, method in zip(axes[0], methods, strict=True):
        shares = features[features["method"] == method].set_index("column")["frequency"]
        bars = shares.reindex(leaders["column"], fill_value=0)
        panel.barh(range(len(leaders)), bars, height=0.7, color=style.colour(method))
        panel.set(title=style.label(method), xlabel="Share of splits", xlim=(0, 1.04))
        panel.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        panel.grid(axis="y", visible=False)
    axes[0, 0].set_yticks(range(len(leaders)), [*map(style.shortened, shown_names(leaders))])
    axes[0, 0].set(ylim=(len(leaders) - 0.4, -0.6), ylabel="Feature")
    return figure


def _side_by_side(count: int) -> tuple[Figure, Sequence[Axes]]:
    """Panels that share a logarithmic T axis, and their y axis."""
    width = min(style.WIDTH, 4.5 + 2 * count)
    figure, axes = style.panels(1, count, height=3.3, width=width, sharex=True, sharey=True)
    for panel in axes[0]:
        style.log_axis(panel, most_ticks=6 if count < 3 else 2)
    return figure, axes[0]
