"""Move T, s and the method over a finished study."""

from functools import partial

import pandas as pd

from stabkit.paul.views import Views
from stabkit.plots import convergence, style
from stabkit.widgets.panel import Panel, Part


def explore(views: Views) -> Panel:
    """The curves, their values and the leading features, at the chosen T, s and method."""
    choices = {
        "trees": sorted(set(views.curves["trees"])),
        "top": sorted(set(views.curves["top"])),
        "method": list(views.curves["method"].unique()),
    }
    return Panel(partial(_view, views), choices, views.first)


def _view(views: Views, trees: int, top: int, method: str) -> list[Part]:
    curves = views.curves[views.curves["top"] == top]
    figure = convergence.curves(curves, method=method, trees=trees)
    choice = pd.DataFrame([{"trees": trees, "top": top, "method": method}])
    tables = [table.merge(choice).drop(columns=choice.columns) for table in views.tables]
    if tables[0].empty:
        return [figure, f"{style.label(method)} were not run at T = {trees:,}."]
    return [figure, *tables]
