"""Do the forecasts hold on real data? `python -m benchmarks.samples [again] [tuning]`.

A round draws two small pilots from a large data set, and forecasts from each. The truth is measured
on the remaining rows: the agreement of forests on disjoint cohorts of one, two and four times the
pilot's size. Each round's ingredients are kept in the cache folder, so a rerun goes on from there,
and a new rule needs no refitting. Choose a rule on the `tuning` cases alone.

`again` checks the share of the trusted features that another study is said to find.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

import stabkit
from benchmarks.tables import publish, remembered
from stabkit import Dataset, Protocol
from stabkit.advice import lists, samples
from stabkit.catalog.synthetic import planted
from stabkit.dataset import Stated
from stabkit.engine import Engine
from stabkit.protocol.baselines import between_pairs, last_lists
from stabkit.rank_test import RankTest
from stabkit.resampling import Split

TOP = 25
PILOTS = 2  # in a round
PAIRS = 4  # of cohorts, for each measured size
RATIOS = (1, 2, 4)
STUDIES = 10
RATE = 0.05
LEVEL = 0.9


def agreement(protocol: stabkit.Protocol, engine: Engine, splits: Sequence[Split]) -> float:
    """Between the lists of splits 0 and 1, 2 and 3, and so on, by the forecast's own forests."""
    forest = protocol.trees("forest", [samples.TREES], ["expected"])
    fits = engine.fit(protocol.data, forest, splits, TOP)
    return between_pairs(last_lists(fits), protocol.data.n_features).value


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
    random = np.random.default_rng([seed, size])
    engine = Engine(1, cache=False)
    *pilots, rest = np.split(random.permutation(data.n_samples), size * np.arange(1, PILOTS + 1))
    protocol = Protocol.of(data.take(rest), seed)
    measured = np.full(len(RATIOS), np.nan)
    for index, ratio in enumerate(ratio for ratio in RATIOS if 2 * ratio * size <= len(rest)):
        pairs = [random.permutation(len(rest))[: 2 * ratio * size] for _ in range(PAIRS)]
        cohorts = np.sort(np.reshape(pairs, (2 * PAIRS, -1)))
        splits = [protocol.design.everything(k)._replace(train=c) for k, c in enumerate(cohorts)]
        measured[index] = agreement(protocol, engine, splits)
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
        data = load().replace(stated=Stated(as_published=True))  # no families, and no cohorts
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


def found_again(cases: Cases) -> pd.DataFrame:
    """The share of a study's trusted features that others of its size trust, and its estimate.

    Each data set is cut into disjoint studies. The rival takes each effect as it was observed.
    """
    rows = []
    for name, (load, sizes, _) in cases.items():
        data = load()
        for size in sizes:
            order = np.random.default_rng(size).permutation(data.n_samples)
            count = min(STUDIES, data.n_samples // size)
            tests = [
                rank_test(data.take(part)) for part in order[: count * size].reshape(count, -1)
            ]
            for number, (ranks, names, trusted) in enumerate(tests):
                if not len(trusted):
                    continue
                others = [set(n[t]) for k, (_, n, t) in enumerate(tests) if k != number]
                p = ranks.association().p
                bar = ndtri(max(RATE / len(p), p[trusted].max()) / 2)
                rows.append(
                    {
                        "dataset": name,
                        "trusted": len(trusted),
                        "measured": np.mean([[n in o for n in names[trusted]] for o in others]),
                        "estimate": samples.found_again(ranks, trusted, RATE).mean(),
                        "unshrunk": ndtr(bar - ndtri(p[trusted] / 2)).mean(),
                    }
                )
    return pd.DataFrame(rows)


def rank_test(data: Dataset) -> tuple[RankTest, np.ndarray, np.ndarray]:
    """The test, the features' names, and the columns that it trusts."""
    protocol = Protocol.of(data, group="none", strata="none")
    ranks = RankTest(protocol.data, protocol.design)
    trusted = np.flatnonzero(ranks.against_shuffles(499).family_p <= RATE)
    return ranks, np.array(protocol.data.feature_names), trusted


def on_found_again(table: pd.DataFrame) -> pd.DataFrame:
    grades = {column: table[column].map(lists.grade) for column in ("measured", "estimate")}
    table = table.assign(
        error=(table["estimate"] - table["measured"]).abs(),
        unshrunk_error=(table["unshrunk"] - table["measured"]).abs(),
        same_grade=grades["measured"] == grades["estimate"],
    )
    groups = pd.concat([table, table.assign(dataset="all")]).groupby("dataset", sort=False)
    return groups.mean().assign(studies=groups.size()).reset_index()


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


def main(parts: Sequence[str]) -> None:
    cases = TUNING if "tuning" in parts else CHECK
    tables = {}
    if "again" in parts:
        tables["samples-again"] = on_found_again(found_again(cases))
    else:
        found = trials(cases)
        tables["samples-trials"] = found
        tables["samples"] = summary(found)
        tables["samples-shuffled"] = on_shuffled(found)
    for name, table in tables.items():
        if cases is CHECK:
            publish(name, table)
        else:
            print(table.tail(20).round(3).to_string(index=False))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])
