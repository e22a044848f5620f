"""Controls over the finished results of Johnson's study."""

from collections.abc import Callable, Sequence

import pandas as pd
from matplotlib.figure import Figure

from stabkit._base.errors import StabkitError
from stabkit.plots.challenge_tables import readable
from stabkit.widgets.panel import Panel, Part

ALL = "all"


def browse(
    results: pd.DataFrame,
    by: Sequence[str],
    draw: Callable[[pd.DataFrame], Figure] | None = None,
    columns: Sequence[str] = (),
) -> Panel:
    """A menu for each column in `by`, above the figure and the `columns` of the matching rows.

    The first menu shows one value at a time, and the others start on all of theirs.
    """

    def view(**chosen: str) -> list[Part]:
        rows = results
        for name, value in chosen.items():
            if name == by[0] or value != ALL:
                rows = rows[rows[name] == value]
        if rows.empty:
            raise StabkitError("This combination was not run.")
        return [*([draw(rows)] if draw else []), *([readable(rows[[*columns]])] if columns else [])]

    menus = {name: [ALL, *results[name].unique()] for name in by}
    return Panel(view, menus | {by[0]: menus[by[0]][1:]})
