"""Time and memory to read a CSV file, as ratios to `pandas.read_csv` in the same run.

    python benchmarks/reading.py                 200 x 50,000, and ten times as many samples
    python benchmarks/reading.py --samples 1000 --features 500000 --no-pandas

Each reading has a process of its own, so that its peak memory is its own. Times are CPU seconds.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from stabkit import read

_DISTINCT_ROWS = 20  # repeated, since writing floats takes longer than reading them


def write_study(path: Path, samples: int, features: int, samples_in: str) -> None:
    """Synthetic values with four decimals, and a column or row of labels."""
    ids = [f"S{sample}" for sample in range(samples)]
    genes = [f"G{gene}" for gene in range(features)]
    labels = [("case", "control")[sample % 2] for sample in range(samples)]
    in_rows = samples_in == "rows"
    values = np.random.default_rng(0).normal(8, 2, (_DISTINCT_ROWS, len(genes if in_rows else ids)))
    rows = [",".join(map(str, row)) for row in values.round(4).tolist()]
    with path.open("w") as file:
        print("id", *(["status", *genes] if in_rows else ids), sep=",", file=file)
        if not in_rows:
            print("status", *labels, sep=",", file=file)
        names = map(",".join, zip(ids, labels, strict=True)) if in_rows else genes
        for index, name in enumerate(names):
            print(name, rows[index % _DISTINCT_ROWS], sep=",", file=file)


def read_once(reader: str, path: Path, samples_in: str) -> tuple[float, float]:
    """CPU seconds, and the process's peak memory in MB."""
    start = time.process_time()
    if reader == "stabkit":
        read(path, "status")
    else:  # pandas is spared the row of labels, which would turn every column into text
        pd.read_csv(path, index_col=0, skiprows=[1] if samples_in == "columns" else None)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)


def measure(reader: str, path: Path, samples_in: str) -> tuple[float, float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(read_once, reader, path, samples_in).result()


def compare(samples: int, features: int, samples_in: str, with_pandas: bool) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.csv")
        write_study(path, samples, features, samples_in)
        seconds, memory = measure("stabkit", path, samples_in)
        peer = measure("pandas", path, samples_in) if with_pandas else (np.nan, np.nan)
    return {
        "shape": f"{samples:,} x {features:,}",
        "samples in": samples_in,
        "seconds": round(seconds, 1),
        "peak MB": round(memory),
        "time / pandas": round(seconds / peer[0], 2),
        "memory / pandas": round(memory / peer[1], 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--features", type=int, default=50_000)
    parser.add_argument("--no-pandas", action="store_true", help="for files too wide for pandas")
    arguments = parser.parse_args()
    results = [
        compare(samples, arguments.features, samples_in, not arguments.no_pandas)
        for samples_in in ("rows", "columns")
        for samples in arguments.samples
    ]
    print(pd.DataFrame(results).dropna(axis="columns").to_string(index=False))


if __name__ == "__main__":
    main()
