"""The loops over whole signals. Each does one part out of `parts`.

Where a loop must vectorise, its index is made unsigned: a negative one would count from the end.
"""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from sheafdgl.kernels.cpu.threads import loop, share
from sheafdgl.kernels.cpu.vectors import load, prefetch, store, width

ROWS = 6  # of a product at a time: at four registers each, they leave room for the operands
PANEL = 16 * ROWS  # rows that stay in the cache while they are used again


@loop
def _kept(x: Array, i: int, mask: Any) -> float:
    """x[i] after dropout. It stays if a hash of i and the seed reaches the threshold."""
    seed, threshold, gain = np.uint32(mask[0]), np.uint32(mask[1]), x.dtype.type(mask[2])
    bits = np.uint32(np.uint32(i) * np.uint32(0x9E3779B1) + seed)
    bits = np.uint32((bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    bits = np.uint32((bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return x[np.uint64(i)] * (gain if bits >= threshold else x.dtype.type(0))


@loop
def _drop(x: Array, start: int, stop: int, mask: Any, out: Array, at: int) -> None:
    """x[start:stop] after dropout goes to `out`, from `at` on."""
    for step in range(stop - start):
        out[np.uint64(at + step)] = _kept(x, start + step, mask)


@loop
def dropout(
    part: int, parts: int, x: Array, seed: int, threshold: int, gain: float, out: Array
) -> None:
    run = share(part, parts, x.size)
    _drop(x, run.start, run.stop, (seed, threshold, gain), out, run.start)


@loop
def relu_difference(part: int, parts: int, x: Array, y: Array, out: Array) -> None:
    for place in share(part, parts, x.size):
        i = np.uint64(place)
        gap = x[i] - y[i]
        out[i] = x.dtype.type(0) if gap < 0 else gap


@loop
def relu_difference_backward(
    part: int, parts: int, out: Array, grad: Array, for_x: Array, for_y: Array
) -> None:
    for place in share(part, parts, out.size):
        i = np.uint64(place)
        passed = grad[i] * out.dtype.type(out[i] > 0)
        for_x[i], for_y[i] = passed, -passed


@loop
def _add_terms(sums: Any, a: Array, at: int, step: int, term: Any) -> Any:
    """sums[j] + a[at + j · step] · term, for each of the `ROWS`."""
    return (
        sums[0] + a[np.uint64(at)] * term,
        sums[1] + a[np.uint64(at + step)] * term,
        sums[2] + a[np.uint64(at + 2 * step)] * term,
        sums[3] + a[np.uint64(at + 3 * step)] * term,
        sums[4] + a[np.uint64(at + 4 * step)] * term,
        sums[5] + a[np.uint64(at + 5 * step)] * term,
    )


@loop
def _load_rows(out: Array, at: int, step: int) -> Any:
    return (
        load(out, (at,)),
        load(out, (at + step,)),
        load(out, (at + 2 * step,)),
        load(out, (at + 3 * step,)),
        load(out, (at + 4 * step,)),
        load(out, (at + 5 * step,)),
    )


@loop
def _store_rows(out: Array, at: int, step: int, sums: Any) -> None:
    for j in range(ROWS):
        store(out, (at + j * step,), sums[j])


@loop
def product(
    part: int,
    parts: int,
    a: Array,
    b: Array,
    bias: Array,
    seed: int,
    threshold: int,
    gain: float,
    dropped: Array,
    out: Array,
) -> None:
    """out = a b + bias. a and out are flat, and b is cut into strips: [strips, inner, width].

    A threshold applies dropout: to a if `dropped` has room for two panels a part, or else to out.
    """
    (strips, inner, _), columns, mask = b.shape, bias.size, (seed, threshold, gain)
    rows = a.size // inner
    panels = max(1, rows // PANEL)  # the last takes the rest
    for panel in share(part, parts, panels):
        start, stop = panel * PANEL, rows if panel == panels - 1 else (panel + 1) * PANEL
        source, shift = a, 0
        if dropped.size:
            source, shift = dropped, 2 * part * PANEL - start
            _drop(a, start * inner, stop * inner, mask, dropped, (start + shift) * inner)
        for strip in range(strips):
            c = strip * width(b)
            for done in range(start, stop, ROWS):
                r, sums = min(done, stop - ROWS), _load_rows(bias, c, 0)
                for k in range(inner):
                    prefetch(a, ((r + PANEL) * inner + k * ROWS,), 1)
                    sums = _add_terms(
                        sums, source, (r + shift) * inner + k, inner, load(b, (strip, k, 0))
                    )
                _store_rows(out, r * columns + c, columns, sums)
        if threshold and not dropped.size:
            for i in range(start * columns, stop * columns):
                out[np.uint64(i)] = _kept(out, i, mask)


@loop
def transposed_product(
    part: int,
    parts: int,
    a: Array,
    b: Array,
    seed: int,
    threshold: int,
    gain: float,
    dropped: Array,
    out: Array,
) -> None:
    """Add aᵀ b over this part's rows to its own run of `out`, and after it the sum of b's rows.

    a and out are flat, and `dropped` is as in `product`. A run has a multiple of `ROWS` rows and
    one more, and its last `ROWS` end with the last of aᵀ.
    """
    (rows, columns), mask = b.shape, (seed, threshold, gain)
    inner, run = a.size // rows, out.size // parts
    for panel in share(part, parts, (rows + PANEL - 1) // PANEL):
        start, stop = panel * PANEL, min(rows, (panel + 1) * PANEL)
        source, shift, ahead = a, 0, 0
        if dropped.size:
            source, shift = dropped, 2 * part * PANEL - start
            _drop(a, start * inner, stop * inner, mask, dropped, (start + shift) * inner)
        for c in range(0, columns, width(b)):
            for done in range(0, inner, ROWS):
                k, at = min(done, inner - ROWS), part * run + done * columns + c
                sums = _load_rows(out, at, columns)
                for i in range(start, stop):
                    prefetch(a, (stop * inner + min(ahead, PANEL * inner),), 1)
                    prefetch(b, (stop, min(ahead, PANEL * columns)), 1)
                    ahead += ROWS
                    sums = _add_terms(sums, source, (i + shift) * inner + k, 1, load(b, (i, c)))
                _store_rows(out, at, columns, sums)
            last = ((part + 1) * run - columns + c,)
            column_sums = load(out, last)
            for i in range(start, stop):
                column_sums += load(b, (i, c))
            store(out, last, column_sums)
