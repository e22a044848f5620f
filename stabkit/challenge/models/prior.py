"""Neal's hierarchical prior on a network's weights, and Gibbs draws of its precisions.

Each group of weights is Gaussian, and its precision is Gamma with mean 1 / width**2. With
automatic relevance determination (ARD), the weights that leave one input have a precision of
their own, and these are Gamma around one that all inputs share. The output's bias is N(0, 1).
"""

import numpy as np
from scipy.stats import geninvgauss

from stabkit.challenge.models.network import Network

SHAPE = 0.5  # of a group's or an input's precision; Neal's alpha is twice this
SHARED_SHAPE = 0.25
BIAS_WIDTH = 0.5


class Precisions:
    """The precisions of several chains, one array for each of the network's `shapes`."""

    def __init__(self, network: Network, chains: int, ard: bool) -> None:
        self._network, self._chains, self._ard = network, chains, ard
        # A layer's width is 1 / sqrt(its inputs). Much narrower, and ARD shuts every input off.
        self._means = [mean for below in network.widths[:-1] for mean in (below, BIAS_WIDTH**-2)]
        self._means[-1] = 1.0
        self._shared = np.full((chains, 1, 1), float(self._means[0]))
        self.groups = [np.full((chains, 1, 1), float(mean)) for mean in self._means]

    def flat(self) -> np.ndarray:
        """(chains, weights) precision of every weight."""
        return self._network.pack(self.groups, self._chains)

    def input_widths(self) -> np.ndarray:
        """(chains, inputs) prior standard deviation of the weights that leave each input."""
        return (
            np.broadcast_to(self.groups[0][:, 0], (self._chains, self._network.widths[0])) ** -0.5
        )

    def redraw(self, weights: np.ndarray, rng: np.random.Generator) -> None:
        """One Gibbs sweep, given (chains, weights) weights."""
        for index, group in enumerate(self._network.unpack(weights)[:-1]):
            if index == 0 and self._ard:
                self.groups[0] = _precision(group, (1,), self._shared, rng)
                self._shared = self._shared_precision(rng)
            else:
                self.groups[index] = _precision(group, (1, 2), self._means[index], rng)

    def curvature(self, input_squares: np.ndarray, n_rows: int) -> np.ndarray:
        """(chains, weights) rough second derivative of the energy: Neal's guide to step sizes.

        It reads the precisions but never the weights, so a trajectory stays reversible.
        """
        of_units: np.ndarray | float = 0.25  # the most that a logistic loss bends
        likelihood: list[np.ndarray] = []
        for layer in reversed(range(len(self._network.widths) - 1)):
            squares = input_squares if layer == 0 else n_rows
            likelihood[:0] = [np.asarray(of_units * squares), np.asarray(of_units * n_rows)]
            of_units = of_units * self._network.widths[layer + 1] / self.groups[2 * layer]
        return self.flat() + self._network.pack(likelihood, self._chains)

    def _shared_precision(self, rng: np.random.Generator) -> np.ndarray:
        """Given the inputs' precisions, the shared one is generalised inverse Gaussian."""
        power = SHARED_SHAPE - SHAPE * self._network.widths[0]
        rate = SHARED_SHAPE / self._means[0]
        pull = SHAPE * self.groups[0].sum(axis=(1, 2), keepdims=True)
        draws = geninvgauss.rvs(power, 2 * np.sqrt(rate * pull), random_state=rng)
        return np.sqrt(pull / rate) * draws


def _precision(
    weights: np.ndarray, axes: tuple[int, ...], mean: np.ndarray | float, rng: np.random.Generator
) -> np.ndarray:
    """The conjugate draw of one precision for all the weights along `axes`."""
    squares = np.square(weights, dtype=float).sum(axis=axes, keepdims=True)
    count = weights.size / squares.size
    return rng.gamma(SHAPE + count / 2, 1 / (SHAPE / mean + squares / 2))
