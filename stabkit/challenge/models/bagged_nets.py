"""Networks fitted to bootstrap samples, for as many epochs as the out-of-bag rows favour."""

from typing import Any

import numpy as np
from scipy.special import expit

from stabkit import options
from stabkit.challenge.models.base import (
    TwoClassModel,
    checked_decay,
    generator,
    pooled_log_odds,
    require_nets,
)
from stabkit.challenge.models.network import Network

_PATIENCE = 50  # epochs
_LEAST_GAIN = 0.001  # in the Brier score, which would otherwise creep down for ever


class BaggedNetsClassifier(TwoClassModel):
    """Bags tanh networks, all trained side by side by full-batch Adam.

    A network's loss is its summed log loss plus `decay` times its squared weights. `epochs_`
    is the count, up to `max_epochs`, with the best balanced Brier score out of bag. Training
    stops early once it has run twice that long. Needs `stabkit[nets]`.
    """

    def __init__(
        self,
        n_estimators: int = 50,
        *,
        hidden: tuple[int, ...] = (20, 8),
        max_epochs: int = 500,
        decay: float = 1e-4,
        scale: str = "each",
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.hidden = hidden
        self.max_epochs = max_epochs
        self.decay = decay
        self.scale = scale
        self.random_state = random_state

    def _fit(self, inputs: np.ndarray, positive: np.ndarray) -> None:
        require_nets("bagging networks")
        from stabkit.challenge.models.descent import descend

        rng, n_rows = generator(self.random_state), len(inputs)
        self.size_ = options.whole_number("n_estimators", self.n_estimators)
        self.network_ = Network.of(inputs.shape[1], self.hidden)
        counts = rng.multinomial(n_rows, np.full(n_rows, 1 / n_rows), size=self.size_)
        start, decay = self._first_weights(rng), checked_decay(self.decay)
        max_epochs = options.whole_number("max_epochs", self.max_epochs)
        reports = descend(self.network_, start, inputs, positive, counts, decay, max_epochs)
        self.epochs_ = 0
        self.oob_curve_: dict[int, float] = {}
        for epochs, weights, log_odds in reports:
            score = self._out_of_bag_brier(expit(log_odds), counts == 0, positive)
            if not self.oob_curve_ or score < self.oob_curve_[self.epochs_] - _LEAST_GAIN:
                self.epochs_, self.weights_ = epochs, weights
            self.oob_curve_[epochs] = score
            if epochs >= 2 * self.epochs_ + _PATIENCE:
                break

    def _first_weights(self, rng: np.random.Generator) -> np.ndarray:
        spreads = [np.array(s) for below in self.network_.widths[:-1] for s in (below**-0.5, 0.1)]
        noise = rng.standard_normal((self.size_, self.network_.n_weights), dtype=np.float32)
        return noise * self.network_.pack(spreads, self.size_)

    def _out_of_bag_brier(
        self, probabilities: np.ndarray, left_out: np.ndarray, positive: np.ndarray
    ) -> float:
        """The squared error of rows' out-of-bag probabilities, both taken at equal class shares."""
        votes = left_out.sum(axis=0)
        means = (probabilities * left_out).sum(axis=0) / np.maximum(votes, 1)
        balanced = means / (means + (1 - means) * np.exp(self.prior_log_odds_))
        errors = np.where(votes > 0, balanced - positive, 0.5) ** 2
        return float(errors[positive].mean() + errors[~positive].mean()) / 2

    def _log_odds(self, inputs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return pooled_log_odds(self.network_.probabilities(self.weights_, inputs), sizes)
