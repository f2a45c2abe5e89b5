"""The CPU's steps on whole signals: tensors handed to `dense_loops`."""

import math

import torch
from torch import Tensor

from sheafdgl.kernels.backend import Pair
from sheafdgl.kernels.cpu import dense_loops as loops
from sheafdgl.kernels.cpu.memory import empty
from sheafdgl.kernels.cpu.threads import launch, parts_for

# The bytes in each row of a product's tile. Other processors are left to torch's library.
STRIP_BYTES = {"AVX512": 256, "AVX2": 64}.get(torch.backends.cpu.get_cpu_capability(), 0)
_LARGEST_MATRIX = 2**18  # numbers. A larger one leaves the cache, and torch's product wins.


def dropout(x: Tensor, rate: float, seed: int) -> Tensor:
    out, mask = empty(x.shape, x), (seed, int(rate * 2**32), 1 / (1 - rate))
    launch(loops.dropout, parts_for(x.numel()), x.reshape(-1), *mask, out.view(-1))
    return out


def relu_difference(x: Tensor, y: Tensor) -> Tensor:
    out = empty(x.shape, x)
    launch(loops.relu_difference, parts_for(x.numel()), *(t.reshape(-1) for t in (x, y, out)))
    return out


def relu_difference_backward(out: Tensor, grad: Tensor) -> Pair:
    gradients = empty(out.shape, out), empty(out.shape, out)
    flat = (t.reshape(-1) for t in (out, grad, *gradients))
    launch(loops.relu_difference_backward, parts_for(out.numel()), *flat)
    return gradients


def product(x: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """[...,k] and [k,n] → [...,n]: x matrix + bias."""
    (inner, columns), out = matrix.shape, empty((*x.shape[:-1], matrix.shape[1]), x)
    x, flat = rows_of(x), rows_of(out)
    if not (width := _strip_width(x, columns)):
        torch.mm(x, matrix, out=flat)
        return out if bias is None else out.add_(bias)
    strips = matrix.unflatten(1, (-1, width)).transpose(0, 1)
    bias = x.new_zeros(columns) if bias is None else bias
    parts = parts_for(out.numel() * inner // 16)
    launch(loops.product, parts, x.reshape(-1), strips, bias, flat, width=width)
    return out


def transposed_product(x: Tensor, y: Tensor) -> Pair:
    """[m,k] and [m,n] → xᵀ y, and the sum of the rows of y."""
    inner, columns = x.shape[1], y.shape[1]
    if not (width := _strip_width(x, columns)):
        return x.T @ y, y.sum(0)
    parts, whole = torch.get_num_threads(), (inner - 1) // loops.ROWS * loops.ROWS
    runs = empty((parts, whole + loops.ROWS + 1, columns), x).zero_()
    launch(loops.transposed_product, parts, x.reshape(-1), y, rows_of(runs), width=width)
    total = runs.sum(0)
    return torch.cat([total[:whole], total[whole - inner - 1 : -1]]), total[-1]


def rows_of(x: Tensor) -> Tensor:
    return x.reshape(x.shape[:-1].numel(), x.shape[-1])


def _strip_width(x: Tensor, columns: int) -> int:
    """The numbers in a strip of the result, or 0 where torch's product is the faster."""
    width = math.gcd(columns, STRIP_BYTES // x.itemsize) if STRIP_BYTES else 0
    suits = min(x.shape) >= loops.ROWS and 0 < x.shape[1] * columns <= _LARGEST_MATRIX
    return width if suits and width * x.itemsize >= 64 else 0
