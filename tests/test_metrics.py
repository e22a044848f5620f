"""Values from Kuncheva, from Nogueira's demonstration, from stabm's manual, or worked by hand."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from stabkit import metrics

A = [{0, 1, 2}, {0, 1, 2, 3}, {0, 1, 2, 3, 4}]
B = [{0, 1, 2}, {0, 1, 3}, {0, 1, 2}, {0, 4, 5}]
DEMO = [
    [1, 2, 3, 4], [4, 6, 7, 8], [2, 6, 7, 8], [1, 2, 5, 7], [2, 3, 5, 6],
    [2, 3, 4, 7], [1, 4, 9, 10], [4, 6, 7, 8], [3, 4, 5, 6], [5, 8, 9, 10],
]  # fmt: skip


def test_kuncheva_of_two_rankings_at_every_size():
    rankings = np.array([[9, 7, 2, 1, 3, 10, 8, 4, 5, 6], [3, 7, 9, 10, 2, 4, 8, 6, 1, 5]]) - 1
    wanted = [-0.1111, 0.375, 0.5238, 0.1667, 0.6, 0.5833, 0.5238, 0.375, -0.1111]
    found = [metrics.kuncheva(rankings[:, :s], 10) for s in range(1, 10)]
    assert found == pytest.approx(wanted, abs=5e-5)


@pytest.mark.parametrize(
    ("sets", "p", "value"),
    [
        (B, 10, 23 / 63),
        ([{0, 1}] * 3, 3, 1),
        ([{0, 1}, {1, 2}, {0, 2}], 3, -0.5),
        ([{0}, {1}], 2, -1),
    ],
)
def test_both_measures_on_sets_of_one_size(sets, p, value):
    assert metrics.kuncheva(sets, p) == pytest.approx(value)
    assert metrics.nogueira(sets, p) == pytest.approx(value)


@pytest.mark.parametrize(
    ("sets", "value", "variance"),
    [
        (A, 0.7222222, 0.00154797),
        (B, 0.3650794, 0.0212585),
        (np.array(DEMO) - 1, -0.037037037, 0.00516666667),
    ],
)
def test_nogueira_and_its_variance(sets, value, variance):
    found = metrics.nogueira_estimate(sets, 10)
    assert (found.value, found.error**2) == pytest.approx((value, variance), abs=1e-7)


def test_nogueira_interval():
    assert metrics.nogueira_estimate(A, 10).interval() == pytest.approx(
        (0.645109, 0.799336), abs=1e-6
    )


def test_nogueira_is_undefined_when_nothing_is_ever_chosen():
    assert np.isnan(metrics.nogueira([[], []], 5))


@given(st.lists(st.sets(st.integers(0, 11), min_size=4, max_size=4), min_size=2, max_size=6))
def test_kuncheva_is_the_papers_mean_over_pairs(sets):
    pairs = [(len(a & b) - 16 / 12) / (4 - 16 / 12) for a, b in combinations(sets, 2)]
    assert metrics.kuncheva(sets, 12) == pytest.approx(np.mean(pairs))


@pytest.mark.parametrize(
    ("sets", "complaint"),
    [
        (A, "one size"),
        ([{0, 1}], "at least two"),
        ([{0}, {10}], "feature 10"),
        ([{0}, {-1}], "feature -1"),
        ([[1, 1], [1, 2]], "twice"),
        ([range(10)] * 2, "s = 10 and p = 10"),
    ],
)
def test_kuncheva_refuses_what_it_is_not_defined_on(sets, complaint):
    with pytest.raises(ValueError, match=complaint):
        metrics.kuncheva(sets, 10)


def test_corrected_t_test():
    found = metrics.corrected_t_test([0.1, 0, 0.2, 0.1, 0.1], 1 / 9)
    assert found == pytest.approx((2.535463, 0.064290), abs=1e-6)
    assert metrics.corrected_t_test([0, 0, 0], 1 / 9) == (0, 1)


def test_the_corrected_interval_touches_zero_where_p_is_five_percent():
    gaps = np.array([0.1, 0, 0.2, np.nan, 0.1, 0.1])
    at_the_edge = gaps[~np.isnan(gaps)] - 0.1 + metrics.corrected_reach(gaps, 1 / 9)
    assert metrics.corrected_t_test(at_the_edge, 1 / 9)[1] == pytest.approx(0.05)


@pytest.mark.parametrize(("hits", "count"), [(0, 10), (3, 10), (81, 263), (7, 7)])
def test_wilsons_interval_is_scipys(hits, count):
    wanted = stats.binomtest(hits, count).proportion_ci(method="wilson")
    assert metrics.wilson(hits / count, count) == pytest.approx(tuple(wanted))


def test_bcr_is_over_the_classes_that_are_present():
    assert metrics.bcr(list("aaab"), list("aaca")) == pytest.approx(1 / 3)
    assert metrics.bcr(list("aa"), list("ab")) == 0.5


def test_auc_counts_ties_as_half():
    random = np.random.default_rng(0)
    positive = random.random(50) < 0.3
    score = random.integers(5, size=50)
    assert metrics.auc(positive, score) == pytest.approx(roc_auc_score(positive, score))
    weights = random.random(50)
    weighted = roc_auc_score(positive, score, sample_weight=weights)
    assert metrics.auc(positive, score, weights) == pytest.approx(weighted)


def test_auc_is_undefined_with_one_class_or_a_missing_score():
    assert np.isnan(metrics.auc([True, True], [1, 2]))
    assert np.isnan(metrics.auc([True, False, False], [1, 2, np.nan]))
    assert metrics.auc([True, False], [np.inf, -np.inf]) == 1


def test_prediction_stability_is_the_mean_share_of_the_commonest_prediction():
    found = metrics.prediction_stability([0, 0, 0, 0, 5, 5, 9], list("aaabcab"))
    assert found == pytest.approx((3 / 4 + 1 / 2 + 1) / 3)


def test_the_error_of_prediction_stability_is_the_jackknife_over_splits():
    random = np.random.default_rng(0)
    samples = np.concatenate([random.choice(20, 4, replace=False) for _ in range(12)])
    predicted = random.integers(3, size=48)
    splits = np.arange(48) // 4
    without = [
        metrics.prediction_stability(samples[splits != k], predicted[splits != k])
        for k in range(12)
    ]
    found = metrics.prediction_stability_estimate(samples, predicted, splits)
    assert found.error == pytest.approx(np.sqrt(11 * np.var(without)))
