"""`stabkit fetch`: download catalog data sets, so that later commands need no network."""

from argparse import ArgumentParser, Namespace

from stabkit import catalog
from stabkit.catalog import nips
from stabkit.catalog.files import locate
from stabkit.options import choices


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "names", metavar="NAME", nargs="*", help=f"any of {', '.join(catalog.NAMES)} (default: all)"
    )


def execute(arguments: Namespace) -> None:
    failures = {}
    for name in choices("data set", arguments.names or catalog.NAMES, catalog.NAMES):
        try:
            paths = catalog.fetch(name)
        except catalog.Unavailable as error:
            failures[name] = error
            print(f"{name}: not available")
        else:
            print(f"{name}: {paths[0].parent if paths else 'built in'}")
            if name == "gisette":
                _fetch_gisette_training()
    if failures:
        first, *others = failures
        also = f" (nor {', '.join(others)})" if others else ""
        raise catalog.Unavailable(f"{failures[first]}{also}")


def _fetch_gisette_training() -> None:
    try:
        locate(nips.GISETTE_TRAINING)
    except catalog.Unavailable as error:
        print(f"gisette: will load with its validation rows only: {error}")
