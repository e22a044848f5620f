"""Fewer sweeps of Python's garbage collector, while much is imported or made that will last."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 100_000  # between sweeps; with Python's 700 they are a tenth of a small verdict


@contextmanager
def seldom_swept() -> Iterator[None]:
    """The caller's own setting comes back afterwards. It also serves as a decorator."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and max(before[0], _YOUNG_OBJECTS))  # 0 turns sweeping off
    try:
        yield
    finally:
        gc.set_threshold(*before)
