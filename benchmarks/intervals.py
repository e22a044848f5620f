"""Do the signature's intervals hold the truth? `python -m benchmarks.intervals [tuning]`.

A trial draws a study and 1,000 new samples. The forest's panel is cross-validated on the study, as
in `advise`. The truth is what that panel scores on the new samples, once fitted to the whole study.
Each trial's predictions are kept in the cache folder, so a rerun goes on from there, and a new rule
for the intervals needs no refitting; delete them when the panel changes. Choose a rule on the
`tuning` seeds alone. The table in results/ comes from other seeds.
"""

import sys
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import stabkit
from benchmarks.tables import publish
from stabkit._base import matrix
from stabkit._base.files import cache_folder, replacing
from stabkit.advice.panels import ForestPanel, even_weights
from stabkit.advice.signature import RATES, SPLITS, Scorer
from stabkit.metrics import Z95
from stabkit.protocol import Protocol
from stabkit.resampling import Design, Split

NEW_SAMPLES, FEW_SPLITS = 1000, 8
FEATURES, PLANTED, REAL_FEATURES = 100, 5, 300
TUNING_TRIALS, FIRST_FRESH_SEED = 24, 1000


class Scenario(NamedTuple):
    """Normal features, of which five are shifted in a class; or subsamples of a real `source`."""

    shift: float = 0  # in standard deviations
    pattern: tuple[int, ...] = (0, 1)  # the classes, repeated down the rows
    top: int = 10
    source: str | None = None
    patients: bool = False  # two samples each, correlated at 0.7
    batches: bool = False  # two, which shift 20 features and hold the classes as 3 to 1 and 1 to 3
    trials: int = 54
    samples: tuple[int, ...] = (40, 100)


SCENARIOS = {
    "no signal": Scenario(trials=80, samples=(24, 40, 100)),
    "weak": Scenario(0.5, trials=80),
    "moderate": Scenario(0.9, samples=(24, 40, 100)),
    "near-perfect": Scenario(1.6, samples=(24, 40, 100)),
    "one case in five": Scenario(0.9, (0, 0, 0, 0, 1)),
    "panel of one": Scenario(0.9, top=1),
    "three classes": Scenario(0.9, (0, 1, 2)),
    "patients": Scenario(0.9, (0, 0, 1, 1), patients=True),
    "batches": Scenario(0.9, batches=True),
    "madelon": Scenario(source="madelon", top=25),
    "gisette": Scenario(source="gisette", top=25),
}


@cache
def _real(source: str) -> tuple[np.ndarray, np.ndarray]:
    data = stabkit.load(source)
    return matrix.dense(data.X), data.codes


def draw(scenario: Scenario, n: int, random: np.random.Generator) -> stabkit.Dataset:
    """The study's `n` samples, and then the new ones. Gisette has only 1,000 for both."""
    rows = np.arange(n + NEW_SAMPLES)
    y = np.resize(scenario.pattern, len(rows))
    if scenario.source:
        X, codes = _real(scenario.source)
        by_class = [random.permutation(np.flatnonzero(codes == code)) for code in (0, 1)]
        rows = np.column_stack(by_class).ravel()[: len(rows)]
        columns = random.permutation(np.flatnonzero(np.ptp(X[rows[:n]], axis=0)))[:REAL_FEATURES]
        return stabkit.Dataset(X[np.ix_(rows, columns)], codes[rows])
    X = random.normal(size=(len(rows), FEATURES))
    if scenario.patients:
        X = np.sqrt(0.3) * X + np.sqrt(0.7) * random.normal(size=X.shape)[rows // 2]
    if scenario.batches:
        X[:, -20:] += 2 * _batches(len(rows))[:, None]
    for code in range(1, y.max() + 1):
        X[y == code, (code - 1) * PLANTED : code * PLANTED] += scenario.shift
    return stabkit.Dataset(X, y)


def _batches(count: int) -> np.ndarray:
    return np.resize([0, 1, 0, 1, 0, 1, 1, 0], count)


def _design(scenario: Scenario, n: int, seed: int) -> Design:
    groups = np.arange(n) // 2 if scenario.patients else None
    strata = _batches(n) if scenario.batches else None
    return Design(np.resize(scenario.pattern, n), seed, groups, strata, stratify=True)


def _scored_classes(codes: np.ndarray) -> list[int]:
    return [1] if codes.max() == 1 else list(range(codes.max() + 1))


def _fit(name: str, n: int, seed: int) -> dict[str, np.ndarray]:
    """The held-out shares of all splits, and the true AUC, sensitivity and specificity."""
    scenario, random = SCENARIOS[name], np.random.default_rng([seed, n, *name.encode()])
    data, design = draw(scenario, n, random), _design(scenario, n, seed)
    protocol = replace(Protocol.of(data.take(np.arange(n))), design=design)
    panel = ForestPanel(protocol, [scenario.top])
    held_out = [panel.fit(protocol.data, split).shares[0] for split in design.holdouts(SPLITS)]

    everything = _design(scenario, data.n_samples, seed)
    panel = ForestPanel(replace(protocol, design=everything), [scenario.top])
    shares = panel.fit(data, Split(np.arange(n), np.arange(n, data.n_samples), data.codes, seed))
    shares, codes = shares.shares[0], data.codes[n:]
    weights = even_weights(data.codes, everything.strata)[n:]
    called = (shares + 1e-6 * random.random(shares.shape)).argmax(axis=1)
    truth = [
        (
            roc_auc_score(codes == code, shares[:, code], sample_weight=weights),
            np.average(called == code, weights=weights * (codes == code)),
            np.average(called != code, weights=weights * (codes != code)),
        )
        for code in _scored_classes(codes)
    ]
    return {"shares": np.concatenate(held_out, dtype=np.float32), "truth": np.mean(truth, axis=0)}


def trial(name: str, n: int, seed: int) -> tuple[Design, list[Split], list[np.ndarray], np.ndarray]:
    """The design, its splits, each split's held-out shares, and the truth. Fitted only once."""
    path = cache_folder() / "intervals" / f"{name}-{n}-{seed}.npz"
    if not path.exists():
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, **_fit(name, n, seed))
    design = _design(SCENARIOS[name], n, seed)
    splits = design.holdouts(SPLITS)
    with np.load(path) as saved:
        shares = np.split(saved["shares"], np.cumsum([len(split.test) for split in splits])[:-1])
        return design, splits, shares, saved["truth"]


