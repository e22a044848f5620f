"""The compiled forest. `ensemble.Forest` is the way in; docs/architecture.md has the tour."""

IMPORTANCES = ("permutation", "count", "gini", "expected", "expected-oob")

# Part of every cache key: raise it whenever the same seed would give another tree or score.
KERNEL_VERSION = 1
