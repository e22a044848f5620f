"""The fits of the published study, kept in the package so that nobody has to repeat them.

A row holds one fit's predictions and diagnostics, and none of the data. It is found by the key
of its task alone, so other data, rows, settings, seeds or versions of a model never match it.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from stabkit._base.files import replacing

FOLDER = Path(__file__).with_name("results")

Arrays = dict[str, np.ndarray]


@cache
def results() -> dict[str, Arrays]:
    """Every published result, by its key."""
    return {
        key: row for path in sorted(FOLDER.glob("*.parquet")) for key, row in read(path).items()
    }


def read(path: Path) -> dict[str, Arrays]:
    """The results of one part of the study."""
    rows = pd.read_parquet(path).to_dict("index")
    return {
        key: {name: value for name, value in row.items() if isinstance(value, np.ndarray)}
        for key, row in rows.items()
    }


def write(path: Path, found: Mapping[str, Arrays]) -> None:
    """Keep `found` as one part of the study."""
    table = pd.DataFrame(list(found.values()), index=pd.Index(found, name="key"), dtype=object)
    with replacing(path) as scratch:
        table.to_parquet(scratch, compression="zstd", compression_level=19)
