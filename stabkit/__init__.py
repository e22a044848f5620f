"""How many trees an ensemble needs, and which selected features to trust."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stabkit import metrics
    from stabkit.advice import advise
    from stabkit.catalog import load
    from stabkit.dataset import Dataset
    from stabkit.errors import StabkitError
    from stabkit.forest.classifier import ForestClassifier
    from stabkit.io import read
    from stabkit.runner import run
    from stabkit.study import Study

__version__ = "0.1.0"
__all__ = [
    "Dataset",
    "ForestClassifier",
    "StabkitError",
    "Study",
    "advise",
    "load",
    "metrics",
    "read",
    "run",
]

# Imported on first use, so that a command does not wait for libraries that it never calls.
_HOMES = {
    "Dataset": "dataset",
    "ForestClassifier": "forest.classifier",
    "StabkitError": "errors",
    "Study": "study",
    "advise": "advice",
    "load": "catalog",
    "read": "io",
    "run": "runner",
}


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("stabkit.metrics")
    if name in _HOMES:
        return getattr(import_module(f"stabkit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'stabkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
