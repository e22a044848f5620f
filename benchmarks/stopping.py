"""What stopping early and forecasting cost: `python -m benchmarks.stopping [PART ...]`.

In `stops`, each seed runs the pilots and the halves twice: by the rule, and to the end of their
budgets. Each forecast of selection stability is set against a real run with a seed of its own.
In `references`, each seed measures both references, and forecasts them from a quarter of the trees.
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


def trial(data: stabkit.Dataset, importance: str, seed: int, in_full: bool) -> dict[str, float]:
    protocol = Protocol.of(data, seed)
    plan = Plan.of(protocol)
    looks = slice(-1 if in_full else 0, None)
    trees = plan.pilot_trees(importance)
    splits = plan.pilot_looks(importance)[looks]
    predicts = importance == plan.importances[0]
    with Engine(1, progress=False) as engine:
        pilot = (protocol, engine, "forest", importance, trees, splits, plan.top)
        outlook = forecast.look_ahead(*pilot, predicts=predicts)
        forest = protocol.trees("forest", [trees], [importance])
        halves = on_halves(protocol, engine, forest, plan.halves[looks], plan.top)
    ahead = outlook.at(TREES[importance])
    needed = outlook.trees_needed(plan.tolerances)
    return {
        "splits": outlook.splits,
        "pairs": len(halves) / 2,
        "forecast": ahead["selection_stability"],
        "low": ahead["selection_stability_low"],
        "high": ahead["selection_stability_high"],
        "replication": between_pairs(last_lists(halves), protocol.data.n_features).value,
        "grow": np.log2(max(needed.values())),
        **{need: np.log2(needed[need]) for need in NEEDS},
    }


def summary(name: str, importance: str, in_full: bool) -> dict[str, object]:
    """The spreads of the trees needed are standard deviations between seeds, in doublings."""
    data = stabkit.load(name)
    size = TREES[importance]
    real = stabkit.run(data, "forest", size, REAL_SPLITS, REAL_SEED, importance=importance, jobs=1)
    truth = real.curves(25)["selection_stability"].iloc[0]
    trials = pd.DataFrame(trial(data, importance, seed, in_full) for seed in SEEDS)
    # A verdict takes no accuracy and no predictions from the pilot by expected credit.
    needs = ["grow", *NEEDS] if importance == "permutation" else ["selection"]
    return {
        "importance": importance,
        "budget": "in full" if in_full else "by the rule",
        "set": name,
        **trials[["splits", "pairs"]].mean(),
        "forecast_error": (trials["forecast"] - truth).abs().mean(),
        "forecast_error_se": (trials["forecast"] - truth).abs().sem(),
        "coverage": ((trials["low"] <= truth) & (truth <= trials["high"])).mean(),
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


def _with_means(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    means = table.groupby(keys, sort=False).mean(numeric_only=True).reset_index()
    return pd.concat([table, means.assign(set="mean")], ignore_index=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stops, references)}
    for name in sys.argv[1:] or parts:
        parts[name]()
