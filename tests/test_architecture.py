"""Data flow one way, so imports point the other."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import stabkit

ROOT = Path(stabkit.__file__).parent


def module_name(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(path): path for path in ROOT.rglob("*.py")}


def imports(node):
    """Our modules that are imported when the code runs, whether at once or in a function."""
    if isinstance(node, ast.ImportFrom) and node.module in MODULES:
        named = [f"{node.module}.{alias.name}" for alias in node.names]
        yield from (name if name in MODULES else node.module for name in named)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


GRAPH = {name: set(imports(ast.parse(path.read_text("utf-8")))) for name, path in MODULES.items()}


def test_imports_have_no_cycle():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(MODULES)


def test_the_core_knows_nothing_of_readers_models_or_reports():
    assert GRAPH["stabkit.metrics"] == GRAPH["stabkit.resampling"] == set()
    used = {other for name in GRAPH if name.startswith("stabkit.study") for other in GRAPH[name]}
    packages = {name.split(".")[1] for name in used - {"stabkit"}}
    assert packages <= {"_base", "metrics", "options", "resampling", "storage"}
