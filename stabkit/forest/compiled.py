"""How the kernel is compiled. There is no fast-math, so every processor grows the same trees."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

njit: Any = numba.njit  # its own annotations leave out the options below

# Steps allocate nothing, which lets numba drop the atomic reference counts of their arguments.
_BARE: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def step(function: Callable[..., Any]) -> Any:
    """Compile a function that only other compiled code calls, into the body of its caller."""
    return njit(forceinline=True, no_cpython_wrapper=True, **_BARE)(function)


def routine(function: Callable[..., Any]) -> Any:
    """As `step`, for one that is long or has several callers, and so is compiled once."""
    return njit(no_cpython_wrapper=True, **_BARE)(function)


def entry(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It frees the GIL and is cached for each processor."""
    # numba checks only the function's own file for changes, so the others go into its name.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    function.__qualname__ += "_" + hashlib.sha256(sources).hexdigest()[:8]
    try:
        return njit(nogil=True, cache=True, **_BARE)(function)
    except RuntimeError:  # numba found no folder that it can write to
        _say_uncached()
        return njit(nogil=True, **_BARE)(function)


@cache
def _say_uncached() -> None:
    logging.getLogger("stabkit").warning(
        "No folder is writable for the compiled forest, so each run compiles it again. "
        "To keep it, set NUMBA_CACHE_DIR to a folder that you can write to."
    )
