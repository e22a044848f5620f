"""Data sets with a known truth, built on real expression data.

Every set has 1,000 real genes under random labels. Its first genes are a block in which some are
changed in the cases; the others there are *neighbours*, which keep their real correlation with
the true ones. The remaining genes come from the samples in another order. They keep their
correlation with each other, and are independent of the label and of every true feature, so only
they can be false finds.
"""

import warnings
from functools import cache
from typing import NamedTuple

import numpy as np
import rdata

import stabkit
from stabkit.catalog.files import locate, on_github

GENES, NEIGHBOURS = 1000, 100
TRUE, TWIN, NEIGHBOUR, UNRELATED = ROLES = ("true", "twin", "neighbour", "unrelated")
TWIN_CORRELATION = 0.95

# Lenz et al. (2008), NEJM 359:2313, as the R package bujar holds them: 414 lymphomas.
_LENZ = {
    "chop": "9daa06f355f8225ef045b442660e6dcdbaeed26b9fad519539c0c97a43109323",
    "rchop": "c3ea70b5441c912f2dcdfef9f0cb5be958984f522c473752b45e9aa70b96d9a1",
}
_BUJAR = ("cran/bujar", "9dbf65067d18bd65681c51d167615b297860383e")


class Case(NamedTuple):
    """`size` is a shift in standard deviations, a ratio of spreads, or a flag's rise in share."""

    sources: tuple[str, ...]  # taken in turn
    samples: int
    change: str = "shift"  # or "spread", "flag", or "twin", a shift beside an unshifted twin
    count: int = 0
    size: float = 0.0
    classes: int = 2
    design: str = ""  # "batches", tied to the label, or "patients" with three samples each


class Planted(NamedTuple):
    data: stabkit.Dataset
    roles: np.ndarray
    design: dict[str, np.ndarray]  # the options that describe it to stabkit


@cache
def _matrix(source: str) -> np.ndarray:
    if source == "independent":
        return np.random.default_rng(0).standard_normal((500, 5000))
    if source != "lenz":
        return stabkit.load(source).X
    files = [
        on_github(f"lenz/{name}.rda", *_BUJAR, f"data/{name}.rda", sha256)
        for name, sha256 in _LENZ.items()
    ]
    with warnings.catch_warnings(action="ignore"):
        cohorts = [next(iter(rdata.read_rda(locate(file)).values())) for file in files]
    return np.vstack([cohort.to_numpy(float)[:, 2:] for cohort in cohorts])


def plant(case: Case, seed: int) -> Planted:
    random, n = np.random.default_rng(seed), case.samples
    real = _matrix(case.sources[seed % len(case.sources)])
    X = real[np.ix_(random.permutation(len(real))[:n], random.permutation(real.shape[1]))]
    X = X[:, X.std(axis=0) > 0][:, :GENES]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    block = case.count + NEIGHBOURS if case.count else 0
    X[:, block:] = X[random.permutation(n), block:]
    roles = np.array(ROLES)[np.searchsorted([case.count, case.count, block], range(GENES), "right")]

    y, design = random.permutation(n) % case.classes, {}
    if case.design == "batches":  # with 25% and 75% cases
        design["strata"] = batch = np.arange(n) % 2
        y = (np.arange(n) // 2 % 4 == 0) ^ batch
        X[:, -GENES // 10 :] += 2 * batch[:, None]
    if case.design == "patients":
        design["group"] = patient = np.arange(n) // 3
        X, y = X[3 * patient] + X[random.permutation(n)] / 3, patient % 2

    true, cases = X[:, : case.count], y == 1
    if case.change == "twin":
        twins, own = slice(case.count, 2 * case.count), np.sqrt(1 - TWIN_CORRELATION**2)
        X[:, twins], roles[twins] = TWIN_CORRELATION * true + own * X[:, twins], TWIN
    if case.change == "flag":
        true[:] = random.random(true.shape) < 0.1 + case.size * cases[:, None]
    elif case.change == "spread":
        true -= np.median(true, axis=0)
        true[cases] *= case.size
    else:
        true[cases] += case.size * random.choice([-1, 1], case.count)
    return Planted(stabkit.Dataset(X, y), roles, design)
