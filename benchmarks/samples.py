"""Does the forecast of samples hold on real data? `python -m benchmarks.samples [tuning]`.

A round draws two small pilots from a large data set, and forecasts from each. The truth is measured
on the remaining rows: the agreement of forests on disjoint cohorts of one, two and four times the
pilot's size. Each round's ingredients are kept in the cache folder, so a rerun goes on from there,
and a new rule needs no refitting. Choose a rule on the `tuning` cases alone.
"""

import sys
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

import stabkit
from benchmarks.tables import publish, remembered
from stabkit import Dataset, Protocol
from stabkit.advice import samples
from stabkit.catalog.synthetic import planted
from stabkit.engine import Engine

TOP, PILOTS, PAIRS, RATIOS = 25, 2, 4, (1, 2, 4)
LEVEL = 0.9


def mice(trait: str, cut: bool = False) -> Dataset:
    """Every third SNP, with the trait as it is or cut at its median."""
    data = stabkit.load("mice", trait).take(columns=slice(None, None, 3))
    return data.with_labels(data.y > np.median(data.y)) if cut else data


def black_mice() -> Dataset:
    data = mice("CoatColour")
    return data.with_labels(data.y == "black")


def lenz() -> Dataset:
    cohorts = [stabkit.load(name) for name in ("chop", "rchop")]
    return Dataset(np.vstack([d.X for d in cohorts]), np.concatenate([d.y for d in cohorts]))


def clusters() -> Dataset:
    """Synthetic, with features that only help beside each other."""
    shape = {"n_informative": 4, "n_redundant": 12, "n_clusters_per_class": 6, "class_sep": 1.5}
    return Dataset(*make_classification(2000, 800, random_state=0, **shape))


# A name, its data, the sizes of its pilots, and the rounds at each size.
Cases = dict[str, tuple[Callable[[], Dataset], tuple[int, ...], int]]
TUNING: Cases = {
    "mice, LDL": (partial(mice, "Biochem.LDL"), (80, 150), 3),
    "mice, cholesterol": (partial(mice, "Biochem.Tot.Cholesterol", cut=True), (80, 150), 3),
    "mice, urea": (partial(mice, "Biochem.Urea"), (150,), 3),
    "mice, weight": (partial(mice, "Obesity.EndNormalBW"), (180,), 3),
    "mice, coat": (black_mice, (120,), 3),
    "arrhythmia": (partial(stabkit.load, "arrhythmia"), (42,), 6),
    "dexter": (partial(stabkit.load, "dexter"), (60,), 6),
    "breast614": (partial(stabkit.load, "breast614"), (60,), 6),
    "clusters": (clusters, (80, 180), 4),
    # With fewer true features than the list holds, more samples soon stop helping.
    "3 planted": (partial(planted, 900, 1000, 3, 2.0), (60,), 4),
    "8 planted": (partial(planted, 900, 1000, 8, 1.2), (40, 90), 3),
    "40 planted": (partial(planted, 900, 1000, 40, 0.7), (80,), 4),
}
CHECK: Cases = {
    "mice, ALP": (partial(mice, "Biochem.ALP"), (80, 165), 5),
    "mice, ALP cut": (partial(mice, "Biochem.ALP", cut=True), (165,), 5),
    "mice, HDL": (partial(mice, "Biochem.HDL"), (80, 155), 5),
    "mice, BMI": (partial(mice, "Obesity.BMI"), (180,), 8),
    "madelon": (partial(stabkit.load, "madelon"), (100, 250), 5),
    "gisette": (partial(stabkit.load, "gisette"), (50, 100), 5),
    "lenz": (lenz, (41, 68), 5),
}


def pilot(data: Dataset, engine: Engine, seed: int) -> np.ndarray:
    """A forecast's ingredients, in a row."""
    found = samples.of_pilot(data, TOP, seed, engine)
    return np.r_[found.ratios, found.simulated, found.halves, found.signal]


