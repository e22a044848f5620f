"""The arguments that say which data to read, shared by every command that takes DATA."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any

from stabkit import io
from stabkit.dataset import Dataset

_FLAGS = {
    "label": ("COLUMN", "the column, row or GEO characteristic that holds the classes"),
    "labels": ("FILE", "a sample sheet, matched by sample ID, or a CLS file"),
    "id": ("COLUMN", "the column of sample IDs, if it is not found unaided"),
    "drop": ("A,B", "features or samples to leave out"),
    "categorical": ("A,B", "features whose values are categories"),
    "include": ("A,B", "columns of the sample sheet to use as features"),
    "orientation": ("rows|columns", "where the samples are, if that cannot be inferred"),
    "decimal": ("point|comma", "the decimal mark, if that cannot be inferred"),
    "missing": ("A,B", "further spellings of a missing value, such as -999"),
    "worksheet": ("NAME", "the worksheet of a workbook that holds the features"),
    "classes": ("A,B", "compare these classes only"),
    "where": ("COLUMN=VALUE", "keep matching samples; also != < <= > >=, a|b, and commas for and"),
    "counts": ("log-cpm|raw", "turn read counts into log counts per million, or keep them"),
    "annotation": ("FILE", "a table of feature IDs and gene symbols"),
}
NAMES = tuple(_FLAGS)
_REPEATABLE = ("drop", "categorical", "include", "missing", "classes", "where")


def add_arguments(parser: ArgumentParser, optional: bool = False) -> None:
    """Add DATA and the reading flags."""
    parser.add_argument(
        "dataset", metavar="DATA", nargs="?" if optional else None, help="a catalog name or a file"
    )
    group = parser.add_argument_group("reading a file")
    for name, (metavar, summary) in _FLAGS.items():
        action = "append" if name in _REPEATABLE else "store"
        group.add_argument(f"--{name}", metavar=metavar, help=summary, action=action)


def options(arguments: Namespace) -> dict[str, str]:
    """The reading arguments that were given, under the names of the notebooks' parameters."""
    given = {name: getattr(arguments, name) for name in ("dataset", *NAMES)}
    return {
        name: ",".join(value) if name in _REPEATABLE else value
        for name, value in given.items()
        if value is not None
    }


def inputs(arguments: Namespace) -> list[str | None]:
    """The arguments that may name a file to read."""
    preprocess = getattr(arguments, "preprocess", None) or ""
    named = [arguments.dataset, arguments.labels, arguments.annotation]
    return [*named, preprocess.rpartition(":")[0]]


def open_data(arguments: Namespace, aside: Iterable[Any] = ()) -> Dataset:
    """The data that the arguments name. Columns in `aside` go to its sheet, not its features."""
    return io.open_data(**options(arguments), aside=aside)
