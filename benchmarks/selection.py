"""False finds and power, beside rivals: `python -m benchmarks.selection [PART ...]`.

The parts are null, power, real, seeds and rivals. Each finished trial is kept in results/, and a
rerun goes on from there. `planting` says how the simulated data are made.
"""

import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import chi2, kruskal, mannwhitneyu, pearsonr, rankdata
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

import stabkit
from benchmarks.planting import ROLES, TRUE, UNRELATED, Case, Planted, plant
from benchmarks.tables import FOLDER, publish
from stabkit._base.files import write_csv
from stabkit.advice.evidence import against_shuffles
from stabkit.advice.forest_test import forest_test
from stabkit.advice.plan import Plan
from stabkit.dataset import Stated
from stabkit.engine import Engine
from stabkit.protocol import Protocol

RATE = 0.05
FEW_SHUFFLES = 39
RIVAL_TRIALS = 5
ARRAYS = ("alon", "dlbcl", "golub", "khan")
LENZ = ("lenz",)
BORDERLINE = "marked as borderline"  # no selection: only `seeds` reads it
GOLUB_TRAINING = slice(34, 72)
WIDE = 2500  # genes, at which the forest's test has two rounds
NUMERIC = partial(Case, outcome="numeric")
SURVIVAL = partial(Case, outcome="survival")

# name: (case, data sets, the forest's shuffles, where None is the default)
NULL = {
    "n = 30": (Case(ARRAYS, 30), 100, FEW_SHUFFLES),
    "n = 30, default shuffles": (Case(ARRAYS, 30), 60, None),
    "n = 60": (Case(ARRAYS, 60), 100, FEW_SHUFFLES),
    "n = 45, three classes": (Case(ARRAYS, 45, classes=3), 40, FEW_SHUFFLES),
    "n = 48, batches": (Case(ARRAYS, 48, design="batches"), 40, FEW_SHUFFLES),
    "n = 48, patients": (Case(ARRAYS, 48, design="patients"), 40, FEW_SHUFFLES),
    "n = 300": (Case(LENZ, 300), 20, FEW_SHUFFLES),
    "n = 40, wide": (Case(LENZ, 40, genes=WIDE), 40, None),
    "numeric": (NUMERIC(ARRAYS, 40), 60, FEW_SHUFFLES),
    "numeric, batches": (NUMERIC(ARRAYS, 48, design="batches"), 30, FEW_SHUFFLES),
    "numeric, patients": (NUMERIC(ARRAYS, 48, design="patients"), 30, FEW_SHUFFLES),
    "survival": (SURVIVAL(ARRAYS, 40), 60, FEW_SHUFFLES),
    "survival, patients": (SURVIVAL(LENZ, 75, design="patients"), 20, FEW_SHUFFLES),
    "survival, censoring": (SURVIVAL(LENZ, 80, design="censoring"), 40, FEW_SHUFFLES),
    "survival, hidden censoring": (
        SURVIVAL(LENZ, 80, design="hidden censoring"),
        100,
        FEW_SHUFFLES,
    ),
}
POWER = {
    "few, weak": (Case(ARRAYS, 60, "shift", 8, 0.8), 40, FEW_SHUFFLES),
    "few, strong": (Case(ARRAYS, 60, "shift", 8, 2.5), 40, FEW_SHUFFLES),
    "many, weak": (Case(ARRAYS, 60, "shift", 300, 0.8), 40, FEW_SHUFFLES),
    "many, strong": (Case(ARRAYS, 60, "shift", 300, 3.0), 40, FEW_SHUFFLES),
    "one, strong": (Case(ARRAYS, 40, "shift", 1, 3.0), 40, FEW_SHUFFLES),
    "three classes": (Case(ARRAYS, 45, "shift", 8, 1.5, classes=3), 30, FEW_SHUFFLES),
    "default shuffles": (Case(ARRAYS, 40, "shift", 8, 1.2), 50, None),
    "flags": (Case(LENZ, 120, "flag", 5, 0.4), 30, FEW_SHUFFLES),
    "spread": (Case(LENZ, 120, "spread", 3, 2.5), 30, FEW_SHUFFLES),
    "independent, weak": (Case(("independent",), 120, "shift", 50, 0.7), 30, FEW_SHUFFLES),
    "twins, n = 300": (Case(LENZ, 300, "twin", 3, 1.0), 30, FEW_SHUFFLES),
    "independent, weak, default shuffles": (
        Case(("independent",), 120, "shift", 50, 0.7),
        30,
        None,
    ),
    "spread, wide": (Case(LENZ, 100, "spread", 3, 3.0, genes=WIDE), 10, None),
    "numeric, weak": (NUMERIC(ARRAYS, 60, "shift", 8, 0.5), 25, FEW_SHUFFLES),
    "numeric, many strong": (NUMERIC(ARRAYS, 60, "shift", 300, 1.5), 10, FEW_SHUFFLES),
    "numeric, spread": (NUMERIC(LENZ, 100, "spread", 3, 3.0), 10, FEW_SHUFFLES),
    "survival, weak": (SURVIVAL(ARRAYS, 60, "shift", 8, 1.0), 25, FEW_SHUFFLES),
    "survival, many strong": (SURVIVAL(LENZ, 80, "shift", 300, 2.0), 10, FEW_SHUFFLES),
    "weak spread, wide": (Case(LENZ, 100, "spread", 3, 2.2, genes=WIDE), 30, None),
}
RIVAL_CASES = ("few, weak", "few, strong", "many, strong")

