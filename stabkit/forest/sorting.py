"""A sorting network for sixteen columns at once."""

from typing import Any

import numpy as np

from stabkit.forest.compiled import routine, step
from stabkit.forest.lanes import load, store, where

_Four = tuple[Any, Any, Any, Any]


def padded(count: int) -> int:
    """The rows that `sort_lanes` needs in order to sort `count` of them."""
    return max(8, 1 << (count - 1).bit_length())


@routine
def sort_lanes(keys: np.ndarray, count: int) -> None:
    """Sort the first `count` rows of every lane, overwriting the rest up to `padded(count)`.

    This is Batcher's bitonic network, which has no branch on the keys. Stores bound its speed, so
    eight rows at a time stay in registers for three of its stages, and sixteen for the first ten.
    """
    room = 8
    while room < count:
        room *= 2
    highest = load(keys, 0) | -1
    for row in range(count, room):
        store(keys, row, highest)
    for first in range(0, count, 16):
        a, b = _sort_eight(keys, first)
        if first + 8 < count:
            c, d = _sort_eight(keys, first + 8)
            (a, d), (b, c) = _fold(a, d), _fold(b, c)
            (a, b), (c, d) = _finish_eight(a, b), _finish_eight(c, d)
            _store(keys, first + 8, 1, c, d)
        _store(keys, first, 1, a, b)
    size = 32
    while size <= room:
        first = 0
        while first + size // 2 < count:
            _merge_halves(keys, first, size, min(size, count - first))
            first += size
        size *= 2


@step
def _merge_halves(keys: np.ndarray, first: int, size: int, filled: int) -> None:
    stride = size >> 3
    for offset in range(stride):
        row, mirror = first + offset, first + 5 * stride - 1 - offset
        low, high = _fold(_load(keys, row, stride), _load(keys, mirror, stride))
        _store_four(keys, row, stride, _finish(low))
        _store_four(keys, mirror, stride, _finish(high))
    while stride > 8:
        stride >>= 3
        _halve_all(keys, first, filled, stride)
    _halve_all(keys, first, filled, 1)  # this may repeat a stage, which changes nothing


@step
def _halve_all(keys: np.ndarray, first: int, filled: int, stride: int) -> None:
    start = first
    while start < first + filled:
        for row in range(start, start + stride):
            low, high = _load(keys, row, stride), _load(keys, row + 4 * stride, stride)
            _store(keys, row, stride, *_finish_eight(low, high))
        start += 8 * stride


@step
def _order(one: Any, other: Any) -> tuple[Any, Any]:
    return where(one < other, one, other), where(one > other, one, other)


@step
def _halve(low: _Four, high: _Four) -> tuple[_Four, _Four]:
    (a, e), (b, f) = _order(low[0], high[0]), _order(low[1], high[1])
    (c, g), (d, h) = _order(low[2], high[2]), _order(low[3], high[3])
    return (a, b, c, d), (e, f, g, h)


@step
def _fold(low: _Four, high: _Four) -> tuple[_Four, _Four]:
    """As `_halve`, with each row against its mirror image."""
    lesser, (h, g, f, e) = _halve(low, (high[3], high[2], high[1], high[0]))
    return lesser, (e, f, g, h)


@step
def _finish(four: _Four) -> _Four:
    """The last two stages, which sort four rows that rise and then fall."""
    (a, c), (b, d) = _order(four[0], four[2]), _order(four[1], four[3])
    (a, b), (c, d) = _order(a, b), _order(c, d)
    return a, b, c, d


@step
def _sort(four: _Four) -> _Four:
    (a, b), (d, c) = _order(four[0], four[1]), _order(four[2], four[3])
    return _finish((a, b, c, d))


@step
def _finish_eight(low: _Four, high: _Four) -> tuple[_Four, _Four]:
    low, high = _halve(low, high)
    return _finish(low), _finish(high)


@step
def _sort_eight(keys: np.ndarray, row: int) -> tuple[_Four, _Four]:
    low, high = _fold(_sort(_load(keys, row, 1)), _sort(_load(keys, row + 4, 1)))
    return _finish(low), _finish(high)


@step
def _load(keys: np.ndarray, row: int, stride: int) -> _Four:
    a, b = load(keys, row), load(keys, row + stride)
    return a, b, load(keys, row + 2 * stride), load(keys, row + 3 * stride)


@step
def _store_four(keys: np.ndarray, row: int, stride: int, four: _Four) -> None:
    for index in range(4):
        store(keys, row + index * stride, four[index])


@step
def _store(keys: np.ndarray, row: int, stride: int, low: _Four, high: _Four) -> None:
    _store_four(keys, row, stride, low)
    _store_four(keys, row + 4 * stride, stride, high)
