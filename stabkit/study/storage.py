"""A study on disk: a NumPy .npz archive with a JSON header and no pickle. See docs/reference.md."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from stabkit.errors import StabkitError
from stabkit.files import replacing
from stabkit.study.record import Record, Tested

FORMAT = "stabkit study"
FORMAT_VERSION = 1
_RECORD_ARRAYS = ("predictions", "rankings", "chosen", "scores")


def write(path: Path, facts: dict[str, Any], tested: Tested, records: dict[str, Record]) -> None:
    """Write atomically. The same study gives the same bytes."""
    methods = [
        {"name": name, "sizes": record.sizes, "importances": record.importances}
        for name, record in records.items()
    ]
    header = {"format": FORMAT, "version": FORMAT_VERSION, "methods": methods, **facts}
    arrays: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    arrays |= {f"test_{name}": array for name, array in tested._asdict().items()}
    for number, record in enumerate(records.values()):
        arrays |= {f"method{number}_{name}": getattr(record, name) for name in _RECORD_ARRAYS}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **arrays)


def read(path: Path) -> tuple[dict[str, Any], Tested, dict[str, Record]]:
    """The arguments of `write`, from a file of this or an earlier format version."""
    if not path.is_file():
        raise StabkitError(f"there is no saved study at {path}")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            if header.pop("format") != FORMAT:
                raise KeyError("format")
            if (version := header.pop("version")) > FORMAT_VERSION:
                raise StabkitError(
                    f"{path} has format version {version}; upgrade stabkit to open it"
                )
            tested = Tested(*(archive[f"test_{name}"] for name in Tested._fields))
            records = {
                method["name"]: Record(
                    tuple(method["sizes"]),
                    tuple(method["importances"]),
                    *(archive[f"method{number}_{name}"] for name in _RECORD_ARRAYS),
                )
                for number, method in enumerate(header.pop("methods"))
            }
    except StabkitError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        ValueError,
        EOFError,
        OSError,
        RuntimeError,
    ) as error:
        raise StabkitError(f"{path} is damaged, or is not a saved study: {error}") from error
    return header, tested, records
