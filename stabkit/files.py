"""Where stabkit keeps things, and writes that leave either the old file or the whole new one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from platformdirs import user_cache_path

from stabkit.errors import StabkitError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def cache_folder() -> Path:
    """`STABKIT_CACHE`, else `data/` in a checkout, else the user's cache folder."""
    if chosen := os.environ.get("STABKIT_CACHE"):
        return Path(chosen).expanduser()
    checkout = Path(__file__).parent.parent
    if (checkout / "pyproject.toml").is_file() and (checkout / "data" / "README.md").is_file():
        return checkout / "data"
    return user_cache_path("stabkit")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


def require_folder(folder: Path) -> None:
    """Fail now, and not after a long run, if results could not be written to `folder`."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise StabkitError(f"--out {folder} cannot be a folder, as {existing} is a file")
    if not os.access(existing, os.W_OK):
        raise StabkitError(f"--out {folder} cannot be written, as {existing} is read-only")


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table atomically."""
    write_text(path, csv_text(table))


def csv_text(table: pd.DataFrame) -> str:
    """A table as CSV. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = table.rename(columns=_inert)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].astype(object).map(_inert)
    return str(safe.to_csv(index=False, lineterminator="\n", float_format="%.10g"))


def _inert(cell: object) -> object:
    runs = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if runs else cell
