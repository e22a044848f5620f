import numpy as np
import pytest

import stabkit
from stabkit import metrics
from stabkit.advice import forecast
from stabkit.catalog.synthetic import planted
from stabkit.outcome import classes
from stabkit.paul import experiment


def test_the_vote_law_gives_its_known_values():
    found = [classes.majority_agrees(0.6, size) for size in (1, 3, 11, 101)]
    assert found == pytest.approx([0.6, 0.648, 0.753498, 0.979103], abs=1e-6)
    for chance, least in {0.9: 5, 0.7: 31, 0.6: 133, 0.55: 539, 0.51: 13_527}.items():
        assert (
            classes.majority_agrees(chance, least - 2)
            < 0.99
            <= classes.majority_agrees(chance, least)
        )


def test_the_vote_law_sees_through_a_pilots_noise():
    random = np.random.default_rng(0)
    share = random.binomial(100, random.random(50_000)) / 100
    agreement = classes.vote_agreement(np.c_[share, 1 - share], 100, [101, 1001])
    assert 1 - agreement == pytest.approx([0.039404, 0.012600], rel=0.08)


@pytest.mark.parametrize("sample_spread", [0.0, 0.1, 0.4])
def test_the_forecast_separates_the_seeds_part_from_the_samples(sample_spread):
    random = np.random.default_rng(0)
    mean = 1 / np.arange(1, 1001) ** 0.5
    settled = mean * (1 + sample_spread * random.normal(size=(200, 1000)))

    def scores(trees):
        return settled + np.sqrt(mean / trees) * random.normal(size=settled.shape)

    found = forecast.selection(scores(100), np.tile(mean, (200, 1)), 100, [400, 2000], 25)
    real = [metrics.kuncheva(np.argsort(-scores(trees))[:, :25], 1000) for trees in (400, 2000)]
    assert [estimate.value for estimate in found] == pytest.approx(real, abs=0.035)


@pytest.mark.parametrize("name", ["planted", "alon", "planted-survival"])
def test_a_pilot_foretells_a_real_run(real_data, name):
    data = planted(50, 1000) if name == "planted" else real_data(name)
    study = stabkit.run(data, trees=2000, splits=100)
    seeds = experiment.seed_agreement(data, "permutation", 25, [2000])
    real = study.curves().assign(seed_agreement=seeds).iloc[0]
    table = experiment.forecast(data, "permutation", 250, 100, 25, [2000], seed=1)
    misses = (table.set_index("measure")["forecast"] - real[table["measure"]]).abs()
    assert misses.max() < 0.06
    assert misses["selection_stability"] < 0.04
