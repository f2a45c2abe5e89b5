"""A contiguous tensor as a loop sees it: an address, a `size` and a `shape`.

It takes one index for each axis, or a single one that counts through all its numbers. No index is
checked, and none counts from the end.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    lower_builtin,
    make_attribute_wrapper,
    models,
    register_model,
    type_callable,
)


class BufferType(types.Type):
    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype, self.ndim = dtype, ndim
        self.item = types.int64 if isinstance(dtype, types.Integer) else dtype  # fit to be an index
        super().__init__(f"buffer_{dtype}_{ndim}d")


@register_model(BufferType)
class _Model(models.StructModel):
    def __init__(self, manager: Any, kind: BufferType) -> None:
        shape = types.UniTuple(types.int64, kind.ndim)
        fields = [("data", types.CPointer(kind.dtype)), ("size", types.int64), ("shape", shape)]
        super().__init__(manager, kind, fields)


make_attribute_wrapper(BufferType, "size", "size")
make_attribute_wrapper(BufferType, "shape", "shape")


def places(builder: Any, buffer: Any, index: Any, rows: int = 1) -> list[Any]:
    """The single index that `index` stands for, and those of the same column in the next rows."""
    shape = cgutils.unpack_tuple(builder, builder.extract_value(buffer, 2))
    place, *rest = [index] if index.type == ir.IntType(64) else cgutils.unpack_tuple(builder, index)
    for length, step in zip(shape[1:], rest, strict=bool(rest)):
        place = builder.add(builder.mul(place, length), step)
    return [builder.add(place, builder.mul(shape[-1], place.type(row))) for row in range(rows)]


def addresses(builder: Any, buffer: Any, index: Any, rows: int = 1) -> list[Any]:
    data = builder.extract_value(buffer, 0)
    return [builder.gep(data, [place]) for place in places(builder, buffer, index, rows)]


@type_callable(operator.getitem)
def _type_of_item(typing: Any) -> Callable[..., Any]:
    return lambda buffer, index: buffer.item if isinstance(buffer, BufferType) else None


@lower_builtin(operator.getitem, BufferType, types.Any)
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    number = builder.load(*addresses(builder, *values))
    return context.cast(builder, number, signature.args[0].dtype, signature.return_type)


@type_callable(operator.setitem)
def _type_of_setting(typing: Any) -> Callable[..., Any]:
    return lambda buffer, index, number: types.none if isinstance(buffer, BufferType) else None


@lower_builtin(operator.setitem, BufferType, types.Any, types.Number)
def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> None:
    number = context.cast(builder, values[2], signature.args[2], signature.args[0].dtype)
    builder.store(number, *addresses(builder, *values[:2]))
