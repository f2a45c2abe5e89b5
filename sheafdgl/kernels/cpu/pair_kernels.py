"""The CPU's products of blocks by blocks: tensors handed to `pair_loops`."""

from typing import NamedTuple

import torch
from torch import Tensor

from sheafdgl.kernels.backend import Pair
from sheafdgl.kernels.blocks import as_rows
from sheafdgl.kernels.cpu import pair_loops as loops
from sheafdgl.kernels.cpu.memory import empty
from sheafdgl.kernels.cpu.threads import launch, parts_for
from sheafdgl.kernels.cpu.tiles import Shape
from sheafdgl.kernels.pattern import Groups, Pattern


class Pairs(NamedTuple):
    """The pairs of a pattern's columns that share a row."""

    square: Pattern  # columns × columns, and symmetric: its `columns.order` mirrors each pair
    walk: tuple[Tensor, ...]  # the loops' first arguments


@torch.inference_mode(False)
def find(pattern: Pattern) -> Pairs:
    """The pattern's entries must be in the order of their rows."""
    rows, columns, count = pattern.rows, pattern.columns, len(pattern.columns)
    marks = torch.zeros(count, count, dtype=torch.uint8, device="cpu")
    launch(loops.mark, 1, rows.offsets, columns.index, marks)
    first, second = (side.int() for side in marks.nonzero().T)  # 32 bits halve their memory
    by_second = Groups.of(second.long(), count)
    steps = torch.arange(len(first), dtype=torch.int32, device="cpu")
    offsets, mirror = by_second.offsets, by_second.order.int()
    square = Pattern(Groups(first, steps, offsets), Groups(second, mirror, offsets))
    row = rows.index[columns.order]
    ends = rows.offsets[row].int(), rows.offsets[row + 1].int()
    walk = columns.offsets, columns.order, *ends, columns.index.int(), offsets, second
    return Pairs(square, walk)


def expand(pairs: Pairs, left: Tensor, right: Tensor) -> Tensor:
    out = empty((len(pairs.square.rows.index), *left.shape[1:]), left)
    parts, run, block = _plan(left)
    room = left.new_zeros(parts * len(pairs.square.rows) * run.width)
    reads = left.reshape(-1), right.reshape(-1)
    launch(loops.expand, parts, *pairs.walk, *reads, room, out.view(-1), run, block)
    return out


def expand_backward(pairs: Pairs, left: Tensor, right: Tensor, grad: Tensor) -> Pair:
    gradients = empty(left.shape, left), empty(left.shape, left)
    parts, run, block = _plan(left)
    room = left.new_empty(parts * len(pairs.square.rows) * 2 * run.width)
    flat = (t.reshape(-1) for t in (left, right, grad, room, *gradients))
    mirror = pairs.square.columns.order
    launch(loops.expand_backward, parts, *pairs.walk, mirror, *flat, run, block)
    return gradients


def mirrored(pairs: Pairs, blocks: Tensor) -> Tensor:
    """The blocks of the square matrix's transpose."""
    out, (parts, *shapes) = empty(blocks.shape, blocks), _plan(blocks)
    mirror = pairs.square.columns.order
    launch(loops.mirrored, parts, mirror, blocks.reshape(-1), out.view(-1), *shapes)
    return out


def gram(groups: Groups, left: Tensor, right: Tensor) -> Tensor:
    out = left.new_zeros(len(groups), *left.shape[1:])
    flat = (t.reshape(-1) for t in (left, right, out))
    launch(loops.gram, 1, groups.index, *flat, *_plan(left)[1:])
    return out


def gram_backward(groups: Groups, left: Tensor, right: Tensor, grad: Tensor) -> Pair:
    gradients, (parts, *shapes) = (empty(left.shape, left), empty(left.shape, left)), _plan(left)
    flat = (t.reshape(-1) for t in (left, right, grad, *gradients))
    launch(loops.gram_backward, parts, groups.index, *flat, *shapes)
    return gradients


def can_hold(blocks: Tensor) -> bool:
    """Whether the numbers of one entry fit a register."""
    return blocks.shape[1:].numel() <= 16


def _plan(blocks: Tensor) -> tuple[int, Shape, Shape]:
    """The number of parts, the run and the block."""
    _, d, b = as_rows(blocks[:1]).shape
    return parts_for(blocks.numel()), Shape(1, d * b), Shape(d, b)
