import numpy as np
import pytest
from scipy import sparse
from scipy.stats import kruskal, spearmanr
from sklearn.metrics import roc_auc_score

from stabkit import Dataset
from stabkit._base import matrix
from stabkit.learners import ranked
from stabkit.rank_test import RankTest, _step_down
from stabkit.resampling import Design
from tests.advice.test_evidence import batched


def test_the_plain_univariate_test_is_kruskal_wallis():
    random = np.random.default_rng(0)
    y = np.arange(45) % 3
    X = (random.normal(size=(45, 6)) + (y[:, None] == np.arange(6) % 3) * 2).round()
    found = RankTest(Dataset(X, y), Design(y)).association()
    assert found.p == pytest.approx(kruskal(*(X[y == code] for code in range(3))).pvalue)
    assert list(found.highest) == [0, 1, 2, 0, 1, 2]


def test_the_univariate_test_takes_out_the_batch():
    data = batched(0, 2000, 1000)
    p = RankTest(data, Design(data.codes, strata=np.arange(120) // 60)).association().p
    assert np.mean(p[1000:] < 0.05) == pytest.approx(0.05, abs=0.025)


def test_features_with_equal_rank_sums_tie_exactly():
    rng = np.random.default_rng(0)
    y = np.arange(50) < 23
    values = rng.standard_normal(50) + y
    shuffled = [np.r_[rng.permutation(values[y]), rng.permutation(values[~y])] for _ in range(40)]
    data = Dataset(np.transpose(shuffled), y)
    assert len(set(RankTest(data, Design(data.codes)).association().p)) == 1


@pytest.mark.parametrize("cells_at_once", [100, 1 << 20])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_the_step_down_equals_its_naive_twin(monkeypatch, cells_at_once, storage):
    monkeypatch.setattr(matrix, "_BLOCK_CELLS", cells_at_once)
    monkeypatch.setattr("stabkit.rank_test._TILE", 6)
    y = np.arange(21) % 3
    X = (np.random.default_rng(0).normal(size=(21, 9)) + np.outer(y, np.arange(9) / 6)).round()
    test = RankTest(Dataset(storage(X), y), Design(y))
    labellings = y[test.labellings(99)]
    statistics = np.array(
        [kruskal(*(X[codes == c] for c in range(3))).statistic for codes in labellings]
    ).round(8)
    real, wanted, worst = statistics[0], np.zeros(9), 0
    for feature in np.argsort(-real):
        weaker = statistics[:, real <= real[feature]]
        wanted[feature] = worst = max(worst, np.mean(weaker.max(axis=1) >= real[feature]))
    found = test.against_shuffles(99)
    assert found.family_p == pytest.approx(wanted)
    single_p, pooled = test.single_p(99)
    assert pooled == 99 * 9
    assert single_p == pytest.approx([(1 + (statistics[1:] >= r).sum()) / 892 for r in real])


def test_a_category_is_found_by_any_of_its_levels():
    y = np.arange(60) % 2
    X = np.c_[np.where(y, 1, np.arange(60) % 4), np.arange(60) // 20]
    test = RankTest(Dataset(X, y, categorical=[0, 1]), Design(y))
    assert list(test.against_shuffles(199).family_p) == [1 / 200, 1]
    assert np.isnan(test.effects(test.association().highest)).all()


def test_the_effect_is_the_features_own_auc_among_known_values():
    random = np.random.default_rng(0)
    y = np.arange(40) < 15
    X = np.c_[(random.normal(size=40) + y).round(), random.normal(size=40) - y, y * 2.0]
    X[:4, 1] = np.nan
    test = RankTest(Dataset(X, y), Design(y.astype(int)))
    auc, low, high = test.effects(test.association().highest)
    assert auc == pytest.approx([roc_auc_score(y, X[:, 0]), roc_auc_score(~y[4:], X[4:, 1]), 1])
    assert (low < auc).all()
    assert high[2] == 1


def test_the_effects_interval_holds_the_true_auc():
    y = np.arange(30) < 10
    X = np.random.default_rng(0).normal(size=(30, 2000)) + 1.5 * y[:, None]
    _, low, high = RankTest(Dataset(X, y), Design(y.astype(int))).effects(np.ones(2000, int))
    true = 0.855578  # the normal distribution function at 1.5 / sqrt(2)
    assert 0.94 < np.mean((low <= true) & (true <= high)) < 0.99


def test_a_batch_adds_nothing_to_an_effect():
    data = batched(0, 200, 200)
    test = RankTest(data, Design(data.codes, strata=np.arange(120) // 60))
    assert test.effects(np.ones(200, int))[0].mean() == pytest.approx(0.5, abs=0.02)


def test_the_compiled_step_down_counts_as_a_running_maximum_does():
    random = np.random.default_rng(0)
    statistics, bars = random.chisquare(1, (900, 50)), np.sort(random.chisquare(1, 900) * 1.5)
    beaten, largest, total = np.zeros(900), random.chisquare(1, 50), np.zeros(50)
    running = np.maximum(np.maximum.accumulate(statistics), largest)
    _step_down(statistics, bars, 4.0, beaten, largest, total)
    assert list(beaten) == list((running >= bars[:, None]).sum(axis=1))
    assert list(largest) == list(running[-1])
    assert total == pytest.approx((statistics - 4).clip(0).sum(axis=0))


def test_the_forests_ranks_give_the_midranks_of_a_sort():
    X = np.random.default_rng(0).integers(9, size=(20, 6)).astype(float)
    X[::4, 2] = np.nan
    found = ranked(Dataset(X, np.arange(20) % 2)).midranks(np.array([5, 2, 0]))
    np.testing.assert_array_equal(found, matrix.centred_ranks(X[:, [5, 2, 0]]))


def test_for_a_value_the_test_and_the_effect_are_spearmans():
    random = np.random.default_rng(0)
    y = random.exponential(size=40).round(1)
    data = Dataset((random.normal(size=(40, 3)) + np.outer(y, [1, -1, 0])).round(), y)
    test, rho = RankTest(data, Design(data.codes)), spearmanr(data.X, y).statistic[-1, :3]
    assert test.among([np.arange(40)])[0] == pytest.approx(39 * rho**2)
    assert test.effects(test.association().highest)[0] == pytest.approx(rho)


def test_the_outcomes_of_other_rows_have_no_part_in_a_subsets_ranking():
    random = np.random.default_rng(0)
    rows = np.arange(30)
    X, y = random.normal(size=(40, 5)), random.normal(size=40)
    both = [Dataset(X, values) for values in (y, np.r_[y[:30], -9 * y[30:]])]
    first, second = (RankTest(data, Design(data.codes)).among([rows]) for data in both)
    assert first == pytest.approx(second)
