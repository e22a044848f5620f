"""Make a report: run a plan's notebooks, bind their pages, and only then touch the folder."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

from stabkit._base import files
from stabkit.report import execute, layout, manifest, site
from stabkit.report.plan import FRONT, Plan

_PACKAGE = Path(__file__).parent.parent
_FILE_PARAMETERS = ("dataset", "labels", "annotation")


def build(plan: Plan, out: Path, cache: bool = True, inputs: Iterable[object] = ()) -> Path:
    """Write the report into the folder `out`, and return the path of its first page."""
    front = f"{FRONT}.html"
    old = files.listed_files(out / files.MANIFEST)
    names = [front, files.MANIFEST, *(f"{c.name}.html" for c in plan.chapters), *old]
    folder = files.Output(out, names, inputs)
    circumstances = _circumstances(plan) if cache else None
    pages = []
    for number, chapter in enumerate(plan.chapters, start=1):
        step = f"[{number}/{len(plan.chapters)}] {chapter.notebook} {chapter.subject}"
        print(step.strip(), file=sys.stderr, flush=True)
        run = execute.run_once(chapter, circumstances) if circumstances else execute.run(chapter)
        pages.append(layout.lay_out(chapter, run, number))
    has_readme = (out / "README.md").exists() and "README.md" not in folder.written()
    summary = "summary.md" if has_readme else "README.md"
    contents = {name: text.encode() for name, text in site.render(plan, pages, summary).items()}
    folder.write(contents | {files.MANIFEST: manifest.render(plan, pages, contents)}, obsolete=old)
    return out / front


def _circumstances(plan: Plan) -> str:
    """All that a chapter depends on besides its notebook and parameters: code, and data."""
    named = (chapter.parameters.get(name) for chapter in plan.chapters for name in _FILE_PARAMETERS)
    own = {Path(name).expanduser() for name in named if isinstance(name, str)}
    contents = [files.digest(path) for path in sorted({*_PACKAGE.rglob("*.py"), *own})]
    # Catalog data are fixed by their checksums. What can vary is which of them were to be had.
    return json.dumps([manifest.versions(), plan.left_out, contents])
