"""The notebooks as files, under plain papermill, and under nbval."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import stabkit
from stabkit.cli import main
from stabkit.report import notebooks

NAMES = sorted(path.stem for path in notebooks.folder().glob("*.ipynb"))
ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests" / "released"
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in (ROOT / "stabkit").rglob("*.py")
}
CODE = re.compile(r"```.*?```|`[^`]+`", re.DOTALL)
DOCUMENTED = [
    set(re.findall(r"\w+", " ".join(CODE.findall(page.read_text("utf-8")))))
    for page in (ROOT / "docs").glob("*.md")
]


def python(*words, **options):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path} | options.pop("env", {})
    command = [sys.executable, "-m", *map(str, words)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, **options)


def code_cells(name):
    return [cell for cell in notebooks.read(name).cells if cell.cell_type == "code"]


def names_used(nodes):
    """The dotted names that code takes from stabkit, by import or as attributes of its modules."""
    bound = {"stabkit": "stabkit"}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            bound |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
        elif isinstance(node, ast.Import):
            bound |= {a.asname or a.name: a.name for a in node.names}
    used = set(bound.values())
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node.value).partition(".")
            owner = f"{bound.get(first)}.{rest}".strip(".")
            if owner in MODULES:
                used.add(f"{owner}.{node.attr}")
    return {name for name in used if name.startswith("stabkit.")}


def undocumented(nodes):
    """A name is documented if one page sets both it and its module as code. Old paths are not."""
    parts = {name: name.rpartition(".") for name in names_used(nodes)}
    return sorted(
        name
        for name, (module, _, last) in parts.items()
        if module not in MODULES
        or "._" in name
        or not any({module.split(".")[-1], last} <= words for words in DOCUMENTED)
    )


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_is_small_has_a_title_and_checks_its_parameters_at_once(name):
    notebook, code = notebooks.read(name), code_cells(name)
    (place,) = [i for i, cell in enumerate(code) if "parameters" in notebooks.tags(cell)]
    assert notebook.metadata.kernelspec.name == "python3"
    assert notebook.cells[0].source.startswith("# ")
    assert "notebook.parameters(" in ast.unparse(notebooks.statements(code[place + 1])[0])
    assert notebooks.defaults(name).keys() >= notebooks.defaults(name, RELEASED).keys()
    assert notebooks.path(name).stat().st_size < 900_000


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_uses_only_documented_names(name):
    lines = [line for cell in code_cells(name) for line in notebooks.statements(cell)]
    assert undocumented([node for line in lines for node in ast.walk(line)]) == []


def test_an_undocumented_name_is_noticed():
    code = "from stabkit import notebook as n\nfrom stabkit.report import page\nn.say, n.LIVE"
    found = undocumented(list(ast.walk(ast.parse(code))))
    assert found == ["stabkit.notebook.LIVE", "stabkit.report.page"]


@pytest.mark.parametrize("name", NAMES)
def test_nbval_compares_the_plotted_data_of_every_figure(name):
    shown = [(cell, out.get("data", {})) for cell in code_cells(name) for out in cell.outputs]
    figures = [(cell, data) for cell, data in shown if "image/png" in data]
    assert figures
    for cell, data in figures:
        assert not re.search(r"(?i)nbval.(ignore|skip)", f"{cell.source} {notebooks.tags(cell)}")
        assert "±" in data["text/plain"], cell.source


def test_copying_the_notebooks_keeps_a_users_changes(tmp_path, capsys):
    edited = tmp_path / f"{NAMES[0]}.ipynb"
    edited.write_text("mine")
    assert main(["notebooks", str(tmp_path)]) == 0
    assert sorted(path.stem for path in tmp_path.iterdir()) == NAMES
    assert edited.read_text() == "mine"
    assert f"Kept your own {edited}" in capsys.readouterr().out


def test_plain_papermill_prints_the_curves_that_were_asked_for(tmp_path):
    given = {
        "dataset": "wdbc",
        "methods": "forest",
        "trees": "3,7",
        "splits": 4,
        "top": 5,
        "seed": 2,
    }
    words = [word for pair in given.items() for word in ("-p", *pair)]
    done = python("papermill", notebooks.path("01_convergence"), tmp_path / "out.ipynb", *words)
    assert done.returncode == 0, done.stderr
    cells = nbformat.read(tmp_path / "out.ipynb", as_version=4).cells
    outputs = [out.get("data", {}) for cell in cells for out in cell.get("outputs", [])]
    printed = [line.split() for out in outputs for line in out.get("text/plain", "").splitlines()]
    study = stabkit.run(stabkit.load("wdbc"), trees=[3, 7], splits=4, seed=2)
    for point in study.curves(5).to_numpy():
        row = [*map(str, point[:3]), *(f"{value:.3f}" for value in point[3:7])]
        assert row in [line[:7] for line in printed]


def test_plain_papermill_refuses_a_misspelt_parameter(tmp_path):
    notebook = notebooks.path("01_convergence")
    done = python("papermill", notebook, tmp_path / "out.ipynb", "-p", "split", 4)
    assert done.returncode != 0
    assert "unknown parameter 'split'" in done.stderr


def test_nbval_fails_when_a_metric_is_broken(tmp_path):
    """The same notebook passes with the sound package: `make test` runs nbval on all of them."""
    package = shutil.copytree(Path(stabkit.__file__).parent, tmp_path / "stabkit")
    with (package / "metrics.py").open("a") as metrics:
        metrics.write("\n_sound = bcr\nbcr = lambda *arguments: _sound(*arguments) - 0.002\n")
    notebook = shutil.copy(notebooks.path("01_convergence"), tmp_path)
    options = ["--nbval", "--nbval-current-env", "--exitfirst", "-p", "no:cacheprovider"]
    done = python("pytest", *options, notebook, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 1
    assert "Cell outputs differ" in done.stdout
