"""Ctrl-C reaches only the main thread. This passes it on to the threads that work for it."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_GRACE_SECONDS = 1.2
_thread = threading.local()
said = threading.Event()  # that the command was interrupted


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


def end_soon_after_ctrl_c(message: str, status: int) -> None:
    """End the process if it outlives a Ctrl-C, as inside the compiler or a library's long call.

    Every file is written atomically, so nothing is left half done.
    """
    listener, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.fileno())

    def watch() -> None:
        with listener, bell:
            while listener.recv(1)[0] != signal.SIGINT:
                pass
            time.sleep(_GRACE_SECONDS)
            if not said.is_set():
                print(message, file=sys.stderr, flush=True)
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
            os._exit(status)

    threading.Thread(target=watch, daemon=True).start()
