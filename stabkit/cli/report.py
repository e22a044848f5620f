"""`stabkit report [DATA]`: run the notebooks and write the HTML report."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stabkit.cli import settings, source
from stabkit.report import presets
from stabkit.report.build import build


def add_arguments(parser: ArgumentParser) -> None:
    source.add_arguments(parser, optional=True)
    parser.add_argument(
        "--preset",
        choices=presets.PRESETS,
        default="quick",
        help="quick takes minutes; paper is the full scale, and resumes if stopped",
    )
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        default=Path("stabkit-report"),
        help="the report's folder (default: stabkit-report)",
    )
    settings.add_arguments(parser, *settings.ADVICE)


def execute(arguments: Namespace) -> None:
    given = source.options(arguments) | settings.chosen(arguments)
    plan = presets.plan(arguments.preset, given)
    # A chapter's key cannot see changes to the user's own preprocessing code.
    cache = arguments.cache is not False and not arguments.preprocess
    print(build(plan, arguments.out, cache, source.inputs(arguments)).absolute())
