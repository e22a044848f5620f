"""Words inside a matrix of floats.

A file's table is nearly all numbers, with words in places that are not known beforehand. A word is
stored as a NaN whose spare bits hold its index in a vocabulary. So the table stays one array of
eight bytes a cell, which numpy slices and transposes with its words in place.
"""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from stabkit._base.words import MISSING, MISSING_AMONG_NUMBERS, fold, number, spell

_QUIET_NAN = np.uint64(0x7FF8_0000_0000_0000)
_INDEX_BITS = np.uint64(0xFFFF_FFFF)


class Vocabulary:
    """The words of one table. Store them all, then ask what cells mean.

    A word that `read` finds a number in, such as the ID "007", is both that text and that number.
    """

    def __init__(self, read: Callable[[str], float | None] = number) -> None:
        self.read = read
        self._index = {"": 0}  # an ordinary NaN is the empty cell

    def __bool__(self) -> bool:
        return len(self._index) > 1

    def store(self, words: Iterable[str]) -> np.ndarray:
        """The cells that stand for `words`."""
        indices = [self._index.setdefault(word, len(self._index)) for word in words]
        return (np.array(indices, dtype=np.uint64) | _QUIET_NAN).view(np.float64)

    def texts(self, cells: np.ndarray) -> np.ndarray:
        """A row or column as text."""
        texts = np.full(len(cells), "", dtype=object)
        is_word = np.isnan(cells)
        texts[~is_word] = [spell(value) for value in cells[~is_word]]
        if self:
            texts[is_word] = self._words[_indices(cells[is_word])]
        return texts

    def is_text(self, cells: np.ndarray) -> np.ndarray:
        """A mask of the cells that are neither numbers nor missing."""
        if not self:
            return np.zeros(cells.shape, dtype=bool)
        mask = np.isnan(cells)
        mask[mask] = self._is_text[_indices(cells[mask])]
        return mask

    def resolve(self, cells: np.ndarray) -> np.ndarray:
        """Replace each word, in place, by its number or else an ordinary NaN."""
        if self:
            is_word = np.isnan(cells)
            cells[is_word] = self._numbers[_indices(cells[is_word])]
        return cells

    @cached_property
    def _words(self) -> np.ndarray:
        return np.array(list(self._index), dtype=object)

    @cached_property
    def _numbers(self) -> np.ndarray:
        return np.array([self.read(word) for word in self._index], dtype=float)

    @cached_property
    def _is_text(self) -> np.ndarray:
        gaps = MISSING | MISSING_AMONG_NUMBERS
        is_text = np.isnan(self._numbers)
        is_text[is_text] = [fold(word) not in gaps for word in self._words[is_text]]
        return is_text


def _indices(words: np.ndarray) -> np.ndarray:
    return words.view(np.uint64) & _INDEX_BITS
