"""How well the lists of two independent studies would agree, at any number of samples.

The forecast starts from what forests do on two halves of the samples. Part of its rise is the same
for all data, and part comes from simulated studies, whose true effects are spread as the features'
rank statistics suggest (Ein-Dor et al. 2006). docs/samples.md has the check.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from stabkit import metrics
from stabkit.dataset import Dataset
from stabkit.engine import Engine
from stabkit.protocol import Protocol
from stabkit.protocol.baselines import between_pairs, last_lists, on_halves
from stabkit.rank_test import RankTest

TREES = 30  # of the forests on the halves, which rank by expected credit
PAIRS = 20
_LEAST_PAIRS = 8
_SMALL = 300  # samples, up to which every pair is grown
CHECKED = 4  # times the study's size, as far as the forecast has been checked
HALFWAY = 0.5  # the index between chance and identical lists
_RATIOS = (1, 1.5, 2, 3, 4, 6, 10)
_DRAWS = 40
_STEP = 0.1  # of the bins of z
_EM_ROUNDS = 200
# What is added to the halves' figure, on the scale of `angle`: a constant, a step for each
# doubling of the samples, and a share of the simulated rise. They are quantile regressions on the
# tuning cases of benchmarks/samples.py.
_RULE = {"replication": (-0.02, 0.07, 0.6), "low": (-0.19, 0.05, 0.3), "high": (0.16, 0.18, 0.3)}


class Ingredients(NamedTuple):
    """What a forecast is made from. A benchmark keeps these, to try a rule without refitting."""

    ratios: np.ndarray  # of each size to the study's; the first is one half
    simulated: np.ndarray  # the Kuncheva index of two lists by the rank test, at each
    halves: float  # that of two forests, on disjoint halves of the study
    signal: bool
    pairs: int = PAIRS  # of halves


def least_pairs(n_units: int) -> int:
    """The pairs of halves that are grown, however well they agree."""
    return PAIRS if n_units <= _SMALL else _LEAST_PAIRS


def ingredients(
    protocol: Protocol,
    engine: Engine,
    ranks: RankTest,
    top: int,
    signal: bool,
    sizes: Sequence[int] = (),
    looks: Sequence[int] = (PAIRS,),
    known: Sequence[np.ndarray] = (),
) -> Ingredients:
    """Simulate studies of the usual sizes and of `sizes`, and measure on the halves.

    `looks` and `known` are as in `on_halves`.
    """
    count = protocol.data.n_samples
    larger = {round(ratio * count) / count for ratio in _RATIOS} | {size / count for size in sizes}
    ratios = np.array([0.5, *sorted(larger)])
    forest = protocol.trees("forest", [TREES], ["expected"])
    lists = [*known, *last_lists(on_halves(protocol, engine, forest, looks, top, known))]
    halves = between_pairs(lists, protocol.data.n_features).value
    simulated = simulate(ranks, top, ratios, protocol.design.seed)
    return Ingredients(ratios, simulated, halves, signal, len(lists) // 2)


def of_pilot(data: Dataset, top: int, seed: int = 0, engine: Engine | None = None) -> Ingredients:
    """As in `stabkit.advise`, but quicker: the rank test alone says whether there is a signal.

    Args:
        data: The pilot study.
        top: s, the length of the feature list.
        seed: The source of all randomness.
        engine: Where the forests are grown.
    """
    protocol = Protocol.of(data, seed)
    ranks = RankTest(protocol.data, protocol.design)
    signal = ranks.against_shuffles(999).global_p <= 0.04  # the rank test's share of 5%
    return ingredients(protocol, engine or Engine(), ranks, top, signal)


def simulate(ranks: RankTest, top: int, ratios: np.ndarray, seed: int) -> np.ndarray:
    """The mean Kuncheva index of two rank tests' lists, in studies of each relative size."""
    random = np.random.default_rng(seed)
    z = _z(ranks.association().p, ranks.n_observations)
    effects, chances = _posteriors(z)
    # One ascending array for all bins: each bin's number, plus its distribution function.
    posteriors = (chances.cumsum(axis=1) + np.arange(len(chances))[:, None]).ravel()
    noise = ranks.noise(random.standard_normal((3 * _DRAWS, ranks.n_observations)))
    bins = (z / _STEP).astype(int)
    shared = np.zeros(len(ratios))
    for doubt, *studies in noise.reshape(_DRAWS, 3, -1):
        # Correlated features err together, so their true effects are drawn together.
        places = np.searchsorted(posteriors, bins + np.clip(ndtr(doubt), 1e-6, 1 - 1e-6))
        truth = np.sqrt(ratios)[:, None] * effects[places % len(effects)]
        lists = [np.argpartition(-np.abs(truth + own), top - 1)[:, :top] for own in studies]
        shared += (lists[0][:, :, None] == lists[1][:, None]).sum(axis=(1, 2))
    return metrics.chance_corrected(shared / _DRAWS, top, len(z))


