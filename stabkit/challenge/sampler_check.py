"""The sampler against a posterior that is known: three weights, few enough to integrate."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, log_expit

from stabkit.challenge.networks import BayesianLogisticClassifier

_ROWS = 40
_SLOPES = np.array([1.5, 0.0])


def check_sampler(iterations: int = 1500, seed: int = 0) -> pd.DataFrame:
    """Each weight's posterior mean and standard deviation, by quadrature and by sampling.

    The model is logistic regression on two synthetic inputs under the full ARD prior, so the
    trajectories and both levels of Gibbs updates all have to be right.

    Args:
        iterations: The trajectories of each chain.
        seed: Of the data and of the chains.
    """
    rng = np.random.default_rng(seed)
    X = stats.zscore(rng.standard_normal((_ROWS, len(_SLOPES))))
    positive = rng.random(_ROWS) < expit(X @ _SLOPES)
    model = BayesianLogisticClassifier(iterations=iterations, leapfrog_steps=8, random_state=seed)
    draws = model.fit(X, positive).draws_.weights.reshape(model.size_, -1)
    points, mass = _posterior(X, positive)
    mean = mass @ points
    return pd.DataFrame(
        {
            "weight": ["real input", "noise input", "bias"],
            "exact_mean": mean,
            "sampled_mean": draws.mean(axis=0, dtype=float),
            "exact_sd": np.sqrt(mass @ (points - mean) ** 2),
            "sampled_sd": draws.std(axis=0, dtype=float),
        }
    )


def _posterior(X: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A grid of (slope, slope, bias) points, and the posterior mass at each."""
    slopes, biases = np.linspace(-4, 8, 121), np.linspace(-2.5, 2.5, 21)
    from stabkit.challenge.sampler import GROUP_SHAPE, INPUT_SHAPE, OUTPUT_GAIN

    # With its own precision integrated out a slope is Student's t, given the shared precision.
    quantiles = np.arange(0.5, 500) / 500
    mean = X.shape[1] / OUTPUT_GAIN**2
    shared = stats.gamma.ppf(quantiles, GROUP_SHAPE, scale=mean / GROUP_SHAPE)
    given_shared = stats.t.pdf(slopes[:, None], 2 * INPUT_SHAPE, scale=shared**-0.5)
    density = (given_shared @ given_shared.T)[:, :, None] * stats.norm.pdf(biases)
    points = np.stack(np.meshgrid(slopes, slopes, biases, indexing="ij"), axis=-1).reshape(-1, 3)
    signed = np.column_stack([X, np.ones(len(X))]) * np.where(positive, 1, -1)[:, None]
    mass = density.ravel() * np.exp(sum(log_expit(points @ row) for row in signed))
    return points, mass / mass.sum()
