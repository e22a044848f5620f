"""Balanced error and AUC, with 95% intervals for the luck of which rows were scored."""

import numpy as np
from scipy.special import expit, logit
from scipy.stats import rankdata

from stabkit.metrics import Z95


def balanced_error(positive: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """BER in percent: the mean of the two classes' error rates, along the last axis."""
    wrong = (decisions > 0) != positive
    return 50 * (wrong[..., positive].mean(axis=-1) + wrong[..., ~positive].mean(axis=-1))


def scores(positive: np.ndarray, decisions: np.ndarray) -> dict[str, float]:
    """`ber` and `auc`, each with its `_low` and `_high`."""
    return _ber_interval(positive, decisions) | _auc_interval(positive, decisions)


def _ber_interval(positive: np.ndarray, decisions: np.ndarray) -> dict[str, float]:
    """Wilson's interval for each class, combined as by Newcombe. It has width at 0 errors."""
    wrong = (decisions > 0) != positive
    rows = np.array([positive.sum(), (~positive).sum()])
    rates = np.array([wrong[positive].mean(), wrong[~positive].mean()])
    centres = (rows * rates + Z95**2 / 2) / (rows + Z95**2)
    reaches = Z95 * np.sqrt(rows * rates * (1 - rates) + Z95**2 / 4) / (rows + Z95**2)
    ber = float(balanced_error(positive, decisions))
    return {
        "ber": ber,
        "ber_low": max(0.0, ber - 50 * float(np.hypot(*(rates - centres + reaches)))),
        "ber_high": min(100.0, ber + 50 * float(np.hypot(*(centres + reaches - rates)))),
    }


def _auc_interval(positive: np.ndarray, decisions: np.ndarray) -> dict[str, float]:
    """DeLong's variance, on the logit scale. A perfect ranking has none, so no interval."""
    ranks = rankdata(decisions)
    # For each row, the share of the other class that it outranks.
    outranked = [(ranks[c] - rankdata(decisions[c])) / (~c).sum() for c in (positive, ~positive)]
    auc = float(outranked[0].mean())
    if auc in (0, 1) or min(map(len, outranked)) < 2:
        return {"auc": auc, "auc_low": np.nan, "auc_high": np.nan}
    error = np.sqrt(sum(shares.var(ddof=1) / len(shares) for shares in outranked))
    low, high = expit(logit(auc) + np.array([-Z95, Z95]) * error / (auc * (1 - auc)))
    return {"auc": auc, "auc_low": float(low), "auc_high": float(high)}