def one_round(data: Dataset, size: int, seed: int) -> dict[str, np.ndarray]:
    """A size that the remaining rows cannot hold twice is not measured."""
    random, engine = np.random.default_rng([seed, size]), Engine(1, cache=False)
    *pilots, rest = np.split(random.permutation(data.n_samples), size * np.arange(1, PILOTS + 1))
    protocol, measured = Protocol.of(data.take(rest), seed), np.full(len(RATIOS), np.nan)
    for index, ratio in enumerate(ratio for ratio in RATIOS if 2 * ratio * size <= len(rest)):
        pairs = [random.permutation(len(rest))[: 2 * ratio * size] for _ in range(PAIRS)]
        cohorts = np.sort(np.reshape(pairs, (2 * PAIRS, -1)))
        splits = [protocol.design.everything(k)._replace(train=c) for k, c in enumerate(cohorts)]
        measured[index] = samples.agreement(protocol, engine, splits, TOP)
    studies = [data.take(rows) for rows in pilots]
    studies.append(studies[0].with_labels(random.permutation(studies[0].y), kind(data)))
    return {
        "measured": measured,
        "pilots": np.array([pilot(each, engine, seed) for each in studies]),
    }


def kind(data: Dataset) -> str | None:
    return None if data.y.dtype.names else data.outcome.kind


def trials(cases: Cases) -> pd.DataFrame:
    """A row for each pilot and size. The last pilot of a round has shuffled labels."""
    rows = []
    for name, (load, sizes, rounds) in cases.items():
        data = load()
        for size, seed in product(sizes, range(rounds)):
            found = remembered(
                f"samples/{name}-{size}-{seed}", partial(one_round, data, size, seed)
            )
            for number, (*curve, halves, signal) in enumerate(found["pilots"]):
                parts = samples.Ingredients(*np.reshape(curve, (2, -1)), halves, signal)
                table = samples.forecast(parts, size)
                table = table.assign(halves=halves, simulated=parts.simulated[1:])
                facts = {"dataset": name, "pilot": size, "draw": seed * (PILOTS + 1) + number}
                facts |= {"shuffled": number == PILOTS, "promised": bool(samples.needed(table))}
                by_size = table.set_index("samples").drop(columns="checked")
                rows += [
                    facts
                    | {"samples": ratio * size, "measured": truth, **by_size.loc[ratio * size]}
                    for ratio, truth in zip(RATIOS, found["measured"], strict=True)
                    if not np.isnan(truth)
                ]
    return pd.DataFrame(rows)


def interval_score(low: np.ndarray, high: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Gneiting and Raftery's: the width, and a penalty for each miss. Less is better."""
    return high - low + 2 / (1 - LEVEL) * (np.maximum(low - truth, 0) + np.maximum(truth - high, 0))


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """By data set, beside the rivals.

    Those are the halves' figure as it is, the simulation alone, and the one interval that would
    have done best on all these very cases.
    """
    real = table[~table["shuffled"]]
    truth = real["measured"].clip(lower=0)  # an index below 0 is no agreement
    constant = np.quantile(truth, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    real = real.assign(
        coverage=truth.between(real["low"], real["high"]),
        width=real["high"] - real["low"],
        error=(real["replication"] - truth).abs(),
        halves_error=(real["halves"] - truth).abs(),
        simulated_error=(real["simulated"] - truth).abs(),
        score=interval_score(real["low"], real["high"], truth),
        constant_score=interval_score(*constant, truth),
        name=real["dataset"] + real["pilot"].astype(str) + "-" + real["draw"].astype(str),
    )
    groups = pd.concat([real, real.assign(dataset="all")]).groupby("dataset", sort=False)
    ranges = groups.agg(
        pilots=("name", "nunique"), least=("measured", "min"), most=("measured", "max")
    )
    means = ["coverage", "width", *real.filter(regex="error|score")]
    return ranges.join(groups[means].mean()).reset_index()


def on_shuffled(table: pd.DataFrame) -> pd.DataFrame:
    noise = table[table["shuffled"]].groupby(["dataset", "pilot", "draw"]).max(numeric_only=True)
    counts = {"pilots": len(noise), "promised": noise["promised"].sum()}
    return pd.DataFrame(
        [counts | {"above_0": (noise["low"] > 0).sum(), "most": noise["replication"].max()}]
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        found = trials(TUNING if sys.argv[1:] == ["tuning"] else CHECK)
    if sys.argv[1:] == ["tuning"]:
        print(summary(found).round(3).to_string(index=False), on_shuffled(found), sep="\n")
    else:
        publish("samples-trials", found)
        publish("samples", summary(found))
        publish("samples-shuffled", on_shuffled(found))
