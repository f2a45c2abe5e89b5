"""The `Backend` in torch alone, for any device."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from sheafdgl.kernels import plain
from sheafdgl.kernels.backend import Pair
from sheafdgl.kernels.pattern import Groups, Pattern

CHUNK_NUMBERS = 2**24  # the most that a kernel gathers at once


def _chunks(entries: int, x: Tensor) -> Iterator[slice]:
    step = max(1, CHUNK_NUMBERS // max(1, x.shape[1] * x.shape[2]))
    return (slice(start, start + step) for start in range(0, entries, step))


def multiply(pattern: Pattern, blocks: Tensor, x: Tensor) -> Tensor:
    """One bag of rows of x, seen as [columns·d, f], for each stalk coordinate of each row."""
    rows, (_, d, f) = pattern.rows, x.shape
    if not len(blocks) or not f:
        return x.new_zeros(len(rows), d, f)
    coordinate = torch.arange(d, device=x.device)
    first = pattern.columns.index[rows.order] * d
    weights = blocks[rows.order].transpose(0, 1)  # [d,K] or [d,K,d]
    if blocks.ndim == 2:
        sources, width = coordinate[:, None] + first, 1
    else:
        sources, width = (first[:, None] + coordinate).expand_as(weights), d
    starts = (coordinate[:, None] * len(blocks) + rows.offsets[:-1]) * width
    sums = embedding_bag(
        sources.flatten(),
        x.reshape(-1, f),
        starts.flatten(),
        mode="sum",
        per_sample_weights=weights.flatten(),
    )
    return sums.view(d, len(rows), f).transpose(0, 1).clone(memory_format=torch.contiguous_format)


def outer(pattern: Pattern, h: Tensor, x: Tensor, full: bool) -> Tensor:
    row, column, d = pattern.rows.index, pattern.columns.index, x.shape[1]
    out = x.new_empty((len(row), d, d) if full else (len(row), d))
    for part in _chunks(len(row), x):
        left, right = h[row[part]], x[column[part]]
        out[part] = left @ right.mT if full else (left * right).sum(2)
    return out


def distance(pattern: Pattern, blocks: Tensor, x: Tensor, h: Tensor) -> Tensor:
    row, column = pattern.rows.index, pattern.columns.index
    out = x.new_empty(len(row))
    for part in _chunks(len(row), x):
        gap = plain.blockwise(blocks[part], x[column[part]]) - h[row[part]]
        out[part] = gap.square().sum((1, 2))
    return out


def group_sum(groups: Groups, values: Tensor) -> Tensor:
    if values.dtype in (torch.bfloat16, torch.float16):  # a sum of ones would stop at 256
        return plain.group_sum(groups, values.float()).to(values.dtype)
    return plain.group_sum(groups, values)


def partners(pattern: Pattern, blocks: Tensor, x: Tensor, size: int) -> Pair:
    """Compare every entry with the one 1, 2, … places after it, in all rows at once."""
    row, column, offsets = pattern.rows.index, pattern.columns.index, pattern.rows.offsets
    partner = torch.arange(len(row), device=x.device)
    best = x.new_full((len(row),), -1)
    entries = partner[offsets.diff()[row] <= size]
    step = 1
    while len(entries := entries[entries + step < offsets[row[entries] + 1]]):
        for part in _chunks(len(entries), x):
            i, j = entries[part], entries[part] + step
            here, there = (plain.blockwise(blocks[k], x[column[k]]) for k in (i, j))
            far = (here - there).square().sum((1, 2))
            partner[i] = torch.where(far > best[i], j, partner[i])
            best[i] = torch.maximum(far, best[i])
        step += 1
    return best, partner
