"""Put a report into a folder that may hold an older report, and files of the user's own."""

import hashlib
import json
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from stabkit.errors import StabkitError
from stabkit.files import require_folder

MANIFEST = "manifest.json"


def digest(content: bytes) -> str:
    """How the manifest identifies a file's content."""
    return hashlib.sha256(content).hexdigest()


def listed_files(folder: Path) -> dict[str, str]:
    """The files that the report in `folder` wrote, with their digests."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        listed = dict(manifest["files"]) if "stabkit" in manifest["versions"] else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}
    inside = folder.resolve()
    return {n: d for n, d in listed.items() if (folder / n).resolve().is_relative_to(inside)}


def foreign(folder: Path, names: Iterable[str]) -> list[str]:
    """Those of `names` that are taken in `folder` by something that no report wrote."""
    ours = listed_files(folder)
    known = {*ours, MANIFEST} if ours else set()
    return [name for name in names if name not in known and (folder / name).exists()]


def require_room(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder in which writing `names` would destroy something of the user's."""
    require_folder(folder)
    for name in foreign(folder, names):
        raise StabkitError(
            f"{folder / name} is not from a stabkit report, and would be overwritten; "
            "move it or choose another --out"
        )


def publish(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write all of `contents` or, if the disk fills, none. Then remove the old report's rest."""
    require_room(folder, contents)
    old = listed_files(folder)
    for name in contents:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".staging-", dir=folder) as staging:
        staged = {name: Path(staging, str(number)) for number, name in enumerate(contents)}
        for name, path in staged.items():
            path.write_bytes(contents[name])
        # The manifest goes first, so that whatever follows is known to be ours.
        for name in sorted(staged, key=lambda name: name != MANIFEST):
            staged[name].replace(folder / name)
    for name in old.keys() - contents.keys():
        path = folder / name
        if path.is_file() and digest(path.read_bytes()) == old[name]:  # else the user edited it
            path.unlink()