def delong(design: Design, splits: list[Split], shares: list[np.ndarray]) -> tuple[float, float]:
    """DeLong's 95% interval, cut at 0 and 1, on each sample's mean held-out share.

    Each sample's influence on the AUC takes its batch weight, and is averaged over the classes and
    summed over its patient. With two classes and neither of those, this is DeLong's own formula.
    """
    rows = np.concatenate([split.test for split in splits])
    means = pd.DataFrame(np.concatenate(shares)).groupby(rows).mean()
    codes, units = design.codes[means.index], design.units[means.index]
    weights = even_weights(design.codes, design.strata)[means.index]
    aucs, influences = [], []
    for code in _scored_classes(design.codes):
        score, case = means[code].to_numpy(), codes == code
        ahead = (np.sign(score[case, None] - score[~case]) + 1) / 2
        cases, controls = (weights[side] / weights[side].sum() for side in (case, ~case))
        auc, influence = cases @ ahead @ controls, np.zeros(len(codes))
        for side, weight, own in (case, cases, ahead @ controls), (~case, controls, cases @ ahead):
            count = len(np.unique(units[side]))
            influence[side] = weight * (own - auc) * np.sqrt(count / (count - 1))
        aucs.append(auc)
        influences.append(np.bincount(units, influence))
    reach = Z95 * np.linalg.norm(np.mean(influences, axis=0))
    return float(max(np.mean(aucs) - reach, 0)), float(min(np.mean(aucs) + reach, 1))


def judge(
    design: Design, splits: list[Split], shares: list[np.ndarray], truth: np.ndarray
) -> dict[str, float]:
    """One trial's intervals against its truth, beside DeLong's."""
    found = Scorer(design, splits, 1 if design.codes.max() == 1 else None).rates(shares)
    low, high = delong(design, splits, shares)
    return {
        "true_auc": truth[0],
        "estimate": found["auc"],
        **{
            f"{rate}_coverage": found[f"{rate}_low"] <= value <= found[f"{rate}_high"]
            for rate, value in zip(RATES, truth, strict=True)
        },
        "delong_coverage": low <= truth[0] <= high,
        "width": found["auc_high"] - found["auc_low"],
        "delong_width": high - low,
    }


def coverage(tuning: bool) -> pd.DataFrame:
    """Means by scenario and size, and over all scenarios; on all splits, and on the first few."""
    rows = []
    for name, scenario in SCENARIOS.items():
        fresh = range(FIRST_FRESH_SEED, FIRST_FRESH_SEED + scenario.trials)
        for n, seed in product(scenario.samples, range(TUNING_TRIALS) if tuning else fresh):
            design, splits, shares, truth = trial(name, n, seed)
            rows += [
                {"splits": count, "scenario": name, "samples": n}
                | judge(design, splits[:count], shares[:count], truth)
                for count in (SPLITS, FEW_SPLITS)
            ]
    trials = pd.DataFrame(rows)
    trials = pd.concat([trials, trials.assign(scenario="all").sort_values("samples")])
    cells = trials.groupby(["splits", "scenario", "samples"], sort=False)
    table = cells.mean().assign(width_ratio=lambda t: t["width"] / t["delong_width"])
    table.insert(0, "trials", cells.size())
    return table.reset_index().sort_values("splits", ascending=False, kind="stable")


if __name__ == "__main__":
    if sys.argv[1:] == ["tuning"]:
        print(coverage(tuning=True).round(3).to_string(index=False))
    else:
        publish("intervals", coverage(tuning=False))
