"""Neal's Bayesian network, and Bayesian logistic regression as the same with no hidden layer."""

from typing import Any

import numpy as np

from stabkit import options
from stabkit.challenge.models.base import TwoClassModel, generator, pooled_log_odds, require_nets
from stabkit.challenge.models.network import Network

MOST_RHAT, LEAST_ESS = 1.05, 100


class BayesianNetClassifier(TwoClassModel):
    """Averages a tanh network's predictions over its posterior, sampled by HMC and Gibbs updates.

    `ard` gives each input a prior width of its own. `relevance_` is then that width's posterior
    geometric mean, in the scaled input's units. Each of the `chains` makes `iterations`
    trajectories of `leapfrog_steps`, and keeps the last two thirds. See `diagnostics` before
    taking the draws for the posterior. Needs `stabkit[nets]`.
    """

    hidden: tuple[int, ...]

    def __init__(
        self,
        hidden: tuple[int, ...] = (20, 8),
        *,
        ard: bool = True,
        chains: int = 4,
        iterations: int = 300,
        leapfrog_steps: int = 50,
        scale: str = "each",
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.ard = ard
        self.chains = chains
        self.iterations = iterations
        self.leapfrog_steps = leapfrog_steps
        self.scale = scale
        self.random_state = random_state

    def _fit(self, inputs: np.ndarray, positive: np.ndarray) -> None:
        require_nets("a Bayesian model")
        from stabkit.challenge.models.sampler import sample

        self.network_ = Network.of(inputs.shape[1], self.hidden)
        self.draws_ = sample(
            self.network_,
            inputs,
            positive,
            ard=options.flag("ard", self.ard),
            chains=options.whole_number("chains", self.chains),
            iterations=options.whole_number("iterations", self.iterations, least=12),
            leapfrog_steps=options.whole_number("leapfrog_steps", self.leapfrog_steps),
            rng=generator(self.random_state),
        )
        self.size_ = self.draws_.acceptance.size
        self.relevance_ = np.exp(np.log(self.draws_.input_widths).mean(axis=(0, 1)))

    def _log_odds(self, inputs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return pooled_log_odds(self._probabilities(inputs), sizes)

    def _probabilities(self, inputs: np.ndarray) -> np.ndarray:
        return self.network_.probabilities(self.draws_.weights.reshape(self.size_, -1), inputs)

    def diagnostics(self, X: Any) -> dict[str, float]:
        """Acceptance, and R-hat and effective sample size of the predictions at X and relevances.

        Each is given as its median and its worst. The chains count as `converged` if no R-hat
        is above 1.05 and no effective size below 100.
        """
        from stabkit.challenge.models.sampler import convergence

        inputs = self._inputs(X)
        predictions = self._probabilities(inputs).reshape(*self.draws_.acceptance.shape, -1)
        report, converged = {"acceptance": float(self.draws_.acceptance.mean())}, True
        for name, values in (("prediction", predictions), ("relevance", self.draws_.input_widths)):
            rhat, ess = convergence(values)
            report[f"{name}_rhat"] = float(np.median(rhat))
            report[f"{name}_rhat_max"] = float(rhat.max())
            report[f"{name}_ess"] = float(np.median(ess))
            report[f"{name}_ess_min"] = float(ess.min())
            converged &= bool(rhat.max() <= MOST_RHAT and ess.min() >= LEAST_ESS)
        return report | {"converged": converged}


class BayesianLogisticClassifier(BayesianNetClassifier):
    """Logistic regression under the network's hierarchical prior, sampled in the same way."""

    hidden = ()

    def __init__(
        self,
        *,
        ard: bool = True,
        chains: int = 4,
        iterations: int = 300,
        leapfrog_steps: int = 50,
        scale: str = "each",
        random_state: Any = None,
    ) -> None:
        self.ard = ard
        self.chains = chains
        self.iterations = iterations
        self.leapfrog_steps = leapfrog_steps
        self.scale = scale
        self.random_state = random_state
