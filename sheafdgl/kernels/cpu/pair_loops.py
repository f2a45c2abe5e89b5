"""The loops that multiply blocks by blocks. Each does one part out of `parts`.

Blocks are flat here: a `run` holds all d·b numbers of one. To expand, a part takes one column v at
a time, and keeps the blocks of its pairs (v, u) in its own stretch of `room`, where u finds them.
"""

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
def _ask(values: Buffer, start: int, stop: int, points: int, run: Shape) -> None:
    """Prefetch values[start:stop] at a fixed number of points, which takes no branch."""
    for point in range(points + 1):
        prefetch(values, start + (stop - 1 - start) * point // points, run)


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
            soon = min(p + _AHEAD, order.size - 1)
            _ask(column, starts[soon], stops[soon], 1, run)
            _ask(right, starts[soon] * w, stops[soon] * w, w, run)
            prefetch(left, order[soon] * w, run)
            factor = transposed(load(left, order[p] * w, run), block)
            for j in range(starts[p], stops[p]):
                at, term = (base + column[j]) * w, composed(factor, load(right, j * w, run), block)
                store(room, at, load(room, at, run) + term)
        for q in range(pair_offsets[v], pair_offsets[v + 1]):
            at = (base + pair_column[q]) * w
            store(out, q * w, load(room, at, run))
            store(room, at, zeros(room, run))


@loop
def mirrored(
    part: int, parts: int, mirror: Buffer, blocks: Buffer, out: Buffer, run: Shape, block: Shape
) -> None:
    w = extent(run)[1]
    for q in share(part, parts, mirror.size):
        prefetch(blocks, mirror[min(q + 8 * _AHEAD, mirror.size - 1)] * w, run)
        store(out, q * w, transposed(load(blocks, mirror[q] * w, run), block))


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
            prefetch(grad, mirror[min(q + 8 * _AHEAD, mirror.size - 1)] * w, run)
            store(room, at, transposed(load(grad, q * w, run), block))
            store(room, at + w, load(grad, mirror[q] * w, run))
        for p in range(offsets[v], offsets[v + 1]):
            soon = min(p + _AHEAD, order.size - 1)
            _ask(column, starts[soon], stops[soon], 1, run)
            for blocks in (left, right):
                _ask(blocks, starts[soon] * w, stops[soon] * w, w, run)
            for blocks in (for_left, for_right):
                prefetch(blocks, order[soon] * w, run)
            of_left = of_right = zeros(grad, run)
            for j in range(starts[p], stops[p]):
                at = (base + column[j]) * 2 * w
                of_left += composed(load(right, j * w, run), load(room, at, run), block)
                of_right += composed(load(left, j * w, run), load(room, at + w, run), block)
            store(for_left, order[p] * w, of_left)
            store(for_right, order[p] * w, of_right)


@loop
def gram(
    part: int,
    parts: int,
    index: Buffer,
    left: Buffer,
    right: Buffer,
    out: Buffer,
    run: Shape,
    block: Shape,
) -> None:
    """Add leftᵢᵀ rightᵢ to out[index[i]]. There must be a single part."""
    w = extent(run)[1]
    for i in range(index.size):
        term = composed(transposed(load(left, i * w, run), block), load(right, i * w, run), block)
        store(out, index[i] * w, load(out, index[i] * w, run) + term)


@loop
def gram_backward(
    part: int,
    parts: int,
    index: Buffer,
    left: Buffer,
    right: Buffer,
    grad: Buffer,
    for_left: Buffer,
    for_right: Buffer,
    run: Shape,
    block: Shape,
) -> None:
    w = extent(run)[1]
    for i in share(part, parts, index.size):
        at, factor = i * w, load(grad, index[i] * w, run)
        store(for_left, at, composed(load(right, at, run), transposed(factor, block), block))
        store(for_right, at, composed(load(left, at, run), factor, block))
