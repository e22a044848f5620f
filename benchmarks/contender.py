"""Times one library in a process of its own: `contender NAME FILE ROWS CORES SECONDS METHOD...`.

FILE holds rows of doubles, each a class and then its features. Forests grow until one takes
SECONDS; if it took under twice that, the best of three counts. Each method's seconds a tree are
printed on a line. Set-up counts for everyone.
"""

import math
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np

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


def _ydf(X: np.ndarray, y: np.ndarray, method: str, cores: int) -> Grow:
    import ydf

    mtry, stumps = _shape(method, X.shape[1])
    columns = {"x": X.astype(np.float32), "y": y}

    def grow(trees: int) -> int:
        learner = ydf.RandomForestLearner(
            label="y",
            num_trees=trees,
            num_candidate_attributes=mtry,
            max_depth=2 if stumps else -1,
            min_examples=1,
            compute_oob_variable_importances=True,
            num_threads=cores,
        )
        return learner.train(columns, verbose=0).num_trees()

    return grow


LIBRARIES = {"stabkit": _stabkit, "scikit-learn": _scikit_learn, "ydf": _ydf}


def seconds_a_tree(grow: Grow, trees: int, seconds: float) -> float:
    while True:
        start = time.perf_counter()
        trees = grow(trees)
        if (took := time.perf_counter() - start) >= seconds:
            again = timeit.repeat(partial(grow, trees), repeat=2 * (took < 2 * seconds), number=1)
            return min([took, *again]) / trees
        trees = math.ceil(trees * min(30, max(1.3, 1.2 * seconds / took)))


def main(name: str, file: str, rows: str, cores: str, seconds: str, *methods: str) -> None:
    table = np.fromfile(file).reshape(int(rows), -1)
    for method in methods:
        grow = LIBRARIES[name](table[:, 1:], table[:, 0].astype(int), method, int(cores))
        print(method, seconds_a_tree(grow, int(cores), float(seconds)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
