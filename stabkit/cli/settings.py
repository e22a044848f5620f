"""The options that commands share. They stay text here: the library checks them."""

import argparse
from typing import Any

from stabkit.forest import IMPORTANCES
from stabkit.learners import METHODS
from stabkit.options import items

_VALUES = {
    "methods": ("A,B", f"any of {', '.join(METHODS)}"),
    "importance": ("A,B", f"any of {', '.join(IMPORTANCES)} (default: the first)"),
    "trees": ("T,T", "the numbers of trees to measure at"),
    "splits": ("K", "the number of random splits into 90%% and 10%%"),
    "top": ("S", "the size of the feature list (default: 25)"),
    "seed": ("N", "the source of all randomness (default: 0)"),
    "mtry": ("M", "features offered to a forest's node (default: the root of their number)"),
    "jobs": ("N", "threads (default: one a core)"),
    "scheduler": ("ADDRESS", "run the splits on this Dask cluster"),
    "group": ("COLUMN", "keep the samples of one patient together"),
    "strata": ("COLUMN", "the batch or site: shuffle labels, and balance trees, within each"),
    "preprocess": ("MODULE:NAME", "a scikit-learn transformer to refit in each split"),
    "covariates": ("A,B", "clinical columns to set the signature beside"),
    "pilot": ("T", "trees in the pilot that the forecast rests on (default: 500)"),
    "rate": ("RATE", "the error rate allowed to trusted features (default: 0.05)"),
    "control": ("fwer|fdr", "of any false find (default), or of false finds among all finds"),
    "tolerance": ("X", "how near its limit a curve has settled (default: 0.02; lists 0.05)"),
    "shuffles": ("N", "label shuffles behind the p-values (default: 199, more at a low rate)"),
}
_SWITCHES = {
    "stratify": "give every test set the classes in proportion",
    "balance": "draw the classes equally for each tree",
}

_SHARED = ("methods", "importance", "splits", "top", "seed", "mtry", "jobs", "scheduler", "cache")
_DESIGN = ("stratify", "balance", "group", "strata", "preprocess")
RUN = (*_SHARED, "trees", *_DESIGN)
ADVICE = (*RUN, "covariates", "pilot", "rate", "control", "tolerance", "shuffles")


def add_arguments(parser: argparse.ArgumentParser, *names: str) -> None:
    """Add the named options. One that the user leaves out is None."""
    for name in names:
        if name == "cache":
            about = "neither read nor write finished splits"
            parser.add_argument(
                "--no-cache", dest=name, action="store_false", default=None, help=about
            )
        elif name in _SWITCHES:
            parser.add_argument(
                f"--{name}", action="store_true", default=None, help=_SWITCHES[name]
            )
        else:
            parser.add_argument(f"--{name}", metavar=_VALUES[name][0], help=_VALUES[name][1])


def chosen(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options that the user set, under the names that functions and notebooks give them."""
    given = {name: getattr(arguments, name, None) for name in ADVICE}
    return {name: value for name, value in given.items() if value is not None}


def design_columns(settings: dict[str, Any]) -> list[str]:
    """The columns that the settings name, which must not be read as features."""
    named = [settings[name] for name in ("group", "strata") if settings.get(name)]
    return [*named, *items(settings.get("covariates"))]
