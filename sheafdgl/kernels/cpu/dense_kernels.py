"""The CPU's steps on whole signals: tensors handed to `dense_loops`."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from sheafdgl.kernels.backend import Pair
from sheafdgl.kernels.cpu import dense_loops as loops
from sheafdgl.kernels.cpu.memory import empty
from sheafdgl.kernels.cpu.threads import launch, parts_for

# The bytes in each row of a product's tile. Other processors are left to torch's library.
STRIP_BYTES = {"AVX512": 256, "AVX2": 64}.get(torch.backends.cpu.get_cpu_capability(), 0)
UNCACHED = 2**22  # numbers
_LARGEST_MATRIX = 2**18  # numbers. A larger one leaves the cache, and torch's product wins.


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


def product(
    x: Tensor, matrix: Tensor, bias: Tensor | None, before: Mask = KEEP, after: Mask = KEEP
) -> Tensor:
    """[...,k] and [k,n] → [...,n]: x matrix + bias, with dropout either on x or on the result."""
    columns = matrix.shape[1]
    width, padding = _strips(rows_of(x), columns)
    if not width or (padding and after.threshold):
        out = empty((*x.shape[:-1], columns), x)
        torch.mm(rows_of(dropout(x, before) if before.threshold else x), matrix, out=rows_of(out))
        out = out if bias is None else out.add_(bias)
        return dropout(out, after) if after.threshold else out
    out, parts = empty((*x.shape[:-1], columns + padding), x), torch.get_num_threads()
    strips = pad(matrix, (0, padding)).unflatten(1, (-1, width)).transpose(0, 1)
    bias = x.new_zeros(columns + padding) if bias is None else pad(bias, (0, padding))
    masking = *(before if before.threshold else after), _room(x, parts, before)
    launch(loops.product, parts, x.reshape(-1), strips, bias, *masking, out.view(-1), width=width)
    return out[..., :columns].clone() if padding else out


def transposed_product(x: Tensor, y: Tensor, before: Mask = KEEP) -> Pair:
    """[m,k] and [m,n] → xᵀ y, with dropout on x, and the sum of the rows of y."""
    inner, columns = x.shape[1], y.shape[1]
    width, padding = _strips(x, columns)
    if not width or inner < loops.ROWS:
        return (dropout(x, before) if before.threshold else x).T @ y, y.sum(0)
    parts, whole = torch.get_num_threads(), (inner - 1) // loops.ROWS * loops.ROWS
    runs = empty((parts, whole + loops.ROWS + 1, columns + padding), x).zero_()
    reads = x.reshape(-1), pad(y, (0, padding)) if padding else y, *before, _room(x, parts, before)
    launch(loops.transposed_product, parts, *reads, runs.view(-1), width=width)
    total = runs.sum(0)[:, :columns]
    return torch.cat([total[:whole], total[whole - inner - 1 : -1]]), total[-1].clone()


def rows_of(x: Tensor) -> Tensor:
    return x.reshape(x.shape[:-1].numel(), x.shape[-1])


def _strips(x: Tensor, columns: int) -> tuple[int, int]:
    """The width of the result's strips, or 0 where torch is faster, and the columns to add."""
    line, widest = 64 // x.itemsize, STRIP_BYTES // x.itemsize
    padding = -columns % line
    suits = widest and len(x) >= loops.ROWS and 0 < x.shape[1] * columns <= _LARGEST_MATRIX
    if not suits or (padding and columns > x.shape[1]):  # cutting the padding off would cost more
        return 0, 0
    width = math.gcd(columns + padding, widest)
    # Narrow strips save only passes over x, which is not worth compiling for while x is cached.
    return (width, padding) if width == widest or x.numel() >= UNCACHED else (0, 0)


def _room(x: Tensor, parts: int, mask: Mask) -> Tensor:
    """For the panels of x that dropout has acted on."""
    return empty((2 * parts * loops.PANEL * x.shape[-1] if mask.threshold else 0,), x)
