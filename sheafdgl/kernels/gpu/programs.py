"""The Triton programs.

Every number of a result is written by one program, with no atomics, so a result repeats exactly.
Blocks arrive as rows, [K,D,B]. A program works on tiles of ENTRIES × STALK × CHANNELS numbers,
where STALK is D rounded up to a power of two.
"""

# Triton reads annotations as its own, so pointers and numbers go without.
# mypy: allow-untyped-defs, allow-incomplete-defs

import triton
import triton.language as tl
from triton.language import constexpr


@triton.jit
def _read(x, v, valid, j, c, f, D: constexpr, B: constexpr, STALK: constexpr):
    """The tile of x[v] that meets number j of each row of a block."""
    k = tl.arange(0, STALK)[None, :, None]
    inside = valid[:, None, None] & (k < D) & (c < f)
    return tl.load(x + (v[:, None, None] * D + k // B * B + j) * f + c, inside, 0.0)


@triton.jit
def _places(i, valid, j, D: constexpr, B: constexpr, STALK: constexpr):
    """[ENTRIES, STALK]: where number j of each row of the blocks i lies, and which are real."""
    k = tl.arange(0, STALK)[None, :]
    return (i[:, None] * D + k) * B + j, valid[:, None] & (k < D)


@triton.jit
def _stalks(
    blocks, i, x, v, valid, c, f, outers, mate, D: constexpr, B: constexpr, STALK: constexpr
):
    """The tile of blocks[i] x[v]. Unless `outers` is None, it also gets mate x[v]ᵀ."""
    result = tl.zeros((i.shape[0], STALK, c.shape[2]), x.dtype.element_ty)
    for j in range(B):
        places, real = _places(i, valid, j, D, B, STALK)
        term = _read(x, v, valid, j, c, f, D, B, STALK)
        result += tl.load(blocks + places, real, 0.0)[:, :, None] * term
        if outers is not None:
            tl.store(outers + places, tl.sum(mate * term, 2), real)
    return result


@triton.jit(do_not_specialize=["entries"])
def multiply(
    offsets,
    order,
    column,
    blocks,
    x,
    own,
    y,
    h,
    out,
    outers,
    own_outers,
    entries,
    f,
    D: constexpr,
    B: constexpr,
    ENTRIES: constexpr,
    STALK: constexpr,
    CHANNELS: constexpr,
):
    """`Backend.multiply_and_outer` for one row and run of channels. `own` and h may be None.

    Each run of channels writes outer products of its own, which the caller adds up.
    """
    r, run = tl.program_id(0).to(tl.int64), tl.program_id(1).to(tl.int64)
    c = (tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS))[None, None, :]
    row = r + tl.zeros((1,), tl.int64)
    mate = 0.0
    if h is not None:
        mate = _read(h, row, row >= 0, 0, c, f, D, 1, STALK)
        outers += run * entries * D * B
        if own is not None:
            own_outers += run * tl.num_programs(0) * D * B

    sums = tl.zeros((ENTRIES, STALK, CHANNELS), x.dtype.element_ty)
    start, stop = tl.load(offsets + r), tl.load(offsets + r + 1)
    while start < stop:
        p = start + tl.arange(0, ENTRIES)
        i = tl.load(order + p, p < stop, 0)
        v = tl.load(column + i, p < stop, 0)
        sums += _stalks(blocks, i, x, v, p < stop, c, f, outers, mate, D, B, STALK)
        start += ENTRIES
    result = tl.sum(sums, 0, keep_dims=True)
    if own is not None:
        result += _stalks(own, row, y, row, row >= 0, c, f, own_outers, mate, D, B, STALK)
    k = tl.arange(0, STALK)[None, :, None]
    tl.store(out + (r * D + k) * f + c, result, (k < D) & (c < f))


@triton.jit(do_not_specialize=["entries"])
def distance(
    row,
    column,
    blocks,
    x,
    h,
    out,
    entries,
    f: constexpr,
    D: constexpr,
    B: constexpr,
    ENTRIES: constexpr,
    STALK: constexpr,
    CHANNELS: constexpr,
):
    """`Backend.distance` for one run of entries."""
    i = tl.program_id(0).to(tl.int64) * ENTRIES + tl.arange(0, ENTRIES)
    valid = i < entries
    r, v = tl.load(row + i, valid, 0), tl.load(column + i, valid, 0)
    squares = tl.zeros((ENTRIES, STALK, CHANNELS), x.dtype.element_ty)
    for start in range(0, f, CHANNELS):
        c = (start + tl.arange(0, CHANNELS))[None, None, :]
        gap = _stalks(blocks, i, x, v, valid, c, f, None, None, D, B, STALK)
        gap -= _read(h, r, valid, 0, c, f, D, 1, STALK)
        squares += gap * gap
    tl.store(out + i, tl.sum(tl.sum(squares, 2), 1), valid)


@triton.jit(do_not_specialize=["size"])
def partners(
    offsets,
    row,
    column,
    blocks,
    x,
    best,
    partner,
    size,
    f: constexpr,
    D: constexpr,
    B: constexpr,
    ENTRIES: constexpr,
    STALK: constexpr,
    CHANNELS: constexpr,
):
    """`Backend.partners` for one entry."""
    me = tl.program_id(0).to(tl.int64)
    r, mine = tl.load(row + me), me + tl.zeros((1,), tl.int64)
    start, stop = me + 1, tl.load(offsets + r + 1)
    stop = tl.where(stop - tl.load(offsets + r) <= size, stop, start)
    node = tl.load(column + mine)
    furthest, which = tl.full((), -1, x.dtype.element_ty), me
    while start < stop:
        i = start + tl.arange(0, ENTRIES)
        v = tl.load(column + i, i < stop, 0)
        squares = tl.zeros((ENTRIES, STALK, CHANNELS), x.dtype.element_ty)
        for first in range(0, f, CHANNELS):
            c = (first + tl.arange(0, CHANNELS))[None, None, :]
            gap = _stalks(blocks, i, x, v, i < stop, c, f, None, None, D, B, STALK)
            gap -= _stalks(blocks, mine, x, node, mine >= 0, c, f, None, None, D, B, STALK)
            squares += gap * gap
        far = tl.sum(tl.sum(squares, 2), 1)
        far = tl.where((i < stop) & (far >= 0), far, -1)  # a NaN is never the furthest
        top = tl.max(far, 0)
        which = tl.where(top > furthest, tl.min(tl.where(far == top, i, stop), 0), which)
        furthest = tl.maximum(top, furthest)
        start += ENTRIES
    tl.store(best + me, furthest)
    tl.store(partner + me, which)


@triton.jit
def reduce(
    offsets, order, values, out, width, MAXIMUM: constexpr, ENTRIES: constexpr, CHANNELS: constexpr
):
    """`Backend.reduce` for one group and run of channels."""
    g = tl.program_id(0).to(tl.int64)
    c = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)
    nothing: constexpr = float("-inf") if MAXIMUM else 0.0
    kept = tl.full((ENTRIES, CHANNELS), nothing, values.dtype.element_ty)
    start, stop = tl.load(offsets + g), tl.load(offsets + g + 1)
    while start < stop:
        p = start + tl.arange(0, ENTRIES)
        i = tl.load(order + p, p < stop, 0)
        inside = (p < stop)[:, None] & (c < width)[None, :]
        new = tl.load(values + i[:, None] * width + c[None, :], inside, nothing)
        kept = tl.maximum(kept, new) if MAXIMUM else kept + new
        start += ENTRIES
    tl.store(out + g * width + c, tl.max(kept, 0) if MAXIMUM else tl.sum(kept, 0), c < width)
