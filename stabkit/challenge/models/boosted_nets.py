"""RealBoost (Friedman, Hastie and Tibshirani 2000) of small networks."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax

from stabkit import options
from stabkit.challenge.models.base import TwoClassModel, checked_decay, generator

_MOST_LOG_ODDS = logit(0.999)  # one sure network must not leave all the weight on a few rows
_FIRST_RANGE = 0.7  # of the first weights, as in R's nnet


class BoostedNetsClassifier(TwoClassModel):
    """Adds up the log odds of networks, each fitted to the rows that those before it got wrong.

    A network has `hidden` logistic units. It is kept weak by weight `decay`, which means what it
    does in R's nnet, and by stopping L-BFGS after `max_iter` iterations.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        hidden: int = 4,
        max_iter: int = 20,
        decay: float = 0.1,
        scale: str = "each",
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.hidden = hidden
        self.max_iter = max_iter
        self.decay = decay
        self.scale = scale
        self.random_state = random_state

    def _fit(self, inputs: np.ndarray, positive: np.ndarray) -> None:
        rng, (n_rows, n_inputs) = generator(self.random_state), inputs.shape
        self.size_ = options.whole_number("n_estimators", self.n_estimators)
        hidden = options.whole_number("hidden", self.hidden)
        limits = {"maxiter": options.whole_number("max_iter", self.max_iter), "maxcor": 5}
        columns, signs = _with_ones(inputs.T), np.where(positive, 1, -1).astype(np.float32)
        # Both classes start with the same total weight, so a sum of 0 suits balanced error.
        log_weights = -np.log(np.where(positive, positive.sum(), (~positive).sum()))
        fits = []
        for _ in range(self.size_):
            # A mean of 1: weights that sum to 1 would let the decay flatten every network.
            row_weights = (n_rows * softmax(log_weights)).astype(np.float32)
            start = rng.uniform(-_FIRST_RANGE, _FIRST_RANGE, hidden * (n_inputs + 2) + 1)
            start[: -hidden - 1] /= np.sqrt(n_inputs)  # so that no unit starts saturated
            given = (columns, signs, row_weights, checked_decay(self.decay))
            fits.append(minimize(loss, start, given, "L-BFGS-B", jac=True, options=limits))
            log_weights -= signs * _vote(fits[-1].x, columns) / 2
        self.weights_ = np.array([fit.x for fit in fits])
        self.n_iter_ = max(fit.nit for fit in fits)

    def _log_odds(self, inputs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        columns = _with_ones(inputs.T).astype(float)
        votes = [_vote(weights, columns) for weights in self.weights_]
        return np.cumsum(votes, axis=0)[sizes - 1] + self.prior_log_odds_


def loss(
    weights: np.ndarray,
    columns: np.ndarray,
    signs: np.ndarray,
    row_weights: np.ndarray,
    decay: float,
) -> tuple[float, np.ndarray]:
    """Weighted log loss plus `decay` times all squared weights, and its gradient.

    scikit-learn's MLPClassifier leaves out the biases, and is several times slower on nets
    this small.
    """
    outer, units, log_odds = _forward(weights, columns)
    margins = signs * log_odds
    misfit = np.log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0)
    slope = -row_weights * signs * expit(-margins)
    inner_gradient = (outer[:, None] * slope * units * (1 - units)) @ columns.T
    gradient = np.concatenate([inner_gradient.ravel(), units @ slope, [slope.sum()]])
    return float(row_weights @ misfit) + decay * weights @ weights, gradient + 2 * decay * weights


def _forward(weights: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, ...]:
    """The output weights, hidden values and log odds. `weights` is inner, outer, output bias."""
    weights = weights.astype(columns.dtype)
    hidden = (len(weights) - 1) // (len(columns) + 1)
    inner, outer = weights[: -hidden - 1].reshape(hidden, -1), weights[-hidden - 1 : -1]
    units = (1 + np.tanh(inner @ columns / 2)) / 2  # the logistic function, but vectorised
    return outer, units, outer @ units + weights[-1]


def _vote(weights: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return _forward(weights, columns)[2].clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)


def _with_ones(columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.vstack([columns, np.ones_like(columns[:1])]))
