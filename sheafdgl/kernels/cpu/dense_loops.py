"""The loops over whole signals. Each does one part out of `parts`."""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from sheafdgl.kernels.cpu.threads import loop, share
from sheafdgl.kernels.cpu.vectors import load, prefetch, store, width, zeros

ROWS = 6  # of a product at a time: at four registers each, they leave room for the operands
_PANEL = 16 * ROWS  # rows that stay in the cache while they are used again


@loop
def dropout(
    part: int, parts: int, x: Array, seed: int, threshold: int, gain: float, out: Array
) -> None:
    """Keep x[i] if a hash of i and the seed reaches the threshold, so that no mask is stored."""
    key, floor, scale = np.uint32(seed), np.uint32(threshold), x.dtype.type(gain)
    for place in share(part, parts, x.size):
        i = np.uint64(place)  # an index that might be negative would not vectorise
        bits = np.uint32(np.uint32(i) * np.uint32(0x9E3779B1) + key)
        bits = np.uint32((bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
        bits = np.uint32((bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
        out[i] = x[i] * (scale if bits >= floor else x.dtype.type(0))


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
def _store_rows(out: Array, r: int, c: int, sums: Any) -> None:
    store(out, (r, c), sums[0])
    store(out, (r + 1, c), sums[1])
    store(out, (r + 2, c), sums[2])
    store(out, (r + 3, c), sums[3])
    store(out, (r + 4, c), sums[4])
    store(out, (r + 5, c), sums[5])


@loop
def product(part: int, parts: int, a: Array, b: Array, bias: Array, out: Array) -> None:
    """out = a b + bias, where a is flat and b is cut into strips: [strips, inner, width]."""
    rows, (strips, inner, _) = out.shape[0], b.shape
    for panel in share(part, parts, max(1, rows // _PANEL)):
        stop = rows if panel == max(1, rows // _PANEL) - 1 else (panel + 1) * _PANEL
        for strip in range(strips):
            c = strip * width(b)
            start = load(bias, (c,))
            for done in range(panel * _PANEL, stop, ROWS):
                r, sums = min(done, rows - ROWS), (start, start, start, start, start, start)
                for k in range(inner):
                    prefetch(a, ((r + 2 * ROWS) * inner + k * ROWS,), 1)
                    sums = _add_terms(sums, a, r * inner + k, inner, load(b, (strip, k, 0)))
                _store_rows(out, r, c, sums)


@loop
def transposed_product(part: int, parts: int, a: Array, b: Array, out: Array) -> None:
    """Add aᵀ b over this part's rows to its own run of `out`, and after it the sum of b's rows.

    a is flat. A run is a multiple of `ROWS` long, plus one, and its last `ROWS` end with a's last.
    """
    rows, columns = b.shape
    inner, run = a.size // rows, out.shape[0] // parts
    for panel in share(part, parts, (rows + _PANEL - 1) // _PANEL):
        start, stop = panel * _PANEL, min(rows, (panel + 1) * _PANEL)
        next_a, next_b = stop * inner, stop * columns
        for c in range(0, columns, width(b)):
            for done in range(0, inner, ROWS):
                k, r = min(done, inner - ROWS), part * run + done
                sums = (
                    load(out, (r, c)),
                    load(out, (r + 1, c)),
                    load(out, (r + 2, c)),
                    load(out, (r + 3, c)),
                    load(out, (r + 4, c)),
                    load(out, (r + 5, c)),
                )
                for i in range(start, stop):
                    prefetch(a, (next_a,), 1)
                    prefetch(b, (0, next_b), 1)
                    next_a, next_b = next_a + 3, next_b + 3
                    sums = _add_terms(sums, a, i * inner + k, 1, load(b, (i, c)))
                _store_rows(out, r, c, sums)
            column_sums = zeros(b)
            for i in range(start, stop):
                column_sums += load(b, (i, c))
            last = (part + 1) * run - 1, c
            store(out, last, load(out, last) + column_sums)
