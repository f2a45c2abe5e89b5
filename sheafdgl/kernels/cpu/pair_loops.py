"""The loops over the pairs of entries that share a row. Each does one part out of `parts`.

Blocks are flat here: a `run` holds all d·b numbers of one. A part takes one column v at a time, and
keeps the blocks of its pairs (v, u) in its own stretch of `room`, where u finds them at once.
"""

from typing import Any

from sheafdgl.kernels.cpu.threads import Buffer, loop, share, share_of_rows
from sheafdgl.kernels.cpu.tiles import (
    Shape,
    composed,
    extent,
    load,
    prefetch,
    store,
    transposed,
    zeros,
)

_AHEAD = 4  # entries between asking for a row and using it


@loop
def mark(part: int, parts: int, offsets: Buffer, column: Buffer, marks: Buffer) -> None:
    """Set marks[v, u] wherever v and u share a row."""
    for r in share(part, parts, offsets.size - 1):
        for i in range(offsets[r], offsets[r + 1]):
            for j in range(offsets[r], offsets[r + 1]):
                marks[column[i], column[j]] = 1


@loop
def _ask(rows: Any, column: Buffer, blocks: Buffer, p: int, run: Shape) -> None:
    """Prefetch the row that the walk will reach a few entries after p."""
    starts, stops = rows
    ahead, w = min(p + _AHEAD, starts.size - 1), extent(run)[1]
    first, last = starts[ahead], stops[ahead] - 1
    for j in (first, (first + last) >> 1, last):
        prefetch(column, j, run)
        prefetch(blocks, j * w, run)


@loop
def expand(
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
    room: Buffer,
    out: Buffer,
    run: Shape,
    block: Shape,
) -> None:
    """`pairs.expand`. `room` starts as zeros.

    `offsets` and `order` walk each column's entries, whose rows go from `starts` to `stops`.
    """
    base, w = part * (offsets.size - 1), extent(run)[1]
    for v in share_of_rows(part, parts, offsets):
        for p in range(offsets[v], offsets[v + 1]):
            _ask((starts, stops), column, right, p, run)
            factor = transposed(load(left, order[p] * w, run), block)
            for j in range(starts[p], stops[p]):
                at, term = (base + column[j]) * w, composed(factor, load(right, j * w, run), block)
                store(room, at, load(room, at, run) + term)
        for q in range(pair_offsets[v], pair_offsets[v + 1]):
            at = (base + pair_column[q]) * w
            store(out, q * w, load(room, at, run))
            store(room, at, zeros(room, run))


@loop
def expand_backward(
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
    room: Buffer,
    for_left: Buffer,
    for_right: Buffer,
    run: Shape,
    block: Shape,
) -> None:
    """Both gradients of `expand`. `room` holds two blocks for each u: grad(v, u)ᵀ, grad(u, v)."""
    base, w = part * (offsets.size - 1), extent(run)[1]
    for v in share_of_rows(part, parts, offsets):
        for q in range(pair_offsets[v], pair_offsets[v + 1]):
            at = (base + pair_column[q]) * 2 * w
            store(room, at, transposed(load(grad, q * w, run), block))
            store(room, at + w, load(grad, mirror[q] * w, run))
        for p in range(offsets[v], offsets[v + 1]):
            _ask((starts, stops), column, left, p, run)
            _ask((starts, stops), column, right, p, run)
            of_left = of_right = zeros(grad, run)
            for j in range(starts[p], stops[p]):
                at = (base + column[j]) * 2 * w
                of_left += composed(load(right, j * w, run), load(room, at, run), block)
                of_right += composed(load(left, j * w, run), load(room, at + w, run), block)
            store(for_left, order[p] * w, of_left)
            store(for_right, order[p] * w, of_right)
