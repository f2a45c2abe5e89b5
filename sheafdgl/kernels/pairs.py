"""A relay as one square matrix, with a block for each pair of columns that share a row.

Where many rows join few columns, the same pairs recur. The matrix then has hardly more entries than
the pattern, and applying it reads each stalk once where a relay reads it and writes it. Forming it
costs the square of each row's length, but nothing for each channel. This runs on the CPU only.
"""

from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.autograd import Function

from sheafdgl.kernels import fused
from sheafdgl.kernels.choice import backend
from sheafdgl.kernels.cpu import kernels as cpu
from sheafdgl.kernels.cpu import pair_kernels as kernels
from sheafdgl.kernels.cpu.pair_kernels import Pairs
from sheafdgl.kernels.fused import Gradients
from sheafdgl.kernels.pattern import Pattern

Relay = Callable[[Tensor, bool], Tensor]  # x, and whether a ReLU follows

ENTRIES = range(2**15, 2**31)  # fewer are not worth compiling for, and more overflow an index
PAIR_COST = 16  # the numbers that a relay moves in the time of adding up one pair of entries

_found: WeakKeyDictionary[Pattern, Pairs] = WeakKeyDictionary()


def fastest_relay(
    pattern: Pattern, inward: Tensor, outward: Tensor, own: Tensor | None, like: Tensor
) -> Relay:
    """`fused.relay` with these blocks, for signals of the shape of `like`."""
    if (pairs := _pairs_that_pay(pattern, inward, like)) is None:
        return partial(fused.relay, pattern, inward, outward, own)
    back = expand(pairs, inward, outward)
    return partial(_relay, pairs.square, kernels.mirrored(pairs, back), back, own)


def expand(pairs: Pairs, left: Tensor, right: Tensor) -> Tensor:
    """For each pair (v, u), Σ leftᵢᵀ rightⱼ over the entries i of v and j of u that share a row."""
    return _Expand.apply(pairs, left, right)


def _pairs_that_pay(pattern: Pattern, blocks: Tensor, x: Tensor) -> Pairs | None:
    entries, (columns, d, f) = blocks.shape[0], x.shape
    if (
        entries not in ENTRIES
        or columns**2 > 8 * entries  # too few pairs will recur to be worth finding out
        or backend(x) is not cpu
        or not kernels.can_hold(blocks)
        or PAIR_COST * pattern.rows.offsets.diff().square().sum() > entries * d * f
    ):
        return None
    if pattern not in _found:
        _found[pattern] = kernels.find(pattern)
    pairs = _found[pattern]
    return pairs if len(pairs.square.rows.index) <= 2 * entries else None


def _relay(
    square: Pattern, forth: Tensor, back: Tensor, own: Tensor | None, x: Tensor, relu: bool
) -> Tensor:
    out = _Multiply.apply(square, forth, back, x)
    out = out if own is None else out.add_(fused.blockwise(own, x))
    return out.relu_() if relu else out


class _Multiply(Function):
    """A product whose matrix comes both ways round, so that each pass reads its blocks in order.

    The whole gradient goes to the transpose, `back`.
    """

    @staticmethod
    def forward(ctx: Any, square: Pattern, forth: Tensor, back: Tensor, x: Tensor) -> Tensor:
        ctx.square = square
        ctx.save_for_backward(back, x if back.requires_grad else None)
        return cpu.multiply(square, forth, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        (back, x), square = ctx.saved_tensors, ctx.square
        if x is None or torch.is_grad_enabled():
            of_back = None if x is None else fused.outer(square, x, grad, back)
            return None, None, of_back, fused.multiply(square, back, grad)
        of_x, of_back, _ = cpu.multiply_and_outer(square, back, grad, x)
        return None, None, of_back, of_x


class _Expand(Function):
    @staticmethod
    def forward(ctx: Any, pairs: Pairs, left: Tensor, right: Tensor) -> Tensor:
        ctx.pairs = pairs
        ctx.save_for_backward(left, right)
        return kernels.expand(pairs, left, right)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        return None, *_ExpandBackward.apply(ctx.pairs, *ctx.saved_tensors, grad)


class _ExpandBackward(Function):
    @staticmethod
    def forward(ctx: Any, pairs: Pairs, left: Tensor, right: Tensor, grad: Tensor) -> Gradients:
        ctx.pairs = pairs
        ctx.save_for_backward(left, right, grad)
        return kernels.expand_backward(pairs, left, right, grad)

    @staticmethod
    def backward(ctx: Any, to_left: Tensor, to_right: Tensor) -> Gradients:
        (left, right, grad), pairs = ctx.saved_tensors, ctx.pairs
        for_grad = expand(pairs, to_left, right) + expand(pairs, left, to_right)
        return None, *_ExpandBackward.apply(pairs, to_left, to_right, grad), for_grad
