"""Rows of text cells, and blocks of them turned into floats without a Python object a cell."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stabkit.tabular.cells import Vocabulary

_ZERO, _NINE, _MINUS, _SPACE = b"09- "
_LARGEST_EXACT = 2.0**53


class Uncut:
    """A line's cells, left joined until arrow can cut a whole block of lines at once."""

    def __init__(self, text: str, separator: str) -> None:
        self.text, self.separator = text, separator
        self._length = text.count(separator) + 1

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[str]:
        *first, rest = self.text.split(self.separator, 3)  # most callers stop within these
        yield from first
        yield from rest.split(self.separator)


Cells: TypeAlias = list[str] | Uncut
Row: TypeAlias = tuple[int, Cells]  # with its place in the source
Record: TypeAlias = tuple[int, list[str]]


def to_floats(
    rows: Sequence[Cells], mark: str, vocabulary: Vocabulary, verbatim: np.ndarray | bool = False
) -> np.ndarray:
    """The cells of `rows`, end to end. All but plain numbers become words of the vocabulary.

    So do `verbatim` cells, leading zeros and very long integers, which may be names.
    """
    cells = _flatten(rows)
    bare = pc.ascii_trim_whitespace(cells) if (_bytes(cells) == _SPACE).any() else cells
    is_plain, numbers = _plain_numbers(bare, _may_be_plain(bare) & np.logical_not(verbatim), mark)
    values = np.zeros(len(cells))
    values[is_plain] = numbers
    is_word = ~is_plain | (np.abs(values) >= _LARGEST_EXACT)
    words = cells.filter(is_word).dictionary_encode()
    values[is_word] = vocabulary.store(words.dictionary.to_pylist())[words.indices.to_numpy()]
    return values


def _flatten(rows: Sequence[Cells]) -> pa.Array:
    uncut = [row for row in rows if isinstance(row, Uncut)]
    if not uncut or len(uncut) < len(rows):
        return pa.array(list(chain.from_iterable(rows)), pa.large_string())
    lines = pa.array([row.text for row in uncut], pa.large_string())
    return pc.split_pattern(lines, uncut[0].separator).flatten()


def _bytes(cells: pa.Array) -> np.ndarray:
    return np.frombuffer(cells.buffers()[2] or b"", dtype=np.uint8)


def _may_be_plain(cells: pa.Array) -> np.ndarray:
    """A quick sieve: cells that start and end as a number does, with no leading zero."""
    offsets = np.frombuffer(cells.buffers()[1], dtype=np.int64)[: len(cells) + 1]
    text = np.append(_bytes(cells), np.zeros(2, dtype=np.uint8))
    starts, lengths = offsets[:-1], np.diff(offsets)
    first, second, last = text[starts], text[starts + 1], text[offsets[1:] - 1]
    padded = (first == _ZERO) & (lengths > 1) & _is_digit(second)
    return (lengths > 0) & (_is_digit(first) | (first == _MINUS)) & _is_digit(last) & ~padded


def _is_digit(characters: np.ndarray) -> np.ndarray:
    return (characters >= _ZERO) & (characters <= _NINE)


def _plain_numbers(cells: pa.Array, sieved: np.ndarray, mark: str) -> tuple[np.ndarray, np.ndarray]:
    """Which of the `sieved` cells are numbers, and their values. Usually all are."""
    with suppress(pa.ArrowInvalid):
        return sieved, _cast(cells.filter(sieved), mark)
    pattern = rf"^-?\d*[{mark}]?\d+(?:[eE][+-]?\d+)?$"
    is_plain = sieved & pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)
    return is_plain, _cast(cells.filter(is_plain), mark)


def _cast(cells: pa.Array, mark: str) -> np.ndarray:
    if mark == ",":  # swapped, not replaced, so that a point makes the cast fail
        text = pa.py_buffer(_bytes(cells).tobytes().translate(bytes.maketrans(b",.", b".,")))
        cells = pa.Array.from_buffers(cells.type, len(cells), [None, cells.buffers()[1], text])
    return cells.cast(pa.float64()).to_numpy()