Finds = dict[str, np.ndarray]  # for each way of selecting, a mask of the features
Row = dict[str, object]


def ours(planted: Planted, seed: int, shuffles: int | None = None) -> Finds:
    """stabkit, the forest's test alone at the whole rate, and the textbook tests."""
    # The test is measured on the design that it is told of. The checks have their own benchmark.
    data = planted.data.replace(stated=Stated(as_published=True))
    protocol = Protocol.of(data, seed, **planted.design)
    plan = Plan.of(protocol, shuffles=shuffles)
    # A cache of their own, through which the two tests share their shuffles.
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, STABKIT_CACHE=cache):
        engine = Engine(1, progress=False)
        evidence = against_shuffles(protocol, engine, plan)
        in_full = replace(plan, every_shuffle=True)
        unhurried = against_shuffles(protocol, engine, in_full)
        by_fdr = against_shuffles(
            protocol, engine, Plan.of(protocol, shuffles=shuffles, control="fdr")
        )
        # The rival grows all its trees in every shuffle.
        one_round = replace(in_full, heat_trees=plan.test_trees)
        alone = forest_test(protocol, engine, one_round, RATE, evidence.ranks)
    family = evidence.verdicts("fwer", RATE)
    discovery = by_fdr.verdicts("fdr", RATE)
    trusted = family["verdict"] == "trusted"
    beside = {} if plan.every_shuffle else {"stabkit, every shuffle": unhurried.trusted(plan)}
    return {
        "stabkit": trusted,
        **beside,
        "stabkit, forest only": family["evidence"] == "forest",
        BORDERLINE: family["borderline"],
        "stabkit, uncertain": family["verdict"] == "uncertain",
        "stabkit, FDR": discovery["verdict"] == "trusted",
        "forest alone": np.maximum(alone.family_p[0], alone.global_p) <= RATE,
        **_textbook(planted.data),
    }


def _log_rank_p(X: np.ndarray, times: np.ndarray, events: np.ndarray) -> np.ndarray:
    """The score test of each column's Cox model."""
    at_risk = [X[times >= time] for time in times[events]]
    score = X[events].sum(axis=0) - sum(each.mean(axis=0) for each in at_risk)
    return chi2.sf(score**2 / sum(each.var(axis=0) for each in at_risk), 1)


def _textbook(data: stabkit.Dataset) -> Finds:
    """With Bonferroni's correction, and blind to batches and patients."""
    if data.outcome.kind == "numeric":
        p = pearsonr(rankdata(data.X, axis=0), rankdata(data.y)[:, None], axis=0).pvalue
        return {"Spearman": p <= RATE / data.n_features}
    if data.outcome.kind == "survival":
        p = _log_rank_p(data.X, data.y["time"], data.y["event"])
        return {"log-rank": p <= RATE / data.n_features}
    classes = [data.X[data.codes == code] for code in range(len(data.classes))]
    p = {"Wilcoxon": kruskal(*classes).pvalue}  # for two classes, its normal approximation
    if len(classes) == 2 and data.n_samples <= 120:
        p["exact Wilcoxon"] = mannwhitneyu(*classes, method="exact").pvalue
    return {name: values <= RATE / data.n_features for name, values in p.items()}


def boruta(planted: Planted, seed: int) -> Finds:
    from boruta import BorutaPy

    forest = RandomForestClassifier(max_depth=5)  # as its README advises
    selector = BorutaPy(forest, n_estimators="auto", alpha=RATE, random_state=seed)
    return {"Boruta": selector.fit(planted.data.X.copy(), planted.data.codes).support_}


def ipss(planted: Planted, seed: int) -> Finds:
    from ipss import ipss as select

    np.random.seed(seed)  # it takes no seed of its own
    data = planted.data
    chosen = select(data.X.copy(), data.codes, target_fdr=RATE)["selected_features"]
    return {"IPSS, FDR": np.isin(np.arange(data.n_features), chosen)}


