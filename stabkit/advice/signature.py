"""How well a panel of s features predicts, when it is selected afresh inside each split."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from stabkit import metrics
from stabkit.advice import panels
from stabkit.dataset import Dataset
from stabkit.engine import Engine
from stabkit.metrics import Estimate
from stabkit.protocol import Protocol
from stabkit.resampling import Split
from stabkit.study.summary import Summary

_SIZES = (1, 2, 5, 10, 25, 50)
_SELECTORS: dict[str, Any] = {
    "forest": panels.ForestPanel,
    "lasso": panels.LassoPanel,
    "univariate": panels.UnivariatePanel,
}
_NEGATIVE = re.compile(
    r"(control|ctrl|normal|healthy|benign|neg|wt|non?(?![a-z])|0$|false$|n$)", re.I
)


def positive_class(data: Dataset) -> int | None:
    """Of two classes, the one that sensitivity is about: not the controls, or else the rarer."""
    if len(data.classes) > 2:
        return None
    negative = [bool(_NEGATIVE.match(name)) for name in data.classes]
    return negative.index(False) if sum(negative) == 1 else int(np.bincount(data.codes).argmin())


def compare_panels(
    protocol: Protocol, engine: Engine, top: int, count: int, clinical: Dataset | None
) -> pd.DataFrame:
    """AUC, sensitivity, specificity and stability by selector and size, on stratified splits."""
    data, splits = protocol.data, replace(protocol.design, stratify=True).holdouts(count)
    sizes = sorted({top, *(size for size in _SIZES if size < data.n_features)})
    learners = {name: protocol.prepared(kind(protocol, sizes)) for name, kind in _SELECTORS.items()}
    with warnings.catch_warnings(), threadpool_limits(1):  # the splits are parallel already
        warnings.simplefilter("ignore", ConvergenceWarning)  # the lasso's, of duplicate columns
        fits = engine.fit_each(data, learners, splits, sizes[-1])
    rows = [
        {"selector": name, "top": size}
        | _accuracy(protocol, splits, [fit.shares[place] for fit in fits[name]])
        | {"stability": _stability(fits[name], size, data.n_features)}
        for name in learners
        for place, size in enumerate(sizes)
    ]
    if clinical:
        learner = panels.WholePanel(protocol, [clinical.n_features])
        shares = [fit.shares[0] for fit in engine.fit(clinical, learner, splits, 1, "covariates")]
        row = {"selector": "covariates", "top": clinical.n_features}
        rows.append(row | _accuracy(protocol, splits, shares))
    return pd.DataFrame(rows)


def covariate_data(data: Dataset, names: Sequence[str]) -> Dataset | None:
    """The named columns of the sample sheet, as features."""
    return Dataset(data.sheet[list(names)], data.y).without_constants() if names else None


def _stability(fits: Sequence[Summary], size: int, n_features: int) -> float:
    lists = [fit.rankings[0, 0, : min(size, fit.chosen[0, 0])] for fit in fits]
    return metrics.nogueira(lists, n_features)


def _accuracy(
    protocol: Protocol, splits: Sequence[Split], shares: Sequence[np.ndarray]
) -> dict[str, Any]:
    """Means over splits; of several classes, over each against the rest.

    Rows are weighted so that knowing the batch alone scores an AUC of 0.5.
    """
    data, positive = protocol.data, positive_class(protocol.data)
    weights = panels.even_weights(data.codes, protocol.design.strata)
    scored = [
        _rates(split.codes[split.test] == code, share, code, weights[split.test])
        for split, share in zip(splits, shares, strict=True)
        for code in (range(len(data.classes)) if positive is None else [positive])
    ]
    per_split = pd.DataFrame(scored, columns=["auc", "sensitivity", "specificity"])
    per_split = per_split.groupby(per_split.index // (len(scored) // len(splits))).mean().dropna()
    if per_split.empty:
        return dict.fromkeys([*per_split, "auc_low", "auc_high"], np.nan)
    # Splits share rows, so the plain error of their mean would be far too small (Nadeau, Bengio).
    ratio = len(splits[0].test) / len(splits[0].train)
    error = per_split["auc"].std() * np.sqrt(1 / len(per_split) + ratio)
    low, high = Estimate(per_split["auc"].mean(), error).interval(0)
    return per_split.mean().to_dict() | {"auc_low": low, "auc_high": high}


def _rates(
    positive: np.ndarray, shares: np.ndarray, code: int, weights: np.ndarray
) -> tuple[float, float, float]:
    cases, controls = weights * positive, weights * ~positive
    if not (cases.any() and controls.any()):
        return np.nan, np.nan, np.nan
    ahead = (np.sign(shares[:, [code]] - shares[:, code]) + 1) / 2
    leading = shares == shares.max(axis=1, keepdims=True)
    called = leading[:, code] / leading.sum(axis=1)  # a tie counts as its chance
    cases, controls = cases / cases.sum(), controls / controls.sum()
    return cases @ ahead @ controls, cases @ called, controls @ (1 - called)
