"""`stabkit notebooks DIR`: copy the notebooks to a folder of the user's."""

from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from stabkit.report import notebooks


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="made if it does not exist")


def execute(arguments: Namespace) -> None:
    for path in notebooks.copy(arguments.folder):
        print(f"Kept your own {path}; move it away to get a new copy.")
    print(f"The notebooks are in {arguments.folder}. Open them with `jupyter lab`.")
    if find_spec("jupyterlab") is None:
        print("JupyterLab is not installed here; it comes with the extra stabkit[lab].")
