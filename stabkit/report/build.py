"""Make a report: run a plan's notebooks, bind their pages, and only then touch the folder."""

import hashlib
import json
import os
import sys
from pathlib import Path

from stabkit.report import execute, folder, layout, manifest, site
from stabkit.report.plan import FRONT, Plan

_PACKAGE = Path(__file__).parent.parent
_FILE_PARAMETERS = ("dataset", "labels", "annotation")


def build(plan: Plan, out: Path, cache: bool = True) -> Path:
    """Write the report into the folder `out`, and return the path of its first page."""
    front = f"{FRONT}.html"
    folder.require_room(out, [front, folder.MANIFEST, *(f"{c.name}.html" for c in plan.chapters)])
    circumstances = _circumstances(plan) if cache else None
    pages = []
    for number, chapter in enumerate(plan.chapters, start=1):
        step = f"[{number}/{len(plan.chapters)}] {chapter.notebook} {chapter.subject}"
        print(step.strip(), file=sys.stderr, flush=True)
        run = execute.run_once(chapter, circumstances) if circumstances else execute.run(chapter)
        pages.append(layout.lay_out(chapter, run, number))
    summary = "summary.md" if folder.foreign(out, ["README.md"]) else "README.md"
    contents = {name: text.encode() for name, text in site.render(plan, pages, summary).items()}
    folder.publish(out, contents | {folder.MANIFEST: manifest.render(plan, pages, contents)})
    return out / front


def _circumstances(plan: Plan) -> str:
    """All that a chapter depends on besides its notebook and parameters: code, and data."""
    named = (chapter.parameters.get(name) for chapter in plan.chapters for name in _FILE_PARAMETERS)
    own = {Path(name).expanduser() for name in named if isinstance(name, str)}
    contents = [_content(path) for path in sorted({*_PACKAGE.rglob("*.py"), *own})]
    # Catalog data are fixed by their checksums. What can vary is which of them were to be had.
    return json.dumps([manifest.versions(), plan.left_out, contents])


def _content(path: Path) -> str | None:
    if not (os.access(path, os.R_OK) and path.is_file()):
        return None  # a catalog name, or a mistake that the notebook will name
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
