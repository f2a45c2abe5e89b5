"""The two entries of each row whose stalks, block · x[column], lie furthest apart."""

import torch
from torch import Tensor

from sheafdgl.kernels import fused
from sheafdgl.kernels.backend import Pair
from sheafdgl.kernels.choice import backend
from sheafdgl.kernels.pattern import Groups, Pattern

EXACT_SIZE = 128


@torch.no_grad()
def furthest_pairs(pattern: Pattern, blocks: Tensor, x: Tensor, exact: bool) -> Tensor:
    """Mark each row's pair. The pattern's entries must be in the order of their rows."""
    rows = pattern.rows
    marks = torch.zeros_like(rows.index, dtype=torch.bool)
    if not len(marks):
        return marks
    size = rows.offsets.diff()
    largest = int(size.max())
    cutoff = largest if exact else min(largest, EXACT_SIZE)

    # Each entry's furthest partner among the entries after it, and how far that is.
    best, partner = backend(x).partners(pattern, blocks, x, cutoff)
    first = _argmax(rows, best)[(size >= 2) & (size <= cutoff)]
    marks[first] = marks[partner[first]] = True

    if largest > cutoff:
        for end in _sweep(pattern, blocks, x):
            marks[end[size > cutoff]] = True
    return marks


def _sweep(pattern: Pattern, blocks: Tensor, x: Tensor) -> Pair:
    """Walk from each row's mean to the entry furthest from it, and twice more from there.

    That takes linear time, and the last two stops are at least half as far apart as the best pair.
    """
    rows = pattern.rows
    entry = torch.arange(len(blocks), device=x.device)
    centre = fused.multiply(pattern, blocks, x) / rows.offsets.diff().clamp(min=1)[:, None, None]
    previous = here = _argmax(rows, fused.distance(pattern, blocks, x, centre))
    for _ in range(2):
        is_here = entry == here[rows.index]
        only_here = blocks * is_here.view(-1, *[1] * (blocks.ndim - 1))
        far = fused.distance(pattern, blocks, x, fused.multiply(pattern, only_here, x))
        previous, here = here, _argmax(rows, far.masked_fill(is_here, -1))
    return previous, here


def _argmax(rows: Groups, values: Tensor) -> Tensor:
    """The first entry that holds each row's largest value. An empty row's answer means nothing."""
    values = values.nan_to_num(nan=0)
    top = values.new_full((len(rows),), -1).scatter_reduce(0, rows.index, values, "amax")
    entry = torch.arange(len(values), device=values.device)
    candidates = entry.masked_fill(values < top[rows.index], len(values))
    return rows.offsets[1:].scatter_reduce(0, rows.index, candidates, "amin")
