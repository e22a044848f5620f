"""Finished selections and fits, kept so that a long study resumes and its tables share them."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from stabkit.files import cache_folder, replacing

VERSION = 1  # raise it whenever the same settings and seed would give another result

# A zip file checks its own bytes, and reports damage in any of these ways.
_DAMAGE = (OSError, ValueError, KeyError, EOFError, RuntimeError, TypeError, BadZipFile)

Arrays = dict[str, np.ndarray]


class Store:
    """Named arrays by key: in memory, and with `on_disk` in the cache folder too."""

    def __init__(self, on_disk: bool) -> None:
        self.folder = cache_folder() / "challenge" if on_disk else None
        self.memory: dict[str, Arrays] = {}

    def remember(self, parts: tuple[Any, ...], compute: Callable[[], Arrays]) -> Arrays:
        """What `compute` returns. `parts` are all that it depends on: arrays, or plain values."""
        words = [part.tolist() if isinstance(part, np.ndarray) else part for part in parts]
        key = hashlib.sha256(repr((VERSION, words)).encode()).hexdigest()[:32]
        if key not in self.memory:
            path = self.folder and self.folder / f"{key}.npz"
            self.memory[key] = _read_or_compute(path, compute) if path else compute()
        return self.memory[key]


def _read_or_compute(path: Path, compute: Callable[[], Arrays]) -> Arrays:
    with suppress(*_DAMAGE), path.open("rb") as file, np.load(file) as saved:
        return {name: saved[name] for name in saved["names"].tolist()}
    arrays = compute()
    # A full or read-only cache only costs time.
    with suppress(OSError), replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, names=list(arrays), **arrays)
    return arrays
