"""Each stage stops once its answer is settled. benchmarks/stopping.py measures what that costs."""

import gc
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import stabkit
from stabkit.advice import samples
from stabkit.advice.evidence import against_shuffles
from stabkit.advice.plan import Plan
from stabkit.catalog.synthetic import planted
from stabkit.cli import main
from stabkit.engine import Engine, looks_between
from stabkit.forest.ensemble import Forest
from stabkit.learners import TreeLearner
from stabkit.protocol import Protocol, references

CLEAR = planted(60, 80, 5, 3.0)
SMALL = {"pilot": 100, "top": 5, "model": "linear"}


@pytest.fixture(scope="module")
def clear():
    heard = {}
    advice = stabkit.advise(CLEAR, **SMALL, jobs=1, cache=False, on_answer=heard.__setitem__)
    return advice, heard


@pytest.fixture
def grown(monkeypatch):
    """How often each tree is grown, by its data, rows, labels, seed and number."""
    counts = Counter()
    grow = Forest.grow

    def counted(forest, first, stop):
        rows = forest._sampling[0]
        parts = (forest._columns.ranks, rows, forest._task.codes, forest._task.seed)
        name = hash(b"".join(part.tobytes() for part in parts))
        counts.update((len(rows), name, number) for number in range(first, stop))
        grow(forest, first, stop)

    monkeypatch.setattr(Forest, "grow", counted)
    return counts


def evidence(data, **changes):
    protocol = Protocol.of(data)
    plan = replace(Plan.of(protocol), **{"test_trees": 10, "heat_trees": 10} | changes)
    return against_shuffles(protocol, Engine(1, False), replace(plan, rank_shuffles=999)), plan


def test_the_looks_rise_and_end_at_the_budget():
    assert looks_between(20, 60) == [20, 26, 34, 45, 60]
    assert looks_between(30, 12) == [12]


def test_a_clear_study_takes_less_than_each_budget_and_the_methods_say_so(clear):
    advice, _ = clear
    plan = advice.plan
    splits = advice.outlooks["permutation"].splits
    shuffles = advice.evidence.tests["forest"].shuffles
    assert splits < plan.pilot_looks("permutation")[-1]
    assert shuffles < plan.shuffles
    assert advice.references["pairs"].iloc[-1] < plan.halves[-1]
    assert (advice.choice.folds.repeats, len(advice.choice.sizes)) == (1, 10)
    assert f"100 trees on {splits} splits" in advice.methods
    assert f"under {shuffles} shuffles" in advice.methods


def test_without_a_signal_the_pilots_end_at_their_first_look():
    noise = stabkit.advise(planted(30, 40, 0), **SMALL, cache=False)
    assert noise.p_value > 0.05
    for name, outlook in noise.outlooks.items():
        first, *later = noise.plan.pilot_looks(name)
        assert later
        assert outlook.splits == first


def test_what_is_given_is_run_in_full():
    advice = stabkit.advise(CLEAR, **SMALL, splits=45, shuffles=59, cache=False)
    assert advice.outlooks["permutation"].splits == 45
    assert advice.evidence.tests["forest"].shuffles == 59
    assert advice.references["pairs"].iloc[-1] == 20
    assert advice.choice.folds.repeats == 3


def test_neither_jobs_nor_a_fuller_cache_move_a_stop(clear):
    stabkit.advise(CLEAR, **SMALL, splits=45, shuffles=59)
    again = stabkit.advise(CLEAR, **SMALL, jobs=2)
    assert again.files() == clear[0].files()
    pd.testing.assert_frame_equal(again.features, clear[0].features)


@pytest.mark.parametrize("trees", [10, 30])  # one round, and two
def test_giving_up_changes_no_verdict(trees):
    stopped = 0
    for seed in range(6):
        data = planted(40, 100, 3 * (seed % 2), 1.5, seed)
        quick, plan = evidence(data, test_trees=trees)
        full, _ = evidence(data, test_trees=trees, every_shuffle=True)
        stopped += quick.tests["forest"].shuffles < plan.shuffles
        assert list(quick.trusted(plan)) == list(full.trusted(plan))
        assert (quick.global_p <= plan.rate) == (full.global_p <= plan.rate)
    assert stopped >= 3


