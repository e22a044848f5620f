"""Findings whose words depend on how the results fell."""

import pandas as pd

from stabkit.challenge.evaluation import VALIDATION_ROWS
from stabkit.challenge.networks import LEAST_ESS, MOST_RHAT
from stabkit.markup import listed
from stabkit.plots.style import label


def what_matters(effects: pd.DataFrame) -> str:
    """Where the model moves BER more than the selection does, from `tables.effects`."""
    gaps = effects.set_index("dataset")
    clear = gaps[["model_gap", "features_gap"]].max(axis=1) > gaps["noise"]
    model = gaps["model_gap"] > gaps["features_gap"]
    cases = {
        "the choice of model moves the error most on {}": clear & model,
        "the choice of features moves the error most on {}": clear & ~model,
        "neither moves the error by more than the noise of the scored rows on {}": ~clear,
    }
    parts = (text.format(_names(gaps[on])) for text, on in cases.items() if on.any())
    return "; ".join(parts)


def leaders(ranks: pd.DataFrame) -> str:
    """The best models over all feature sets, from `tables.mean_ranks`."""
    means = ranks.groupby("model")["rank_of_five"].mean().dropna().sort_values(kind="stable")
    if means.empty:
        return ""
    order = listed(f"{label(model)} {rank:.1f}" for model, rank in means.items())
    return f"Over all data and feature sets, the paper's models have these mean ranks: {order}."


def unusual_rows(errors: pd.DataFrame) -> str:
    """A sentence for each data set that is not scored on validation rows of its own."""
    scored = errors.groupby("dataset", sort=False)["scored_on"].first()
    unusual = scored[scored != VALIDATION_ROWS]
    return " ".join(f"{label(name)} is scored on {rows}." for name, rows in unusual.items())


def convergence(chains: pd.DataFrame) -> str:
    """Whether the chains of `tables.chains` have converged, and what follows if they have not."""
    failed = int((~chains["converged"]).sum())
    if not failed:
        return f"The chains have converged in all {len(chains)} Bayesian fits."
    return (
        f"The chains have not converged in {failed} of {len(chains)} Bayesian fits. Their errors "
        "are fair measurements of these runs, but the draws are not yet the posterior, and the "
        "ranking by relevance will change with the seed."
    )


def real_features(relevances: pd.DataFrame, kept: int) -> str:
    """How ARD ranks the features that are known to be real, and how many RED keeps."""
    if relevances["real"].isna().any():
        return "Nobody knows which of these features are real."
    real = relevances["real"].astype(bool)
    return (
        f"SEL holds {real.sum()} real features. ARD ranks {real.cummin().sum()} of them above all "
        f"the noise, and RED's {kept} places take {real[:kept].sum()}."
    )


def sampler_or_prior(steps: pd.DataFrame) -> str:
    """The mean gains of `tables.sampler_or_prior`, and the range behind each."""
    sampler, prior = _change(steps["sampler_gain"]), _change(steps["prior_gain"])
    return (
        f"Sampling the 20-8 network instead of bagging it {sampler}. Adding the ARD prior {prior}."
    )


def choices(ranked: pd.DataFrame) -> str:
    """How the first of each data set's `ranked` pairs fares, beside all that it was chosen from."""
    return " ".join(
        f"On {label(dataset)} the choice has a validation BER of {ber.iloc[0]:.1f}; the "
        f"{len(ber)} pairs range from {ber.min():.1f} to {ber.max():.1f}, with a median of "
        f"{ber.median():.1f}."
        for dataset, ber in ranked.groupby("dataset", sort=False)["ber"]
    )


def kuncheva(lists: pd.DataFrame) -> str:
    """Each selector's index at RED's size."""
    names = {"sel": "the t-test", "red": "ARD", "forest": "the forest"}
    parts = []
    for dataset, rows in lists.groupby("dataset", sort=False):
        short = rows[rows["size"] == rows["size"].min()].itertuples()
        values = listed(f"{row.kuncheva:.2f} for {names[row.features]}" for row in short)
        parts.append(f"on {label(dataset)} it is {values}")
    return f"Kuncheva's index says how well short feature lists repeat: {'; '.join(parts)}."


def _change(gains: pd.Series) -> str:
    return (
        f"{'lowers' if gains.mean() >= 0 else 'raises'} the balanced error by "
        f"{abs(gains.mean()):.1f} points on average (gains run from {gains.min():+.1f} to "
        f"{gains.max():+.1f})"
    )


def _names(by_dataset: pd.DataFrame) -> str:
    return listed(map(label, by_dataset.index))


def model_name(model: str) -> str:
    """How `model` is written inside a sentence."""
    own = {"forest": "the forest", "bayes-net": "the Bayesian net"}
    return own.get(model, label(model).lower())


def by_dataset(errors: pd.DataFrame) -> str:
    """The BER in each row of `errors`, with its data set."""
    return listed(f"{row.ber:.1f} on {label(row.dataset)}" for row in errors.itertuples())


def unconverged(fits: pd.DataFrame) -> str:
    """A sentence on where the median row's prediction has not settled among Bayesian `fits`."""
    if fits.empty:
        return ""
    failed = fits[(fits["prediction_rhat"] > MOST_RHAT) | (fits["prediction_ess"] < LEAST_ESS)]
    names = listed(map(label, failed["dataset"].unique()))
    return f"The network's chains fall short of converging on {names}." if len(failed) else ""


def account(steps: pd.DataFrame) -> str:
    """Each data set's first and last BER among `steps`, and the steps beyond the noise."""
    sentences = []
    for dataset, rows in steps.groupby("dataset", sort=False):
        clear = rows[(rows["gain_low"] > 0) | (rows["gain_high"] < 0)].itertuples()
        gains = [f"the {row.step} ({row.gain:+.1f})" for row in clear]
        cause = (
            f"with a clear share for {listed(gains)}"
            if gains
            else "and no step's share is beyond the noise"
        )
        first, last = rows["ber"].iloc[[0, -1]]
        sentences.append(f"On {label(dataset)} BER goes from {first:.1f} to {last:.1f}, {cause}.")
    return " ".join(sentences)
