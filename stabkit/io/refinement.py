"""The options that apply to a finished `Dataset`, whether it came from a file or the catalog."""

from dataclasses import replace
from functools import partial

import numpy as np

from stabkit._base import matrix
from stabkit._base.errors import StabkitError
from stabkit._base.words import Note, find_name, listing, quoted, suggestion
from stabkit.dataset import Dataset
from stabkit.io import counts, selection
from stabkit.io.request import Request
from stabkit.tabular import features
from stabkit.tabular.table import Table, text_array

_FILE_ONLY = ("label", "labels", "id", "orientation", "decimal", "missing", "worksheet")


def narrow(data: Dataset, request: Request) -> Dataset:
    """What `assembly` does to a table, for data that are a `Dataset` already."""
    if given := request.given(*_FILE_ONLY):
        raise StabkitError(f"--{given[0]} is for reading a file, and {data.name} is read already")
    if request.where or request.classes:
        keep, notes = selection.choose(text_array(data.y), partial(_texts, data), request)
        data = data.take(rows=keep).with_notes(*notes)
    if request.drop:
        columns = [column for name in request.drop for column in _find(data, name, "--drop")]
        data = data.take(columns=np.delete(np.arange(data.n_features), columns))
        data = data.with_notes(f"Dropped as asked: {listing(request.drop)}.")
    named = [name for name in request.categorical if name not in data.sheet]
    columns = [column for name in named for column in _find(data, name, "--categorical")]
    if columns := sorted(set(columns) - set(data.categories)):
        X, categories = features.code_numbers(data.X, columns)
        data = data.replace(X=X, categories={**data.categories, **categories})
    return data


def finish(data: Dataset, request: Request) -> Dataset:
    """Set columns aside, transform counts, and add covariates and symbols."""
    data = data.set_aside(request.aside)
    if request.counts == "log-cpm":
        data = counts.log_cpm(data)
    elif request.counts == "raw":
        data = data.with_notes(Note("Counts were not corrected for sequencing depth.", "transform"))
    if request.include:
        data = _include(data, request)
    if request.annotation is not None:
        from stabkit.io.annotation import annotate

        data = annotate(data, request.annotation)
    return data


def _find(data: Dataset, name: str, flag: str) -> list[int]:
    if columns := find_name(name, data.feature_names):
        return columns
    advice = suggestion(name, [*data.sheet, *data.feature_names])
    raise StabkitError(f"{flag}: {data.name} has no feature {quoted(name)}; {advice}")


def _texts(data: Dataset, name: str) -> np.ndarray:
    if name in data.sheet:
        return text_array(data.sheet[name])
    return text_array(data.column(_find(data, name, "--where")[0]))


def _include(data: Dataset, request: Request) -> Dataset:
    """Make features of some of the sheet's columns."""
    for name in request.include:
        if name not in data.sheet:
            advice = suggestion(name, list(data.sheet))
            raise StabkitError(f"--include: the sample sheet has no {quoted(name)}; {advice}")
    table = Table.from_frame(data.sheet[list(request.include)], "the sample sheet")
    table, X, categories = features.extract(replace(table, unit="sample"), request.categorical)
    shifted = {data.n_features + column: names for column, names in categories.items()}
    return data.replace(
        X=matrix.append_columns(data.X, X),
        feature_names=(*data.feature_names, *table.names),
        categories={**data.categories, **shifted},
        symbols=data.symbols and (*data.symbols, *[""] * len(table.names)),
        sheet=data.sheet.drop(columns=[n for n in table.names if n not in request.aside]),
    ).with_notes(f"Features from the sample sheet: {listing(table.names)}.", *table.notes)
