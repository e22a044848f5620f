"""Simulations with a known truth. benchmarks/selection.py runs them at full size."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kruskal

from stabkit import Dataset
from stabkit.advice.evidence import Null, against_shuffles
from stabkit.advice.plan import Plan
from stabkit.advice.univariate import associate
from stabkit.catalog.synthetic import planted
from stabkit.engine import Engine
from stabkit.protocol import Protocol
from stabkit.resampling import Design


def trusted(data, seed=0, trees=10, shuffles=19, **design):
    protocol = Protocol.of(data, seed, **design)
    plan = replace(Plan.of(protocol, shuffles=shuffles, top=10), test_trees=trees)
    return np.flatnonzero(against_shuffles(protocol, Engine(1, False), plan).family_p <= 0.05)


def test_p_values_count_the_shuffles_that_do_as_well():
    null, scores = Null(np.diag([1.0, 2, 3]), 1), np.array([4, 2, 0.5])
    assert list(null.family_p(scores)) == [1 / 4, 3 / 4, 1]
    assert null.discovery_p(scores) == pytest.approx([0.3, 0.4, 0.4])
    assert null.global_p(scores) == 1 / 4


def test_each_rate_holds_when_real_and_shuffled_scores_are_alike():
    random, found = np.random.default_rng(0), []
    for real, *shuffled in random.gamma(np.arange(1, 31) / 10, size=(1500, 40, 30)):
        null = Null(np.array(shuffled), 5)
        found.append([null.global_p(real), min(null.family_p(real)), min(null.discovery_p(real))])
    rates = np.mean(np.array(found) <= 0.05, axis=0)
    assert rates[:2] == pytest.approx(0.05, abs=0.015)
    assert 0.02 < rates[2] < 0.065


def test_strong_features_do_not_hide_weaker_ones():
    data = planted(100, 60, 0, block=1)
    shifts = np.r_[np.full(10, 4), np.full(10, 1.5), np.zeros(40)]
    found = trusted(Dataset(data.X + data.codes[:, None] * shifts, data.y), trees=50, shuffles=39)
    assert list(found) == list(range(20))


def test_the_rate_holds_on_a_real_matrix_with_shuffled_labels(real_data):
    data, random = real_data("alon").take(columns=slice(300)), np.random.default_rng(0)
    fooled = [
        len(trusted(data.with_labels(random.permutation(data.y)), k, 5)) > 0 for k in range(60)
    ]
    assert sum(fooled) <= 7  # a true rate of 5% passes this 99 times in 100


def test_eight_strong_genes_among_seven_thousand_are_found():
    data = planted(50, 7000, 8, 2.5)
    found = trusted(data, trees=50, shuffles=39)
    assert len(set(found) & set(data.truth)) >= 7
    assert set(found) <= set(data.truth)


def batched(seed, features, shifted, disease=0):
    """25% and 75% cases in two batches. The last columns follow the batch, the first the label."""
    random = np.random.default_rng(seed)
    batch = np.arange(120) // 60
    y = np.where(batch, np.arange(120) % 4 > 0, np.arange(120) % 4 == 0)
    X = random.normal(size=(120, features))
    X[:, -shifted:] += 3 * batch[:, None]
    X[:, :disease] += 1.5 * y[:, None]
    return Dataset(X, y, sheet=pd.DataFrame({"batch": batch}))


def test_batch_genes_fool_free_shuffles_and_not_those_within_strata():
    data = batched(0, 5000, 250)
    assert len(trusted(data, trees=20)) > 0
    assert len(trusted(data, trees=20, strata="batch")) == 0


def test_with_strata_the_rate_holds():
    assert sum(len(trusted(batched(k, 100, 10), k, 5, strata="batch")) > 0 for k in range(60)) <= 7


def test_with_strata_disease_genes_are_still_found():
    found = trusted(batched(1, 5000, 250, disease=10), trees=30, strata="batch")
    assert len(found) >= 8
    assert found.max() < 10


def test_repeated_samples_fool_the_test_unless_they_are_grouped():
    def fooled(seed, group):
        random = np.random.default_rng(seed)
        X = np.repeat(random.normal(size=(16, 100)), 3, axis=0) + random.normal(size=(48, 100)) / 4
        return len(trusted(Dataset(X, np.arange(48) // 24), seed, group=group)) > 0

    assert sum(fooled(seed, None) for seed in range(10)) >= 5
    assert sum(fooled(seed, np.arange(48) // 3) for seed in range(40)) <= 6


def test_pairs_show_a_shift_that_is_small_beside_the_spread_of_patients():
    random = np.random.default_rng(0)
    y, patients = np.arange(60) % 2, np.arange(60) // 2
    X = np.repeat(random.normal(size=(30, 200)), 2, axis=0) + random.normal(size=(60, 200)) / 5
    X[:, 0] += 0.8 * y
    data = Dataset(X, y)
    assert list(trusted(data, trees=50, group=patients)) == [0]
    paired, plain = (associate(data, Design(y, groups=g)).p[0] for g in (patients, None))
    assert paired < 1e-5 < plain


def test_the_plain_univariate_test_is_kruskal_wallis():
    random = np.random.default_rng(0)
    y = np.arange(45) % 3
    X = (random.normal(size=(45, 6)) + (y[:, None] == np.arange(6) % 3) * 2).round()
    found = associate(Dataset(X, y), Design(y))
    assert found.p == pytest.approx(kruskal(*(X[y == code] for code in range(3))).pvalue)
    assert list(found.highest) == [0, 1, 2, 0, 1, 2]


def test_the_univariate_test_takes_out_the_batch():
    data = batched(0, 2000, 1000)
    p = associate(data, Design(data.codes, strata=np.arange(120) // 60)).p
    assert np.mean(p[1000:] < 0.05) == pytest.approx(0.05, abs=0.025)


def test_features_with_equal_rank_sums_tie_exactly():
    rng, y = np.random.default_rng(0), np.arange(50) < 23
    values = rng.standard_normal(50) + y
    shuffled = [np.r_[rng.permutation(values[y]), rng.permutation(values[~y])] for _ in range(40)]
    data = Dataset(np.transpose(shuffled), y)
    assert len(set(associate(data, Design(data.codes)).p)) == 1
