"""The compiled forest. `ensemble.Forest` is the way in; docs/architecture.md has the tour."""

IMPORTANCE_NAMES = {
    "permutation": "permutation importance",
    "count": "split count",
    "gini": "Gini importance",
    "expected": "expected credit",
    "expected-oob": "out-of-bag expected credit",
}
IMPORTANCES = tuple(IMPORTANCE_NAMES)

# Part of every cache key: raise it whenever the same seed would give another tree or score.
KERNEL_VERSION = 1
