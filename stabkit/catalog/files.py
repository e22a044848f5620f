"""Published files: from STABKIT_DATA, else the cache, else a pinned URL; always by checksum."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from stabkit._base.errors import StabkitError
from stabkit._base.files import cache_folder, replacing
from stabkit.options import flag

_TIMEOUTS = (4, 30)  # seconds to connect, and to wait for the next bytes


class Unavailable(StabkitError):
    """A data set that can be neither found nor fetched."""


class RemoteFile(NamedTuple):
    """A file's place under STABKIT_DATA or the cache, its URL, and its sha256."""

    path: str
    url: str
    known_hash: str


def on_github(path: str, repository: str, commit: str, source: str, sha256: str) -> RemoteFile:
    """A file pinned to one commit of a public repository."""
    url = f"https://raw.githubusercontent.com/{repository}/{commit}/{source}"
    return RemoteFile(path, url, sha256)


def find(remote: RemoteFile) -> Path | None:
    """An intact copy on this machine, if there is one."""
    return next((path for path in _places(remote) if _is_intact(path, remote)), None)


def locate(remote: RemoteFile) -> Path:
    """An intact copy, downloaded if need be."""
    if found := find(remote):
        return found
    if flag("STABKIT_OFFLINE", os.environ.get("STABKIT_OFFLINE") or False):
        raise _unavailable(remote, "STABKIT_OFFLINE forbids downloads")
    return _download(remote)


def _places(remote: RemoteFile) -> list[Path]:
    shared = os.environ.get("STABKIT_DATA")
    folders = [Path(shared).expanduser(), cache_folder()] if shared else [cache_folder()]
    return [folder / remote.path for folder in folders]


def _is_intact(path: Path, remote: RemoteFile) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return digest == remote.known_hash.removeprefix("sha256:")


def _download(remote: RemoteFile) -> Path:
    import pooch
    from requests import HTTPError, RequestException

    target = cache_folder() / remote.path
    with replacing(target) as scratch:
        try:
            pooch.HTTPDownloader(timeout=_TIMEOUTS, chunk_size=1 << 16)(remote.url, scratch, None)
        except HTTPError as error:
            raise _unavailable(remote, f"the download was refused: {error}") from error
        except RequestException as error:
            raise _unavailable(remote, f"the download failed: {type(error).__name__}") from error
        if not _is_intact(scratch, remote):
            raise _unavailable(remote, "the download has the wrong sha256 and was discarded")
    return target


def _unavailable(remote: RemoteFile, reason: str) -> Unavailable:
    damaged = next((path for path in _places(remote) if path.is_file()), None)
    state = f"{damaged} has the wrong sha256" if damaged else f"{remote.path} is not here"
    return Unavailable(
        f"{state}, and {reason}; run `stabkit fetch` when online, or save {remote.url} "
        f"as {remote.path} in the folder that STABKIT_DATA names"
    )
