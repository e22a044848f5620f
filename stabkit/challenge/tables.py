"""Summaries of the results, and their layout for a reader. Nothing here fits a model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stabkit.challenge import paper
from stabkit.challenge.bench import Bench
from stabkit.challenge.presets import Preset
from stabkit.challenge.scoring import KEYS
from stabkit.plots import style

_CUTTABLE = ("boosted-trees", "boosted-nets", "bagged-nets")
_LADDER = ("bagged-nets", "bayes-net-no-ard", "bayes-net")
_DASH = "\N{EN DASH}"
_FEATURE_SETS = {
    "sel": "SEL",
    "red": "RED",
    "forest": "Forest's choice",
    "forest-small": "Forest's short list",
}


def datasets(benches: Sequence[Bench]) -> pd.DataFrame:
    """Table 1, from the data as loaded."""
    rows = [
        {
            "dataset": bench.name,
            "all_features": bench.source.n_features,
            "SEL": bench.size("sel"),
            "RED": bench.size("red"),
            "training_rows": len(bench.holdout.train),
            "scored_rows": len(bench.holdout.test),
            "paper_rows": paper.EXAMPLES.get(bench.preset.dataset or ""),
            "class_shares": "/".join(
                f"{100 * count / bench.data.n_samples:.0f}"
                for count in bench.data.class_counts.values()
            ),
        }
        for bench in benches
    ]
    return pd.DataFrame(rows).astype({"paper_rows": "Int64"})


def cuts(benches: Sequence[Bench]) -> pd.DataFrame:
    """Each setting of Tables 8 to 10 that the benches' effort changes, SEL's and then RED's."""
    rows = []
    for bench in benches:
        uncut = Preset(bench.preset.dataset, "full")
        for model in _CUTTABLE:
            both = [[p.settings(model, f) for f in ("sel", "red")] for p in (uncut, bench.preset)]
            for name in both[0][0]:
                full, ours = (
                    " / ".join(f"{np.round(one[name], 3):,g}" for one in pair) for pair in both
                )
                if full != ours:
                    rows.append((bench.name, model, name, full, ours))
    return pd.DataFrame(rows, columns=["dataset", "model", "setting", "uncut", "ours"])


def mean_ranks(errors: pd.DataFrame) -> pd.DataFrame:
    """Each model's rank by BER and by AUC within a feature set, averaged over the data sets.

    `rank_of_five` is among the paper's five models, as `paper_rank` is by its test errors.
    """
    cells = ["dataset", "features"]
    five = errors[errors["model"].isin(paper.MODELS)].groupby(cells)
    ranked = errors.assign(
        ber_rank=errors.groupby(cells)["ber"].rank(),
        auc_rank=errors.groupby(cells)["auc"].rank(ascending=False),
        rank_of_five=five["ber"].rank(),
        paper_rank=five["paper_ber"].rank(),
    )
    measures = ["ber", "auc", "ber_rank", "auc_rank", "rank_of_five", "paper_rank"]
    return ranked.groupby(["features", "model"], as_index=False, sort=False)[measures].mean()


def effects(errors: pd.DataFrame) -> pd.DataFrame:
    """How far BER moves with the model and with the feature set, on each data set.

    A gap is the worst mean BER less the best. The models are the paper's five if any were run,
    since a linear model on Madelon would settle the question alone.
    """
    five = errors[errors["model"].isin(paper.MODELS)]
    rows = []
    for dataset, cells in (five if len(five) else errors).groupby("dataset", sort=False):
        row = {"dataset": dataset}
        for factor in ("model", "features"):
            means = cells.groupby(factor, sort=False)["ber"].mean()
            row |= {f"best_{factor}": means.idxmin(), f"{factor}_gap": means.max() - means.min()}
        rows.append(row | {"noise": (cells["ber_high"] - cells["ber_low"]).mean() / 2})
    return pd.DataFrame(rows)


def sampler_or_prior(errors: pd.DataFrame) -> pd.DataFrame:
    """Points of BER gained from bagging to sampling the same network, and from adding ARD."""
    ber = errors.set_index(KEYS)["ber"].unstack(sort=False).reindex(columns=_LADDER).dropna()
    ber.columns = ["bagged", "sampled", "sampled_with_ard"]
    return ber.assign(
        sampler_gain=ber["bagged"] - ber["sampled"],
        prior_gain=ber["sampled"] - ber["sampled_with_ard"],
    ).reset_index()


def chains(errors: pd.DataFrame) -> pd.DataFrame:
    """The diagnostics of the Bayesian fits among `errors`."""
    sampled = errors.dropna(subset="acceptance").astype({"converged": bool})
    return sampled[[*KEYS, *sampled.filter(regex="^seed$|acceptance|_rhat|_ess|converged")]]


def against_the_paper(validated: pd.DataFrame) -> pd.DataFrame:
    """Our selection's best cross-validated BER on each data set, beside the paper's best."""
    ours = validated[validated["features"].str.startswith("forest")]
    best = ours.loc[ours.groupby("dataset", sort=False)["ber"].idxmin()]
    theirs = paper.errors().groupby("dataset")["paper_ber"].min().rename("paper_best")
    best = best[[*KEYS, "ber", "ber_low", "ber_high"]].join(theirs, on="dataset", how="inner")
    return best.assign(gap=best["ber"] - best["paper_best"])


def feature_set(name: str) -> str:
    """How a feature set is written. `style.label` would take "forest" for the model."""
    return _FEATURE_SETS.get(name, name)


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
    """`chains` in fewer columns: each median with the worst value beside it."""
    shown = readable(chains[[*KEYS, *chains.filter(["seed"]), "acceptance"]])
    for quantity in ("prediction", "relevance"):
        for title, name, worst, form in (
            ("R-hat", "rhat", "max", ".2f"),
            ("ESS", "ess", "min", ".0f"),
        ):
            pairs = chains[[f"{quantity}_{name}", f"{quantity}_{name}_{worst}"]].to_numpy()
            shown[f"{quantity} {title}"] = [f"{a:{form}} ({b:{form}})" for a, b in pairs]
    return shown.assign(converged=chains["converged"])
