"""From the words on a command line to a command, and from its errors to one line."""

import argparse
import gc
import io
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from stabkit import __version__
from stabkit._base import garbage, interrupts
from stabkit._base.errors import StabkitError

# Each command is a function of its parser and the words that follow its name.
COMMANDS = {
    "inspect": ("commands:inspect", "show what is read from a file, before anything is fitted"),
    "run": ("commands:run", "measure accuracy and stability against the number of trees"),
    "advise": ("commands:advise", "say how many trees to grow and which features to trust"),
    "apply": ("commands:apply", "score new samples with a signature, and validate it"),
    "challenge": ("challenge:challenge", "compare Johnson's models and feature selections"),
    "report": ("commands:report", "run the notebooks and write the HTML report"),
    "notebooks": ("commands:notebooks", "copy the notebooks to a folder of yours"),
    "fetch": ("commands:fetch", "download catalog data sets into the cache"),
}
_INTERRUPTED = "stabkit: interrupted; the same command resumes from the cache"
_CTRL_C = 130  # the shell's code for it


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise StabkitError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a terminal may lack the letters of a name
            stream.reconfigure(errors="backslashreplace")
    parser = _Parser(prog="stabkit", description="Tree counts and features that you can trust.")
    parser.add_argument("--version", action="version", version=f"stabkit {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    try:
        name = parser.parse_args(words[:1]).command
        command = pkgutil.resolve_name(f"stabkit.cli.{COMMANDS[name][0]}")
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: print(f"warning: {text}", file=sys.stderr)
            command(commands.choices[name], words[1:])
    except (StabkitError, OSError) as error:
        print(f"stabkit: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(_INTERRUPTED, file=sys.stderr, flush=True)
        interrupts.said.set()
        return _CTRL_C
    return 0


def console() -> int:
    """`main`, in a process that ends with it."""
    interrupts.end_soon_after_ctrl_c(_INTERRUPTED, _CTRL_C)
    with garbage.seldom_swept():
        status = main()
        gc.freeze()  # or the exit would sweep all that was imported
    return status