def test_a_find_that_only_the_forest_can_make_gets_every_shuffle():
    data = planted(120, 40, 0, block=1)
    X = data.X.copy()
    X[:, 0] *= np.where(data.codes, 4, 1)  # a change of spread
    X[:, 1] += 3 * data.codes
    found, plan = evidence(stabkit.Dataset(X, data.y), test_trees=30, heat_trees=30)
    assert found.tests["forest"].shuffles == plan.shuffles
    assert found.verdicts("fwer", 0.05)["evidence"][0] == "forest"


def test_two_rounds_give_up_on_noise_with_no_near_miss():
    found, plan = evidence(planted(40, 100, 0, seed=1), test_trees=30)
    assert found.tests["forest"].shuffles < plan.shuffles
    assert found.tests["forest"].family_p[0].min() > 2 * plan.rate


@pytest.mark.parametrize("every_shuffle", [False, True])
def test_the_forests_test_grows_no_tree_twice(grown, every_shuffle):
    evidence(CLEAR, test_trees=30, every_shuffle=every_shuffle)
    assert max(number for *_, number in grown) == 29
    assert set(grown.values()) == {1}


@pytest.mark.parametrize("importance", ["permutation", "expected", "expected-oob"])
def test_the_halves_grow_once_and_give_what_separate_forests_would(grown, importance):
    advice = stabkit.advise(CLEAR, **SMALL, importance=importance, jobs=1, cache=False)
    assert {count for (rows, *_), count in grown.items() if rows == 30} == {1}

    table = advice.references
    pairs = table["pairs"].iloc[0]
    apart = references(CLEAR, "forest", importance, list(table["trees"]), 5, pairs, cache=False)
    assert list(table["replication"]) == list(apart["replication"])
    found = samples.ingredients(advice.protocol, Engine(1, False), advice.evidence.ranks, 5, True)
    pd.testing.assert_frame_equal(advice.samples, samples.forecast(found, 60))


def test_later_trees_add_up_with_the_first_to_the_whole_forest():
    split = Protocol.of(CLEAR).design.everything()
    first, whole = (TreeLearner("forest", [size], ["expected"], 80) for size in (10, 20))
    parts = [each.fit(CLEAR, split).importance() for each in (first, first.after(10))]
    assert np.mean(parts, axis=0) == pytest.approx(whole.fit(CLEAR, split).importance())
    assert len({first.key, first.after(10).key, first.watching(10).key}) == 3


def test_shuffled_labels_are_forecast_near_where_they_would_be_measured():
    noise = planted(50, 2000, 0)
    advice = stabkit.advise(noise, model="linear", cache=False)
    table = advice.references.set_index("trees")
    last = table.index[-1]
    assert not table.loc[last, "shuffled_measured"]
    measured = references(noise, trees=[last], splits=10, cache=False)["shuffled"].iloc[0]
    from_pilot = table.loc[table["shuffled_measured"], "shuffled"].iloc[-1]
    assert abs(advice.shuffled - measured) < min(0.05, abs(from_pilot - measured))


def test_the_callers_garbage_collector_is_left_as_it_was(clear, tmp_path):
    before = gc.get_threshold()
    clear[0].save(tmp_path)
    with pytest.raises(stabkit.StabkitError):
        stabkit.advise(CLEAR, top=-1)
    assert gc.get_threshold() == before


def test_each_answer_that_is_given_early_is_the_final_one(clear):
    advice, heard = clear
    assert list(heard)[:3] == ["reading", "ranks", "signal"]
    assert "the rank test finds 5 features" in heard["ranks"]
    in_order = ("reading", "signal", "features", "lists", "trees", "signature")
    assert "\n\n".join(heard[name] for name in in_order) == advice.verdict


def test_the_terminal_gets_answers_before_the_signature_is_chosen(tmp_path, capsys, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    pd.DataFrame(CLEAR.X).add_prefix("g").assign(y=CLEAR.y).to_csv(tmp_path / "a.csv", index=False)
    monkeypatch.setattr("stabkit.signature.choice.choose", interrupt)
    assert main(["advise", str(tmp_path / "a.csv"), "--label", "y", "--pilot", "20"]) == 130
    said = capsys.readouterr()
    assert "Is there a signal? Yes" in said.out
    assert "Which features? 5 are trusted" in said.out
    assert "So far, the rank test finds 5" in said.err


def test_a_large_study_saves_splits_but_keeps_the_trees_that_its_forecast_needs():
    small, large = (Plan.of(Protocol.of(planted(n, 30), 0)) for n in (60, 5_000))
    assert large.pilot_looks("permutation")[0] < small.pilot_looks("permutation")[0]
    assert large.pilot_trees("permutation") == small.pilot_trees("permutation") == 500
