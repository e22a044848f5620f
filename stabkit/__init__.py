"""How many trees an ensemble needs, and which selected features to trust."""

from typing import TYPE_CHECKING

import lazy_loader

from stabkit._base import garbage

if TYPE_CHECKING:
    from stabkit import metrics
    from stabkit._base.errors import StabkitError, StabkitWarning
    from stabkit.advice import advise
    from stabkit.catalog import load
    from stabkit.dataset import Dataset
    from stabkit.protocol import Protocol, run
    from stabkit.reading import read
    from stabkit.scikit.classifier import ForestClassifier
    from stabkit.scikit.regressors import ForestRegressor, SurvivalForest
    from stabkit.signature import Signature
    from stabkit.study import Study

__version__ = "0.2.0"
__all__ = [
    "Dataset",
    "ForestClassifier",
    "ForestRegressor",
    "Protocol",
    "Signature",
    "StabkitError",
    "StabkitWarning",
    "Study",
    "SurvivalForest",
    "advise",
    "load",
    "metrics",
    "read",
    "run",
]
__dir__ = __all__.copy

# A command does not wait for libraries that it never calls.
__getattr__, _, _ = lazy_loader.attach(
    __name__,
    submodules=["metrics"],
    submod_attrs={
        "_base.errors": ["StabkitError", "StabkitWarning"],
        "advice": ["advise"],
        "catalog": ["load"],
        "dataset": ["Dataset"],
        "protocol": ["Protocol", "run"],
        "reading": ["read"],
        "scikit.classifier": ["ForestClassifier"],
        "scikit.regressors": ["ForestRegressor", "SurvivalForest"],
        "signature": ["Signature"],
        "study": ["Study"],
    },
)
__getattr__ = garbage.seldom_swept()(__getattr__)
