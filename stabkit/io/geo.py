"""GEO series matrix files: sample descriptions, then a table of probes by samples."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from stabkit._base.errors import StabkitError
from stabkit._base.words import counted, fold, listing
from stabkit.io import delimited, numerals, records
from stabkit.io.request import Request
from stabkit.io.streams import File, Line
from stabkit.tabular.table import Table, text_array

SIGNATURE = re.compile(r'^"?!(series|sample)_', re.I | re.M)
_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"
_CHARACTERISTIC = "characteristics_"


def read(file: File, request: Request) -> Table:
    lines = file.lines()
    sheet = _read_samples(lines, file.name)
    head, rest = records.peek(delimited.split(_table_lines(lines, file.name), "\t", file.name))
    if len(head) < 2:
        raise StabkitError(
            f"{file.name} has an empty table, as is usual for sequencing; download the series' "
            "supplementary counts, read those, and pass this file as --labels"
        )
    names = "\t".join(head[0][1]).rstrip().split("\t")
    style = numerals.infer(head, file.name, ",", request.decimal)
    most_rows = delimited.count_rows(file, len(names))
    table = records.fill(chain(head[1:], rest), most_rows, file.name, names, style)
    table = table.without([0]).transpose(table.texts(0)).noting(*file.notes)
    order = _order(names[1:], sheet.pop("geo_accession", None), file.name)
    if any(len(texts) <= order.max() for texts in sheet.values()):
        raise StabkitError(f"{file.name} describes fewer samples than its table holds")
    return replace(table, sheet={name: texts[order] for name, texts in sheet.items()})


def read_samples(file: File) -> dict[str, np.ndarray]:
    """The sample descriptions alone, which can be the sample sheet of another file."""
    return _read_samples(file.lines(), file.name)


def _read_samples(lines: Iterator[Line], source: str) -> dict[str, np.ndarray]:
    fields = [(p, name, v) for p, name, v in _fields(lines, source) if name.startswith("!sample_")]
    count = len(fields[0][2]) if fields else 0
    columns: dict[str, list[list[str]]] = defaultdict(lambda: [[] for _ in range(count)])
    spelling: dict[str, str] = {}
    characteristics = set()
    for place, name, values in fields:
        if any(values[count:]):
            raise StabkitError(f"{source}, line {place} describes over {counted(count, 'sample')}")
        for sample, value in enumerate(values[:count]):
            key, text = _keyed(name.removeprefix("!sample_"), value)
            key = spelling.setdefault(fold(key), key)
            if text:
                columns[key][sample].append(text)
            if _CHARACTERISTIC in name:
                characteristics.add(key)
    sheet = {key: text_array("; ".join(parts) for parts in rows) for key, rows in columns.items()}
    # Contact details and protocols are the same for every sample.
    return {k: v for k, v in sheet.items() if k in characteristics or len(set(v)) > 1}


def _keyed(field: str, value: str) -> tuple[str, str]:
    """A characteristic is filed under its own key, since samples list theirs in any order."""
    key, colon, text = value.partition(":")
    if not (field.startswith(_CHARACTERISTIC) and colon and key.strip()):
        return field, value
    channel = field.removeprefix(_CHARACTERISTIC)
    return key.strip() + ("" if channel == "ch1" else f":{channel}"), text.strip()


def _fields(lines: Iterator[Line], source: str) -> Iterator[tuple[int, str, list[str]]]:
    """The line, name and values of each field above the table. Values can span lines."""
    start, pending = 0, ""
    for place, text in lines:
        if not (SIGNATURE.match(text) or _is_marker(text, _BEGIN)):
            pending += f" {text}" if text.strip() else ""
            continue
        name, *values = (cell.strip().strip('"').strip() for cell in _cells(pending))
        yield start, name.lower(), values
        if _is_marker(text, _BEGIN):
            return
        start, pending = place, text
    raise StabkitError(f"{source} has no {_BEGIN} line; use the series matrix file, whole")


def _cells(text: str) -> list[str]:
    """GEO quotes every value without escaping, so only a tab between quotes separates two."""
    name, _, values = text.strip(" ").partition("\t")
    quoted = values.startswith('"') and not re.search(r'"\t[^"]|[^"]\t"', values)
    return [name, *(values.split('"\t"') if quoted else values.split("\t"))]


def _table_lines(lines: Iterator[Line], source: str) -> Iterator[Line]:
    for line in lines:
        if _is_marker(line[1], _END):
            return
        yield line
    raise StabkitError(f"{source} ends before {_END}, so it was cut short; download it again")


def _is_marker(text: str, marker: str) -> bool:
    return text[:40].strip(' "').lower().startswith(marker)


def _order(ids: list[str], accessions: np.ndarray | None, source: str) -> np.ndarray:
    if accessions is None:
        return np.arange(len(ids))
    places = {accession: index for index, accession in enumerate(accessions)}
    if unknown := [sample for sample in ids if sample.strip() not in places]:
        raise StabkitError(f"{source} has values but no description for {listing(unknown)}")
    return np.array([places[sample.strip()] for sample in ids])
