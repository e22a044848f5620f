"""stabkit beside its peers: `python -m benchmarks.speed [PART ...]`, with the names in PARTS."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import psutil

import stabkit
from benchmarks.tables import publish
from benchmarks.timing import PEERS, installed, microseconds
from stabkit import catalog, paul, run
from stabkit.catalog.synthetic import planted
from stabkit.learners import METHODS

SECONDS = 0.5
ROUNDS = 3  # contenders take turns, since a shared machine has slow spells; the best of each counts
USUAL, LARGE = ((100, 7_000), (500, 2_000)), ((100, 70_000), (5_000, 2_000))
# Expressions, which the timed process evaluates itself.
SMALL_STUDIES = {
    "golub": "stabkit.load('golub')",
    "dlbcl": "stabkit.load('dlbcl')",
    "vantveer": "stabkit.load('vantveer')",
    "50 of golub": "stabkit.load('golub').take(np.random.default_rng(0).permutation(72)[:50])",
    "50 x 7,000, no signal": "planted(50, 7_000, 0)",
}
LARGE_STUDIES = {
    "100 x 50,000": "planted(100, 50_000)",
    "1,000 x 5,000": "planted(1_000, 5_000)",
    "10,000 x 20": "planted(10_000, 20)",
}
OPTRF_TREES = 45_000  # ten forests each of 250, 500, 750, 1,000 and 2,000 trees
NEAR_ENOUGH = 0.02  # of the Kuncheva index; about the error of its difference over 200 splits


def race(
    data: stabkit.Dataset,
    cores: int,
    peers: Sequence[str],
    methods: Sequence[str] = METHODS,
    seconds: float = SECONDS,
    rounds: int = 1,
) -> pd.DataFrame:
    """Microseconds a tree by method, and how many times faster stabkit is than the fastest peer."""
    peers = [name for name in peers if installed(name) and (cores == 1 or name != "randomForest")]
    names = ["stabkit", *peers]
    times = {name: microseconds(name, data, methods, cores, seconds) for name in names}
    table = pd.DataFrame(times, index=pd.Index(methods, name="method"))
    leaders = table[peers].dropna(how="all").idxmin(axis=1).unique()
    for name in ["stabkit", *leaders] * (rounds - 1):
        again = pd.Series(microseconds(name, data, methods, cores, seconds), methods)
        table[name] = np.fmin(table[name], again)
    return table.assign(ratio=table[peers].min(axis=1) / table["stabkit"]).reset_index()


def _real_data(names: Sequence[str]) -> list[stabkit.Dataset]:
    for name in names:
        if not catalog.available(name):
            print(f"SKIPPED {name}: run `stabkit fetch {name}`")
    return [stabkit.load(name) for name in names if catalog.available(name)] or [planted()]


def trees() -> None:
    tables = [
        race(data, 1, PEERS, rounds=ROUNDS).assign(dataset=data.name)
        for data in _real_data(paul.DATASETS)
    ]
    publish("speed-trees", pd.concat(tables).set_index("dataset").reset_index(), 2)


def cores() -> None:
    """Two threads over one, beside the most that the machine gives: two separate processes."""
    rows = []
    for data, method in product(_real_data(paul.DATASETS), METHODS[:2]):
        timed = partial(microseconds, "stabkit", data, [method], seconds=4 * SECONDS)
        turns = []
        with ThreadPoolExecutor(2) as pool:
            for _ in range(ROUNDS):
                one, two = (timed(threads)[method] for threads in (1, 2))
                trees_a_microsecond = sum(1 / each[method] for each in pool.map(timed, (1, 1)))
                turns.append((one, two, 1 / trees_a_microsecond))
        one, two, apart = np.min(turns, axis=0)
        rows.append((data.name, method, one, two, one / two, one / apart))
    columns = ["dataset", "method", "one_core", "two_cores", "ratio", "ratio_of_processes"]
    publish("speed-cores", pd.DataFrame(rows, columns=columns), 2)


def stability() -> None:
    """The time to a list as stable as that of 10,000 trees by permutation importance."""
    rows = []
    for data in _real_data([name for name in paul.DATASETS if name != "arrhythmia"]):
        plans = {"permutation,gini": paul.TREES, "expected,expected-oob": paul.EXPECTED_TREES}
        studies = [run(data, "forest", trees, importance=names) for names, trees in plans.items()]
        curves = pd.concat(study.curves() for study in studies).set_index(["importance", "trees"])
        goal = curves["selection_stability"]["permutation", 10_000]
        expected = curves["selection_stability"]["expected"]
        needed = expected.index[expected >= goal - NEAR_ENOUGH].min()
        ours = microseconds("stabkit", data, ["forest:expected"], 1, SECONDS)["forest:expected"]
        times = race(data, 1, PEERS, ["forest"]).iloc[0]
        theirs = times["ratio"] * times["stabkit"] * 10_000
        rows.append(
            (data.name, goal, needed, expected.get(needed), needed * ours / 1e6, theirs / 1e6)
        )
    columns = ["dataset", "goal", "trees", "reached", "stabkit_seconds", "peer_seconds"]
    table = pd.DataFrame(rows, columns=columns)
    publish("speed-stability", table.assign(ratio=table["peer_seconds"] / table["stabkit_seconds"]))


def scale() -> None:
    """Ten times the data get ten times as long, or reading them in would be all that is timed."""
    tables = [
        race(planted(n, p), 1, ["ranger"], [method], seconds).assign(samples=n, features=p)
        for shapes, seconds in ((USUAL, SECONDS), (LARGE, 10 * SECONDS))
        for (n, p), method in product(shapes, METHODS)
    ]
    publish("speed-scale", pd.concat(tables).set_index(["samples", "features"]).reset_index(), 1)


def memory() -> None:
    """The peak of a whole process that makes the data and runs on two cores."""
    rows = []
    for (n, p), size in product(LARGE, (10, 1000)):
        cost = _cost(f"stabkit.run(planted({n}, {p}), trees={size}, splits=2, jobs=2, cache=False)")
        rows.append((n, p, size, cost["peak_mb"], 1024 + 4 * 8 * n * p / 2**20))
    columns = ["samples", "features", "trees", "peak_mb", "allowed_mb"]
    publish("speed-memory", pd.DataFrame(rows, columns=columns), 0)


def genotypes() -> None:
    """Forests on the mice's SNPs; and the peak memory for 2,000 x 100,000 single bytes."""
    mice = stabkit.load("mice")
    mice = mice.with_labels(mice.y > np.median(mice.y))
    tables = []
    for count in (600, mice.n_samples):
        times = race(mice.take(slice(count)), 1, PEERS, ["forest"], 6 * SECONDS, ROUNDS)
        tables.append(times.assign(samples=count))
    publish("speed-genotypes", pd.concat(tables), 1)
    program = (
        "X = np.random.default_rng(0).integers(3, size=(2000, 100_000), dtype=np.int8)\n"
        "stabkit.run(stabkit.Dataset(X, X[:, 0] > 0), trees=100, splits=2, jobs=2, cache=False)"
    )
    publish("speed-genotypes-memory", pd.DataFrame([_cost(program)]), 1)


