from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from stabkit import Protocol
from stabkit.advice import samples
from stabkit.catalog.synthetic import planted
from stabkit.engine import Engine
from stabkit.protocol.baselines import between_pairs, last_lists, on_halves
from stabkit.rank_test import RankTest
from tests.advice.test_advise import advise


@pytest.fixture(scope="module")
def weak():
    return advise(planted(50, 50, 25, 0.8), top=25)


def test_the_forecast_holds_what_larger_cohorts_really_do():
    data = planted(900, 300, 25, 0.6)
    engine = Engine(1, False)
    found = samples.of_pilot(data.take(slice(100)), 25, 0, engine)
    truths = {}
    for size in (100, 200, 400):
        protocol = Protocol.of(data.take(slice(100, 100 + 2 * size)))
        forest = protocol.trees("forest", [samples.TREES], ["expected"])
        truths[size] = between_pairs(
            last_lists(on_halves(protocol, engine, forest, [2], 25)), 300
        ).value
    table = samples.forecast(found, 100)
    measured = pd.Series(truths)
    rows = table.set_index("samples").loc[measured.index]
    assert measured.between(rows["low"], rows["high"]).sum() >= 2
    assert (rows["replication"] - measured).abs().mean() < (
        found.halves - measured
    ).abs().mean() / 1.5
    assert table["replication"].is_monotonic_increasing
    assert list(table["checked"]) == list(table["samples"] <= 400)


def test_shuffled_labels_are_promised_nothing():
    data = planted(60, 40, 10, 1.0)
    advice = advise(
        data.with_labels(np.random.default_rng(0).permutation(data.y)), samples="77,5000"
    )
    saved = advice.to_dict()
    assert {60, 77, 600, 5000} <= {row["samples"] for row in saved["samples"]}
    assert {row[name] for row in saved["samples"] for name in ("replication", "low")} == {0}
    assert saved["samples_needed"] is None
    assert "These data cannot tell how many samples" in advice.verdict


@pytest.mark.parametrize(
    ("values", "needed"), [([0.2, 0.4, 0.6], 280), ([0.5, 0.6, 0.7], 100), ([0.1, 0.2, 0.4], None)]
)
def test_the_size_needed_is_read_off_the_curve(values, needed):
    assert (
        samples.needed(pd.DataFrame({"samples": [100, 200, 400], "replication": values})) == needed
    )


def test_a_size_past_the_check_is_marked_and_the_next_answer_starts_afresh(weak):
    table = weak.samples.assign(replication=weak.samples["samples"] / 800)
    verdict = replace(weak, samples=table).verdict
    assert "The forecast is unchecked past 200.\n\nHow many trees?" in verdict


def test_an_index_is_told_as_the_share_that_it_means(weak):
    table = weak.samples.assign(replication=weak.samples["samples"] / 800)
    # Two lists of 25 among 50 features share half by chance, and 75% at an index of one half.
    assert "To share 75%, two studies would need" in replace(weak, samples=table).verdict


def test_a_few_clear_markers_are_not_graded_by_the_noise_below_them():
    advice = advise(planted(300, 20, 4, 1.5), top=10)
    assert advice.replication < 0.5
    assert "Mostly. A study of your size should find all 4 trusted" in advice.verdict
    assert "would need" not in advice.verdict
    assert advice.samples_needed is None


def test_features_that_barely_pass_are_expected_again_as_seldom_as_they_come():
    data = planted(1600, 400, 60, 0.5)
    protocols = [Protocol.of(data.take(rows)) for rows in np.arange(1600).reshape(100, 16).T]
    tests = [RankTest(each.data, each.design) for each in protocols]
    passed = np.array([test.association().p < 0.05 / 400 for test in tests])
    expected = [
        samples.found_again(test, np.flatnonzero(own), 0.05).mean()
        for test, own in zip(tests, passed, strict=True)
    ]
    measured = ((passed.sum(axis=0) - 1) / 15 * passed).sum() / passed.sum()
    assert measured < 0.3  # each has passed, so taken at face value it would pass half the time
    assert np.mean(expected) == pytest.approx(measured, abs=0.1)
