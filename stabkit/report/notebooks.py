"""The notebooks that ship with the package."""

import ast
from pathlib import Path
from typing import Any

from stabkit._base import files

_PACKAGE = Path(__file__).parent.parent


def folder() -> Path:
    """Where the notebooks are: inside an installed package, or beside it in a checkout."""
    installed = _PACKAGE / "notebooks"
    return installed if installed.is_dir() else _PACKAGE.parent / "notebooks"


def path(name: str) -> Path:
    """The file of the notebook called `name`, such as "01_convergence"."""
    return folder() / f"{name}.ipynb"


def read(name: str) -> Any:
    """The notebook called `name`."""
    import nbformat

    return nbformat.read(path(name), as_version=4)


def defaults(name: str) -> dict[str, Any]:
    """The parameters that a notebook takes, with their default values."""
    cell = next(cell for cell in read(name).cells if "parameters" in tags(cell))
    return {
        ast.unparse(line.targets[0]): ast.literal_eval(line.value)
        for line in ast.parse(cell.source).body
        if isinstance(line, ast.Assign)
    }


def tags(cell: Any) -> list[str]:
    """A cell's tags, of which it may have none."""
    return cell.metadata.get("tags", [])


def copy(destination: Path) -> list[Path]:
    """Copy the notebooks to a folder. Return the user's own versions there, which are kept."""
    kept = []
    for source in sorted(folder().glob("*.ipynb")):
        target, text = destination / source.name, source.read_text(encoding="utf-8")
        if not target.exists():
            files.write_text(target, text)
        elif target.read_bytes() != text.encode():
            kept.append(target)
    return kept
