"""Move T, s and the method over the stability of each importance."""

from functools import partial

import pandas as pd

from stabkit.plots import experiments
from stabkit.widgets.panel import Panel, Part


def explore(curves: pd.DataFrame, first: dict[str, object]) -> Panel:
    """`first` names the controls, which are columns of `curves`, and where each starts."""
    choices = {name: sorted(curves[name].unique().tolist()) for name in first}
    return Panel(partial(_view, curves), choices, first)


def _view(curves: pd.DataFrame, dataset: str, trees: int, top: int, method: str) -> list[Part]:
    rows = curves.merge(pd.DataFrame([{"dataset": dataset, "top": top, "method": method}]))
    if rows.empty:
        return [f"This data set has too few features for s = {top}."]
    table = rows.loc[rows["trees"] == trees, ["importance", "selection_stability"]]
    return [experiments.stability(rows, marked=trees), table]
