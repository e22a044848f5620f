"""Where a benchmark's tables go."""

from pathlib import Path

import pandas as pd

from stabkit._base.files import write_csv

FOLDER = Path(__file__).parent / "results"


def publish(name: str, table: pd.DataFrame, digits: int = 3) -> None:
    """Print a table, and keep it as results/`name`.csv."""
    write_csv(FOLDER / f"{name}.csv", table.round(digits))
    print(f"\n{name}\n{table.round(digits).to_string(index=False)}", flush=True)
