"""What kernels cannot say in Python: sixteen numbers as one value, and arrays by their address.

Lanes are a plain LLVM vector, which every processor splits into the registers that it has.
Lanes are float64, and take `+` and `*`. Singles are float32, and take `+`. Bytes are uint8.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import raw_memcpy, unpack_tuple, voidptr_t
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
_VECTOR, _BITS = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(WIDTH)
_SINGLE_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_BYTE_VECTOR = ir.VectorType(ir.IntType(8), WIDTH)
_ROW, _SINGLE_ROW = types.float64[::1], types.float32[::1]  # of WIDTH entries


class _Lanes(types.Type):
    pass


_LANES, _SINGLES, _BYTES = _Lanes("Lanes"), _Lanes("Singles"), _Lanes("Bytes")
_VECTORS = {
    _LANES: _VECTOR, _ROW: _VECTOR, _SINGLES: _SINGLE_VECTOR, _SINGLE_ROW: _SINGLE_VECTOR,
    _BYTES: _BYTE_VECTOR,
}  # fmt: skip
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTORS[kind]))


def _instruction(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function for kernels out of one that takes an LLVM builder and values."""

    def define(build: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            # A row arrives as a pointer to its lanes.
            values = [
                builder.bitcast(
                    context.make_array(kind)(context, builder, value).data,
                    _VECTORS[kind].as_pointer(),
                )
                if kind in (_ROW, _SINGLE_ROW)
                else value
                for kind, value in zip(arguments, values, strict=True)
            ]
            made = build(builder, *values)
            return context.get_dummy_value() if result == types.void else made

        typed = result(*arguments), generate
        # Numba reads the number of arguments off the function that it is given.
        typers = (lambda _, a: typed, lambda _, a, b: typed, lambda _, a, b, c: typed)
        return intrinsic(typers[len(arguments) - 1])

    return define


def _shuffled(builder: Any, lanes: Any, sources: list[int]) -> Any:
    return builder.shuffle_vector(lanes, lanes, ir.VectorType(ir.IntType(32), WIDTH)(sources))


@_instruction(_LANES, _ROW)
def load(builder: Any, row: Any) -> Any:
    return builder.load(row, align=8, typ=_VECTOR)


@_instruction(types.void, _ROW, _LANES)
def store(builder: Any, row: Any, lanes: Any) -> None:
    builder.store(lanes, row, align=8)


@_instruction(_LANES, types.float64)
def full(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return _shuffled(builder, first, [0] * WIDTH)


@_instruction(_LANES, _LANES)
def rotated(builder: Any, lanes: Any) -> Any:
    """Each lane takes the next one's value, and the last the first's."""
    return _shuffled(builder, lanes, [*range(1, WIDTH), 0])


@_instruction(_LANES, types.uint16, _LANES, _LANES)
def where(builder: Any, bits: Any, ones: Any, zeros: Any) -> Any:
    return builder.select(builder.bitcast(bits, ir.VectorType(ir.IntType(1), WIDTH)), ones, zeros)


@_instruction(_LANES, _LANES, _LANES)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """`b` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_instruction(types.uint16, _LANES, _LANES)
def above(builder: Any, a: Any, b: Any) -> Any:
    """A bit for each lane where a > b."""
    return builder.bitcast(builder.fcmp_ordered(">", a, b), _BITS)


@_instruction(_SINGLES, _SINGLE_ROW)
def load_singles(builder: Any, row: Any) -> Any:
    return builder.load(row, align=4, typ=_SINGLE_VECTOR)


@_instruction(types.void, _SINGLE_ROW, _SINGLES)
def store_singles(builder: Any, row: Any, singles: Any) -> None:
    builder.store(singles, row, align=4)


@_instruction(_SINGLES, _SINGLES, _SINGLES)
def where_positive(builder: Any, signs: Any, singles: Any) -> Any:
    """0 in the lanes where `signs` is 0 or less."""
    zero = _SINGLE_VECTOR(None)
    return builder.select(builder.fcmp_ordered("<=", signs, zero), zero, singles)


@_instruction(_BYTES, types.uint8)
def full_bytes(builder: Any, byte: Any) -> Any:
    first = builder.insert_element(_BYTE_VECTOR(None), byte, ir.IntType(32)(0))
    return _shuffled(builder, first, [0] * WIDTH)


@_instruction(_BYTES, types.intp, _BYTES, _BYTES)
def where_set(builder: Any, address: Any, ones: Any, zeros: Any) -> Any:
    """By the bytes at that address, each of which is 255 or 0."""
    pointer = builder.inttoptr(address, _BYTE_VECTOR.as_pointer())
    mask = builder.load(pointer, align=1, typ=_BYTE_VECTOR)
    return builder.or_(builder.and_(mask, ones), builder.and_(builder.not_(mask), zeros))


@_instruction(types.void, types.intp, _BYTES)
def store_bytes(builder: Any, address: Any, lanes: Any) -> None:
    builder.store(lanes, builder.inttoptr(address, _BYTE_VECTOR.as_pointer()), align=1)


@_instruction(types.void, types.intp, types.intp, types.intp)
def copy_bytes(builder: Any, target: Any, source: Any, count: Any) -> None:
    """Between two addresses. A constant `count` makes it a few wide moves."""
    target, source = (builder.inttoptr(address, voidptr_t) for address in (target, source))
    raw_memcpy(builder, target, source, count, 1)


def _define(symbol: Callable[..., Any], name: str, kind: _Lanes) -> None:
    apply = _instruction(kind, kind, kind)(lambda builder, a, b: getattr(builder, name)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == kind else None)


_define(operator.add, "fadd", _LANES)
_define(operator.mul, "fmul", _LANES)
_define(operator.add, "fadd", _SINGLES)


@intrinsic
def array_at(_: Any, address: Any, shape: Any, dtype: Any) -> Any:
    """As `numba.carray`, which kernels cannot call. The caller keeps the array alive."""
    kind = types.Array(dtype.dtype, len(shape), "C")

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array, lengths = (
            context.make_array(kind)(context, builder),
            unpack_tuple(builder, values[1]),
        )
        strides = [context.get_constant(types.intp, kind.dtype.bitwidth // 8)]
        for length in reversed(lengths[1:]):
            strides.insert(0, builder.mul(strides[0], length))
        data = builder.inttoptr(values[0], array.data.type)
        context.populate_array(
            array, data=data, shape=lengths, strides=strides, itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()

    return kind(types.uintp, types.UniTuple(types.intp, len(shape)), dtype), generate
