"""`stabkit run`: curves.csv, features.csv and the saved study."""

import argparse
import sys
from pathlib import Path

from stabkit._base.files import Output
from stabkit.cli import settings, source
from stabkit.options import OPTIONS
from stabkit.protocol import run
from stabkit.study import FILE_NAME, MEASURES, check_top


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source.add_arguments(parser)
    parser.add_argument("--out", metavar="DIR", type=Path, help="where the results go")
    settings.add_arguments(parser, *settings.RUN)
    parser.add_argument(
        "--short",
        choices=("fill", "keep"),
        default="fill",
        help="fill a list of under S scored features at random (default), or keep it short",
    )


def execute(arguments: argparse.Namespace) -> None:
    names = ("curves.csv", "features.csv", FILE_NAME)
    out = arguments.out and Output(arguments.out, names, source.inputs(arguments))
    chosen = settings.chosen(arguments)
    data = source.open_data(arguments, settings.design_columns(chosen)).without_constants()
    top = check_top(chosen.pop("top", 25), data.n_features)
    for note in data.notes:
        print(f"note: {note}", file=sys.stderr)
    study = run(data, keep=max(OPTIONS["keep"].default, top), **chosen)
    curves = study.curves(top, arguments.short)
    if out:
        out.write(dict(zip(names, (curves, study.features(top), study.save), strict=True)))
    shown = curves[["method", "importance", "trees", *MEASURES, "filled"]]
    print(shown.to_string(index=False, float_format="{:.3f}".format))
    if arguments.out:
        print(f"Wrote curves.csv, features.csv and {FILE_NAME} to {arguments.out}")
