"""svmlight and LIBSVM files: a label, then index:value pairs, on each line."""

import io
import re
from collections.abc import Iterable

from stabkit._base import limits
from stabkit._base.errors import StabkitError
from stabkit._base.words import quoted
from stabkit.io.request import Request
from stabkit.io.streams import File, Line
from stabkit.tabular.cells import Vocabulary
from stabkit.tabular.table import Table, text_array

SIGNATURE = re.compile(
    r"\A(\s*(#.*|[+-]?[\d.]+[ \t]*)\n)*\s*[+-]?[\d.,]+([ \t]+qid:\d+)?[ \t]+\d+:[-+.\deE]+(\s|$)"
)
_BYTES_A_VALUE, _BYTES_A_NAME = 48, 150


def read(file: File, request: Request) -> Table:
    lines: list[Line] = []
    stored = 0
    for place, text in file.lines():
        if row := text.partition("#")[0].strip():
            lines.append((place, row))
            stored += row.count(":")
            if len(lines) & (len(lines) - 1) == 0:  # at each doubling
                limits.require_memory(_BYTES_A_VALUE * stored, file.name, "keep fewer features")
    if not lines:
        raise StabkitError(f"{file.name} is empty")
    try:
        X, y = _parse(row for _, row in lines)
    except (ValueError, OverflowError) as error:
        raise _first_bad_line(lines, file.name) from error
    limits.require_shape(X.shape[0], X.shape[1], file.name, X.nnz)
    limits.require_memory(_BYTES_A_NAME * X.shape[1], file.name, "number its features compactly")
    table = Table.of(
        file.name,
        map(str, range(X.shape[1])),  # a feature's name is its index as written
        X,
        Vocabulary(),
        [place for place, _ in lines],
        oriented=True,
        sheet={"label": text_array(y)},
        label="label",
    )
    counts_from_one = X.shape[1] > 1 and not (X.indices == 0).any()
    return table.without([0]) if counts_from_one else table


def _parse(rows: Iterable[str]) -> tuple:
    from sklearn.datasets import load_svmlight_file

    return load_svmlight_file(io.BytesIO("\n".join(rows).encode()), zero_based=True)


def _first_bad_line(lines: list[Line], source: str) -> StabkitError:
    """scikit-learn does not say where it failed, so halve the lines until one is left."""
    while len(lines) > 1:
        half = len(lines) // 2
        try:
            _parse(row for _, row in lines[:half])
            lines = lines[half:]
        except (ValueError, OverflowError):
            lines = lines[:half]
    place, row = lines[0]
    return StabkitError(
        f"{source}, line {place} is not one numeric label and index:value pairs with rising "
        f"indices up to {limits.MAX_FEATURES:,}: {quoted(row)}"
    )
