from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from stabkit import Protocol
from stabkit.advice import samples
from stabkit.catalog.synthetic import planted
from stabkit.engine import Engine
from tests.advice.test_advise import advise


def test_the_forecast_holds_what_larger_cohorts_really_do():
    data, engine = planted(900, 300, 25, 0.6), Engine(1, False)
    found, truths = samples.of_pilot(data.take(slice(100)), 25, 0, engine), {}
    for size in (100, 200, 400):
        protocol = Protocol.of(data.take(slice(100, 100 + 2 * size)))
        truths[size] = samples.agreement(protocol, engine, protocol.design.halves(2), 25)
    table, measured = samples.forecast(found, 100), pd.Series(truths)
    rows = table.set_index("samples").loc[measured.index]
    assert measured.between(rows["low"], rows["high"]).sum() >= 2
    assert (rows["replication"] - measured).abs().mean() < (
        found.halves - measured
    ).abs().mean() / 1.5
    assert table["replication"].is_monotonic_increasing
    assert list(table["checked"]) == list(table["samples"] <= 400)


def test_shuffled_labels_are_promised_nothing():
    data = planted(60, 300, 25, 1.0)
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


def test_a_size_past_the_check_is_marked_and_the_next_answer_starts_afresh():
    advice = advise(planted(50, 120, 4, 2.5))
    table = advice.samples.assign(replication=advice.samples["samples"] / 800)
    verdict = replace(advice, samples=table).verdict
    assert "The forecast is unchecked past 200.\n\nHow many trees?" in verdict
