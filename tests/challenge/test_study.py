import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from stabkit import metrics
from stabkit.catalog.synthetic import planted
from stabkit.challenge import Bench, scoring, stability, study, tuning, validate


def test_scores_are_scikit_learns():
    rng = np.random.default_rng(0)
    positive = rng.random(200) < 0.2
    decisions = (rng.standard_normal(200) + positive).round()
    found = scoring.scores(positive, decisions)
    assert found["ber"] == pytest.approx(
        100 - 100 * balanced_accuracy_score(positive, decisions > 0)
    )
    assert found["auc"] == pytest.approx(roc_auc_score(positive, decisions))


def test_intervals_cover_the_truth_on_unequal_classes():
    rng, positive = np.random.default_rng(0), np.arange(350) < 34
    runs = [
        scoring.scores(positive, rng.standard_normal(350) + 2 * positive - 1) for _ in range(400)
    ]
    for measure, truth in (("ber", 15.866), ("auc", 0.92135)):
        covered = np.mean([run[f"{measure}_low"] < truth < run[f"{measure}_high"] for run in runs])
        assert 0.91 < covered < 0.985


def test_no_errors_still_leave_doubt():
    positive = np.arange(20) < 10
    found = scoring.scores(positive, positive - 0.5)
    assert (found["ber"], found["auc"]) == (0, 1)
    assert found["ber_high"] > 10


def test_with_shuffled_labels_only_the_honest_estimate_is_near_a_half():
    bench = Bench(planted(), effort="quick", sizes="50,10")
    noise = study.shuffled_labels(bench, ["forest"], folds=5, shuffles=4)
    assert noise["ber"].mean() == pytest.approx(50, abs=7)
    assert noise["leaky_ber"].mean() < 25


def test_the_choice_of_a_pair_is_by_training_rows(bench):
    ranked = study.training_choice([bench], ["sel", "forest-small"], ["forest", "l1-logistic"], 3)
    assert len(ranked) == 4
    assert ranked["training_ber"].is_monotonic_increasing
    assert not ranked["training_ber"].equals(ranked["ber"])


def test_few_training_rows_are_cross_validated_repeatedly():
    bench = Bench(planted(150, 20), sizes="6,3")
    ranked = study.training_choice([bench], ["sel"], ["forest"], 3)
    folds = bench.training_folds(3, repeats=3)
    scored = np.concatenate([fold.test for fold in folds])
    assert ranked["repeats"].tolist() == [3]
    assert sorted(scored) == sorted(3 * bench.holdout.train.tolist())
    assert len({fold.test.tobytes() for fold in folds}) == 9


def test_the_loop_measures_each_selectors_own_lists(bench, monkeypatch):
    chosen, select = [], bench.select
    monkeypatch.setattr(bench, "select", lambda *a: (chosen.append(select(*a)), chosen[-1])[1])
    table = stability.selection_stability(bench, ["sel"], splits=4).set_index("size")
    expected = metrics.kuncheva([selection.columns for selection in chosen], 24)
    assert table.loc[12, "kuncheva"] == pytest.approx(expected)


def test_predictions_settle_as_the_ensemble_grows():
    bench = Bench(planted(40, 20, 5, 1.5), effort="quick")
    curve = stability.prediction_stability(bench, "sel", ["forest"], splits=30).set_index("members")
    one, all_trees = curve.loc[[1, 100], "prediction_stability"]
    assert curve["coin"].iloc[0] < one < all_trees


def test_the_toy_boundary_closes_around_the_disc():
    toy = tuning.toy_boosting()
    disc = np.hypot(*np.meshgrid(toy.axis, toy.axis)) < 1.4
    first, *_, last = (((surface > 0) == disc).mean() for surface in toy.decisions.values())
    assert first < 0.85 < 0.93 < last


def test_every_model_on_dexters_sel_errs_at_most_12_percent(real_data):
    models = ["boosted-trees", "boosted-nets", "forest", "l1-logistic"]
    assert validate(Bench(real_data("dexter")), ["sel"], models)["ber"].max() <= 12
