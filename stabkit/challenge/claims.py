"""The paper's claims, each judged by a stated rule. Other data than the paper's tests none."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

import numpy as np
import pandas as pd

from stabkit.challenge import paper
from stabkit.markup import listed
from stabkit.plots.style import label

PAPER = "Johnson (2009)"
MARGIN = 1.0  # points of BER; a smaller gap between means counts as none

P = ParamSpec("P")
Evidence = tuple[list[bool], str]  # whether each part of the rule is met, and our figures
_NO_EVIDENCE: Evidence = ([], "Needs the challenge's data, and these models and feature sets.")


def together(*judged: pd.DataFrame) -> pd.DataFrame:
    """Several claims as one table: claim, rule, ours and verdict."""
    return pd.concat(judged, ignore_index=True)


def _claim(text: str, rule: str) -> Callable[[Callable[P, Evidence]], Callable[P, pd.DataFrame]]:
    """Turn a function that examines results into one that gives the claim's row."""

    def decorate(examine: Callable[P, Evidence]) -> Callable[P, pd.DataFrame]:
        @wraps(examine)
        def judge(*tables: P.args, **options: P.kwargs) -> pd.DataFrame:
            met, ours = examine(*tables, **options)
            row = {"claim": text, "rule": rule, "ours": ours, "verdict": _verdict(met)}
            return pd.DataFrame([row])

        return judge

    return decorate


def _verdict(met: list[bool]) -> str:
    if not met:
        return "not tested"
    return "holds" if all(met) else "partly" if any(met) else "does not hold"


def _bers(errors: pd.DataFrame, *models: str) -> pd.DataFrame:
    """BER of `models` in columns, for each of the paper's data and feature sets that has all."""
    rows = errors[errors["dataset"].isin(paper.SIZES) & errors["features"].isin(["sel", "red"])]
    wide = rows.pivot(index=["dataset", "features"], columns="model", values="ber")
    return wide.reindex(columns=models).dropna()


@_claim(
    "On the same features, the Bayesian network leads the other four models.",
    "It has the best mean rank of the five on SEL, and on RED. One of the two: partly.",
)
def bayesian_network_leads(errors: pd.DataFrame) -> Evidence:
    ranks = _bers(errors, *paper.MODELS).rank(axis=1).groupby("features").mean()[::-1]
    if ranks.empty:
        return _NO_EVIDENCE
    ours, rest = ranks["bayes-net"], ranks.drop(columns="bayes-net")
    words = [
        f"{ours[name]:.1f} on {name.upper()}, against {row.min():.1f} for {_name(row.idxmin())}"
        for name, row in rest.iterrows()
    ]
    return (ours <= rest.min(axis=1)).tolist(), f"Its mean rank is {'; '.join(words)}."


@_claim(
    "Only boosted networks gain from RED.",
    f"Their mean BER is over {MARGIN:g} point lower on RED than on SEL, and no other of the "
    "five's is. If others gain too: partly.",
)
def only_boosted_nets_gain(errors: pd.DataFrame) -> Evidence:
    gains = _gains_from_red(errors)
    if gains.isna().any():
        return _NO_EVIDENCE
    own, others = gains["boosted-nets"], gains[gains > MARGIN].drop("boosted-nets", errors="ignore")
    printed = _gains_from_red(paper.errors().rename(columns={"paper_ber": "ber"}))["boosted-nets"]
    gainers = listed(f"{_name(model)} ({gain:.1f})" for model, gain in others.items())
    words = (
        f"Boosted nets {_gain(own)} points of BER; in the paper's own tables they "
        f"{_gain(printed)}. Others that gain: {gainers}."
    )
    return [own > MARGIN, own > MARGIN and others.empty], words


def _gains_from_red(errors: pd.DataFrame) -> pd.Series:
    means = _bers(errors, *paper.MODELS).groupby("features").mean().reindex(["sel", "red"])
    return means.loc["sel"] - means.loc["red"]


def _gain(points: float) -> str:
    return f"{'gain' if points > 0 else 'lose'} {abs(points):.1f}"


