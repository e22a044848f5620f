"""How a file writes its numbers: its decimal mark and its thousands."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from stabkit._base.errors import StabkitError
from stabkit._base.words import fold, number, quoted
from stabkit.io.rows import Record

_OTHER = {".": ",", ",": "."}
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_SMALL_INTEGER = re.compile(r"[+-]?\d{1,3}")
_SAMPLED_CELLS = 12_000


@dataclass(frozen=True)
class Numerals:
    """A decimal mark, and whether the other mark may separate thousands."""

    mark: str = "."
    grouped: bool = False
    notes: tuple[str, ...] = ()

    def read(self, text: str) -> float | None:
        """The number that `text` spells, if any."""
        if text[:1].isalpha() and text[0] not in "iI":  # most words are settled at once, but "Inf"
            return None
        bare = fold(text).replace("\N{MINUS SIGN}", "-")
        if self._with_thousands.fullmatch(bare):
            bare = re.sub(f"[{self._separators}]", "", bare)
        return None if _OTHER[self.mark] in bare else number(bare.replace(",", "."))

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
    step = 1 + sum(len(row) for _, row in head) // _SAMPLED_CELLS
    cells = [(line, j, row[j].strip()) for line, row in head for j in range(0, len(row), step)]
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
