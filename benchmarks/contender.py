"""Times one library in its own process: `contender NAME FILE ROWS CORES SECONDS KIND METHOD...`.

FILE holds rows of doubles: an outcome of that KIND in two columns, and then the features. Forests
grow until one takes SECONDS; if it took under twice that, the best of three counts. Each method's
seconds a tree are printed on a line. Set-up counts for everyone.
"""

import math
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np

from stabkit.outcome.survival import structured

Grow = Callable[[int], int]  # grows about so many trees, and returns how many it did


def _shape(method: str, n_features: int) -> tuple[int, bool]:
    mtry = n_features if method.startswith("bagging") else math.isqrt(n_features)
    return mtry, method.endswith("stumps")


def _stabkit(X: np.ndarray, y: np.ndarray, method: str, cores: int) -> Grow:
    from stabkit import Dataset
    from stabkit.engine import Engine
    from stabkit.protocol import Protocol

    method, _, importance = method.partition(":")
    splits = 4 * cores

    def grow(trees: int) -> int:
        protocol = Protocol.of(Dataset(X, y))
        learner = protocol.trees(method, [math.ceil(trees / splits)], [importance or "permutation"])
        forests = [protocol.design.everything(k) for k in range(splits)]
        Engine(cores, cache=False, progress=False).fit(protocol.data, learner, forests, 500, "")
        return splits * learner.sizes[0]

    grow(1)  # compiles
    return grow


def _scikit_learn(X: np.ndarray, y: np.ndarray, method: str, cores: int) -> Grow:
    from sklearn.ensemble import RandomForestClassifier

    mtry, stumps = _shape(method, X.shape[1])
    model = RandomForestClassifier(max_features=mtry, max_depth=1 if stumps else None, n_jobs=cores)
    return lambda trees: len(model.set_params(n_estimators=trees).fit(X, y))


def _scikit_survival(X: np.ndarray, y: np.ndarray, method: str, cores: int) -> Grow:
    from sksurv.ensemble import RandomSurvivalForest

    model = RandomSurvivalForest(max_features=_shape(method, X.shape[1])[0], n_jobs=cores)
    return lambda trees: len(model.set_params(n_estimators=trees).fit(X, y))


LIBRARIES = {
    "stabkit": _stabkit,
    "scikit-learn": _scikit_learn,
    "scikit-survival": _scikit_survival,
}


def seconds_a_tree(grow: Grow, trees: int, seconds: float) -> float:
    while True:
        start = time.perf_counter()
        trees = grow(trees)
        if (took := time.perf_counter() - start) >= seconds:
            again = timeit.repeat(partial(grow, trees), repeat=2 * (took < 2 * seconds), number=1)
            return min([took, *again]) / trees
        trees = math.ceil(trees * min(30, max(1.3, 1.2 * seconds / took)))


def main(
    name: str, file: str, rows: str, cores: str, seconds: str, kind: str, *methods: str
) -> None:
    table = np.fromfile(file).reshape(int(rows), -1)
    y = {"classes": table[:, 0].astype(int), "numeric": table[:, 0]}.get(kind)
    y = structured(table[:, 1] > 0, table[:, 0]) if y is None else y
    for method in methods:
        grow = LIBRARIES[name](table[:, 2:], y, method, int(cores))
        print(method, seconds_a_tree(grow, int(cores), float(seconds)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
