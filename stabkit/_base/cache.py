"""Finished splits on disk, one file each, named by all that went into them."""

import hashlib
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from stabkit._base.errors import warn
from stabkit._base.files import replacing


def digest(*parts: object) -> str:
    """A hash of arrays of numbers, and of values that their `repr` describes in full."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            content = np.asarray(part, "<f8" if part.dtype.kind == "f" else "<i8").tobytes()
        else:
            content = repr(part).encode()
        hashed.update(len(content).to_bytes(8, "little") + content)
    return hashed.hexdigest()


class Cache:
    """A file is a checksum and then arrays in .npy form. Equal names mean equal content, so runs
    can share a folder without locks."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._writable = folder, True

    def get(self, key: str) -> list[np.ndarray] | None:
        """The arrays under `key`, or None if they are absent or damaged."""
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        if content[:32] != _checksum(key, content[32:]):
            return None
        body, arrays = io.BytesIO(content[32:]), []
        while body.tell() < len(content) - 32:
            arrays.append(np.lib.format.read_array(body, allow_pickle=False))
        return arrays

    def put(self, key: str, arrays: Sequence[np.ndarray]) -> None:
        """Store `arrays`. A full or read-only disk costs a warning, and the run goes on."""
        if not self._writable:
            return
        body = io.BytesIO()
        for array in arrays:
            np.lib.format.write_array(body, array, allow_pickle=False)
        try:
            with replacing(self._path(key)) as scratch:
                scratch.write_bytes(_checksum(key, body.getvalue()) + body.getvalue())
        except OSError as error:
            self._writable = False
            message = f"no more splits are cached in {self._folder}: {error.strerror}"
            warn(f"{message}; free some space or set STABKIT_CACHE")

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / key[2:]


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).digest()
