"""`stabkit advise`: the verdict in plain words, advice.json and features.csv."""

import argparse
import sys
import textwrap
from pathlib import Path

from stabkit._base.files import Output
from stabkit.advice import advise
from stabkit.advice.result import FILES
from stabkit.cli import settings, source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source.add_arguments(parser)
    parser.add_argument("--out", metavar="DIR", type=Path, help="where the results go")
    settings.add_arguments(parser, *settings.ADVICE)


def execute(arguments: argparse.Namespace) -> None:
    if arguments.out:
        Output(arguments.out, FILES, source.inputs(arguments))
    chosen = settings.chosen(arguments)
    data = source.open_data(arguments, settings.design_columns(chosen))
    for note in data.notes:
        print(f"note: {note}", file=sys.stderr)
    advice = advise(data, **chosen)
    if arguments.out:
        advice.save(arguments.out)
    paragraphs = advice.verdict.split("\n\n")
    if sys.stdout.isatty():
        paragraphs = [textwrap.fill(words, 100, break_on_hyphens=False) for words in paragraphs]
    print("\n\n".join(paragraphs))
    if (counts := advice.label_by_batch) is not None:
        print(f"\n{counts.to_string(index=False)}")
    if arguments.out:
        print(f"\nWrote advice.json and the tables to {arguments.out}")
