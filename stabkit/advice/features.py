"""The table of features: how often each is chosen, the evidence for it, and its near twins."""

import hashlib

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control, rankdata

from stabkit._base import matrix
from stabkit.advice.evidence import VERDICTS, Evidence, verdicts
from stabkit.advice.univariate import Association, centred_ranks, slabs
from stabkit.dataset import Dataset
from stabkit.study import RANK_QUANTILES

NEAR_DUPLICATE = 0.95  # absolute Spearman correlation
_LEADERS = 300


def table(
    data: Dataset,
    scores: np.ndarray,
    selections: np.ndarray,
    evidence: Evidence,
    association: Association,
    control: str,
    rate: float,
) -> pd.DataFrame:
    """One row a feature, best first, from (splits, features) scores and (splits, s) selections."""
    frequency = np.bincount(selections.ravel(), minlength=data.n_features) / len(selections)
    q_values = false_discovery_control(association.p)
    adjusted, verdict = verdicts(evidence, control, rate, q_values, frequency)
    ranks = np.array([rankdata(-split) for split in scores], np.float32)
    quantiles = np.quantile(ranks, list(RANK_QUANTILES.values()), axis=0, method="nearest")
    standing = pd.Categorical(verdict, VERDICTS).codes
    order = np.lexsort((-scores.mean(axis=0), quantiles[0], -frequency, standing))
    directions = np.array([*(f"higher in {name}" for name in data.classes), "varies by level"])
    groups = near_duplicates(data, order[: min(_LEADERS, np.count_nonzero(frequency))])
    columns = {
        "feature": data.feature_names,
        "frequency": frequency,
        "verdict": verdict,
        "adjusted_p": adjusted,
        "direction": directions[association.highest],
        "univariate_q": q_values,
        **dict(zip(RANK_QUANTILES, quantiles.round().astype(int), strict=True)),
        "score": scores.mean(axis=0, dtype=float),
        "group": groups,
        "group_frequency": _group_frequency(groups, selections),
        "column": np.arange(data.n_features),
    }
    if data.symbols is not None:
        columns["symbol"] = data.symbols
    features = pd.DataFrame(columns).iloc[order].reset_index(drop=True)
    grouped = features["group"].where(features["group"].duplicated(keep=False))
    numbers = pd.Series(pd.factorize(grouped)[0] + 1, dtype="Int64")
    return features.assign(group=numbers.where(grouped.notna()))


def near_duplicates(data: Dataset, leaders: np.ndarray) -> np.ndarray:
    """For each feature, a column that stands for its group.

    A feature joins the first of `leaders` that it nearly repeats, or else its exact twins in rank.
    """
    leading = _unit_ranks(matrix.dense(data.X[:, leaders]))
    alike = np.abs(leading.T @ leading) >= NEAR_DUPLICATE
    heads: list[int] = []
    for place in range(len(leaders)):
        if not alike[place, heads].any():
            heads.append(place)

    groups, twins = np.empty(data.n_features, int), dict[bytes, int]()
    for first, slab in slabs(data.X):
        ranks = _unit_ranks(slab)
        near = np.abs(ranks.T @ leading[:, heads]) >= NEAR_DUPLICATE
        for column, (values, close) in enumerate(zip(ranks.T, near, strict=True), first):
            twin = twins.setdefault(hashlib.sha256(values.tobytes()).digest(), column)
            groups[column] = leaders[heads[close.argmax()]] if close.any() else twin
    return groups


def _unit_ranks(values: np.ndarray) -> np.ndarray:
    ranks = centred_ranks(values)
    return ranks / np.linalg.norm(ranks, axis=0)


def _group_frequency(groups: np.ndarray, selections: np.ndarray) -> np.ndarray:
    """How often a list holds at least one of each feature's group."""
    present = np.concatenate([np.unique(groups[selected]) for selected in selections])
    return np.bincount(present, minlength=len(groups))[groups] / len(selections)