def _counts(select: Callable[[Planted, int], Finds], planted: Planted, seed: int) -> list[Row]:
    return [
        {"selector": selector} | {role: int(mask[planted.roles == role].sum()) for role in ROLES}
        for selector, mask in select(planted, seed).items()
        if selector != BORDERLINE
    ]


def _trials(
    part: str, jobs: Iterable[tuple[str, int]], trial: Callable[[str, int], list[Row]]
) -> pd.DataFrame:
    """The rows of `trial` for each (case, seed), from results/ where they are there already."""
    path = FOLDER / f"selection-{part}-trials.csv"
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    done = {(row["case"], row["seed"]) for row in rows}
    for case, seed in jobs:
        if (case, seed) not in done:
            with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
                rows += [{"case": case, "seed": seed} | row for row in trial(case, seed)]
            write_csv(path, pd.DataFrame(rows))
    return pd.DataFrame(rows)


def _seeds(cells: dict[str, tuple[Case, int, int | None]], name: str) -> range:
    first = 1000 * list(cells).index(name) + 100_000 * (cells is POWER)
    return range(first, first + cells[name][1])


def _simulated(part: str, cells: dict[str, tuple[Case, int, int | None]]) -> pd.DataFrame:
    def trial(name: str, seed: int) -> list[Row]:
        case, _, shuffles = cells[name]
        return _counts(partial(ours, shuffles=shuffles), plant(case, seed), seed)

    return _trials(part, [(name, seed) for name in cells for seed in _seeds(cells, name)], trial)


def _summary(trials: pd.DataFrame) -> pd.DataFrame:
    """Finds over all data sets, the sets with a false find, and the mean share of those."""
    false = trials[UNRELATED]
    finds = trials[list(ROLES)].sum(axis=1)
    trials = trials.assign(fooled=false > 0, false_share=(false / finds).fillna(0))
    trials = pd.concat([trials, trials.assign(case="all")])
    groups = trials.groupby(["case", "selector"], sort=False)
    table = groups[[*ROLES, "fooled"]].sum()
    return table.assign(false_share=groups["false_share"].mean(), sets=groups.size()).reset_index()


def null() -> None:
    publish("selection-null", _summary(_simulated("null", NULL)))


def power() -> None:
    publish("selection-power", _summary(_simulated("power", POWER)))


def rivals() -> None:
    """The slow rivals get the first data sets of three cells, and are skipped if not installed."""
    installed = [rival for rival in (boruta, ipss) if find_spec(rival.__name__)]

    def trial(name: str, seed: int) -> list[Row]:
        planted = plant(POWER[name][0], seed)
        selectors = [partial(ours, shuffles=None), *installed]
        return [row for select in selectors for row in _counts(select, planted, seed)]

    jobs = [(name, seed) for name in RIVAL_CASES for seed in _seeds(POWER, name)[:RIVAL_TRIALS]]
    publish("selection-rivals", _summary(_trials("rivals", jobs, trial)))


def _real(name: str) -> Planted:
    """Only Madelon has a known truth. Every find in another set is counted as true."""
    source, _, rows = name.partition(" ")
    data = stabkit.load(source).take(rows=slice(int(rows)) if rows else None)
    is_true = np.isin(range(data.n_features), data.truth) | (data.truth is None)
    return Planted(data, np.where(is_true, TRUE, UNRELATED), {})


def real() -> None:
    jobs = [(name, 0) for name in (*ARRAYS, "vantveer", "madelon 1000", "madelon 2000")]
    trials = _trials("real", jobs, lambda name, seed: _counts(ours, _real(name), seed))
    print(trials.to_string(index=False))


def seeds() -> None:
    """How far the trusted lists of two seeds agree on Golub's 38 training samples."""
    data = stabkit.load("golub").take(rows=GOLUB_TRAINING).without_constants()
    runs = [ours(Planted(data, np.array([]), {}), seed) for seed in range(6)]
    rows = []
    for (first, a), (second, b) in combinations(enumerate(runs), 2):
        changed = a["stabkit"] != b["stabkit"]
        rows.append(
            {
                "seed": first,
                "other_seed": second,
                "trusted": a["stabkit"].sum(),
                "jaccard": 1 - changed.sum() / (a["stabkit"] | b["stabkit"]).sum(),
                "changed": changed.sum(),
                "changed_and_marked": (changed & a[BORDERLINE]).sum(),
                "marked": a[BORDERLINE].sum(),
            }
        )
    publish("selection-seeds", pd.DataFrame(rows))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (null, power, real, seeds, rivals)}
    for name in sys.argv[1:] or parts:
        parts[name]()
