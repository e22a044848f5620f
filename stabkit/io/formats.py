"""Which reader a source needs. Content decides, since file extensions are often wrong."""

import io
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stabkit._base import limits, matrix
from stabkit._base.errors import StabkitError
from stabkit._base.words import spell
from stabkit.io import arff, delimited, gct, geo, svmlight, workbook
from stabkit.io.request import Request
from stabkit.io.streams import File
from stabkit.tabular.cells import Vocabulary
from stabkit.tabular.frames import as_table, is_default
from stabkit.tabular.table import Table, text_array

_TEXT_FORMATS = (
    (geo, "columns", ()),
    (gct, "columns", (".gct",)),
    (arff, "rows", (".arff",)),
    (svmlight, "rows", (".svm", ".svmlight", ".libsvm")),
)
_UNSUPPORTED = {
    (b"\x89HDF",): "an HDF5 file",
    (b"RDX2", b"RDX3", b"X\n\x00\x00"): "an R data file",
    (b"\x93NUMPY",): "a numpy file",
    (b"\x80\x04\x95", b"\x80\x05\x95"): "a pickle",
    (b"%PDF",): "a PDF",
    (b"MATLAB ",): "a MATLAB file",
    (b"%%MatrixMarket",): "a Matrix Market file",
    (b"<!DOCTYPE", b"<!doctype", b"<html", b"<?xml"): "a web page or XML",
    (b"version https://git-lfs",): "a Git LFS pointer, not the data",
}


def open_table(source: Any, request: Request, ragged: bool = False) -> Table:
    """The table in a file, a DataFrame or an array. If `ragged`, rows of text may end early."""
    if isinstance(source, pd.DataFrame):
        return _frame_table(source, "the DataFrame")
    if not isinstance(source, str | PathLike):
        return _array_table(source, request)
    file = File(source)
    if file.start.startswith((b"PK\x03\x04", workbook.XLS_SIGNATURE)):
        return workbook.read(file, request)
    if file.start.startswith(b"PAR1"):
        return _parquet_table(file)
    opening = _opening(file)
    for reader, samples_in, suffixes in _TEXT_FORMATS:
        if reader.SIGNATURE.search(opening) or _is_named(file, *suffixes):
            if request.orientation not in (None, samples_in):
                raise StabkitError(
                    f"the format of {file.name} has samples in {samples_in}; omit --orientation"
                )
            return reader.read(file, request)
    return delimited.read(file, request, ragged)


def open_sheet(source: Any, request: Request) -> Table:
    """The table in a sample sheet, which may also be a CLS file or a GEO series' descriptions."""
    if isinstance(source, str | PathLike):
        file = File(source)
        opening = file.start.decode(file.encoding, errors="ignore")
        if gct.CLS_SIGNATURE.match(opening) or _is_named(file, ".cls"):
            return gct.read_classes(file)
        if geo.SIGNATURE.search(opening):
            return Table.from_frame(pd.DataFrame(geo.read_samples(file)), file.name)
    elif not isinstance(source, pd.DataFrame):
        column = pd.Series(source if isinstance(source, Mapping | pd.Series) else np.ravel(source))
        return _frame_table(column.to_frame(spell(column.name) or "label"), "the labels given")
    return open_table(source, Request(label=request.label, decimal=request.decimal))


def _array_table(source: Any, request: Request) -> Table:
    """An array has no names to infer a layout from, so its samples are in rows unless told."""
    X = as_table(source)
    X = X.T if request.orientation == "columns" else X
    names = [f"x{column}" for column in range(X.shape[1])]
    if isinstance(X, pd.DataFrame):
        table = Table.from_frame(X.set_axis(names, axis=1), "the array")
    else:
        table = Table.of("the array", names, matrix.as_matrix(X), Vocabulary(), unit="row")
    return replace(table, oriented=True, ids=text_array(range(len(table))))


def _is_named(file: File, *suffixes: str) -> bool:
    return any(suffix.lower() in suffixes for suffix in file.path.suffixes[-2:])


def _opening(file: File) -> str:
    """The first text of a file, if it is text."""
    advice = "save the table as CSV, or load it in Python and use stabkit.Dataset(X, y)"
    for signatures, kind in _UNSUPPORTED.items():
        if file.start.lstrip().startswith(signatures):
            raise StabkitError(f"{file.name} is {kind}; {advice}")
    text = file.start.decode(file.encoding, errors="ignore")
    if sum(map(text.count, map(chr, range(1, 8)))) > 2 or text.count("\0") > len(text) / 4:
        raise StabkitError(f"{file.name} is not text or any format that stabkit reads; {advice}")
    if not text.strip():
        raise StabkitError(f"{file.name} is empty")
    return text.replace("\r", "\n")


def _parquet_table(file: File) -> Table:
    from pyarrow.parquet import ParquetFile

    unlimited = 2**31 - 1  # the defaults refuse the description of a very wide table
    try:
        with file.open() as stream:
            parquet = ParquetFile(
                stream if isinstance(stream, io.BufferedReader) else io.BytesIO(stream.read()),
                thrift_string_size_limit=unlimited,
                thrift_container_size_limit=unlimited,
            )
            limits.require_table(parquet.metadata.num_rows, parquet.metadata.num_columns, file.name)
            frame = parquet.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise StabkitError(f"{file.name} is a damaged or incomplete Parquet file") from error
    return _frame_table(frame, file.name)


def _frame_table(frame: pd.DataFrame, source: str) -> Table:
    """A frame as it would be saved: an index that says something becomes the first columns."""
    if frame.empty:
        raise StabkitError(f"{source} is empty")
    if is_default(frame.index):
        return Table.from_frame(frame, source)
    index = frame.index.to_frame(index=False)
    table = Table.from_frame(pd.concat([index, frame.reset_index(drop=True)], axis=1), source)
    names = table.names.copy()
    names[: frame.index.nlevels] = [spell(name) for name in frame.index.names]
    return replace(table, names=names)
