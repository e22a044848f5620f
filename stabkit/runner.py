"""`stabkit.run`: from a data set and settings to a study."""

from collections.abc import Mapping
from typing import Any

from stabkit import __version__, limits, options
from stabkit.dataset import Dataset
from stabkit.engine import Engine, Progress
from stabkit.errors import StabkitError, warn
from stabkit.forest import IMPORTANCES, KERNEL_VERSION
from stabkit.learners import METHODS, Learner
from stabkit.protocol import Protocol
from stabkit.study import Study
from stabkit.study.record import Record, Tested

KEEP = 500
MOST_SIZES = 1_000


def run(
    data: Dataset,
    methods: Any = ("forest",),
    trees: Any = (10, 100, 1000),
    splits: Any = 200,
    seed: Any = 0,
    *,
    importance: Any = "permutation",
    mtry: Any = None,
    jobs: Any = None,
    cache: Any = True,
    scheduler: Any = None,
    progress: Progress = None,
    keep: Any = KEEP,
    stratify: Any = False,
    balance: Any = False,
    group: Any = None,
    strata: Any = None,
    preprocess: Any = None,
) -> Study:
    """Fit each method at each number of `trees`, on `splits` random splits of 90% to 10%.

    A method is a built-in name or a scikit-learn estimator, and a mapping gives them names.
    `trees` may map each name to its own sizes. docs/reference.md explains every option.
    """
    protocol = Protocol.of(data, seed, mtry, stratify, balance, group, strata, preprocess)
    importances = options.choices("importance", importance, IMPORTANCES)
    learners = {
        name: _learner(protocol, name, method, _sizes(trees, name), importances)
        for name, method in _named(methods).items()
    }
    data, count = protocol.data, check_splits(splits)
    keep = min(options.whole_number("keep", keep), data.n_features)
    for sentence in protocol.warnings:
        warn(sentence)
    with Engine(jobs, cache, scheduler, progress) as engine:
        engine.require_memory(data, learners, count, keep)
        holdouts = protocol.design.holdouts(count)
        summaries = engine.fit_each(data, learners, holdouts, keep)
    records = {
        name: Record.of(learner.sizes, learner.importances, summaries[name])
        for name, learner in learners.items()
    }
    return Study(study_facts(protocol, keep), Tested.of(holdouts), records)


def check_splits(splits: Any) -> int:
    """K as a number. Stability compares splits, so it takes two."""
    return options.whole_number("splits (K)", splits, least=2, most=limits.MAX_SPLITS)


def check_sizes(trees: Any) -> list[int]:
    """The values of T, ascending."""
    sizes = options.whole_numbers("trees (T)", trees, most=limits.MAX_TREES)
    if len(sizes) > MOST_SIZES:
        raise StabkitError(f"trees (T) lists {len(sizes):,} sizes; give at most {MOST_SIZES:,}")
    return sizes


def study_facts(protocol: Protocol, keep: int) -> dict[str, Any]:
    """What a study records of its data and settings."""
    data = protocol.data
    return {
        "name": data.name,
        "fingerprint": data.fingerprint,
        "samples": data.n_samples,
        "classes": list(data.classes),
        "feature_names": list(data.feature_names),
        "symbols": None if data.symbols is None else list(data.symbols),
        "notes": [*data.notes, *protocol.warnings],
        "seed": protocol.design.seed,
        "keep": keep,
        "settings": protocol.settings(),
        "stabkit": __version__,
        "kernel": KERNEL_VERSION,
    }


def _named(methods: Any) -> dict[str, Any]:
    if isinstance(methods, Mapping):
        named = {str(name): method for name, method in methods.items()}
    else:
        named = {}
        for method in [methods] if hasattr(methods, "fit") else options.items(methods):
            name = stem = method if isinstance(method, str) else type(method).__name__
            while name in named and not isinstance(method, str):
                name = f"{stem}-{sum(other.startswith(stem) for other in named) + 1}"
            named[name] = method
    if not named:
        raise StabkitError(f"no method given; choose from {', '.join(METHODS)}")
    return named


def _sizes(trees: Any, name: str) -> list[int]:
    if isinstance(trees, Mapping) and name not in trees:
        raise StabkitError(f"trees (T) gives no sizes for the method {name!r}")
    return check_sizes(trees[name] if isinstance(trees, Mapping) else trees)


def _learner(
    protocol: Protocol, name: str, method: Any, sizes: list[int], importances: list[str]
) -> Learner:
    if isinstance(method, Learner):
        return protocol.prepared(method)
    if hasattr(method, "fit") and hasattr(method, "get_params") and not isinstance(method, type):
        from stabkit.learners.estimators import EstimatorLearner

        return protocol.prepared(EstimatorLearner(name, method, sizes))
    return protocol.trees(options.choice("method", method, METHODS), sizes, importances)
