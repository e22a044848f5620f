"""Run notebooks with their default parameters and store the outputs that nbval compares with."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from stabkit.notebook import LIVE, WIDGET

KEPT = ("tags", "stabkit", "jupyter")  # of a cell's metadata; the rest varies with the run
MOST_HTML = 200_000  # a longer table is stored as its first rows in text, until the cell is run
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, kernel_name="python3", timeout=600, coalesce_streams=True).execute()
    notebook.metadata = nbformat.from_dict(METADATA)
    for number, cell in enumerate(notebook.cells, start=1):
        cell.id = f"cell-{number}"
        cell.metadata = {key: cell.metadata[key] for key in KEPT if cell.metadata.get(key)}
        for output in cell.get("outputs", []):
            if WIDGET in output.get("data", {}):
                output.data = {"text/plain": LIVE}
            if len(output.get("data", {}).get("text/html", "")) > MOST_HTML:
                del output.data["text/html"]
    nbformat.write(notebook, path)
    print(f"{path}: {path.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        refresh(Path(name))
