"""Reading researchers' own files.

A reader (`formats` picks it) gives a `Table` of numbers and words. `orientation` and `sheets` put
its samples in rows, `assembly` makes it a `Dataset`, and `refinement` applies the last options.
"""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stabkit import catalog
from stabkit._base.errors import StabkitError
from stabkit._base.words import quoted, spell, suggestion
from stabkit.dataset import Dataset
from stabkit.io import counts as counting
from stabkit.io import refinement, remarks
from stabkit.io.request import Request

__all__ = ["open_data", "read"]

_COMPRESSED = (".gz", ".bz2", ".xz", ".zip")


def read(
    path: Any,
    label: Any = None,
    *,
    labels: Any = None,
    id: str | None = None,
    drop: Any = None,
    categorical: Any = None,
    include: Any = None,
    orientation: str | None = None,
    decimal: str | None = None,
    missing: Any = None,
    worksheet: str | None = None,
    classes: Any = None,
    where: Any = None,
    counts: str | None = None,
    annotation: Any = None,
    aside: Any = None,
) -> Dataset:
    """Read a file, or data in memory. The result's `notes` say what was dropped and assumed.

    Lists may be given as text with commas.

    Args:
        path: Delimited text, an Excel workbook, Parquet, ARFF, a GEO series matrix, GCT or
            svmlight, compressed or not. Or a DataFrame, an array, a sparse matrix or a Dataset.
        label: The column, row or GEO characteristic that holds the classes.
        labels: A sample sheet, matched by sample ID; a CLS file; or the labels themselves.
        id: The column of sample IDs, or "none" if a first column that counts up is a feature.
        drop: Features or samples to leave out.
        categorical: Features whose values are categories.
        include: Columns of the sample sheet to use as features.
        orientation: "rows" or "columns": where the samples are.
        decimal: "point" or "comma".
        missing: Further spellings of a missing value.
        worksheet: The worksheet of a workbook.
        classes: The classes to compare.
        where: Conditions that samples must meet, such as "tissue=liver|lung, age>=50".
        counts: "log-cpm" for log counts per million, or "raw" to keep counts without a warning.
        annotation: A table of feature IDs and gene symbols.
        aside: Columns that go to the result's `sheet` instead of its features.
    """
    if np.ndim(label) > 0:  # read(X, y)
        label, labels = None, label
    options = {name: value for name, value in locals().items() if name != "path"}
    return _read(path, Request.parse(**options))


def open_data(dataset: Any, label: str | None = None, **options: Any) -> Dataset:
    """A catalog data set or a file, with `read`'s options as a shell or papermill gives them."""
    request = Request.parse(label=label, **options)
    if isinstance(dataset, Dataset | pd.DataFrame | PathLike):
        return _read(dataset, request)
    name = spell(dataset)
    is_file = Path(name).expanduser().exists()
    names_a_file = request.given("label", "labels") and Path(name).is_file()
    if name in catalog.NAMES and not names_a_file:
        return refinement.finish(refinement.narrow(catalog.load(name), request), request)
    if not name or not (is_file or Path(name).suffix or Path(name).name != name):
        advice = suggestion(name, catalog.NAMES, most=len(catalog.NAMES))
        raise StabkitError(f"{quoted(name)} is neither a file nor a catalog data set; {advice}")
    return _read(name, request)


def _read(source: Any, request: Request) -> Dataset:
    if isinstance(source, Dataset):
        data, label = refinement.narrow(source, request), "y"
    else:
        from stabkit.io import assembly, formats  # pyarrow is slow to import

        data, label = assembly.assemble(formats.open_table(source, request), request, _name(source))
    data = counting.without_summaries(data)
    notes = [] if request.counts else counting.depth_remarks(data)
    data = refinement.finish(data, request)
    notes += remarks.on_names(data) + remarks.on_gaps(data) + remarks.on_label(data, label)
    return data.without_constants().with_notes(*notes)


def _name(source: Any) -> str:
    if not isinstance(source, str | PathLike):
        return "data"
    path = Path(source)
    return Path(path.stem).stem if path.suffix.lower() in _COMPRESSED else path.stem
