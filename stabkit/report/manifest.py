"""The record of how a report was made: versions, seeds, data hashes, times and files."""

import hashlib
import json
import os
import platform
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata

from stabkit import __version__
from stabkit.report.layout import Page
from stabkit.report.plan import Plan

_LIBRARIES = (
    *("numpy", "pandas", "scipy", "scikit-learn", "numba"),
    *("lightgbm", "jax", "blackjax", "matplotlib", "papermill"),
)


def versions() -> dict[str, str]:
    """Python, stabkit and those installed libraries that can change a result or a figure."""
    found = {"stabkit": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def render(plan: Plan, pages: Sequence[Page], contents: Mapping[str, bytes]) -> bytes:
    """The manifest, as JSON."""
    manifest = {
        "preset": plan.preset,
        "built": datetime.now(UTC).isoformat(timespec="seconds"),
        "machine": {
            "system": platform.system(),
            "kind": platform.machine(),
            "cores": os.cpu_count(),
        },
        "versions": versions(),
        "data": {d["name"]: d["fingerprint"] for page in pages for d in page.all("dataset")},
        "left_out": list(plan.left_out),
        "chapters": [
            {
                "name": page.chapter.name,
                "notebook": page.chapter.notebook,
                "parameters": page.run.parameters,
                "seconds": page.run.seconds,
            }
            for page in pages
        ],
        "files": {name: hashlib.sha256(contents[name]).hexdigest() for name in sorted(contents)},
    }
    return json.dumps(manifest, indent=1).encode() + b"\n"
