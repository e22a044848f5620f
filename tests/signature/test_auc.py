import numpy as np
import pytest
from scipy.stats import binomtest, norm

from stabkit import metrics
from stabkit.resampling import Design, Split
from stabkit.signature.auc import RATES, AucScorer, even_weights


def scored_once(codes, shares=None, **structure):
    """The rates of one split that tests every row; by default, of perfect predictions."""
    codes = np.asarray(codes)
    shares = np.eye(codes.max() + 1)[codes] if shares is None else shares
    split = Split(np.arange(0), np.arange(len(codes)), codes, 0)
    positive = 1 if codes.max() == 1 else None
    return AucScorer(Design(codes, **structure), [split], positive).rates([shares])


def two_columns(scores):
    return np.c_[1 - np.asarray(scores), scores]


def test_golubs_eleven_cases_could_not_prove_a_perfect_auc():
    design = Design(np.repeat([0, 1], [27, 11]), stratify=True)
    splits = design.holdouts(40)
    found = AucScorer(design, splits, 1).rates([np.eye(2)[design.codes[s.test]] for s in splits])
    assert found["auc"] == found["auc_high"] == 1
    assert found["auc_low"] == pytest.approx(0.89, abs=0.02)
    assert found["sensitivity_low"] < 0.025 ** (1 / 11)  # the exact limit for 11 of 11


def test_the_rates_of_a_small_table_worked_by_hand():
    found = scored_once([1, 1, 1, 0, 0], two_columns([0.9, 0.5, 0.2, 0.2, 0.1]))
    assert [found[rate] for rate in RATES] == pytest.approx([5.5 / 6, 1.5 / 3, 1])


def test_the_auc_under_batch_weights_is_the_packages_own():
    codes, batches, scores = np.random.default_rng(0).integers([2, 3, 5], size=(50, 3)).T
    expected = metrics.auc(codes, scores, even_weights(codes, batches))
    found = scored_once(codes, two_columns(scores / 4), strata=batches)
    assert found["auc"] == pytest.approx(expected)


def test_sensitivity_and_specificity_get_wilsons_interval_for_five_eighths_of_the_samples():
    called = np.r_[[1] * 24, [0] * 8, [1] * 8, [0] * 56]
    found = scored_once([1] * 32 + [0] * 64, two_columns(called))
    for rate, right, count in ("sensitivity", 15, 20), ("specificity", 35, 40):
        expected = binomtest(right, count).proportion_ci(method="wilson")
        assert (found[f"{rate}_low"], found[f"{rate}_high"]) == pytest.approx(expected)


def test_at_chance_the_auc_is_half_again_as_wide_as_mann_and_whitneys_statistic_says():
    found = scored_once([0] * 600 + [1] * 400, np.full((1000, 2), 0.5))
    reach = 1.5 * 1.96 * np.sqrt(1001 / (12 * 600 * 400))
    assert [0.5 - found["auc_low"], found["auc_high"] - 0.5] == pytest.approx([reach] * 2, rel=0.02)


@pytest.mark.parametrize(
    ("counts", "count"), [((27, 11), 40), ((20, 20), 40), ((50, 50), 40), ((12, 12), 8)]
)
def test_a_perfect_auc_is_rare_at_its_lower_limit(counts, count):
    design = Design(np.repeat([0, 1], counts), stratify=True)
    codes, splits = design.codes, design.holdouts(count)
    low = AucScorer(design, splits, 1).rates([np.eye(2)[codes[s.test]] for s in splits])["auc_low"]
    scores = np.random.default_rng(0).normal(size=(10_000, len(codes)))
    scores += codes * np.sqrt(2) * norm.ppf(low)
    sides = [(s.test[codes[s.test] == 1], s.test[codes[s.test] == 0]) for s in splits]
    apart = [scores[:, cases].min(1) > scores[:, controls].max(1) for cases, controls in sides]
    assert 0.005 < np.all(apart, axis=0).mean() < 0.05


def test_more_samples_of_the_same_patients_narrow_nothing():
    codes, patients = np.arange(20) % 2, np.arange(100) % 20
    alone = scored_once(codes)
    assert scored_once(codes[patients], groups=patients) == pytest.approx(alone)
    assert scored_once(codes[patients])["auc_low"] > 0.99 > alone["auc_low"]


def test_a_batch_of_one_class_narrows_nothing():
    codes, batches = np.r_[np.arange(20) % 2, [0] * 50], np.repeat([0, 1], [20, 50])
    assert scored_once(codes, strata=batches) == pytest.approx(scored_once(codes[:20]))


def test_splits_count_only_for_the_samples_that_they_test():
    design = Design(np.arange(40) % 2, stratify=True)

    def lowest(splits):
        shares = [np.eye(2)[design.codes[split.test]] for split in splits]
        return AucScorer(design, splits, 1).rates(shares)["auc_low"]

    few, many = design.holdouts(2), design.holdouts(400)
    assert lowest(few * 20) == pytest.approx(lowest(few))
    assert lowest(few) < 0.7 < 0.9 < lowest(many)
    assert lowest(many) == pytest.approx(scored_once(design.codes)["auc_low"], abs=0.01)


def test_the_mean_sensitivity_of_several_classes_rests_on_all_of_them():
    found = scored_once(np.arange(48) % 3)
    assert found["sensitivity_low"] == pytest.approx(
        binomtest(30, 30).proportion_ci(method="wilson").low
    )
    assert scored_once(np.repeat([0, 1, 2], [22, 22, 4]))["auc_low"] < found["auc_low"] < 1


@pytest.mark.parametrize("counts", [(1, 1), (2, 2), (2, 500), (2, 2, 2), (1500, 1500)])
def test_every_interval_has_width_and_holds_its_estimate(counts):
    codes = np.repeat(range(len(counts)), counts)
    right = np.eye(len(counts))[codes]
    for shares in right, 1 - right, 0 * right, np.random.default_rng(0).random(right.shape):
        found = scored_once(codes, shares)
        for rate in RATES:
            low, high = found[f"{rate}_low"], found[f"{rate}_high"]
            assert 0 <= low <= found[rate] <= high <= 1
            assert low < high


def test_with_nothing_to_compare_every_rate_is_unknown():
    codes = np.array([0, 0, 1, 1])
    scorer = AucScorer(Design(codes), [Split(np.arange(2, 4), np.arange(2), codes, 0)], 1)
    assert np.isnan(list(scorer.rates([np.eye(2)]).values())).all()
