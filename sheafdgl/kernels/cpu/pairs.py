"""The blocks of a relay's square matrix, which has one for each pair of columns that share a row.

The blocks are diagonal, and a `run` holds the d numbers of one. A loop's part takes one column v at
a time, and keeps the blocks of its pairs (v, u) in its own stretch of `scratch`, indexed by u.
"""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from sheafdgl.kernels.cpu import loops
from sheafdgl.kernels.cpu.threads import Buffer, launch, loop, parts_for, share_of_rows
from sheafdgl.kernels.cpu.tiles import Shape, extent, load, prefetch, store, zeros
from sheafdgl.kernels.memory import empty
from sheafdgl.kernels.pattern import Groups, Pattern

_PREFETCH = 4  # entries between prefetching a row and using it


class Pairs(NamedTuple):
    """The pairs of a pattern's columns that share a row."""

    square: Pattern  # columns × columns, and symmetric: its `columns.order` mirrors each pair
    walk: tuple[Tensor, ...]  # the loops' first arguments

    @classmethod
    @torch.inference_mode(False)
    def of(cls, pattern: Pattern) -> "Pairs":
        """The pattern's entries must be in the order of their rows."""
        rows, columns, count = pattern.rows, pattern.columns, len(pattern.columns)
        marks = torch.zeros(count, count, device="cpu")
        launch(_mark, 1, rows.offsets, columns.index, marks)
        first, second = (Groups.of(side.contiguous(), count) for side in marks.nonzero().T)
        first, second = (  # 32 bits halve what the loops read
            replace(side, index=side.index.int(), order=side.order.int())
            for side in (first, second)
        )
        row = rows.index[columns.order]
        ends = rows.offsets[row].int(), rows.offsets[row + 1].int()
        walk = columns.offsets, columns.order, *ends, columns.index.int()
        return cls(Pattern(first, second), (*walk, first.offsets, second.index))

    def expand(self, left: Tensor, right: Tensor) -> Tensor:
        """For each pair (v, u), sum leftᵢ rightⱼ over the entries i of v and j of u in one row."""
        d, parts = left.shape[1], parts_for(left.numel())
        out = empty((len(self.square.rows.index), d), left)
        scratch = left.new_zeros(parts * len(self.square.rows) * d)
        flat = (t.reshape(-1) for t in (left, right, scratch, out))
        launch(_expand, parts, *self.walk, *flat, Shape(1, d))
        return out

    def mirrored(self, blocks: Tensor) -> Tensor:
        """The blocks of the transposed matrix."""
        out, run = empty(blocks.shape, blocks), Shape(1, blocks.shape[1])
        launch(loops.spread, parts_for(out.numel()), self.square.columns.order, blocks, out, run)
        return out

    def expand_backward(self, left: Tensor, right: Tensor, grad: Tensor) -> Tensor:
        """Return the gradients of `left` and `right`, stacked."""
        d, parts = left.shape[1], parts_for(left.numel())
        gradients = empty((2, *left.shape), left)
        scratch = left.new_empty(parts * len(self.square.rows) * 2 * d)
        flat = (t.reshape(-1) for t in (left, right, grad, scratch, *gradients))
        launch(_expand_backward, parts, *self.walk, self.square.columns.order, *flat, Shape(1, d))
        return gradients


@loop
def _mark(part: int, parts: int, offsets: Buffer, column: Buffer, marks: Buffer) -> None:
    for r in range(offsets.size - 1):
        for i in range(offsets[r], offsets[r + 1]):
            for j in range(offsets[r], offsets[r + 1]):
                marks[column[i], column[j]] = 1


@loop
def _prefetch_range(values: Buffer, start: int, stop: int, points: int, run: Shape) -> None:
    """Prefetch values[start:stop] at a fixed number of points, which takes no branch."""
    for point in range(points + 1):
        prefetch(values, start + (stop - 1 - start) * point // points, run)


@loop
def _expand(
    part: int,
    parts: int,
    offsets: Buffer,
    order: Buffer,
    starts: Buffer,
    stops: Buffer,
    column: Buffer,
    pair_offsets: Buffer,
    pair_column: Buffer,
    left: Buffer,
    right: Buffer,
    scratch: Buffer,
    out: Buffer,
    run: Shape,
) -> None:
    """`offsets` and `order` walk each column's entries, whose rows go from `starts` to `stops`."""
    base, w = part * (offsets.size - 1), extent(run)[1]
    for v in share_of_rows(part, parts, offsets):
        for p in range(offsets[v], offsets[v + 1]):
            soon = min(p + _PREFETCH, order.size - 1)
            _prefetch_range(column, starts[soon], stops[soon], 1, run)
            _prefetch_range(right, starts[soon] * w, stops[soon] * w, w, run)
            prefetch(left, order[soon] * w, run)
            factor = load(left, order[p] * w, run)
            for j in range(starts[p], stops[p]):
                at = (base + column[j]) * w
                store(scratch, at, load(scratch, at, run) + factor * load(right, j * w, run))
        for q in range(pair_offsets[v], pair_offsets[v + 1]):
            at = (base + pair_column[q]) * w
            store(out, q * w, load(scratch, at, run))
            store(scratch, at, zeros(scratch, run))


@loop
def _expand_backward(
    part: int,
    parts: int,
    offsets: Buffer,
    order: Buffer,
    starts: Buffer,
    stops: Buffer,
    column: Buffer,
    pair_offsets: Buffer,
    pair_column: Buffer,
    mirror: Buffer,
    left: Buffer,
    right: Buffer,
    grad: Buffer,
    scratch: Buffer,
    grad_left: Buffer,
    grad_right: Buffer,
    run: Shape,
) -> None:
    """`scratch` holds two blocks for each u: grad(v, u) and grad(u, v)."""
    base, w = part * (offsets.size - 1), extent(run)[1]
    for v in share_of_rows(part, parts, offsets):
        for q in range(pair_offsets[v], pair_offsets[v + 1]):
            at = (base + pair_column[q]) * 2 * w
            prefetch(grad, mirror[min(q + 8 * _PREFETCH, mirror.size - 1)] * w, run)
            store(scratch, at, load(grad, q * w, run))
            store(scratch, at + w, load(grad, mirror[q] * w, run))
        for p in range(offsets[v], offsets[v + 1]):
            soon = min(p + _PREFETCH, order.size - 1)
            _prefetch_range(column, starts[soon], stops[soon], 1, run)
            for blocks in (left, right):
                _prefetch_range(blocks, starts[soon] * w, stops[soon] * w, w, run)
            for blocks in (grad_left, grad_right):
                prefetch(blocks, order[soon] * w, run)
            left_sum = right_sum = zeros(grad, run)
            for j in range(starts[p], stops[p]):
                at = (base + column[j]) * 2 * w
                left_sum += load(right, j * w, run) * load(scratch, at, run)
                right_sum += load(left, j * w, run) * load(scratch, at + w, run)
            store(grad_left, order[p] * w, left_sum)
            store(grad_right, order[p] * w, right_sum)
