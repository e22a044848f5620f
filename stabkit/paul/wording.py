"""Result tables as a reader wants them: names written out, and one number where one will do."""

import pandas as pd

from stabkit.plots import style

_NAMED = ("dataset", "method", "measure", "first", "second")


def named(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its data sets, methods and measures written out."""
    return table.assign(**{name: table[name].map(style.label) for name in _NAMED if name in table})


def settling_points(settled: pd.DataFrame) -> pd.DataFrame:
    """A column for each measure, holding "200", or "≥ 2,000" for a curve that is still rising."""
    keys = [name for name in ("dataset", "method") if name in settled]
    rising = settled["reached"].map({True: "", False: "≥\N{NO-BREAK SPACE}"})
    points = settled.assign(point=rising + settled["trees"].map("{:,}".format))
    wide = points.pivot_table("point", keys, "measure", aggfunc="first", sort=False)
    return named(wide.rename_axis(columns=None).reset_index())


def at_largest(table: pd.DataFrame) -> pd.DataFrame:
    """Each method's row at its largest T."""
    keys = [name for name in ("dataset", "method") if name in table]
    return table.groupby(keys, sort=False).tail(1)


def beside_references(curves: pd.DataFrame, references: pd.DataFrame) -> pd.DataFrame:
    """Selection stability and its two references, at each method's largest T."""
    rows = at_largest(curves.merge(references))
    shown = ("dataset", "method", "trees", "selection_stability", "shuffled", "replication")
    return named(rows[[name for name in shown if name in rows]])


def comparisons(tests: pd.DataFrame) -> pd.DataFrame:
    """The t-tests on BCR, with p in a form that shows very small values too."""
    rows = tests[tests["measure"] == "bcr"].drop(columns="measure")
    return named(rows.assign(p=rows["p"].map("{:#.2g}".format)))
