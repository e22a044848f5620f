"""How large a job may be. Each check runs before the memory is asked for."""

from pathlib import Path

from stabkit._base.errors import StabkitError

MAX_CELLS = 4_000_000_000  # stored values; eight times a 1,000 x 500,000 methylation study
MAX_FEATURES = 50_000_000  # a sparse matrix stores few values, but every feature has a score
# Far past any use, so that a slip of the finger is refused and does not run for days.
MAX_TREES = 1_000_000
MAX_SPLITS = 100_000
MAX_SIZES = 1_000
MAX_JOBS = 4_096
MAX_PANEL = 500  # features in a signature

_TRIVIAL_BYTES = 1 << 20  # not worth asking the system about
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_memory() -> int:
    """Bytes that can be had without swapping, within a container's allowance if there is one."""
    import psutil

    free = psutil.virtual_memory().available
    for limit in _CONTAINER_LIMITS:
        try:
            allowance = int(Path(limit).read_text())
        except (OSError, ValueError):  # no such control group, or its limit is "max"
            continue
        free = min(free, allowance - psutil.Process().memory_info().rss)
    return max(free, 0)


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse `what` if it needs more memory than is free."""
    if n_bytes > _TRIVIAL_BYTES and n_bytes > (free := available_memory()):
        raise StabkitError(
            f"{what} needs about {_size(n_bytes)} of memory and {_size(free)} is free; {remedy}"
        )


def require_shape(rows: int, columns: int, what: str, stored: int | None = None) -> None:
    """Refuse a matrix past the limits. `stored` counts the non-zero values of a sparse one."""
    shape = f"{what} is {rows:,} x {columns:,}"
    if (rows * columns if stored is None else stored) > MAX_CELLS:
        raise StabkitError(f"{shape}, past the limit of {MAX_CELLS:,} cells; keep fewer features")
    if columns > MAX_FEATURES:
        raise StabkitError(f"{shape}, past the limit of {MAX_FEATURES:,} features; keep fewer")


def require_table(rows: int, columns: int, what: str) -> None:
    """Refuse to read a dense table that is past the limits, or that memory cannot hold twice."""
    require_shape(rows, columns, what)
    require_memory(
        2 * 8 * rows * columns,
        f"reading {what} ({rows:,} x {columns:,})",
        "keep fewer features or use a larger machine",
    )


def _size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:,.0f} MB"
