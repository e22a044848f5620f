"""Users hold copies of the released notebooks, so those must go on running.

The copies here have the released cells without their outputs. `numbers.json` has the figures that
the release printed in their tables, for the notebooks whose method has not changed since.
"""

import json
import re
from pathlib import Path

import papermill
import pytest

FOLDER = Path(__file__).parent
CURVES = {"methods": "forest,bagging-stumps", "trees": "1,10", "splits": 3, "reference_splits": 2}
EARLY = {"dataset": "wdbc", "trees": "10,50", "expected_trees": "1,20", "splits": 3, "top": 5}
TINY = {
    "01_convergence": CURVES,
    "02_across_datasets": CURVES,
    "03_early_stability": EARLY | {"repeats": 2},
    "04_forecast": EARLY | {"pilot": 20, "expected_pilot": 10},
    "05_your_data": {"dataset": "wdbc", "top": 5, "pilot": 10, "splits": 2, "shuffles": 19},
    "06_worked_example": {"genes": 40, "splits": 2, "shuffles": 19, "top": 5},
    "07_challenge": {"features": "sel", "models": "forest,l1-logistic"},
    "08_bayesian_network": {"models": "bayes-net"},
    "09_tuning": {"depths": "1,2", "iterations": "5,10", "folds": 2},
    "10_honest_errors": {"features": "sel", "models": "forest", "folds": 2, "shuffles": 2},
    "11_challenge_stability": {"features": "sel", "models": "forest", "splits": 2},
}
NUMBERS = json.loads((FOLDER / "numbers.json").read_text())


def execute(name, folder):
    given = {"parameters": TINY[name], "cwd": folder, "progress_bar": False}
    return papermill.execute_notebook(FOLDER / f"{name}.ipynb", None, **given)


def displays(cells):
    return [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]


def table_numbers(notebook):
    """The decimal numbers of each table that nbval compared. Claims are judgements, not numbers."""
    cells = [c for c in notebook.cells if not re.search(r"NBVAL_IGNORE|page\.claims", c.source)]
    tables = [
        each["text/plain"] for each in displays(cells) if "<table" in each.get("text/html", "")
    ]
    return [" ".join(re.findall(r"-?\d+\.\d+", table)) for table in tables]


@pytest.mark.parametrize("name", TINY)
def test_a_released_notebook_runs_and_keeps_its_numbers(name, tmp_path):
    notebook = execute(name, tmp_path)
    assert any("image/png" in shown for shown in displays(notebook.cells))
    if name in NUMBERS:
        assert table_numbers(notebook) == NUMBERS[name]
