"""The loops over whole signals. Each does one part out of `parts`.

A `run` is a tile of one row. Where runs do not fill a stretch of numbers, the last one overlaps.
Dropout is a seed, a threshold and a gain, and a threshold of 0 drops nothing.
"""

from typing import Any

from sheafdgl.kernels.cpu.threads import Buffer, loop, share
from sheafdgl.kernels.cpu.tiles import (
    Shape,
    add_product,
    as_column,
    dropout_factors,
    extent,
    load,
    prefetch,
    store,
    total,
    where_greater,
    zeros,
)

PANEL = 72  # rows that stay in the cache while they are used again
_AHEAD = 2048  # numbers between asking for a run and using it


@loop
def dropout(
    part: int,
    parts: int,
    x: Buffer,
    seed: int,
    threshold: int,
    gain: float,
    out: Buffer,
    run: Shape,
) -> None:
    mask, w = (seed, threshold, gain), extent(run)[1]
    for piece in share(part, parts, -(-x.size // w)):
        i = min(piece * w, x.size - w)
        store(out, i, load(x, i, run) * dropout_factors(x, i, run, mask))


@loop
def relu_difference(part: int, parts: int, x: Buffer, y: Buffer, out: Buffer, run: Shape) -> None:
    nothing, w = zeros(x, run), extent(run)[1]
    for piece in share(part, parts, -(-x.size // w)):
        i = min(piece * w, x.size - w)
        gap = load(x, i, run) - load(y, i, run)
        store(out, i, where_greater(nothing, gap, nothing, gap))


@loop
def relu_backward(
    part: int, parts: int, out: Buffer, grad: Buffer, passed: Buffer, negated: Buffer, run: Shape
) -> None:
    """The gradient where `out` is positive, and its negative unless `negated` is empty."""
    nothing, w = zeros(out, run), extent(run)[1]
    for piece in share(part, parts, -(-out.size // w)):
        i = min(piece * w, out.size - w)
        prefetch(out, i + _AHEAD, run)
        prefetch(grad, i + _AHEAD, run)
        prefetch(passed, i + _AHEAD, run)
        result = where_greater(load(out, i, run), nothing, load(grad, i, run), nothing)
        store(passed, i, result)
        if negated.size:
            store(negated, i, nothing - result)


@loop
def _drop(a: Buffer, start: int, stop: int, mask: Any, out: Buffer, shift: int, run: Shape) -> None:
    """Rows `start` to `stop` of a, after dropout, go to `out`, `shift` rows further on."""
    inner, w = a.shape[1], extent(run)[1]
    for r in range(start, stop):
        for seen in range(0, inner, w):
            at = r, min(seen, inner - w)
            term = load(a, at, run)
            if mask[1]:
                term = term * dropout_factors(a, at, run, mask)
            store(out, (r + shift, at[1]), term)


@loop
def product(
    part: int,
    parts: int,
    a: Buffer,
    b: Buffer,
    bias: Buffer,
    seed: int,
    threshold: int,
    gain: float,
    dropped: Buffer,
    out: Buffer,
    tile: Shape,
    column: Shape,
    run: Shape,
    single: Shape,
) -> None:
    """out = a b + bias, where b is cut into strips: [strips, inner, width]. `bias` may be empty.

    Dropout acts on a if `dropped` has room for two panels a part, and otherwise on `out`.
    """
    (rows, inner), columns, (g, w) = a.shape, out.shape[1], extent(tile)
    mask, panels = (seed, threshold, gain), max(1, rows // PANEL)  # the last takes the rest
    a_step, out_step = -(-g * w // columns), -(-g * w // inner)  # these cover the next panel
    for panel in share(part, parts, panels):
        start, stop = panel * PANEL, rows if panel == panels - 1 else (panel + 1) * PANEL
        source, shift, next_a, next_out = a, 0, stop * inner, stop * columns
        if dropped.size:
            source, shift = dropped, 2 * part * PANEL - start
            _drop(a, start, stop, mask, dropped, shift, run)
        for strip in range(b.shape[0]):
            for done in range(start, stop, g):
                r, c, sums = min(done, stop - g), strip * w, zeros(a, tile)
                for k in range(inner):
                    prefetch(a, next_a + k * a_step, single)
                    prefetch(out, next_out + k * out_step, single)
                    factors = load(source, (r + shift, k), column)
                    sums = add_product(sums, factors, load(b, (strip, k, 0), run))
                next_a, next_out = next_a + inner * a_step, next_out + g * w
                if bias.size:
                    sums = load(bias, c, run) + sums
                if threshold and not dropped.size:
                    sums = sums * dropout_factors(out, (r, c), tile, mask)
                store(out, (r, c), sums)


@loop
def transposed_product(
    part: int,
    parts: int,
    a: Buffer,
    b: Buffer,
    seed: int,
    threshold: int,
    gain: float,
    dropped: Buffer,
    strip: Buffer,
    out: Buffer,
    tile: Shape,
    row: Shape,
    run: Shape,
    single: Shape,
) -> None:
    """Add aᵀ b over this part's rows to out[part], and to its last row the sum of b's rows.

    `dropped` is empty, or room for a's panels. `strip` is [parts, PANEL, width], for b's.
    """
    (rows, inner), columns, (g, w) = a.shape, b.shape[1], extent(tile)
    a_step, b_step = -(-g * w // columns), -(-g * w // inner)
    for panel in share(part, parts, -(-rows // PANEL)):
        start, stop = panel * PANEL, min(rows, (panel + 1) * PANEL)
        source, shift, next_a, next_b = a, 0, stop * inner, stop * columns
        if dropped.size:
            source, shift = dropped, 2 * part * PANEL - start
            _drop(a, start, stop, (seed, threshold, gain), dropped, shift, run)
        for c in range(0, columns, w):
            column_sums = load(out, (part, inner, c), run)
            for i in range(start, stop):
                term = load(b, (i, c), run)
                store(strip, (part, i - start, 0), term)
                column_sums += term
            store(out, (part, inner, c), column_sums)
            for k in range(0, inner, g):
                sums = load(out, (part, k, c), tile)
                for i in range(stop - start):
                    prefetch(a, next_a + i * a_step, single)
                    prefetch(b, next_b + i * b_step, single)
                    factors = as_column(load(source, (start + shift + i, k), row))
                    sums = add_product(sums, factors, load(strip, (part, i, 0), run))
                next_a, next_b = next_a + PANEL * a_step, next_b + PANEL * b_step
                store(out, (part, k, c), sums)


@loop
def thin_product(
    part: int,
    parts: int,
    x: Buffer,
    weight: Buffer,
    seed: int,
    threshold: int,
    gain: float,
    out: Buffer,
    run: Shape,
) -> None:
    """Add dropout(x) weightᵀ to `out`, in one pass over x. The weight has few rows."""
    count, inner = weight.shape
    for r in share(part, parts, x.shape[0]):
        for c in range(0, inner, extent(run)[1]):
            prefetch(x, (r, c + _AHEAD), run)
            term = load(x, (r, c), run)
            if threshold:
                term = term * dropout_factors(x, (r, c), run, (seed, threshold, gain))
            for j in range(count):
                out[r, j] += total(term * load(weight, (j, c), run))


@loop
def thin_product_backward(
    part: int,
    parts: int,
    x: Buffer,
    weight: Buffer,
    grad: Buffer,
    seed: int,
    threshold: int,
    gain: float,
    for_x: Buffer,
    for_weight: Buffer,
    run: Shape,
) -> None:
    """Both gradients in one pass. The part adds to for_weight[part], and `for_x` may be empty."""
    count, inner = weight.shape
    for r in share(part, parts, x.shape[0]):
        for c in range(0, inner, extent(run)[1]):
            prefetch(x, (r, c + _AHEAD), run)
            term = load(x, (r, c), run)
            result = factors = zeros(x, run)
            if threshold:
                factors = dropout_factors(x, (r, c), run, (seed, threshold, gain))
                term = term * factors
            for j in range(count):
                at = part, j, c
                store(for_weight, at, load(for_weight, at, run) + grad[r, j] * term)
                result += grad[r, j] * load(weight, (j, c), run)
            if for_x.size:
                prefetch(for_x, (r, c + _AHEAD), run)
                store(for_x, (r, c), result * factors if threshold else result)
