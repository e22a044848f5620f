"""How a file writes its numbers, and turning many cells into floats at once."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stabkit.errors import StabkitError
from stabkit.tabular.cells import Vocabulary
from stabkit.words import fold, number, quoted

Record = tuple[int, list[str]]  # a row's place in its source, and its cells

_OTHER = {".": ",", ",": "."}
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_SMALL_INTEGER = re.compile(r"[+-]?\d{1,3}")
_SAMPLED_COLUMNS = 300


@dataclass(frozen=True)
class Numerals:
    """A decimal mark, and whether the other mark may separate thousands."""

    mark: str = "."
    grouped: bool = False
    notes: tuple[str, ...] = ()

    def read(self, text: str) -> float | None:
        """The number that `text` spells, if any."""
        bare = fold(text).replace("\N{MINUS SIGN}", "-")
        if self._with_thousands.fullmatch(bare):
            bare = re.sub(f"[{self._separators}]", "", bare)
        return None if _OTHER[self.mark] in bare else number(bare.replace(",", "."))

    def convert(self, texts: list[str], vocabulary: Vocabulary, verbatim: np.ndarray) -> np.ndarray:
        """Cells as floats. All but plain numbers, and any that are `verbatim`, become words."""
        cells = pa.array(texts, pa.large_string())
        bare = pc.ascii_trim_whitespace(cells)
        is_plain = pc.match_substring_regex(bare, self._plain).to_numpy(zero_copy_only=False)
        is_plain &= ~verbatim
        numbers = bare.filter(is_plain)
        if self.mark == ",":
            numbers = pc.replace_substring(numbers, ",", ".")
        words = cells.filter(~is_plain).dictionary_encode()
        values = np.empty(len(texts))
        values[is_plain] = numbers.cast(pa.float64()).to_numpy()
        values[~is_plain] = vocabulary.store(words.dictionary.to_pylist())[words.indices.to_numpy()]
        return values

    @property
    def _plain(self) -> str:
        # Leading zeros and very long integers are left as words too, since they may be IDs.
        return rf"^-?(?:0|[1-9]\d{{0,14}})(?:[{self.mark}]\d+)?(?:[eE][+-]?\d+)?$"

    @property
    def _separators(self) -> str:
        return " '\N{RIGHT SINGLE QUOTATION MARK}" + _OTHER[self.mark] * self.grouped

    @cached_property
    def _with_thousands(self) -> re.Pattern[str]:
        return re.compile(rf"[+-]?[1-9]\d{{0,2}}([{self._separators}]\d{{3}})+([{self.mark}]\d*)?")


def infer(head: Sequence[Record], source: str, separator: str, decimal: str | None) -> Numerals:
    """The way of writing numbers that the first rows show. Rows that leave it open are refused."""
    if decimal:
        return Numerals("." if decimal == "point" else ",", grouped=True)
    cells = [(line, j, text.strip()) for line, row in head for j, text in _sample(row)]
    readers = [Numerals(mark, grouped=True) for mark in _OTHER]
    votes, unclear = Counter[str](), []
    for line, column, text in cells:
        if _EITHER_WAY.fullmatch(text):
            unclear.append((line, column, text))
        elif "." in text or "," in text:
            votes.update(reader.mark for reader in readers if reader.read(text) is not None)
    if votes:
        mark = "," if votes[","] > votes["."] else "."
    elif unclear and separator != ",":
        mark = _mark_of_unclear(unclear, cells, source)
    else:
        mark = "."
    grouped = not votes[_OTHER[mark]] and bool(votes or unclear or separator == ",")
    notes = ["Numbers were read with a decimal comma."] if mark == "," else []
    thousands = next((text for *_, text in unclear if mark not in text), None)
    if grouped and thousands:
        notes.append(f"Read {quoted(thousands)} as thousands; --decimal changes that.")
    return Numerals(mark, grouped, tuple(notes))


def _sample(row: list[str]) -> Iterable[tuple[int, str]]:
    step = 1 + len(row) // _SAMPLED_COLUMNS
    return ((column, row[column]) for column in range(0, len(row), step))


def _mark_of_unclear(
    unclear: list[tuple[int, int, str]], cells: list[tuple[int, int, str]], source: str
) -> str:
    """Read 7.456 as a decimal unless whole numbers sit beside and below it, as counts would."""
    whole = [(line, column) for line, column, text in cells if _SMALL_INTEGER.fullmatch(text)]
    lines, columns = {line for line, _ in whole}, {column for _, column in whole}
    alone = len({column for _, column, _ in unclear}) == 1
    marks = {text[-4] for *_, text in unclear}
    for line, column, text in unclear:
        if len(marks) > 1 or (column in columns and (alone or line in lines)):
            raise StabkitError(
                f"{source}, line {line}: {quoted(text)} could be a decimal or thousands; "
                "pass --decimal point or --decimal comma"
            )
    return marks.pop()
