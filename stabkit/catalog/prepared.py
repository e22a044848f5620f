"""Prepared copies of catalog data in the cache, since parsing an R file takes seconds."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from stabkit._base.files import cache_folder, replacing
from stabkit.dataset import Dataset

_RECIPE_VERSION = 1  # raise it when a recipe's result changes


def cached(name: str, prepare: Callable[[], Dataset]) -> Dataset:
    """The cached copy of a data set. One that is absent or damaged is prepared again."""
    path = cache_folder() / "prepared" / f"{name}-{_RECIPE_VERSION}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):
        return _open(path)
    data = prepare()
    with suppress(OSError):  # a full or read-only cache only costs time
        _save(data, path)
    return data


def _save(data: Dataset, path: Path) -> None:
    fields = {
        "name": data.name,
        "y": data.y.tolist(),
        "feature_names": data.feature_names,
        "sample_ids": data.sample_ids,
        "categorical": list(data.categories),
        "notes": data.notes,
    }
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, X=data.X, fields=np.frombuffer(json.dumps(fields).encode(), np.uint8))


def _open(path: Path) -> Dataset:
    with path.open("rb") as file, np.load(file) as saved:
        return Dataset(saved["X"], **json.loads(saved["fields"].tobytes()))
