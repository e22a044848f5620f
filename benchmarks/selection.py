"""False finds and power, beside rivals: `python -m benchmarks.selection [null] [power]`.

The matrices are real expression data. Their labels are shuffled, so nothing is truly related to
them but what we plant. Each finished trial is kept in results/, and a rerun goes on from there.
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control, mannwhitneyu, ttest_ind
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

import stabkit
from benchmarks.tables import FOLDER, publish
from stabkit._base.files import write_csv
from stabkit.advice.evidence import against_shuffles
from stabkit.advice.plan import Plan
from stabkit.engine import Engine
from stabkit.protocol import Protocol

RATE, SAMPLES, FEATURES, PLANTED = 0.05, 50, 7000, 8
NULL_TRIALS, POWER_TRIALS, RIVAL_TRIALS = 50, 6, 2
SCENARIOS = [("scattered", 2.5), ("modules", 1.5), ("modules", 1.2), ("modules", 0.8)]

Finds = dict[str, np.ndarray]  # for each way of selecting, a mask of the features


def simulate(source: str, layout: str, shift: float, seed: int) -> stabkit.Dataset:
    """50 real samples under random labels, with 8 genes shifted by `shift` standard deviations.

    They lie at random, or in two modules: a gene and the three that it correlates with best.
    """
    random, real = np.random.default_rng(seed), stabkit.load(source)
    X = real.X[random.permutation(real.n_samples)[:SAMPLES], :FEATURES].astype(float)
    X = X[:, X.std(axis=0) > 0]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = random.permutation(SAMPLES) % 2
    truth = random.choice(X.shape[1], PLANTED if shift else 0, replace=False)
    if layout == "modules":
        truth = np.unique(np.argsort(-X[:, truth[:2]].T @ X, axis=1)[:, : PLANTED // 2])
    X[np.ix_(y == 1, truth)] += shift
    return stabkit.Dataset(X, y, truth=truth)


def _stabkit(data: stabkit.Dataset, seed: int, **settings: Any) -> Finds:
    protocol = Protocol.of(data, seed)
    plan, engine = Plan.of(protocol, **settings), Engine(1, cache=False, progress=False)
    found = against_shuffles(protocol, engine, plan)
    return {"stabkit": found.family_p <= RATE, "stabkit, FDR": found.discovery_p <= RATE}


def _t_test(data: stabkit.Dataset, seed: int) -> Finds:
    return _adjusted("t-test", ttest_ind(*_classes(data)).pvalue)


def _rank_test(data: stabkit.Dataset, seed: int) -> Finds:
    return _adjusted("Wilcoxon", mannwhitneyu(*_classes(data), method="exact").pvalue)


def _classes(data: stabkit.Dataset) -> list[np.ndarray]:
    return [data.X[data.codes == code] for code in (0, 1)]


def _adjusted(test: str, p: np.ndarray) -> Finds:
    adjusted = {"Bonferroni": p * len(p), "FDR": false_discovery_control(p)}
    return {f"{test}, {name}": values <= RATE for name, values in adjusted.items()}


def _boruta(data: stabkit.Dataset, seed: int) -> Finds:
    from boruta import BorutaPy

    forest = RandomForestClassifier(max_depth=5)  # as its README advises
    selector = BorutaPy(forest, n_estimators="auto", alpha=RATE, random_state=seed)
    return {"Boruta": selector.fit(data.X.copy(), data.codes).support_}


def _ipss(data: stabkit.Dataset, seed: int) -> Finds:
    from ipss import ipss

    np.random.seed(seed)  # it takes no seed of its own
    chosen = ipss(data.X.copy(), data.codes, target_fdr=RATE)["selected_features"]
    return {"IPSS, FDR": np.isin(np.arange(data.n_features), chosen)}


def _trials(
    name: str, jobs: list[tuple[Callable[..., Finds], str, str, float, int]], **settings: Any
) -> pd.DataFrame:
    path = FOLDER / f"{name}-trials.csv"
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    keys = ("library", "source", "layout", "shift", "seed")
    done = {tuple(row[key] for key in keys) for row in rows}
    for select, *scenario in jobs:
        if (job := (select.__name__.strip("_"), *scenario)) not in done:
            setting = dict(zip(keys, job, strict=True))
            rows += [setting | row for row in _trial(select, *scenario, **settings)]
            write_csv(path, pd.DataFrame(rows).round(2))
    return pd.DataFrame(rows)


def _trial(
    select: Callable[..., Finds], *scenario: Any, **settings: Any
) -> Iterator[dict[str, Any]]:
    data, began = simulate(*scenario), time.process_time()
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        finds = select(data, scenario[-1], **settings)
    seconds = time.process_time() - began
    for selector, mask in finds.items():
        true = int(mask[data.truth].sum())
        counts = {"planted": len(data.truth), "true": true, "false": int(mask.sum()) - true}
        yield {"selector": selector, **counts, "seconds": seconds}


def null() -> None:
    """With nothing planted, how many data sets get a trusted feature? 39 shuffles keep it quick."""
    sources = ("alon", "dlbcl", "khan", "golub")
    seeds = range(NULL_TRIALS * len(sources))
    jobs = [(_stabkit, sources[seed % len(sources)], "none", 0.0, seed) for seed in seeds]
    trials = _trials("selection-null", jobs, shuffles=39).assign(fooled=lambda t: t["false"] > 0)
    table = trials.groupby("selector")["fooled"].agg(trials="size", fooled="sum", share="mean")
    publish("selection-null", table.reset_index())


def power() -> None:
    """The slow rivals get the first few of the data sets; `recall_shared` is on those alone."""
    selectors = dict.fromkeys((_stabkit, _t_test, _rank_test), POWER_TRIALS)
    for rival in (_ipss, _boruta):
        if find_spec(rival.__name__.strip("_")):
            selectors[rival] = RIVAL_TRIALS
        else:
            print(f"SKIPPED {rival.__name__.strip('_')}: it is not installed")
    jobs = [
        (select, "golub", layout, shift, 1000 + seed)
        for seed in range(POWER_TRIALS)
        for layout, shift in SCENARIOS
        for select, count in selectors.items()
        if seed < count
    ]
    trials = _trials("selection-power", jobs).assign(recall=lambda t: t["true"] / t["planted"])
    shared = trials["seed"] < 1000 + RIVAL_TRIALS
    trials = trials.assign(
        recall_shared=trials["recall"][shared], false_shared=trials["false"][shared]
    )
    groups = trials.groupby(["layout", "shift", "selector"], sort=False)
    means = groups[["recall", "false", "recall_shared", "false_shared", "seconds"]].mean()
    publish("selection-power", means.assign(trials=groups.size()).reset_index(), 2)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("null", "power"):
        {"null": null, "power": power}[part]()