def found_again(ranks: RankTest, trusted: np.ndarray, rate: float) -> np.ndarray:
    """For each of the `trusted` columns, the chance that a new study of this size trusts it too.

    Features that pass a bar look stronger than they are, so each effect is first shrunk by what
    all features say about the spread of effects. The bar is Bonferroni's, or that of the weakest
    trusted feature if the test let a weaker one pass.
    """
    p = ranks.association().p
    z = _z(p, ranks.n_observations)
    bar = _z(np.maximum(rate / len(p), p[trusted].max()), ranks.n_observations)
    effects, chances = _posteriors(z)
    return chances[(z[trusted] / _STEP).astype(int)] @ ndtr(effects - bar)


def _z(p: np.ndarray, n_observations: int) -> np.ndarray:
    """Fisher's z of the correlation that gives each p-value. Its error is 1, whatever its size."""
    scores = -ndtri(np.clip(p, 1e-300, 1) / 2)
    correlations = np.minimum(scores / np.sqrt(max(n_observations - 1, 1)), 0.95)
    return np.arctanh(correlations) * np.sqrt(max(n_observations - 3, 1))


def _posteriors(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A grid of true effects, and for each bin of `z` the chance of each.

    The prior is the symmetric one of greatest likelihood, by EM.
    """
    counts = np.bincount((z / _STEP).astype(int))
    centres = (np.arange(len(counts)) + 0.5) * _STEP
    side = np.arange(0.25, z.max() + 0.5, 0.25)
    effects = np.r_[-side[::-1], 0, side]
    likelihood = np.exp(-((centres[:, None] - effects) ** 2) / 2) + 1e-300
    prior = np.exp(-np.abs(effects)) + 3 * (effects == 0)
    for _ in range(_EM_ROUNDS):
        prior *= (counts / (likelihood @ prior + 1e-300)) @ likelihood
        prior = (prior + prior[::-1]) / (2 * prior.sum())
    joint = likelihood * prior + 1e-300
    return effects, joint / joint.sum(axis=1, keepdims=True)


def forecast(found: Ingredients, count: int) -> pd.DataFrame:
    """The replication at each size, with its 90% interval. Without a signal nothing is promised."""
    ratios = found.ratios[1:]
    simulated = angle(found.simulated)
    terms = [np.ones(len(ratios)), np.log2(2 * ratios), simulated[1:] - simulated[0]]
    angles = angle(found.halves) + np.array(list(_RULE.values())) @ terms
    value, low, high = np.sin(np.maximum.accumulate(angles, axis=1).clip(0, np.pi / 2)) ** 2
    return pd.DataFrame(
        {
            "samples": (ratios * count).round().astype(int),
            "replication": value * found.signal,
            "low": low * found.signal,
            "high": np.maximum(high, value),
            "checked": ratios <= CHECKED,
        }
    )


def needed(table: pd.DataFrame, column: str = "replication") -> int | None:
    """The size at which an index first reaches one half, to two digits; None if it never does."""
    sizes = np.log(table["samples"].to_numpy())
    values = table[column].to_numpy()
    if not (values >= HALFWAY).any():
        return None
    first = int(np.argmax(values >= HALFWAY))
    if not first:
        return int(table["samples"].iloc[0])
    near = slice(first - 1, first + 1)
    return int(float(f"{np.exp(np.interp(HALFWAY, values[near], sizes[near])):.2g}"))


def angle(index: np.ndarray | float) -> np.ndarray:
    """On this scale a share has about the same error whatever its size."""
    return np.arcsin(np.sqrt(np.clip(index, 0, 1)))
