"""stabkit beside its peers: `python -m benchmarks.speed [PART ...]`, with the names in PARTS."""

import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import pandas as pd

import stabkit
from benchmarks.tables import publish
from benchmarks.timing import PEERS, installed, microseconds
from stabkit import catalog, paul, run
from stabkit.catalog.synthetic import planted
from stabkit.learners import METHODS

SECONDS = 0.5
USUAL, LARGE = ((100, 7_000), (500, 2_000)), ((100, 70_000), (5_000, 2_000))
NEAR_ENOUGH = 0.02  # of the Kuncheva index; about the error of its difference over 200 splits


def race(
    data: stabkit.Dataset,
    cores: int,
    peers: Sequence[str],
    methods: Sequence[str] = METHODS,
    seconds: float = SECONDS,
) -> pd.DataFrame:
    """Microseconds a tree by method, and how many times faster stabkit is than the fastest peer."""
    peers = [name for name in peers if installed(name) and (cores == 1 or name != "randomForest")]
    names = ["stabkit", *peers]
    times = {name: microseconds(name, data, methods, cores, seconds) for name in names}
    table = pd.DataFrame(times, index=pd.Index(methods, name="method"))
    return table.assign(ratio=table[peers].min(axis=1) / table["stabkit"]).reset_index()


def _real_data(names: Sequence[str]) -> list[stabkit.Dataset]:
    for name in names:
        if not catalog.available(name):
            print(f"SKIPPED {name}: run `stabkit fetch {name}`")
    return [stabkit.load(name) for name in names if catalog.available(name)] or [planted()]


def trees() -> None:
    table = pd.concat(
        race(data, cores, PEERS).assign(dataset=data.name, cores=cores)
        for data in _real_data(paul.DATASETS)
        for cores in (1, 2)
    ).set_index(["dataset", "method", "cores"])
    publish("speed-trees", table.reset_index(), 2)


def cores() -> None:
    """Two threads over one, beside the most that the machine gives: two separate processes."""
    rows = []
    for data, method in product(_real_data(paul.DATASETS), METHODS):
        timed = partial(microseconds, "stabkit", data, [method], seconds=4 * SECONDS)
        one, two = (timed(threads)[method] for threads in (1, 2))
        with ThreadPoolExecutor(2) as pool:
            apart = sum(one / times[method] for times in pool.map(timed, (1, 1)))
        rows.append((data.name, method, one, two, one / two, apart))
    columns = ["dataset", "method", "one_core", "two_cores", "ratio", "ratio_of_processes"]
    publish("speed-cores", pd.DataFrame(rows, columns=columns), 2)


def stability() -> None:
    """The time to a list as stable as that of 10,000 trees by permutation importance."""
    rows = []
    for data in _real_data([name for name in paul.DATASETS if name != "arrhythmia"]):
        plans = {"permutation,gini": paul.TREES, "expected,expected-oob": paul.EXPECTED_TREES}
        studies = [run(data, "forest", trees, importance=names) for names, trees in plans.items()]
        curves = pd.concat(study.curves() for study in studies).set_index(["importance", "trees"])
        goal, expected = (
            curves["selection_stability"][key] for key in [("permutation", 10_000), "expected"]
        )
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
    # Linux's own figure, since `ru_maxrss` would start from this process's peak.
    program = (
        "import sys, stabkit; from stabkit.catalog.synthetic import planted\n"
        "n, p, trees = map(int, sys.argv[1:])\n"
        "stabkit.run(planted(n, p), trees=trees, splits=2, jobs=2, cache=False)\n"
        "print(int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1024)"
    )
    rows = []
    for n, p in LARGE:
        for size in (10, 1000):
            peak = subprocess.check_output([sys.executable, "-c", program, *map(str, (n, p, size))])
            rows.append((n, p, size, float(peak), 1024 + 4 * 8 * n * p / 2**20))
    columns = ["samples", "features", "trees", "peak_mb", "allowed_mb"]
    publish("speed-memory", pd.DataFrame(rows, columns=columns), 0)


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


PARTS = {part.__name__: part for part in (start, trees, cores, stability, scale, memory)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
