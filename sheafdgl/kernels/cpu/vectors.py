"""Vectors for Numba, which keep a run of channels in the processor's registers.

A compiler vectorises a loop over channels, but sends a sum of such loops through memory at every
term. With a vector type, the sum is a local variable. LLVM cuts a vector of any width into the
registers that the processor has.

Vectors add, subtract and multiply, with each other and with numbers. The functions here work only
inside a compiled loop, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

_INT32 = ir.IntType(32)
FASTMATH = ("reassoc", "contract", "nsz")  # a NaN or an infinity must still come through

intrinsic: Any = extending.intrinsic  # callers leave out the first parameter
Lowering = tuple[Any, Callable[..., Any]]  # a signature, and what writes its instructions


class Vector(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"{dtype}x{width}")


class WideArray(types.Array):
    """An array whose last axis is read and written `width` numbers at a time."""

    def __init__(self, dtype: Any, ndim: int, width: int) -> None:
        self.vector = Vector(dtype, width)
        super().__init__(dtype, ndim, "C", name=f"array({self.vector}, {ndim}d)")

    @property
    def key(self) -> Any:
        return self.vector, self.ndim

    @property
    def mangling_args(self) -> Any:
        return "WideArray", self.key


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        number = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(number, vector.width))


register_model(WideArray)(models.ArrayModel)


@intrinsic
def width(typing: Any, array: WideArray) -> Lowering:
    """How many numbers the array's vectors hold."""
    return types.intp(array), lambda context, *_: context.get_constant(
        types.intp, array.vector.width
    )


@intrinsic
def zeros(typing: Any, array: WideArray) -> Lowering:
    return array.vector(array), lambda context, *_: context.get_constant_null(array.vector)


@intrinsic
def load(typing: Any, array: WideArray, index: Any) -> Lowering:
    """The vector that starts at `array[index]`."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=1)

    return array.vector(array, index), write


@intrinsic
def store(typing: Any, array: WideArray, index: Any, vector: Vector) -> Lowering:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=1)

    return types.void(array, index, vector), write


@intrinsic
def prefetch(typing: Any, array: WideArray, index: Any, count: Any) -> Lowering:
    """Start to bring `count` numbers from `array[index]` on into the cache. Any index is safe."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        number = values[2].type
        size = builder.mul(values[2], number(array.vector.dtype.bitwidth // 8))
        with cgutils.for_range_slice(builder, number(0), size, number(64)) as (offset, _):
            line = builder.gep(start, [offset])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, *map(_INT32, (0, 2, 1)))

    return types.void(array, index, types.intp), write


@intrinsic
def greater(typing: Any, left: Vector, right: Vector) -> Lowering:
    """The greater of each two numbers."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return left(left, right), write


@intrinsic
def total(typing: Any, vector: Vector) -> Lowering:
    """The sum of a vector's numbers."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = values[0].type.element
        name = f"llvm.vector.reduce.fadd.v{vector.width}f{vector.dtype.bitwidth}"
        return _call(builder, name, number, number(-0.0), values[0], fastmath=FASTMATH)

    return vector.dtype(vector), write


@intrinsic
def without_first(typing: Any, vector: Vector, count: Any) -> Lowering:
    """The vector with zeros for its first `count` numbers."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = ir.VectorType(_INT32, vector.width)(list(range(vector.width)))
        first = _repeat(builder, builder.trunc(values[1], _INT32), vector.width)
        return builder.select(
            builder.icmp_signed("<", places, first), values[0].type(None), values[0]
        )

    return vector(vector, types.intp), write


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = signature.args[0]
    fields = context.make_array(array)(context, builder, values[0])
    index = cgutils.unpack_tuple(builder, values[1])
    number = cgutils.get_item_pointer(context, builder, array, fields, index)
    return builder.bitcast(number, context.get_value_type(array.vector).as_pointer())


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, name), values, **options
    )


def _repeat(builder: Any, number: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, count)(None), number, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, count)(None))


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def result(typing: Any) -> Callable[..., Any]:
        return lambda left, right: right if isinstance(right, Vector) else None

    @lower_builtin(operation, Vector, Vector)
    @lower_builtin(operation, types.Float, Vector)
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (kind, vector), (left, right) = signature.args, values
        if kind != vector:
            left = _repeat(builder, context.cast(builder, left, kind, vector.dtype), vector.width)
        return getattr(builder, instruction)(left, right, flags=FASTMATH)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
