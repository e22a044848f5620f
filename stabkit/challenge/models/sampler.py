"""Hamiltonian Monte Carlo on a network's weights, with Gibbs updates between trajectories."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.diagnostics import effective_sample_size, potential_scale_reduction
from scipy.special import ndtri
from scipy.stats import rankdata

from stabkit.challenge.models.network import BLOCK, Network, padded
from stabkit.challenge.models.prior import Precisions

FIRST_STEP = 0.2
TARGET_ACCEPTANCE = 0.8


@dataclass(frozen=True)
class Draws:
    """What the chains kept. Each array starts with the axes (draws, chains)."""

    weights: np.ndarray
    input_widths: np.ndarray
    acceptance: np.ndarray


def sample(
    network: Network,
    inputs: np.ndarray,
    positive: np.ndarray,
    *,
    ard: bool,
    chains: int,
    iterations: int,
    leapfrog_steps: int,
    rng: np.random.Generator,
) -> Draws:
    """Run chains side by side, and keep the last two thirds of each.

    The first third tunes each chain's step size. For the first tenth the precisions stay put,
    or they would shrink around weights that have not yet learnt anything.
    """
    columns, signs = jnp.asarray(padded(inputs.T)), jnp.asarray(padded(np.where(positive, 1, -1)))
    input_squares = np.square(inputs, dtype=float).sum(axis=0)
    precisions = Precisions(network, chains, ard)
    noise = rng.standard_normal((chains, network.n_weights), dtype=np.float32)
    weights = 0.1 * noise / np.sqrt(precisions.flat())
    step = np.full(chains, FIRST_STEP)
    kept = []
    for iteration in range(iterations):
        if iteration >= iterations // 10:
            precisions.redraw(weights, rng)
        moved = _trajectories(
            network,
            rng.integers(2**32, size=(chains, 2), dtype=np.uint32),
            weights,
            precisions.flat(),
            1 / precisions.curvature(input_squares, len(inputs)),
            (step * rng.uniform(0.6, 1.4, chains)).astype(np.float32),  # no path repeats itself
            leapfrog_steps,
            columns,
            signs,
        )
        weights, acceptance = map(np.asarray, moved)
        if iteration < iterations // 3:
            step *= np.exp(0.3 * (acceptance - TARGET_ACCEPTANCE))
        else:
            kept.append((weights, precisions.input_widths(), acceptance))
    return Draws(*map(np.stack, zip(*kept, strict=True)))


@partial(jax.jit, static_argnums=0)
def _trajectories(
    network: Network,
    keys: Any,
    weights: Any,
    precisions: Any,
    inverse_mass: Any,
    steps: Any,
    leapfrog_steps: Any,
    columns: Any,
    signs: Any,
) -> tuple[Any, Any]:
    """Each chain's weights after one trajectory, and its chance of having been accepted."""

    def move(key: Any, start: Any, precision: Any, inverse: Any, step: Any) -> tuple[Any, Any]:
        def log_posterior(position: Any) -> Any:
            fit = jax.nn.log_sigmoid(signs * network.log_odds(position, columns, jnp))
            return fit.sum() - (precision * position**2).sum() / 2  # padding adds a constant

        hmc = blackjax.hmc(log_posterior, step, inverse, leapfrog_steps)
        state, report = hmc.step(key, hmc.init(start))
        return state.position, report.acceptance_rate

    return jax.vmap(move)(keys, weights, precisions, inverse_mass, steps)


def convergence(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split R-hat and effective sample size of each quantity in (draws, chains, quantities).

    Both are taken on normal scores of the ranks, since widths and log odds have heavy tails.
    """
    half = len(values) // 2
    halves = np.concatenate([values[:half], values[-half:]], axis=1)
    ranks = rankdata(halves.reshape(-1, halves.shape[2]), axis=0)
    scores = ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(halves.shape)
    # In blocks of one size, so that this is compiled once whatever the number of quantities.
    blocks = np.split(padded(scores), range(BLOCK, scores.shape[2], BLOCK), axis=2)
    rhat, ess = np.concatenate([_convergence(block) for block in blocks], axis=1)
    return rhat[: values.shape[2]], ess[: values.shape[2]]


@jax.jit
def _convergence(values: Any) -> tuple[Any, Any]:
    axes = {"chain_axis": 1, "sample_axis": 0}
    return potential_scale_reduction(values, **axes), effective_sample_size(values, **axes)