def whole() -> None:
    """`advise` from a cold start, with its files, beside the trees of one optRF call."""
    publish("speed-whole", _beside_optrf(SMALL_STUDIES), 2)


def large() -> None:
    """The same on wide, large and tall synthetic data."""
    publish("speed-large", _beside_optrf(LARGE_STUDIES), 2)


def _beside_optrf(studies: Mapping[str, str]) -> pd.DataFrame:
    """The medians of three turns, in which the two take turns."""
    rows = []
    for name, source in studies.items():
        data = eval(source, {"stabkit": stabkit, "np": np, "planted": planted})
        turns = [_advised(source) | {"peer_seconds": _trees_alone(data)} for _ in range(ROUNDS)]
        rows.append({"study": name, **pd.DataFrame(turns).median()})
    table = pd.DataFrame(rows)
    return table.assign(ratio=table["cpu_seconds"] / table["peer_seconds"])


def largest() -> None:
    """The wait for `advise` on 1,000 x 20,000, on two cores."""
    began = time.perf_counter()
    cost = _advised("planted(1_000, 20_000)", jobs=2)
    publish("speed-largest", pd.DataFrame([{"seconds": time.perf_counter() - began} | cost]), 0)


def _advised(source: str, jobs: int = 1) -> dict[str, float]:
    """On only `jobs` cores. On any others, the matrix library's idle threads would spin."""
    with tempfile.TemporaryDirectory() as out:
        return _cost(f"stabkit.advise({source}, jobs={jobs}, cache=False).save({out!r})", jobs)


