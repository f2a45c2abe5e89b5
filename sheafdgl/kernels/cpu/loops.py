"""The loops over a pattern. Each does one part out of `parts`.

No two parts write to the same place, so a result repeats exactly. Blocks arrive as rows, [K,d,b].
Channels go a vector at a time. The last vector ends with the last channel, so it may overlap the
one before, and a sum must leave out the channels that it has `seen`.
"""

from typing import Any

from numpy import ndarray as Array

from sheafdgl.kernels.cpu.threads import loop, share
from sheafdgl.kernels.cpu.vectors import (
    greater,
    load,
    prefetch,
    store,
    total,
    width,
    without_first,
    zeros,
)

_AHEAD = 8  # entries between asking for a stalk and using it
_CACHED = 2**18  # numbers in a signal that needs no asking for


@loop
def multiply(
    part: int,
    parts: int,
    offsets: Array,
    order: Array,
    column: Array,
    blocks: Array,
    x: Array,
    own: Array,
    y: Array,
    h: Array,
    out: Array,
    outers: Array,
    own_outers: Array,
) -> None:
    """`Backend.multiply_and_outer`. An empty `own` or h is left out."""
    (entries, d, b), f = blocks.shape, x.shape[2]
    last_to_ask = entries - 2 * _AHEAD if x.size > _CACHED else 0
    for r in share(part, parts, out.shape[0]):
        for k in range(d):
            first = k if b == 1 else k - k % b
            for seen in range(0, f, width(x)):
                c = min(seen, f - width(x))
                result = mate = zeros(x)
                if h.size:
                    mate = load(h, (r, k, c))
                    if c < seen:
                        mate = without_first(mate, seen - c)
                for j in range(b):
                    if own.size:
                        term = load(y, (r, first + j, c))
                        result += own[r, k, j] * term
                        if h.size:
                            dot = total(mate * term)
                            own_outers[r, k, j] = own_outers[r, k, j] + dot if seen else dot
                    for p in range(offsets[r], offsets[r + 1]):
                        if p < last_to_ask and j == 0:
                            prefetch(column, (order[p + 2 * _AHEAD],), 1)
                            prefetch(blocks, (order[p + 2 * _AHEAD], k, 0), 1)
                            prefetch(x, (column[order[p + _AHEAD]], k, c), width(x))
                        i = order[p]
                        term = load(x, (column[i], first + j, c))
                        result += blocks[i, k, j] * term
                        if h.size:
                            dot = total(mate * term)
                            outers[i, k, j] = outers[i, k, j] + dot if seen else dot
                store(out, (r, k, c), result)


@loop
def relay(
    part: int,
    parts: int,
    cuts: Array,
    offsets: Array,
    column: Array,
    inward: Array,
    outward: Array,
    x: Array,
    sums: Array,
) -> None:
    """Gather each row's sum into registers, and scatter it from there to this part's own `sums`.

    x is [d,columns,f] and `sums` is [parts,d,columns,f], so that a coordinate fits the cache.
    """
    (_, d, b), f = inward.shape, x.shape[2]
    for first in range(0, d, b):
        for seen in range(0, f, width(x)):
            c = min(seen, f - width(x))
            for r in range(cuts[part], cuts[part + 1]):
                for k in range(first, first + b):
                    h = zeros(x)
                    for j in range(b):
                        for i in range(offsets[r], offsets[r + 1]):
                            if inward[i, k, j] != 0:
                                h += inward[i, k, j] * load(x, (first + j, column[i], c))
                    if c < seen:
                        h = without_first(h, seen - c)
                    for j in range(b):
                        for i in range(offsets[r], offsets[r + 1]):
                            if outward[i, k, j] != 0:
                                at = part, first + j, column[i], c
                                store(sums, at, load(sums, at) + outward[i, k, j] * h)


