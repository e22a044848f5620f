import pandas as pd
import pytest

from stabkit.experiments import early


def test_scoring_out_of_bag_removes_the_liking_for_many_values():
    table = early.bias(20, seed=0).set_index("importance")
    assert (table.loc[["gini", "expected"], "continuous noise"] > 1).all()
    assert abs(table.loc["expected-oob", "continuous noise"]) < 0.15
    assert table.loc["expected-oob", "ID-like noise"] < 0.5 < table.loc["expected", "ID-like noise"]


def test_expected_credit_finds_true_features_with_fewer_trees():
    recall = early.recall(20, 20, repeats=3, seed=0).set_index("importance")["recall"]
    assert recall[list(early.EXPECTED)].min() > recall[list(early.ORDINARY)].max() + 0.3


def test_rivals_are_read_off_at_the_same_seconds():
    rows = [
        ("expected", 50, 2, 0.7),
        ("gini", 100, 1, 0.2),
        ("gini", 400, 4, 0.6),
        ("count", 10, 1, 0.1),
    ]
    timed = pd.DataFrame(rows, columns=["importance", "trees", "seconds", "selection_stability"])
    found = early.at_equal_seconds(timed, 50).iloc[0]
    assert found["gini"] == pytest.approx(0.4)
    assert pd.isna(found["count"])
