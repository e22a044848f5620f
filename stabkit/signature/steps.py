"""A user's preprocessing step, which a signature must repeat although its file holds no code.

A step that only shifts, scales, imputes or selects is folded into the weights. Any other is asked
for again, and is recognised by what it makes of a few made-up rows.
"""

from collections.abc import Sequence

import numpy as np

from stabkit._base import matrix
from stabkit._base.errors import StabkitError
from stabkit.dataset import Dataset
from stabkit.options import Estimator
from stabkit.resampling import Split
from stabkit.signature.document import Step

_PROBES = 6
_CLOSE = 1e-4  # of a column's spread


def lines(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The slope and offset that turn each column of `before` into that of `after`, if any do."""
    known = ~(np.isnan(before) | np.isnan(after))
    counts = np.maximum(known.sum(axis=0), 1)
    means = [np.sum(each, axis=0, where=known, dtype=float) / counts for each in (before, after)]
    x, y = np.where(known, before - means[0], 0), np.where(known, after - means[1], 0)
    squares = (x * x).sum(axis=0)
    slopes = np.divide((x * y).sum(axis=0), squares, np.ones(len(squares)), where=squares > 0)
    allowed = _CLOSE * np.sqrt((y * y).sum(axis=0) / counts) + 1e-6 * np.abs(means[1])
    fits = (np.abs(y - slopes * x) <= allowed).all() and slopes.all()
    return (slopes, means[1] - slopes * means[0]) if fits else None


def remember(given: Estimator, fitted: Estimator, data: Dataset, columns: np.ndarray) -> Step:
    """`columns` are those of the step's output that the signature uses."""
    from stabkit.estimators import transformed_by

    random, parts = np.random.default_rng(0), []
    for _, slab in matrix.slabs(data.X):
        ascending, known = np.sort(slab, axis=0), (~np.isnan(slab)).sum(axis=0)
        places = (np.linspace(0, 1, _PROBES)[:, None] * (known - 1)).round().astype(int)
        parts.append(random.permuted(np.take_along_axis(ascending, places, axis=0), axis=0))
    probes = Dataset(np.hstack(parts, dtype=float), None, feature_names=data.feature_names)
    made, sources = transformed_by(fitted, probes)
    about, outputs = " ".join(repr(given).split()), matrix.dense(made.X[:, columns]).tolist()
    step = Step(about, data.feature_names, probes.X.tolist(), outputs)
    try:
        repeat(step, given, probes.X, sources[columns].tolist())
    except StabkitError:
        return Step(about, (), (), ())
    return step


def repeat(
    step: Step, given: Estimator | str | None, X: np.ndarray, inputs: Sequence[int]
) -> np.ndarray:
    """What the step made in training of the `inputs` among the columns of `X`."""
    if not step.probes:
        raise StabkitError(
            f"the signature was trained after --preprocess {step.description}, which learns more "
            "from its samples than a signature can hold; transform both cohorts yourself, and "
            "run `stabkit advise` without --preprocess"
        )
    if given is None:
        raise StabkitError(
            f"the signature was trained after your own step {step.description}, and its file "
            "holds no code; give the same step again with --preprocess"
        )
    from stabkit.estimators import find_estimator, fit_transformer, transformed_by

    probes, rows = Dataset(np.array(step.probes), None), np.arange(len(step.probes))
    fitted = fit_transformer(find_estimator(given), probes, Split(rows, rows[:0], probes.codes, 0))
    made, sources = transformed_by(fitted, probes)
    place = {source: column for column, source in enumerate(sources.tolist())}
    columns = [place.get(each, -1) for each in inputs]
    line = lines(matrix.dense(made.X[:, columns]), np.array(step.outputs, float))
    if line is None or -1 in columns:
        raise StabkitError(
            f"--preprocess does not give the values that {step.description} gave in training; "
            "give that same step"
        )
    return (
        matrix.dense(transformed_by(fitted, Dataset(X, None))[0].X[:, columns]) * line[0] + line[1]
    )