def _trees_alone(data: stabkit.Dataset) -> float:
    """A low estimate of optRF's CPU seconds, from one large forest on 90% of the rows."""
    tree = microseconds("ranger", data, ["large-forest"], 1, 4 * SECONDS)["large-forest"]
    return tree / 1e6 * OPTRF_TREES


def cycles() -> None:
    """Processor cycles for each drawn row and feature of a bagged stump, beside a lower bound.

    Any sort takes log2(n!) comparisons. Each is a minimum and a maximum on sixteen lanes, and a
    core is taken to finish at most four such instructions a cycle.
    """
    data = _real_data(["dlbcl"])[0]
    hertz = 1e6 * psutil.cpu_freq().current
    drawn = (1 - math.exp(-1)) * 0.9 * data.n_samples
    stump = microseconds("stabkit", data, ["bagging-stumps"], 1, 4 * SECONDS)["bagging-stumps"]
    least = 2 * math.lgamma(drawn + 1) / math.log(2) / drawn / 16 / 4
    row = {"cycles": hertz * stump / 1e6 / drawn / data.n_features, "least": least}
    publish("speed-cycles", pd.DataFrame([{"dataset": data.name, "ghz": hertz / 1e9, **row}]), 2)


def first() -> None:
    """A first forest, which must be compiled, beside a later one."""
    program = "stabkit.run(planted(40, 200), trees=10, splits=2, cache=False)"
    with tempfile.TemporaryDirectory() as empty:
        rows = [{"run": run} | _cost(program, NUMBA_CACHE_DIR=empty) for run in ("first", "later")]
    publish("speed-first", pd.DataFrame(rows), 1)


def _cost(program: str, cores: int | None = None, **environment: str) -> dict[str, float]:
    """Of a whole process. The peak is Linux's own, as `ru_maxrss` would start from this one's."""
    lines = [
        f"import os; os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{cores}])",
        "import time, numpy as np, stabkit; from stabkit.catalog.synthetic import planted",
        program,
        "peak = open('/proc/self/status').read().split('VmHWM:')[1].split()[0]",
        "print(time.process_time(), int(peak) / 1024)",
    ]
    environment["PYTHONDONTWRITEBYTECODE"] = ""  # an installed package has its bytecode
    said = subprocess.check_output(
        [sys.executable, "-c", "\n".join(lines)], env=os.environ | environment
    )
    return dict(zip(("cpu_seconds", "peak_mb"), map(float, said.split()), strict=True))


def start() -> None:
    """A whole `stabkit run` of next to no work, beside importing scikit-learn's forest."""
    run = ["-m", "stabkit", "run", _real_data(["alon"])[0].name, "--no-cache"]
    commands = {
        "stabkit run": [*run, "--trees", "1", "--splits", "2"],
        "import sklearn.ensemble": ["-c", "import sklearn.ensemble"],
    }
    rows = [(name, min(_seconds(words) for _ in range(4))) for name, words in commands.items()]
    publish("speed-start", pd.DataFrame(rows, columns=["command", "seconds"]), 2)


def _seconds(words: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, *words], check=True, capture_output=True)
    return time.perf_counter() - began


PARTS = {
    part.__name__: part
    for part in (
        first,
        start,
        trees,
        cycles,
        cores,
        genotypes,
        whole,
        large,
        largest,
        stability,
        scale,
        memory,
    )
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
