"""Our curves beside ranger's under the same protocol: `python -m benchmarks.reference [CSV]`."""

import os
import sys
from pathlib import Path

import pandas as pd

import stabkit
from benchmarks.tables import publish

# ranger ran on other splits, and these are the differences that chance then allows.
TOLERANCES = {
    "accuracy": 0.05,
    "bcr": 0.06,
    "pooled_bcr": 0.06,
    "prediction_stability": 0.03,
    "selection_stability": 0.035,
}


def default_path() -> Path:
    """The reference lies beside the folder of data."""
    data = Path(os.environ.get("STABKIT_DATA") or Path(__file__).parents[2] / "shared" / "data")
    return data.parent / "reference" / "ranger-curves.csv"


def differences(data: stabkit.Dataset, rows: pd.DataFrame) -> pd.DataFrame:
    """Ours less ranger's, for the reference's `rows` of one data set."""
    sizes = rows.groupby("method", sort=False)["trees"].agg(list).to_dict()
    ours = stabkit.run(data, list(sizes), sizes, int(rows["splits"].max())).curves(25)
    ours, theirs = (t.set_index(["method", "trees"])[list(TOLERANCES)] for t in (ours, rows))
    gaps = ours - theirs
    return gaps.assign(agrees=(gaps.abs() <= pd.Series(TOLERANCES)).all(axis=1))


def main(path: Path) -> int:
    if not path.is_file():
        sys.exit(f"there is no reference at {path}; give its path")
    groups = pd.read_csv(path).groupby("dataset", sort=False)
    gaps = {name: differences(stabkit.load(str(name)), rows) for name, rows in groups}
    table = pd.concat(gaps, names=["dataset"]).reset_index()
    publish("reference", table)
    print(f"{table['agrees'].sum()} of {len(table)} rows agree within {TOLERANCES}")
    return 0 if table["agrees"].all() else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else default_path()))
