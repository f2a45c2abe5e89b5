"""The two entries of each row whose stalks, block · x[column], lie furthest apart.

Only the first search of a pattern reads a value, so later ones never wait for a GPU.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from sheafdgl.kernels import fused
from sheafdgl.kernels.backend import Pair
from sheafdgl.kernels.choice import backend
from sheafdgl.kernels.pattern import Groups, Pattern

EXACT_SIZE = 128


class _LongRows(NamedTuple):
    """The rows that are longer than `EXACT_SIZE`, as a pattern of their own."""

    longest: int
    entries: Tensor
    pattern: Pattern


_long_rows: WeakKeyDictionary[Pattern, _LongRows] = WeakKeyDictionary()


@torch.no_grad()
def furthest_pairs(pattern: Pattern, blocks: Tensor, x: Tensor, exact: bool) -> Tensor:
    """Mark each row's pair. The pattern's entries must be in the order of their rows."""
    rows, count = pattern.rows, len(blocks)
    marks = rows.index.new_zeros(count + 1, dtype=torch.bool)  # rows with no pair mark the last
    if not count:
        return marks[:count]
    if pattern not in _long_rows:
        _long_rows[pattern] = _find_long_rows(pattern)
    long = _long_rows[pattern]
    size, cutoff = rows.offsets.diff(), long.longest if exact else min(long.longest, EXACT_SIZE)

    best, partner = backend(x).partners(pattern, blocks, x, cutoff)
    first, no_pair = _argmax(rows, best).clamp(max=count - 1), (size < 2) | (size > cutoff)
    ends = [end.masked_fill(no_pair, count) for end in (first, partner[first])]
    if long.longest > cutoff:
        ends += [long.entries[end] for end in _sweep(long.pattern, blocks[long.entries], x)]
    return marks.index_fill_(0, torch.cat(ends), True)[:count]


@torch.inference_mode(False)
def _find_long_rows(pattern: Pattern) -> _LongRows:
    size = pattern.rows.offsets.diff()
    entries = (size > EXACT_SIZE)[pattern.rows.index].nonzero().squeeze(1)
    kept, row = pattern.rows.index[entries].unique_consecutive(return_inverse=True)
    columns = Groups.of(pattern.columns.index[entries], len(pattern.columns))
    return _LongRows(int(size.max()), entries, Pattern(Groups.of(row, len(kept)), columns))


def _sweep(pattern: Pattern, blocks: Tensor, x: Tensor) -> Pair:
    """Walk from each row's mean to the entry furthest from it, and twice more from there.

    That takes linear time, and the last two stops are at least half as far apart as the best pair.
    """
    rows = pattern.rows
    entry = torch.arange(len(blocks), device=x.device)
    centre = fused.multiply(pattern, blocks, x) / rows.offsets.diff()[:, None, None]
    previous = here = _argmax(rows, fused.distance(pattern, blocks, x, centre))
    for _ in range(2):
        stalks = fused.blockwise(blocks[here], x[pattern.columns.index[here]])
        far = fused.distance(pattern, blocks, x, stalks)
        previous, here = here, _argmax(rows, far.masked_fill(entry == here[rows.index], -1))
    return previous, here


def _argmax(rows: Groups, values: Tensor) -> Tensor:
    """The first entry that holds each row's largest value. An empty row's answer means nothing."""
    values = values.nan_to_num(nan=0)
    top = backend(values).reduce(rows, values.unsqueeze(1), "max").squeeze(1)
    entry = torch.arange(len(values), device=values.device)
    candidates = entry.masked_fill(values < top[rows.index], len(values))
    return rows.offsets[1:].scatter_reduce(0, rows.index, candidates, "amin")
