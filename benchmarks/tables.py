"""Where a benchmark's tables go."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from stabkit._base.files import cache_folder, replacing, write_csv

FOLDER = Path(__file__).parent / "results"


def remembered(name: str, work: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Some arrays, worked out once and then kept in the cache folder."""
    path = cache_folder() / f"{name}.npz"
    if not path.exists():
        arrays = work()
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, **arrays)
    with np.load(path) as saved:
        return dict(saved)


def publish(name: str, table: pd.DataFrame, digits: int = 3) -> None:
    """Print a table, and keep it as results/`name`.csv."""
    write_csv(FOLDER / f"{name}.csv", table.round(digits))
    print(f"\n{name}\n{table.round(digits).to_string(index=False)}", flush=True)
