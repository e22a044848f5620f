"""The command line. Each command is a module with `add_arguments` and `execute`."""

import argparse
import gc
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from stabkit import __version__
from stabkit._base.errors import StabkitError

COMMANDS = {
    "inspect": "show what is read from a file, before anything is fitted",
    "run": "measure accuracy and stability against the number of trees",
    "advise": "say how many trees to grow and which features to trust",
    "challenge": "compare Johnson's models and feature selections",
    "report": "run the notebooks and write the HTML report",
    "notebooks": "copy the notebooks to a folder of yours",
    "fetch": "download catalog data sets into the cache",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise StabkitError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        arguments = _parser(words).parse_args(words)
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: print(f"warning: {text}", file=sys.stderr)
            import_module(f"stabkit.cli.{arguments.command}").execute(arguments)
    except (StabkitError, OSError) as error:
        print(f"stabkit: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("stabkit: interrupted; the same command resumes from the cache", file=sys.stderr)
        return 130
    return 0


def console() -> int:
    """`main`, in a process that ends with it."""
    # The imports make many objects that live for good. Sweeping them costs a fifth of the start.
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    return status


def _parser(words: list[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="stabkit", description="Tree counts and features that you can trust.")
    parser.add_argument("--version", action="version", version=f"stabkit {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if words[:1] == [name]:  # only the chosen command pays for its imports
            import_module(f"stabkit.cli.{name}").add_arguments(command)
    return parser
