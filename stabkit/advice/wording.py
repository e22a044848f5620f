"""The verdict and the methods paragraph, in plain words."""

import math
from importlib.metadata import version
from typing import TYPE_CHECKING

from stabkit import __version__
from stabkit._base.words import counted, listing, quoted, shown_names
from stabkit.advice.signature import positive_class
from stabkit.forest import IMPORTANCE_NAMES

if TYPE_CHECKING:
    from stabkit.advice.result import Advice

_METHODS = {
    "forest": "random forests",
    "bagging": "bagged trees",
    "forest-stumps": "forests of stumps",
    "bagging-stumps": "bagged stumps",
}


def verdict(advice: "Advice") -> list[str]:
    """Its paragraphs, of which the first sentence says whether the list beats noise."""
    parts = [_headline(advice), *(f"Warning: {warning}" for warning in advice.warnings)]
    parts += [_features(advice), _trees(advice), _ceiling(advice), _signature(advice)]
    return parts + ([_batches(advice)] if advice.batches is not None else [])


def _headline(advice: "Advice") -> str:
    top, p = advice.plan.top, advice.protocol.data.n_features
    shared = max(0.0, advice.replication * top * (1 - top / p) + top * top / p)
    standing = "better than noise" if advice.p_value <= advice.plan.rate else "no better than noise"
    return (
        f"The list of the top {top} is {standing}: its replication between disjoint halves of "
        f"the samples is {advice.replication:z.2f}, and its permutation p-value is "
        f"{advice.p_value:.3g}. Two halves agree on about {shared:.1f} of the {top} features. "
        "Replication is 0 by chance and 1 for identical lists."
    )


def _features(advice: "Advice") -> str:
    plan, names = advice.plan, shown_names(advice.trusted)
    found = "No feature is trusted"
    if names:
        verb = "is" if len(names) == 1 else "are"
        found = f"{counted(len(names), 'feature')} {verb} trusted: {listing(names, 10)}"
    uncertain = int((advice.features["verdict"] == "uncertain").sum())
    promise = (
        f"Under it, at most {100 * plan.rate:g}% of data sets get any trusted feature."
        if plan.control == "fwer"
        else f"The expected share of false finds among the trusted is at most {100 * plan.rate:g}%."
    )
    return (
        f"{found}. {uncertain:,} {'is' if uncertain == 1 else 'are'} uncertain, and the rest are "
        "not supported, which means a lack of evidence and not a lack of effect. The null "
        f"hypothesis is that no feature is related to the label{_within(advice)}. {promise}"
    )


def _within(advice: "Advice") -> str:
    strata = advice.protocol.strata
    return f" within the values of {quoted(strata)}" if strata else ""


def _trees(advice: "Advice") -> str:
    needed, main = advice.trees_needed, advice.outlooks[advice.importance]
    size = max(needed.values())
    others = [
        f"{outlook.trees_needed(advice.plan.tolerances)['selection']:,} by {IMPORTANCE_NAMES[name]}"
        for name, outlook in advice.outlooks.items()
        if name != advice.importance
    ]
    return (
        f"Grow {counted(size, 'tree')}. Accuracy settles at {needed['accuracy']:,} (near "
        f"{main.at(math.inf)['accuracy']:.2f}), predictions at {needed['predictions']:,}, and the "
        f"list at {needed['selection']:,} by {IMPORTANCE_NAMES[advice.importance]}, or "
        f"{' and '.join(others)}. At that size, two seeds on all your samples give lists that "
        f"agree at {main.at(size)['seed_agreement']:.2f}."
    )


def _ceiling(advice: "Advice") -> str:
    main, last = advice.outlooks[advice.importance], advice.references.iloc[-1]
    now = min(main.at(main.pilot)["selection_stability"], main.ceiling)
    return (
        f"No number of trees lifts selection stability past about {main.ceiling:.2f}. At "
        f"{counted(main.pilot, 'tree')} it is {now:z.2f}: {main.ceiling - now:.2f} of what is "
        f"missing is the seed's, which trees remove, and {1 - main.ceiling:.2f} is the samples', "
        f"which only more samples remove. Splits of 90% overlap, so at {last['trees']:,} trees "
        f"shuffled labels score {advice.shuffled:z.2f}, where yours score "
        f"{main.at(last['trees'])['selection_stability']:z.2f}."
    )


