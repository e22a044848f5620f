"""The compiled forest. `ensemble.Forest` is the way in; docs/architecture.md has the tour."""

from stabkit.options import IMPORTANCES

__all__ = ["COMPILING", "IMPORTANCES", "IMPORTANCE_NAMES", "KERNEL_VERSION"]

IMPORTANCE_NAMES = {
    "permutation": "permutation importance",
    "count": "split count",
    "gini": "Gini importance",
    "expected": "expected credit",
    "expected-oob": "out-of-bag expected credit",
}

COMPILING = "stabkit.compiling"  # the logger that says when the kernel is being compiled

# Part of every cache key: raise it whenever the same seed would give another tree or score.
KERNEL_VERSION = 1
