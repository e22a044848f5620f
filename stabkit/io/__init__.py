"""Researchers' own files."""

from pathlib import Path
from typing import Any

import pandas as pd

from stabkit import catalog
from stabkit.dataset import Dataset


def read(path: Any, label: str | None = None) -> Dataset:
    """Read a plain CSV file with samples in rows."""
    table = pd.read_csv(path)
    X = table.drop(columns=label)
    return Dataset(X, table[label], name=Path(path).stem).without_constants()


def open_data(dataset: Any, label: str | None = None, **options: Any) -> Dataset:
    """A catalog data set or a file."""
    data = catalog.load(dataset) if dataset in catalog.NAMES else read(dataset, label)
    return data.set_aside(options.get("aside"))
