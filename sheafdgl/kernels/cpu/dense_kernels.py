"""The CPU's steps on whole signals: tensors handed to `dense_loops`."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from sheafdgl.kernels.backend import Pair
from sheafdgl.kernels.cpu import dense_loops as loops
from sheafdgl.kernels.cpu.memory import absent, empty
from sheafdgl.kernels.cpu.threads import launch, parts_for
from sheafdgl.kernels.cpu.tiles import Shape

# The bytes in each row of a product's tile. Other processors are left to torch's library.
STRIP_BYTES = {"AVX512": 256, "AVX2": 64}.get(torch.backends.cpu.get_cpu_capability(), 0)
_ROWS = 6  # of that tile: at four registers each, they leave room for the operands
_LINE_BYTES = 64  # the narrowest tile that pays
_LARGEST_MATRIX = 2**18  # numbers. A larger one leaves the cache, and torch's product wins.
_THIN = 16  # outputs, below which they cannot fill a tile
_SINGLE = Shape(1, 1)


class Mask(NamedTuple):
    """Dropout, as the numbers that make its mask again. The default drops nothing."""

    seed: int = 0
    threshold: int = 0
    gain: float = 1.0

    @classmethod
    def of(cls, rate: float, seed: int) -> "Mask":
        return cls(seed, int(rate * 2**32), 1 / (1 - float(rate)))


KEEP = Mask()


def dropout(x: Tensor, mask: Mask) -> Tensor:
    out = empty(x.shape, x)
    launch(loops.dropout, parts_for(x.numel()), x.reshape(-1), *mask, out.view(-1), _run(x))
    return out


def relu_difference(x: Tensor, y: Tensor) -> Tensor:
    out = empty(x.shape, x)
    flat = (t.reshape(-1) for t in (x, y, out))
    launch(loops.relu_difference, parts_for(x.numel()), *flat, _run(x))
    return out


def relu_backward(out: Tensor, grad: Tensor, negated: bool = False) -> Pair:
    """The gradient where `out` is positive, and if asked its negative."""
    gradients = empty(out.shape, out), empty(out.shape, out) if negated else absent(out.dtype, 1)
    flat = (t.reshape(-1) for t in (out, grad, *gradients))
    launch(loops.relu_backward, parts_for(out.numel()), *flat, _run(out))
    return gradients


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, mask: Mask) -> Tensor:
    """dropout(x) weightᵀ + bias"""
    out = empty((*x.shape[:-1], weight.shape[0]), x)
    if run := _thin_run(weight):
        rows = rows_of(out.zero_() if bias is None else out.copy_(bias))
        launch(loops.thin_product, parts_for(x.numel()), rows_of(x), weight, *mask, rows, run)
    else:
        _product(rows_of(x), weight.T, bias, rows_of(out), before=mask)
    return out


def linear_backward(
    x: Tensor, weight: Tensor, grad: Tensor, mask: Mask, for_x: bool, for_parameters: bool
) -> tuple[Tensor | None, ...]:
    """The gradients of x, the weight and the bias, as far as they are asked for."""
    of_x, of_weight, of_bias = empty(x.shape, x) if for_x else None, None, None
    x, grad = rows_of(x), rows_of(grad)
    if run := _thin_run(weight):
        parts = torch.get_num_threads()
        shares = x.new_zeros(parts, *weight.shape)
        writes = absent(x.dtype, 2) if of_x is None else rows_of(of_x), shares
        launch(loops.thin_product_backward, parts, x, weight, grad, *mask, *writes, run)
        return of_x, shares.sum(0), grad.sum(0)
    if for_parameters:
        transposed, of_bias = _transposed_product(x, grad, mask)
        of_weight = transposed.T
    if of_x is not None:
        _product(grad, weight, None, rows_of(of_x), after=mask)
    return of_x, of_weight, of_bias


def _product(
    x: Tensor,
    matrix: Tensor,
    bias: Tensor | None,
    out: Tensor,
    before: Mask = KEEP,
    after: Mask = KEEP,
) -> None:
    """out = x matrix + bias, with dropout either on x or on the result."""
    inner, columns = matrix.shape
    width = _strip_width(x, columns, before)
    if not width or x.shape[0] < _ROWS:
        torch.mm(dropout(x, before) if before.threshold else x, matrix, out=out)
        if bias is not None:
            out += bias
        if after.threshold:
            out.copy_(dropout(out, after))
        return
    parts = torch.get_num_threads()
    strips = matrix.view(inner, columns // width, width).transpose(0, 1)
    reads = x, strips, absent(x.dtype, 1) if bias is None else bias
    masking = *(before if before.threshold else after), _room(x, parts, bool(before.threshold))
    shapes = Shape(_ROWS, width), Shape(_ROWS, 1), Shape(1, width), _SINGLE
    launch(loops.product, parts, *reads, *masking, out, *shapes)


def _transposed_product(x: Tensor, y: Tensor, before: Mask) -> Pair:
    """[m,k] and [m,n] → xᵀ y, with dropout on x, and the sum of the rows of y."""
    inner, columns = x.shape[1], y.shape[1]
    width, rows = _strip_width(x, columns, before), math.gcd(inner, 4)
    if not width or rows < min(inner, 4):
        return (dropout(x, before) if before.threshold else x).T @ y, y.sum(0)
    parts = torch.get_num_threads()
    shares = x.new_zeros(parts, inner + 1, columns)
    crowds_the_cache = inner >= width and inner * x.itemsize % (4 * _LINE_BYTES) == 0
    rooms = (
        _room(x, parts, bool(before.threshold or crowds_the_cache)),
        x.new_empty(parts, loops.PANEL, width),
    )
    shapes = Shape(rows, width), Shape(1, rows), Shape(1, width), _SINGLE
    launch(loops.transposed_product, parts, x, y, *before, *rooms, shares, *shapes)
    total = shares.sum(0)
    return total[:inner], total[inner]


def rows_of(x: Tensor) -> Tensor:
    return x if x.ndim == 2 else x.reshape(x.shape[:-1].numel(), x.shape[-1])


def _run(x: Tensor) -> Shape:
    return Shape(1, 16) if x.numel() >= 16 else _SINGLE


def _thin_run(weight: Tensor) -> Shape | None:
    """The tile for a layer with few outputs, if this is one."""
    count, inner = weight.shape
    width = math.gcd(inner, 2 * STRIP_BYTES // weight.itemsize) if STRIP_BYTES and inner else 0
    suits = 0 < count < _THIN and width * weight.itemsize >= _LINE_BYTES
    return Shape(1, width) if suits else None


def _strip_width(x: Tensor, columns: int, before: Mask) -> int:
    """The width of the result's strips, or 0 where torch is faster."""
    inner, width = x.shape[1], math.gcd(columns, STRIP_BYTES // x.itemsize)
    suits = STRIP_BYTES and 0 < inner * columns <= _LARGEST_MATRIX
    can_drop = inner >= width or not before.threshold  # a row of x must hold a run
    return width if suits and can_drop and width * x.itemsize >= _LINE_BYTES else 0


def _room(x: Tensor, parts: int, is_needed: bool) -> Tensor:
    """For copies of panels of x. Longer rows spread a column over all the cache's sets."""
    shape = 2 * parts * loops.PANEL, x.shape[1] + _LINE_BYTES // x.itemsize
    return empty(shape, x) if is_needed else absent(x.dtype, 2)
