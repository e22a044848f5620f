"""Ctrl-C reaches only the main thread. This passes it on to the threads that work for it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_thread = threading.local()


class Abandoned(Exception):
    """Nobody waits for this thread's result any more."""


@contextmanager
def until(abandoned: threading.Event | None) -> Iterator[None]:
    """Within the block, `check` fails once `abandoned` is set."""
    _thread.abandoned = abandoned
    try:
        yield
    finally:
        _thread.abandoned = None


def check() -> None:
    """Long work calls this a few times a second."""
    if (abandoned := getattr(_thread, "abandoned", None)) and abandoned.is_set():
        raise Abandoned
