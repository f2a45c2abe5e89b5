"""The CPU's `Backend`, with a fused relay and dense steps: tensors handed to `loops`."""

import threading
from collections.abc import Callable

import numba
import torch
from torch import Tensor

from sheafdgl.kernels import loops
from sheafdgl.kernels.backend import Pair
from sheafdgl.kernels.memory import empty
from sheafdgl.kernels.pattern import Groups, Pattern, block_diagonal
from sheafdgl.kernels.plain import transpose

# Without OpenMP, Numba's own thread pool aborts the process if two Python threads enter it.
_one_at_a_time = threading.Lock()
_this_thread = threading.local()


def _launch(loop: Callable[..., None], *arguments: Tensor | float) -> None:
    arrays = [a.contiguous().numpy() if isinstance(a, Tensor) else a for a in arguments]
    threads = torch.get_num_threads()
    with _one_at_a_time:
        if getattr(_this_thread, "threads", None) != threads:
            numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
            if torch.get_num_threads() != threads:  # Numba, starting, reset the OpenMP of both
                torch.set_num_threads(threads)
            _this_thread.threads = threads
        loop(*arrays)


def _wide(blocks: Tensor) -> Tensor:
    return blocks.unsqueeze(2) if blocks.ndim == 2 else blocks


def _even_shares(entries: int, lanes: int) -> Tensor:
    return torch.arange(lanes + 1, device="cpu") * entries // lanes


def _row_shares(rows: Groups, lanes: int) -> Tensor:
    """Cut the rows into runs with about as many entries each."""
    return torch.searchsorted(rows.offsets, _even_shares(len(rows.index), lanes))


def multiply(
    pattern: Pattern, blocks: Tensor, x: Tensor, own: Tensor | None = None, y: Tensor | None = None
) -> Tensor:
    """With `own`, each row also gets own[row] · y[row]."""
    rows, column = pattern.rows, pattern.columns.index
    out = empty((len(rows), *x.shape[1:]), x)
    extra = (x.new_empty(0, 0, 0),) * 2 if own is None or y is None else (_wide(own), y)
    _launch(loops.multiply, rows.offsets, rows.order, column, _wide(blocks), x, *extra, out)
    return out


def outer(pattern: Pattern, h: Tensor, x: Tensor, full: bool) -> Tensor:
    entries, d = len(pattern.rows.index), x.shape[1]
    out = empty((entries, d, d) if full else (entries, d), x)
    _launch(loops.outer, pattern.rows.index, pattern.columns.index, h, x, _wide(out))
    return out


def relay(
    pattern: Pattern, inward: Tensor, outward: Tensor, own: Tensor | None, x: Tensor
) -> tuple[Tensor, Tensor | None]:
    """The result, and the [rows,d,f] halfway to it if that was worth writing."""
    if not 0 < 4 * len(pattern.columns) <= len(pattern.rows):  # few rows: cheap to write
        h = multiply(pattern, inward, x)
        return multiply(pattern.transposed, transpose(outward), h, own, x), h
    walk, sums = _lanes(pattern, own, x)
    _launch(loops.relay, *walk, _wide(inward), _wide(transpose(outward)), x, sums)
    return sums.sum(0), None


def relay_backward(
    pattern: Pattern,
    inward: Tensor,
    outward: Tensor,
    own: Tensor | None,
    x: Tensor,
    h: Tensor | None,
    grad: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `inward`, `outward` and x."""
    own = None if own is None else transpose(own)
    if h is not None:
        for_x, for_h = relay(pattern, outward, inward, own, grad)
        full = inward.ndim == 3
        assert for_h is not None
        return outer(pattern, for_h, x, full), outer(pattern, h, grad, full), for_x
    walk, sums = _lanes(pattern, own, grad)
    for_blocks = empty(inward.shape, x), empty(inward.shape, x)
    blocks = map(_wide, (inward, outward, transpose(inward)))
    _launch(loops.relay_backward, *walk, *blocks, x, grad, *map(_wide, for_blocks), sums)
    return *for_blocks, sums.sum(0)


def _lanes(pattern: Pattern, own: Tensor | None, x: Tensor) -> tuple[tuple[Tensor, ...], Tensor]:
    """Each thread's rows, and its copy of the result. Together these are below [rows,d,f]."""
    rows = pattern.rows
    lanes = min(torch.get_num_threads(), len(rows) // len(x))
    sums = empty((lanes, *x.shape), x).zero_()
    if own is not None:
        sums[0] = multiply(block_diagonal(len(x), x.device), own, x)
    return (_row_shares(rows, lanes), rows.offsets, rows.order, pattern.columns.index), sums


def distance(pattern: Pattern, blocks: Tensor, x: Tensor, h: Tensor) -> Tensor:
    row, column = pattern.rows.index, pattern.columns.index
    out = x.new_empty(len(row))
    shares = _even_shares(len(row), torch.get_num_threads())
    _launch(loops.distance, shares, row, column, _wide(blocks), x, h.flatten(1), out)
    return out


def partners(pattern: Pattern, blocks: Tensor, x: Tensor, size: int) -> Pair:
    rows, column = pattern.rows, pattern.columns.index
    best, partner = x.new_full((len(column),), -1), torch.arange(len(column), device="cpu")
    shares = _row_shares(rows, torch.get_num_threads())
    arguments = (shares, rows.offsets, column, _wide(blocks), x, size, best, partner)
    _launch(loops.furthest_partners, *arguments)
    return best, partner


def group_sum(groups: Groups, values: Tensor) -> Tensor:
    out = values.new_zeros(len(groups), *values.shape[1:])
    _launch(loops.group_sum, groups.index, *(t[..., None].flatten(1) for t in (values, out)))
    return out


def dropout(x: Tensor, rate: float, seed: int) -> Tensor:
    out = empty(x.shape, x)
    _launch(loops.dropout, x.reshape(-1), seed, int(rate * 2**32), 1 / (1 - rate), out.view(-1))
    return out


def relu_difference(x: Tensor, y: Tensor) -> Tensor:
    out = empty(x.shape, x)
    _launch(loops.relu_difference, x.reshape(-1), y.reshape(-1), out.view(-1))
    return out


def relu_difference_backward(out: Tensor, grad: Tensor) -> Pair:
    for_x, for_y = empty(out.shape, out), empty(out.shape, out)
    _launch(loops.relu_difference_backward, *(t.reshape(-1) for t in (out, grad, for_x, for_y)))
    return for_x, for_y