def _signature(advice: "Advice") -> str:
    table, top = advice.signature, advice.plan.top
    rows = table[(table["top"] == top) | (table["selector"] == "covariates")].set_index("selector")
    forest, data = rows.loc["forest"], advice.protocol.data
    if math.isnan(forest["auc"]):
        return "No test set held two classes to compare, so the signature's accuracy is unknown."
    positive = positive_class(data)
    about = "each class against the rest" if positive is None else quoted(data.classes[positive])
    rivals = {"lasso": "a lasso", "univariate": "a univariate ranking"}
    rivals["covariates"] = "the covariates alone"
    others = [f"{rivals[name]} {auc:.2f}" for name, auc in rows["auc"].drop("forest").items()]
    return (
        f"A forest on the top {top}, selected afresh in each split, has an AUC of "
        f"{forest['auc']:.2f}, with sensitivity {forest['sensitivity']:.2f} and specificity "
        f"{forest['specificity']:.2f} for {about}. The AUC of its rivals: {', '.join(others)}. "
        "All figures describe these samples, and are no promise about a new cohort."
    )


def _batches(advice: "Advice") -> str:
    assert advice.batches is not None
    mean, name = advice.batches[["bcr", "agreement"]].mean(), quoted(str(advice.protocol.strata))
    if mean.isna().any():
        return f"Too few values of {name} hold several classes to test on one that is left out."
    return (
        f"On a value of {name} that the forest has not seen, its balanced accuracy is "
        f"{mean['bcr']:.2f}, and its list agrees with that batch's own at {mean['agreement']:z.2f}."
    )


def methods(advice: "Advice") -> str:
    """What was done, with versions and seed."""
    protocol, plan, data = advice.protocol, advice.plan, advice.protocol.data
    trees, splits = plan.pilot_for(advice.importance)
    counts = ", ".join(f"{name} {count:,}" for name, count in data.class_counts.items())
    mtry = protocol.mtry or math.isqrt(data.n_features)
    offered = data.n_features if plan.method.startswith("bagging") else mtry
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-learn"))
    control = {
        "fwer": "against each shuffle's largest score, at a family-wise error rate",
        "fdr": "against the shuffles' pooled scores, at a Benjamini-Hochberg false discovery rate",
    }
    return " ".join(
        [
            f"We analysed {data.n_samples:,} samples ({counts}) and {data.n_features:,} features "
            f"with stabkit {__version__} ({libraries}; seed {protocol.design.seed}).",
            *(note for note in data.notes if "counts per million" in note and "--" not in note),
            f"We grew {_METHODS[plan.method]} of {trees:,} trees, with {offered:,} candidate "
            f"features a node, on {splits:,} random splits of 90% to 10%, and forecast larger "
            "ones from the variance between trees.",
            *_design(advice),
            f"Selection stability is the Kuncheva index of the top {plan.top} features by "
            f"{IMPORTANCE_NAMES[advice.importance]}, and replication is that index between "
            "disjoint halves of the samples.",
            f"Each feature's expected Gini credit in a random forest of {plan.test_trees} trees "
            f"was tested by {plan.shuffles:,} label shuffles{_within(advice)}, "
            f"{control[plan.control]} of {plan.rate:g}, stepping down past the features found.",
            "Signatures were selected and fitted afresh inside each stratified split.",
        ]
    )


def _design(advice: "Advice") -> list[str]:
    protocol, said = advice.protocol, []
    if protocol.group:
        how = (
            "within each group that holds several classes, and otherwise " * protocol.design.paired
        )
        said.append(
            f"Samples grouped by {quoted(protocol.group)} stayed together in splits, halves and "
            f"bootstraps, and labels were shuffled {how}between groups."
        )
    if protocol.strata:
        said.append(
            f"With {quoted(protocol.strata)} as strata, each tree drew the classes equally from "
            "each stratum, and each stratum was also left out in turn."
        )
    if protocol.design.stratify:
        said.append("Splits were stratified by class.")
    if protocol.balance:
        said.append("Bootstraps were balanced between the classes.")
    if preprocess := protocol.settings()["preprocess"]:
        said.append(f"The preprocessing {preprocess} was refitted on each split's training rows.")
    if protocol.covariates:
        names = listing(protocol.covariates, len(protocol.covariates))
        said.append(f"A logistic model of the covariates {names} served as a baseline.")
    return said
