"""A check that papermill leaves out: it only warns of a parameter that a notebook does not have."""

import ast

from IPython import get_ipython

from stabkit import options

_INJECTED = "# Parameters\n"  # how papermill begins the cell that it adds


def check_parameters() -> None:
    """Refuse a misspelt parameter. Call it in the cell straight after the parameters cell."""
    shell = get_ipython()
    cells = shell.user_ns["In"][-3:-1] if shell else []
    if len(cells) == 2 and cells[1].startswith(_INJECTED):
        for name in assigned_names(cells[1]):
            options.choice("parameter", name, assigned_names(cells[0]))


def assigned_names(source: str) -> list[str]:
    """The names that a cell assigns to, in order."""
    nodes = ast.walk(ast.parse(source))
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
