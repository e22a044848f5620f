"""Finished selections and fits, kept so that a long study resumes and its tables share them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stabkit._base.cache import Cache, digest
from stabkit._base.files import cache_folder

VERSION = 1  # raise it whenever the same settings and seed would give another result

Arrays = dict[str, np.ndarray]


class Store:
    """Named arrays by key: in memory, and with `on_disk` in the cache folder too."""

    def __init__(self, on_disk: bool) -> None:
        self.disk = Cache(cache_folder() / "challenge") if on_disk else None
        self.memory: dict[str, Arrays] = {}

    def remember(self, parts: tuple[Any, ...], compute: Callable[[], Arrays]) -> Arrays:
        """What `compute` returns. `parts` are all that it depends on, as `digest` takes them."""
        key = digest(VERSION, *parts)
        if key in self.memory:
            return self.memory[key]
        if self.disk and (saved := self.disk.get(key)):
            arrays = dict(zip(saved[0].tolist(), saved[1:], strict=True))
        else:
            arrays = compute()
            if self.disk:
                self.disk.put(key, [np.array(list(arrays)), *arrays.values()])
        return self.memory.setdefault(key, arrays)