@loop
def relay_backward(
    part: int,
    parts: int,
    cuts: Array,
    offsets: Array,
    column: Array,
    inward: Array,
    outward: Array,
    x: Array,
    grad: Array,
    for_inward: Array,
    for_outward: Array,
    for_x: Array,
) -> None:
    """All three gradients of `relay` in one visit to each row."""
    (_, d, b), f = inward.shape, x.shape[2]
    for first in range(0, d, b):
        for seen in range(0, f, width(x)):
            c = min(seen, f - width(x))
            for r in range(cuts[part], cuts[part + 1]):
                for k in range(first, first + b):
                    h = for_h = zeros(x)
                    for j in range(b):
                        for i in range(offsets[r], offsets[r + 1]):
                            h += inward[i, k, j] * load(x, (first + j, column[i], c))
                            for_h += outward[i, k, j] * load(grad, (first + j, column[i], c))
                    if c < seen:
                        h, for_h = without_first(h, seen - c), without_first(for_h, seen - c)
                    for j in range(b):
                        for i in range(offsets[r], offsets[r + 1]):
                            at = part, first + j, column[i], c
                            store(for_x, at, load(for_x, at) + inward[i, k, j] * for_h)
                            dot = total(for_h * load(x, at[1:]))
                            for_inward[i, k, j] = for_inward[i, k, j] + dot if seen else dot
                            dot = total(h * load(grad, at[1:]))
                            for_outward[i, k, j] = for_outward[i, k, j] + dot if seen else dot


@loop
def _stalk(blocks: Array, i: int, x: Array, v: int, k: int, c: int) -> Any:
    """A vector of blocks[i] x[v], at coordinate k and channel c."""
    b, result = blocks.shape[2], zeros(x)
    first = k if b == 1 else k - k % b
    for j in range(b):
        result += blocks[i, k, j] * load(x, (v, first + j, c))
    return result


@loop
def distance(
    part: int, parts: int, row: Array, column: Array, blocks: Array, x: Array, h: Array, out: Array
) -> None:
    _, d, f = x.shape
    for i in share(part, parts, out.size):
        squares = zeros(x)
        for k in range(d):
            for seen in range(0, f, width(x)):
                c = min(seen, f - width(x))
                gap = _stalk(blocks, i, x, column[i], k, c) - load(h, (row[i], k, c))
                if c < seen:
                    gap = without_first(gap, seen - c)
                squares += gap * gap
        out[i] = total(squares)


@loop
def partners(
    part: int,
    parts: int,
    cuts: Array,
    offsets: Array,
    column: Array,
    blocks: Array,
    x: Array,
    stalks: Array,
    best: Array,
    partner: Array,
) -> None:
    """`stalks` is room for one row in each part: [parts, size, vectors in a stalk, width]."""
    (_, d, f), (_, longest, vectors, _) = x.shape, stalks.shape
    for r in range(cuts[part], cuts[part + 1]):
        start, size = offsets[r], offsets[r + 1] - offsets[r]
        for v in range(size if 1 < size <= longest else 0):
            i, slot = start + v, 0
            for k in range(d):
                for seen in range(0, f, width(x)):
                    c = min(seen, f - width(x))
                    if i + _AHEAD < column.size:
                        prefetch(x, (column[i + _AHEAD], k, c), width(x))
                    stalk = _stalk(blocks, i, x, column[i], k, c)
                    store(stalks, (part, v, slot, 0), without_first(stalk, seen - c))
                    slot += 1
            for u in range(v):
                squares = zeros(x)
                for slot in range(vectors):
                    gap = load(stalks, (part, u, slot, 0)) - load(stalks, (part, v, slot, 0))
                    squares += gap * gap
                if total(squares) > best[start + u]:
                    best[start + u], partner[start + u] = total(squares), i


@loop
def reduce(part: int, parts: int, index: Array, values: Array, maximum: int, out: Array) -> None:
    """The values stream past in their own order, so the parts share out the width."""
    pieces = share(part, parts, out.shape[1] // width(out))
    for i in range(index.size):
        for piece in pieces:
            at = index[i], piece * width(out)
            old, new = load(out, at), load(values, (i, at[1]))
            store(out, at, greater(old, new) if maximum else old + new)
