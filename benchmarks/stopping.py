"""What stopping early and forecasting cost: `python -m benchmarks.stopping [PART ...]`.

In `stops`, each seed runs the pilots and the halves twice: by the rule, and to the end of their
budgets. Each forecast of selection stability is set against a real run with a seed of its own.
In `references`, each seed measures both references, and forecasts them from a quarter of the trees.
In `large`, the smaller pilots of a large study are set beside pilots of full size and length.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

import stabkit
from benchmarks.tables import publish
from stabkit.advice import forecast
from stabkit.advice.plan import Plan
from stabkit.advice.references import shuffled
from stabkit.catalog.synthetic import planted
from stabkit.engine import Engine
from stabkit.protocol import Protocol
from stabkit.protocol.baselines import between_pairs, last_lists, on_halves

SETS = ("alon", "dlbcl", "golub", "vantveer", "khan", "riboflavin")
SEEDS = range(100, 108)  # others than those on which the rule was fixed
REAL_SEED = 8
TREES = {"permutation": 5000, "expected": 100}  # of the real run
REAL_SPLITS = 200
NEEDS = ("accuracy", "predictions", "selection")
PILOT = 500
REFERENCE_TREES = 2000
PAIRS = 14
LARGE_TREES = {"permutation": 2000, "expected": 100}  # of the real run
FULL_PILOT = {"permutation": 500, "expected": 50}
LARGE_SPLITS = 40


def pilot(protocol: Protocol, importance: str, in_full: bool) -> forecast.Outlook:
    plan = Plan.of(protocol)
    trees = FULL_PILOT[importance] if in_full else plan.pilot_trees(importance)
    splits = plan.pilot_looks(importance)[-1 if in_full else 0 :]
    predicts = importance == plan.importances[0]
    with Engine(progress=False) as engine:
        return forecast.look_ahead(
            protocol, engine, "forest", importance, trees, splits, plan.top, predicts=predicts
        )


def real_stability(data: stabkit.Dataset, importance: str, trees: int, splits: int) -> float:
    real = stabkit.run(data, "forest", trees, splits, REAL_SEED, importance=importance)
    return real.curves(25)["selection_stability"].iloc[0]


def trial(data: stabkit.Dataset, importance: str, seed: int, in_full: bool) -> dict[str, float]:
    protocol = Protocol.of(data, seed)
    plan = Plan.of(protocol)
    outlook = pilot(protocol, importance, in_full)
    forest = protocol.trees("forest", [outlook.pilot], [importance])
    looks = plan.halves[-1 if in_full else 0 :]
    with Engine(1, progress=False) as engine:
        halves = on_halves(protocol, engine, forest, looks, plan.top)
    ahead = outlook.at(TREES[importance])
    needed = outlook.trees_needed(plan.tolerances)
    return {
        "splits": outlook.splits,
        "pairs": len(halves) / 2,
        **ahead.filter(like="selection_stability"),
        "replication": between_pairs(last_lists(halves), protocol.data.n_features).value,
        "grow": np.log2(max(needed.values())),
        **{need: np.log2(needed[need]) for need in NEEDS},
    }


def summary(name: str, importance: str, in_full: bool) -> dict[str, object]:
    """The spreads of the trees needed are standard deviations between seeds, in doublings."""
    data = stabkit.load(name)
    truth = real_stability(data, importance, TREES[importance], REAL_SPLITS)
    trials = pd.DataFrame(trial(data, importance, seed, in_full) for seed in SEEDS)
    # A verdict takes no accuracy and no predictions from the pilot by expected credit.
    needs = ["grow", *NEEDS] if importance == "permutation" else ["selection"]
    return {
        "importance": importance,
        "budget": "in full" if in_full else "by the rule",
        "set": name,
        **trials[["splits", "pairs"]].mean(),
        **_errors(trials, truth),
        **trials[["replication", *needs]].std().add_suffix("_sd"),
    }


def stops() -> None:
    table = pd.DataFrame(summary(*each) for each in product(SETS, TREES, (True, False)))
    table = _with_means(table, ["importance", "budget"])
    table.loc[table["set"] == "mean", "forecast_error_se"] /= np.sqrt(len(SETS))
    publish("stopping", table)


def both_ways(data: stabkit.Dataset, seed: int) -> list[dict[str, object]]:
    protocol = Protocol.of(data, seed)
    plan = Plan.of(protocol)
    n_features = protocol.data.n_features
    sizes = [PILOT, REFERENCE_TREES]
    with Engine(1, progress=False) as engine:
        noise = [shuffled(protocol, engine, plan, sizes, grown)[:, -1].mean() for grown in sizes]
        forests = [protocol.trees("forest", [size], ["permutation"], True) for size in sizes]
        few, many = (on_halves(protocol, engine, each, [PAIRS], plan.top) for each in forests)
    scores = np.array([fit.scores[0] for fit in few], float)
    variances = np.array([fit.variances[0] for fit in few])
    order = np.argsort(-scores.mean(axis=0))
    (stand_ins,) = forecast.stand_ins(scores[:, order], variances[:, order], PILOT, sizes[1:])
    lists = [np.argsort(-stand_ins)[:, : plan.top], last_lists(many)]
    halves = [between_pairs(each, n_features).value for each in lists]
    return [
        {"reference": name, "forecast": ahead, "measured": measured}
        for name, (ahead, measured) in {"shuffled": noise, "replication": halves}.items()
    ]


def references() -> None:
    """Each error is the root mean square about the mean of what the other seeds measured."""
    rows = []
    for name in SETS:
        data = stabkit.load(name)
        trials = pd.DataFrame(row for seed in SEEDS for row in both_ways(data, seed))
        for reference, own in trials.groupby("reference", sort=False):
            found = own[["measured", "forecast"]]
            others = (found["measured"].sum() - found["measured"]) / (len(found) - 1)
            errors = (found.sub(others, axis=0) ** 2).mean() ** 0.5
            figures = {**found.mean(), **errors.add_suffix("_error")}
            rows.append({"reference": reference, "set": name, **figures})
    publish("stopping-references", _with_means(pd.DataFrame(rows), ["reference"]))


def ahead_of(data: stabkit.Dataset, importance: str, seed: int, in_full: bool) -> dict[str, float]:
    outlook = pilot(Protocol.of(data, seed), importance, in_full)
    return {"pilot": outlook.pilot, "splits": outlook.splits, **outlook.at(LARGE_TREES[importance])}


def large() -> None:
    gisette = stabkit.load("gisette")
    cases = [
        ("gisette", gisette, "permutation"),
        ("gisette", gisette, "expected"),
        ("madelon", stabkit.load("madelon"), "permutation"),
        ("synthetic, 5,000 x 200", planted(5_000, 200), "permutation"),
    ]
    rows = []
    for name, data, importance in cases:
        truth = real_stability(data, importance, LARGE_TREES[importance], LARGE_SPLITS)
        for in_full in (True, False):
            trials = pd.DataFrame(ahead_of(data, importance, seed, in_full) for seed in SEEDS)
            budget = "in full" if in_full else "by the rule"
            case = {"set": name, "importance": importance, "budget": budget, "real": truth}
            rows.append({**case, **trials[["pilot", "splits"]].mean(), **_errors(trials, truth)})
    publish("stopping-large", pd.DataFrame(rows))


def _errors(trials: pd.DataFrame, truth: float) -> dict[str, float]:
    """Of the forecasts of selection stability."""
    errors = (trials["selection_stability"] - truth).abs()
    low, high = trials["selection_stability_low"], trials["selection_stability_high"]
    return {
        "forecast_error": errors.mean(),
        "forecast_error_se": errors.sem(),
        "coverage": ((low <= truth) & (truth <= high)).mean(),
    }


def _with_means(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    means = table.groupby(keys, sort=False).mean(numeric_only=True).reset_index()
    return pd.concat([table, means.assign(set="mean")], ignore_index=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stops, references, large)}
    for name in sys.argv[1:] or parts:
        parts[name]()
