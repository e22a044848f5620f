import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone

from stabkit.challenge import BayesianNetClassifier
from stabkit.challenge.models import prior
from stabkit.challenge.models.network import Network
from stabkit.challenge.sampler_check import check_sampler

pytest.importorskip("blackjax")


@pytest.fixture(scope="module")
def network(crossed):
    return BayesianNetClassifier(iterations=90, random_state=0).fit(*crossed[:2])


def test_the_sampler_finds_a_posterior_that_is_known():
    known = check_sampler(iterations=1000)
    np.testing.assert_allclose(known["sampled_mean"], known["exact_mean"], atol=0.05)
    np.testing.assert_allclose(known["sampled_sd"], known["exact_sd"], rtol=0.08)


def test_gibbs_updates_leave_a_hidden_layers_prior_in_place():
    rng, shape = np.random.default_rng(0), Network((3, 4, 2, 1))
    precisions = prior.Precisions(shape, chains=2000, ard=False)
    for _ in range(200):
        weights = rng.standard_normal((2000, shape.n_weights)) / np.sqrt(precisions.flat())
        precisions.redraw(weights, rng)
    second_layer = stats.gamma(prior.SHAPE, scale=4 / prior.SHAPE)
    assert stats.kstest(precisions.groups[2].ravel(), second_layer.cdf).pvalue > 0.01


def test_the_network_learns_an_interaction_and_ard_finds_its_inputs(network, crossed):
    assert network.score(*crossed[2:]) > 0.93
    assert network.relevance_[:2].min() > 3 * network.relevance_[2:].max()


def test_without_ard_all_inputs_share_one_width(network, crossed):
    plain = clone(network).set_params(ard=False, iterations=12).fit(*crossed[:2])
    assert np.ptp(plain.relevance_) == 0


def test_a_seed_fixes_the_chains_and_a_fitted_model_pickles(network, crossed):
    X, y, X_new, _ = crossed
    first, second = (clone(network).set_params(iterations=12).fit(X, y) for _ in range(2))
    copy = pickle.loads(pickle.dumps(second))
    np.testing.assert_array_equal(first.predict_proba(X_new), copy.predict_proba(X_new))


def test_short_chains_are_reported_as_not_converged(network, crossed):
    report = network.diagnostics(crossed[2])
    assert 0.5 < report["acceptance"] <= 1
    assert report["relevance_rhat_max"] > 1.05
    assert not report["converged"]


def test_diagnostics_tell_mixed_chains_from_stuck_drifting_and_slow_ones():
    from stabkit.challenge.models.sampler import convergence

    draws = np.random.default_rng(0).standard_normal((400, 4, 20))
    draws[:, 0, 17] += 3
    draws[:, :, 18] += np.linspace(0, 4, 400)[:, None]
    draws[:, :, 19] = np.repeat(draws[::8, :, 19], 8, axis=0)
    rhat, ess = convergence(draws)
    assert rhat[:17].max() < 1.01 < 1.2 < rhat[17:19].min()
    assert ess[:17].mean() == pytest.approx(1600, rel=0.1)
    assert ess[19] == pytest.approx(1600 / 8, rel=0.4)
