"""Johnson's results laid out for a reader."""

import pandas as pd

from stabkit.plots import style

_DASH = "\N{EN DASH}"
_FEATURE_SETS = {
    "sel": "SEL",
    "red": "RED",
    "forest": "Forest's choice",
    "forest-small": "Forest's short list",
}


def feature_set(name: str) -> str:
    """How a feature set is written. `style.label` would take "forest" for the model."""
    return _FEATURE_SETS[name]


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """A table of results with its data sets, feature sets and models written for a reader."""
    writers = dict.fromkeys(("dataset", "model", "best_model"), style.label)
    writers |= dict.fromkeys(("features", "best_features"), feature_set)
    return table.assign(**{c: table[c].map(write) for c, write in writers.items() if c in table})


def by_dataset(table: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """`values` laid out with a row for each feature set and model, and a column a data set."""
    names = readable(table)
    cells = values.set_axis(pd.MultiIndex.from_frame(names[["features", "model", "dataset"]]))
    wide = cells.unstack().reindex(cells.index.droplevel("dataset").unique())
    return wide[names["dataset"].unique()].reset_index()


def with_interval(table: pd.DataFrame, measure: str, digits: int) -> pd.Series:
    """A measure and its interval as text, such as "9.5 (7.4-12.2)"."""
    value, low, high = (
        table[measure + end].map(f"{{:.{digits}f}}".format) for end in ("", "_low", "_high")
    )
    return value.where(table[f"{measure}_low"].isna(), value + " (" + low + _DASH + high + ")")


def diagnostics(chains: pd.DataFrame) -> pd.DataFrame:
    """`tables.chains` in fewer columns: each median with the worst value beside it."""
    shown = readable(chains[["dataset", "model", "acceptance"]])
    for quantity in ("prediction", "relevance"):
        for title, name, worst, form in (
            ("R-hat", "rhat", "max", ".2f"),
            ("ESS", "ess", "min", ".0f"),
        ):
            pairs = chains[[f"{quantity}_{name}", f"{quantity}_{name}_{worst}"]].to_numpy()
            shown[f"{quantity} {title}"] = [f"{a:{form}} ({b:{form}})" for a, b in pairs]
    return shown.assign(converged=chains["converged"])
