"""The CPU's `Backend`, and its relay for crowded patterns: tensors handed to `loops`."""

import math

import torch
from torch import Tensor

from sheafdgl.kernels.backend import Outers, Pair, Reduction
from sheafdgl.kernels.blocks import as_rows
from sheafdgl.kernels.cpu import loops
from sheafdgl.kernels.cpu.memory import empty
from sheafdgl.kernels.cpu.threads import launch, parts_for
from sheafdgl.kernels.pattern import Groups, Pattern, block_diagonal

# The longest vector: a loop holds two, in half of the processor's registers.
VECTOR_BYTES = 512 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 128


def multiply(pattern: Pattern, blocks: Tensor, x: Tensor, own: Pair | None = None) -> Tensor:
    nothing = x.new_empty(0, 0, 0)
    return _multiply(pattern, blocks, x, own, nothing, nothing, nothing)


def multiply_and_outer(
    pattern: Pattern, blocks: Tensor, x: Tensor, h: Tensor, own: Pair | None = None
) -> Outers:
    outers = empty(blocks.shape, x)
    own_outers = empty((0 if own is None else len(h), *blocks.shape[1:]), x)
    if not h.numel():  # with no channels, the loop writes nothing
        outers.zero_(), own_outers.zero_()
    out = _multiply(pattern, blocks, x, own, h, as_rows(outers), as_rows(own_outers))
    return out, outers, None if own is None else own_outers


def _multiply(
    pattern: Pattern, blocks: Tensor, x: Tensor, own: Pair | None, h: Tensor, *outers: Tensor
) -> Tensor:
    rows, (_, d, f) = pattern.rows, x.shape
    out = empty((len(rows), d, f), x)
    own_blocks, y = (x.new_empty(0, 0, 0), x) if own is None else (as_rows(own[0]), own[1])
    walk = rows.offsets, rows.order, pattern.columns.index
    parts = parts_for(out.numel() + blocks.numel() * f)
    arguments = *walk, as_rows(blocks), x, own_blocks, y, h, out, *outers
    launch(loops.multiply, parts, *arguments, width=_width(x))
    return out


def is_crowded(pattern: Pattern) -> bool:
    """Whether writing [rows,d,f] would cost more than computing it again."""
    return 0 < 4 * len(pattern.columns) <= len(pattern.rows)


def relay(
    pattern: Pattern, inward: Tensor, outward: Tensor, own: Tensor | None, x: Tensor
) -> Tensor:
    """`fused.relay` with no [rows,d,f] tensor."""
    walk, sums = _share_out(pattern, x)
    blocks = as_rows(inward), as_rows(outward)
    launch(loops.relay, len(sums), *walk, *blocks, _by_coordinate(x), sums, width=_width(x))
    return _collect(sums, own, x)


def relay_backward(
    pattern: Pattern, inward: Tensor, outward: Tensor, own: Tensor | None, x: Tensor, grad: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `inward`, `outward` and x. `own` comes transposed."""
    walk, sums = _share_out(pattern, x)
    for_blocks = [
        empty(inward.shape, x) if x.numel() else torch.zeros_like(inward) for _ in range(2)
    ]
    reads = *walk, as_rows(inward), as_rows(outward), _by_coordinate(x), _by_coordinate(grad)
    launch(
        loops.relay_backward, len(sums), *reads, *map(as_rows, for_blocks), sums, width=_width(x)
    )
    return for_blocks[0], for_blocks[1], _collect(sums, own, grad)


def _share_out(pattern: Pattern, x: Tensor) -> tuple[tuple[Tensor, ...], Tensor]:
    """Each thread's rows, and its copy of the result. Together these are below [rows,d,f]."""
    rows, (columns, d, f) = pattern.rows, x.shape
    parts = min(torch.get_num_threads(), len(rows) // columns)
    walk = _cuts(rows, parts), rows.offsets, pattern.columns.index
    return walk, empty((parts, d, columns, f), x).zero_()


def _by_coordinate(x: Tensor) -> Tensor:
    return empty(x.transpose(0, 1).shape, x).copy_(x.transpose(0, 1))


def _collect(sums: Tensor, own: Tensor | None, x: Tensor) -> Tensor:
    diagonal = block_diagonal(len(x), x.device)
    out = empty(x.shape, x).zero_() if own is None else multiply(diagonal, own, x)
    for part in sums:
        out += part.transpose(0, 1)
    return out


def distance(pattern: Pattern, blocks: Tensor, x: Tensor, h: Tensor) -> Tensor:
    out, parts = x.new_empty(len(blocks)), parts_for(blocks.numel() * x.shape[2])
    walk = pattern.rows.index, pattern.columns.index
    launch(loops.distance, parts, *walk, as_rows(blocks), x, h, out, width=_width(x))
    return out


def partners(pattern: Pattern, blocks: Tensor, x: Tensor, size: int) -> Pair:
    rows, column, (_, d, f), width = pattern.rows, pattern.columns.index, x.shape, _width(x)
    best, partner = x.new_full((len(column),), -1), torch.arange(len(column), device="cpu")
    parts = min(parts_for(blocks.numel() * f), max(1, len(column) // (4 * size)))
    stalks = empty((parts, size, d * math.ceil(f / width), width), x)
    walk = _cuts(rows, parts), rows.offsets, column
    launch(loops.partners, parts, *walk, as_rows(blocks), x, stalks, best, partner, width=width)
    return best, partner


def reduce(groups: Groups, values: Tensor, reduction: Reduction) -> Tensor:
    maximum, count = reduction == "max", values.shape[1]
    out = values.new_full((len(groups), count), -math.inf if maximum else 0)
    width = math.gcd(count, 16)
    parts = min(torch.get_num_threads(), max(1, count // 64))
    launch(loops.reduce, parts, groups.index, values, int(maximum), out, width=width)
    return out


def _width(x: Tensor) -> int:
    """The largest power of two that fits both the channels and the registers."""
    return min(1 << max(x.shape[2].bit_length() - 1, 0), VECTOR_BYTES // x.itemsize)


def _cuts(rows: Groups, parts: int) -> Tensor:
    """Cut the rows into runs with about as many entries each."""
    entries = torch.arange(parts + 1, device="cpu") * len(rows.index) // parts
    return torch.searchsorted(rows.offsets, entries)
