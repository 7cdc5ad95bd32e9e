"""Eight classes at a time, for use inside kernels.

A row of a few dozen classes is too short for the compiler's own vectoriser, which falls back to one number at a time.
These operations state the vectors outright. LLVM maps them to whatever the processor has. They work on C-ordered,
two-dimensional arrays of either precision, and compute in double precision.

numba's cache does not notice edits here: run `make clean` after one.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
_INT, _VECTOR = ir.IntType(32), ir.VectorType(ir.DoubleType(), WIDTH)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_LANES = _Lanes("Lanes")
register_model(_Lanes)(partial(models.PrimitiveModel, be_type=_VECTOR))
_operation: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
"""Callers pass all but the first argument of the definition, and get a value rather than its type."""


def _repeat(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, WIDTH)(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INT, WIDTH)([0] * WIDTH))


def _widen(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return value if kind == _LANES else _repeat(builder, context.cast(builder, value, kind, types.float64))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, str]:
    """For (array, row, first): the address, the mask of lanes within the row, and the name of their type."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    row, first = (context.cast(builder, arguments[at], signature.args[at], types.intp) for at in (1, 2))
    width = builder.extract_value(array.shape, 1)
    left = _repeat(builder, builder.trunc(builder.sub(width, first), _INT))
    mask = builder.icmp_signed("<", ir.VectorType(_INT, WIDTH)(list(range(WIDTH))), left)
    address = builder.gep(array.data, [builder.add(builder.mul(row, width), first)])
    vector = ir.VectorType(context.get_data_type(kind.dtype), WIDTH)
    return builder.bitcast(address, vector.as_pointer()), mask, f"v{WIDTH}f{kind.dtype.bitwidth}.p0"


def _is_table(array: Any) -> bool:
    return bool(array.ndim == 2 and array.layout == "C" and array.dtype in (types.float32, types.float64))


@_operation
def load(_typing: Any, array: Any, row: Any, first: Any) -> Any:
    """`array[row, first : first + WIDTH]`, with zeros past the end of the row."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, mask, name = _locate(context, builder, signature, arguments)
        vector = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
        value = _call(builder, f"llvm.masked.load.{name}", vector, address, _INT(4), mask, vector(None))
        return value if array.dtype == types.float64 else builder.fpext(value, _VECTOR)

    return (_LANES(array, row, first), emit) if _is_table(array) else None


@_operation
def store(_typing: Any, array: Any, row: Any, first: Any, value: Any) -> Any:
    """Writes the lanes that fall within the row."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, mask, name = _locate(context, builder, signature, arguments)
        lanes = _widen(context, builder, value, arguments[3])
        if array.dtype == types.float32:
            lanes = builder.fptrunc(lanes, ir.VectorType(ir.FloatType(), WIDTH))
        _call(builder, f"llvm.masked.store.{name}", ir.VoidType(), lanes, address, _INT(4), mask)

    return (types.void(array, row, first, value), emit) if _is_table(array) else None


@_operation
def prefetch(_typing: Any, array: Any, row: Any) -> Any:
    """Asks for the start, middle and end of a row ahead of its use."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        table = context.make_array(array)(context, builder, arguments[0])
        width = builder.extract_value(table.shape, 1)
        start = builder.mul(context.cast(builder, arguments[1], row, types.intp), width)
        for offset in (width.type(0), builder.lshr(width, width.type(1)), builder.sub(width, width.type(1))):
            address = builder.bitcast(builder.gep(table.data, [builder.add(start, offset)]), cgutils.voidptr_t)
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return (types.void(array, row), emit) if _is_table(array) else None


@_operation
def repeated(_typing: Any, value: Any) -> Any:
    """One number in every lane."""
    return _LANES(value), lambda context, builder, _, arguments: _widen(context, builder, value, arguments[0])


@_operation
def total(_typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, in a fixed order."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        value = arguments[0]
        for step in (4, 2, 1):
            partner = ir.VectorType(_INT, WIDTH)([lane ^ step for lane in range(WIDTH)])
            value = builder.fadd(value, builder.shuffle_vector(value, value, partner))
        return builder.extract_element(value, _INT(0))

    return types.float64(lanes), emit


def _define(symbol: Callable[[Any, Any], Any], instruction: Callable[[Any, Any, Any], Any]) -> None:
    """An operation lane by lane, between lanes, or lanes and a number."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        both = zip(signature.args, arguments, strict=True)
        return instruction(builder, *(_widen(context, builder, *each) for each in both))

    type_callable(symbol)(lambda _context: lambda left, right: _LANES if _LANES in (left, right) else None)
    for sides in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(symbol, *sides)(emit)


def larger(left: Any, right: Any) -> Any:
    """The larger of two. A NaN on the left gives the right."""


def zero_below(left: Any, right: Any) -> Any:
    """The left where it exceeds the right, else zero."""


_define(larger, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(zero_below, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, _VECTOR(None)))
_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