@_claim(
    "Random forests rival boosted trees, untuned, and are the fastest to fit.",
    f"Their mean BER is at most {MARGIN:g} point worse, and they take least time in "
    "Table 2. One of the two: partly.",
)
def forests_rival_boosting(errors: pd.DataFrame, times: pd.DataFrame) -> Evidence:
    bers = _bers(errors, "forest", "boosted-trees")
    if bers.empty:
        return _NO_EVIDENCE
    forest, boosted = bers.mean()
    seconds = times.set_index("model")["seconds"]
    rest = seconds.drop("forest")
    words = (
        f"Mean BER is {forest:.1f} against {boosted:.1f}. The forest takes "
        f"{seconds['forest']:.2f} s, and {_name(rest.idxmin())} take {rest.min():.2f} s."
    )
    return [forest <= boosted + MARGIN, seconds["forest"] <= rest.min()], words


@_claim(
    "Bagging smaller one-layer networks often does better than bagging 20-8 networks.",
    "They have the lower BER in at least half of the comparisons. A quarter: partly.",
)
def smaller_bagged_nets_win(errors: pd.DataFrame) -> Evidence:
    bers = _bers(errors, "bagged-small-nets", "bagged-nets")
    if bers.empty:
        return _NO_EVIDENCE
    wins, (small, large) = bers["bagged-small-nets"] < bers["bagged-nets"], bers.mean()
    words = (
        f"They win {wins.sum()} of {len(wins)} comparisons; "
        f"mean BER is {small:.1f} against {large:.1f}."
    )
    return [wins.mean() >= 0.25, wins.mean() >= 0.5], words


@_claim(
    "Madelon needs deep trees, and its error keeps falling with depth.",
    "On each feature set, the deepest trees beat the shallowest, and also those nearest half as "
    "deep, by two standard errors over folds. Some of these: partly.",
)
def madelon_needs_depth(by_depth: pd.DataFrame) -> Evidence:
    grown = by_depth[
        (by_depth["dataset"] == "madelon") & (by_depth["trees"] == by_depth["trees"].max())
    ].sort_values("depth", kind="stable")
    if grown["depth"].nunique() < 2:
        return _NO_EVIDENCE
    met, words = [], []
    for features, rows in grown.groupby("features", sort=False):
        deep, rest = rows.iloc[-1], rows.iloc[:-1]
        for rival in rest.iloc[0], rest.loc[(rest["depth"] - deep["depth"] / 2).abs().idxmin()]:
            error = np.hypot(deep["sd"], rival["sd"]) / np.sqrt(deep["folds"])
            met.append(rival["ber"] - deep["ber"] > 2 * error)
        words.append(f"{listed(rows['ber'].map('{:.1f}'.format))} on {label(features)}")
    return met, f"At depths {listed(grown['depth'].unique())}, BER is {'; '.join(words)}."


@_claim(
    "Boosted networks do not overfit as rounds are added.",
    "In each panel of the paper's Figure 3, the last round's BER is within one standard error "
    "over folds of the best round's.",
)
def boosted_nets_do_not_overfit(by_round: pd.DataFrame) -> Evidence:
    met, rises = [], []
    for _, rows in by_round[by_round["dataset"] == "arcene"].groupby(["features", "iterations"]):
        curve = rows.groupby("rounds")["ber"].agg(["mean", "sem"])
        rises.append(curve["mean"].iloc[-1] - curve["mean"].min())
        met.append(rises[-1] <= curve["sem"].iloc[-1])
    if not met:
        return _NO_EVIDENCE
    return (
        met,
        f"On Arcene the last round is {min(rises):.1f} to {max(rises):.1f} points above the best.",
    )


@_claim(
    "Bayesian logistic regression beats the L1 path.",
    "On Arcene and on Dexter, its cross-validated BER is below the path's lowest. "
    "One of the two: partly.",
)
def bayesian_logistic_wins(by_penalty: pd.DataFrame, rival: pd.DataFrame) -> Evidence:
    bayesian = rival[rival["model"] == "bayes-logistic"].set_index("dataset")["ber"]
    bayesian = bayesian[bayesian.index.isin(["arcene", "dexter"])]
    if bayesian.empty:
        return _NO_EVIDENCE
    path = by_penalty.groupby("dataset")["ber"].min()[bayesian.index]
    words = (
        f"{ber:.1f} against {path[name]:.1f} on {label(name)}" for name, ber in bayesian.items()
    )
    return (bayesian < path).tolist(), f"BER is {listed(words)}."


def _name(model: str) -> str:
    return {"forest": "the forest", "bayes-net": "the Bayesian net"}.get(
        model, label(model).lower()
    )
