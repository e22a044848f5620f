"""Results of several data sets side by side, and as a reader wants them."""

from collections.abc import Mapping

import pandas as pd

from stabkit._base.words import shown_names
from stabkit.dataset import Dataset
from stabkit.plots import style
from stabkit.study import Study

# The paper's Table 1: examples, continuous features, categorical features, class counts.
_TABLE_1 = {
    "alon": (62, 2000, 0, "40/22"),
    "dlbcl": (77, 7129, 0, "58/19"),
    "vantveer": (77, 4353, 2, "44/33"),
    "arrhythmia": (430, 198, 64, "245/185"),
}
_NAMED = ("dataset", "method", "importance", "measure", "first", "second")


def stack(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One table from `tables`, whose keys go to a first column `dataset`."""
    return pd.concat(tables, names=["dataset"]).reset_index("dataset").reset_index(drop=True)


def named(table: pd.DataFrame) -> pd.DataFrame:
    """The `table` with its data sets, methods, importances and measures written out."""
    return table.assign(**{name: table[name].map(style.label) for name in _NAMED if name in table})


def shape(data: Dataset) -> dict[str, object]:
    """The row of `data` in the paper's Table 1, and whether it is as the paper gives it."""
    categorical = int(data.categorical.sum())
    classes = "/".join(map(str, sorted(data.class_counts.values(), reverse=True)))
    counts = (data.n_samples, data.n_features - categorical, categorical, classes)
    return {
        "dataset": data.name,
        **dict(zip(("samples", "continuous", "categorical", "classes"), counts, strict=True)),
        "as_in_paper": counts == _TABLE_1[data.name] if data.name in _TABLE_1 else None,
    }


def settled(study: Study, top: int) -> pd.DataFrame:
    """`study.settled(top)`, but a list that is still near chance counts as moving.

    Its curve is flat because it has not begun to rise. Near is within twice the tolerance, the
    range in which a curve can be close both to 0 and to its last value.
    """
    rows = study.settled(top)
    low = (rows["measure"] == "selection_stability") & (rows["limit"] <= 2 * rows["tolerance"])
    largest = rows["method"].map(lambda method: study.sizes(method)[-1])
    return rows.assign(trees=rows["trees"].mask(low, largest), reached=rows["reached"] & ~low)


def settling_points(settled: pd.DataFrame, across: str = "measure") -> pd.DataFrame:
    """Rows of `Study.settled` as "200", or as "≥ 2,000" for a curve that is still moving.

    Each value of the column `across` gets a column.
    """
    keys = [name for name in ("dataset", "method") if name in settled]
    moving = settled["reached"].map({True: "", False: "≥\N{NO-BREAK SPACE}"})
    points = settled.assign(point=moving + settled["trees"].map("{:,}".format))
    wide = points.pivot_table("point", keys, across, aggfunc="first", sort=False)
    return named(wide.rename_axis(columns=None).reset_index())


def medians(settled: pd.DataFrame) -> pd.DataFrame:
    """The middle row of `settled` over the data sets, for each method and measure.

    Of two middle rows the later counts, so that the result is a T that was run. A curve that is
    still moving is later than any that has settled.
    """
    rows = settled.sort_values(["reached", "trees"], ascending=[False, True])
    curves = rows.groupby(["method", "measure"])
    middle = rows[curves.cumcount() == curves["trees"].transform("size") // 2]
    order = settled[["method", "measure"]].drop_duplicates()
    return order.merge(middle.drop(columns="dataset"))


def in_words(settled: pd.DataFrame) -> dict[str, str]:
    """For each measure of the first method in `settled`, a phrase that says where it settles."""
    rows = settled.drop_duplicates("measure").set_index("measure")
    verbs = rows["reached"].map({True: "settles", False: "is still moving"})
    return {
        name: f"{verbs[name]} at {trees:,} tree{'s' * (trees > 1)}"
        for name, trees in rows["trees"].items()
    }


def feature_names(data: Dataset) -> list[str]:
    """The name of each feature of `data`, after its gene symbol where it has one."""
    return shown_names(pd.DataFrame({"feature": data.feature_names, "symbol": data.symbols or ""}))
