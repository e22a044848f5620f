"""Sixteen numbers as one value in compiled code, with the usual operators, and their sort.

LLVM maps these to AVX2, NEON or whatever the processor has. Plain loops over sixteen array
cells do not vectorize reliably, since the compiler cannot rule out that the arrays overlap.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic
from numba.extending import models, overload, register_model

from stabkit.forest.compiled import routine, step

WIDTH = 16  # 16-bit keys that fill one 256-bit AVX2 register

intrinsic: Any = _intrinsic  # its own annotations count the typing context as an argument
_INLINED: Any = {"forceinline": True, "no_cpython_wrapper": True}


class Lanes(types.Type):
    """The numba type of WIDTH values of one `dtype`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        cell = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(cell, WIDTH))


def _row_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, row_type = signature.args[:2]
    data = context.make_array(array_type)(context, builder, arguments[0]).data
    rows = builder.bitcast(data, context.get_value_type(Lanes(array_type.dtype)).as_pointer())
    return builder.gep(rows, [context.cast(builder, arguments[1], row_type, types.intp)])


def _spread(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    cell = context.cast(builder, value, given, lanes.dtype)
    first = builder.insert_element(empty, cell, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, WIDTH)(None))


@intrinsic
def load(_typing: Any, array: Any, row: Any) -> Any:
    """Row `row` of a contiguous array, read as rows of WIDTH cells."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_address(context, builder, signature, arguments), align=1)

    return Lanes(array.dtype)(array, row), emit


@intrinsic
def store(_typing: Any, array: Any, row: Any, value: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row_address(context, builder, signature, arguments), align=1)
        return context.get_dummy_value()

    return types.none(array, row, Lanes(array.dtype)), emit


@intrinsic
def floats(_typing: Any, value: Any) -> Any:
    """32-bit floats, from lanes of 32-bit integers or from one number."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if isinstance(value, Lanes):
            return builder.sitofp(arguments[0], context.get_value_type(signature.return_type))
        return _spread(context, builder, arguments[0], value, signature.return_type)

    return Lanes(types.float32)(value), emit


@intrinsic
def integers(_typing: Any, value: Any) -> Any:
    """32-bit integers, from lanes of unsigned ones below 2**31."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(arguments[0], context.get_value_type(signature.return_type))

    return Lanes(types.int32)(value), emit


@intrinsic
def where(_typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """As `numpy.where`. `otherwise` may be one number."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        other = _spread(context, builder, arguments[2], otherwise, chosen)
        return builder.select(arguments[0], arguments[1], other)

    return chosen(condition, chosen, otherwise), emit


@intrinsic
def anywhere(_typing: Any, condition: Any) -> Any:
    """Whether a comparison holds in some lane."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return cgutils.is_not_null(builder, builder.bitcast(arguments[0], ir.IntType(WIDTH)))

    return types.boolean(condition), emit


def _define(symbol: Any, instruction: Callable[..., Any], compares: bool = False) -> None:
    @intrinsic
    def apply(_typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            other = _spread(context, builder, arguments[1], right, left)
            return instruction(builder, left.dtype, arguments[0], other)

        return (Lanes(types.boolean) if compares else left)(left, right), emit

    @overload(symbol, jit_options=_INLINED)
    def for_lanes(left, right):  # type: ignore[no-untyped-def]  # numba compares the signatures
        return (lambda left, right: apply(left, right)) if isinstance(left, Lanes) else None


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, _dtype, left, right: getattr(builder, name)(left, right)


def _comparison(sign: str) -> Callable[..., Any]:
    def compare(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(sign, left, right)
        return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(sign, left, right)

    return compare


_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}  # for floats
_BITWISE = {"and_": "and_", "or_": "or_", "xor": "xor", "lshift": "shl", "rshift": "lshr"}
for _name, _instruction in (_ARITHMETIC | _BITWISE).items():
    _define(getattr(operator, _name), _arithmetic(_instruction))
for _name, _sign in {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), _comparison(_sign), compares=True)

_Four = tuple[Any, Any, Any, Any]


def padded(count: int) -> int:
    """The rows that `sort_lanes` needs in order to sort `count` of them."""
    return max(8, 1 << (count - 1).bit_length())


@routine
def sort_lanes(keys: np.ndarray, count: int) -> None:
    """Sort the first `count` rows of every lane, overwriting the rest up to `padded(count)`.

    This is Batcher's bitonic network, which has no branch on the keys. Stores bound its speed, so
    eight rows at a time stay in registers for three of its stages.
    """
    room = 8
    while room < count:
        room *= 2
    highest = load(keys, 0) | -1
    for row in range(count, room):
        store(keys, row, highest)
    for first in range(0, count, 8):
        low, high = _fold(_sort(_load(keys, first, 1)), _sort(_load(keys, first + 4, 1)))
        _store(keys, first, 1, _finish(low))
        _store(keys, first + 4, 1, _finish(high))
    size = 16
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
        _store(keys, row, stride, _finish(low))
        _store(keys, mirror, stride, _finish(high))
    while stride > 8:
        stride >>= 3
        _halve_all(keys, first, filled, stride)
    _halve_all(keys, first, filled, 1)  # this may repeat a stage, which changes nothing


@step
def _halve_all(keys: np.ndarray, first: int, filled: int, stride: int) -> None:
    start = first
    while start < first + filled:
        for row in range(start, start + stride):
            low, high = _halve(_load(keys, row, stride), _load(keys, row + 4 * stride, stride))
            _store(keys, row, stride, _finish(low))
            _store(keys, row + 4 * stride, stride, _finish(high))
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
def _load(keys: np.ndarray, row: int, stride: int) -> _Four:
    a, b = load(keys, row), load(keys, row + stride)
    return a, b, load(keys, row + 2 * stride), load(keys, row + 3 * stride)


@step
def _store(keys: np.ndarray, row: int, stride: int, four: _Four) -> None:
    for index in range(4):
        store(keys, row + index * stride, four[index])
