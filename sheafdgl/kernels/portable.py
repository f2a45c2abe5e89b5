"""The `Backend` in torch alone, for any device."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from sheafdgl.kernels import plain
from sheafdgl.kernels.backend import Outers, Pair, Reduction
from sheafdgl.kernels.blocks import as_rows
from sheafdgl.kernels.pattern import Groups, Pattern, block_diagonal

CHUNK_NUMBERS = 2**24  # the most that a kernel gathers at once


def _chunks(entries: int, x: Tensor) -> Iterator[slice]:
    step = max(1, CHUNK_NUMBERS // max(1, x.shape[1] * x.shape[2]))
    return (slice(start, min(start + step, entries)) for start in range(0, entries, step))


def multiply(pattern: Pattern, blocks: Tensor, x: Tensor, own: Pair | None = None) -> Tensor:
    """One bag of rows of x, seen as [columns·d, f], for each stalk coordinate of each row."""
    rows, (_, d, f) = pattern.rows, x.shape
    out = x.new_zeros(len(rows), d, f) if own is None else plain.blockwise(*own).contiguous()
    if not len(blocks) or not f:
        return out
    weights = as_rows(blocks)[rows.order].transpose(0, 1)  # [d,K,b]
    b, k = weights.shape[2], torch.arange(d, device=x.device).unsqueeze(1)
    first = pattern.columns.index[rows.order] * d + (k - k % b)
    sources = first.unsqueeze(2) + torch.arange(b, device=x.device)
    starts = (k * len(blocks) + rows.offsets[:-1]) * b
    sums = embedding_bag(
        sources.flatten(),
        x.reshape(-1, f),
        starts.flatten(),
        mode="sum",
        per_sample_weights=weights.flatten(),
    )
    return out.add_(sums.view(d, len(rows), f).transpose(0, 1))


def multiply_and_outer(
    pattern: Pattern, blocks: Tensor, x: Tensor, h: Tensor, own: Pair | None = None
) -> Outers:
    of_own = None if own is None else _outer(block_diagonal(len(h), h.device), *own, h)
    return multiply(pattern, blocks, x, own), _outer(pattern, blocks, x, h), of_own


def _outer(pattern: Pattern, form: Tensor, x: Tensor, h: Tensor) -> Tensor:
    out = form.new_empty(form.shape)
    for part in _chunks(len(out), x):
        left, right = h[pattern.rows.index[part]], x[pattern.columns.index[part]]
        if form.ndim == 2:
            out[part] = (left * right).sum(2)
        else:
            out[part] = (
                left.unflatten(1, form.shape[1:-1]) @ right.unflatten(1, form.shape[1:-1]).mT
            )
    return out


def distance(pattern: Pattern, blocks: Tensor, x: Tensor, h: Tensor) -> Tensor:
    row, column = pattern.rows.index, pattern.columns.index
    out = x.new_empty(len(row))
    for part in _chunks(len(row), x):
        gap = plain.blockwise(blocks[part], x[column[part]]) - h[row[part]]
        out[part] = gap.square().sum((1, 2))
    return out


def reduce(groups: Groups, values: Tensor, reduction: Reduction) -> Tensor:
    if not values.is_floating_point() or not values.numel():
        index, out = groups.index.unsqueeze(1), values.new_zeros(len(groups), values.shape[1])
        how = "amax" if reduction == "max" else "sum"
        return out.scatter_reduce(0, index.expand_as(values), values, how, include_self=False)
    # A bag is summed in order, where a GPU's scatter is not. In bfloat16, ones would stop at 256.
    precise = values.to(torch.promote_types(values.dtype, torch.float32))
    return embedding_bag(groups.order, precise, groups.offsets[:-1], mode=reduction).to(
        values.dtype
    )


def partners(pattern: Pattern, blocks: Tensor, x: Tensor, size: int) -> Pair:
    """Compare every entry with the one 1, 2, … places after it, in all rows at once."""
    row, column, offsets = pattern.rows.index, pattern.columns.index, pattern.rows.offsets
    partner = torch.arange(len(row), device=x.device)
    best = x.new_full((len(row),), -1)
    later = (offsets[row + 1] - partner - 1) * (offsets.diff()[row] <= size)
    entries, count = later.argsort(descending=True), len(row)
    for step, finished in enumerate(later.bincount().tolist(), 1):
        count -= finished
        for part in _chunks(count, x):
            i, j = entries[part], entries[part] + step
            here, there = (plain.blockwise(blocks[k], x[column[k]]) for k in (i, j))
            far = (here - there).square().sum((1, 2))
            partner[i] = torch.where(far > best[i], j, partner[i])
            best[i] = torch.fmax(far, best[i])
    return best, partner
