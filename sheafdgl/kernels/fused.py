"""The differentiable products. None holds a [K,d,f] tensor, forward or backward.

Each product is linear in each argument, so its gradients are again products from this module.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from sheafdgl.kernels import cpu
from sheafdgl.kernels.choice import backend
from sheafdgl.kernels.pattern import Groups, Pattern, block_diagonal
from sheafdgl.kernels.plain import transpose

Gradients = tuple[Tensor | None, ...]


def multiply(pattern: Pattern, blocks: Tensor, x: Tensor) -> Tensor:
    """[columns,d,f] → [rows,d,f]: for each row, Σ block · x[column] over its entries."""
    return _Multiply.apply(pattern, blocks, x)


def blockwise(blocks: Tensor, x: Tensor) -> Tensor:
    """Block k times x[k]."""
    return multiply(block_diagonal(len(x), x.device), blocks, x)


def outer(pattern: Pattern, h: Tensor, x: Tensor, full: bool) -> Tensor:
    """For each entry, the block h[row] x[column]ᵀ if `full`, and otherwise its diagonal."""
    return _Outer.apply(pattern, h, x, full)


def relay(
    pattern: Pattern, inward: Tensor, outward: Tensor, own: Tensor | None, x: Tensor
) -> Tensor:
    """(Outwardᵀ · Inward + Own) x, where `own` has one block for each column.

    The pattern's entries must be in the order of their rows.
    """
    if backend(x) is cpu:
        return _Relay.apply(pattern, inward, outward, own, x)
    out = multiply(pattern.transposed, transpose(outward), multiply(pattern, inward, x))
    return out if own is None else out + blockwise(own, x)


def distance(pattern: Pattern, blocks: Tensor, x: Tensor, h: Tensor) -> Tensor:
    """For each entry, ‖block · x[column] − h[row]‖²."""
    return _Distance.apply(pattern, blocks, x, h)


def group_sum(groups: Groups, values: Tensor) -> Tensor:
    """[K,...] → [groups,...]"""
    return _GroupSum.apply(groups, values)


def spread(groups: Groups, values: Tensor) -> Tensor:
    """[groups,...] → [K,...]"""
    return _Spread.apply(groups, values)


class _Multiply(Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, blocks: Tensor, x: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(blocks, x if blocks.requires_grad else None)
        return backend(x).multiply(pattern, blocks, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        (blocks, x), (_, for_blocks, for_x) = ctx.saved_tensors, ctx.needs_input_grad
        grad = grad.contiguous()
        return (
            None,
            outer(ctx.pattern, grad, x, blocks.ndim == 3) if for_blocks else None,
            multiply(ctx.pattern.transposed, transpose(blocks), grad) if for_x else None,
        )


class _Outer(Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, h: Tensor, x: Tensor, full: bool) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(h, x)
        return backend(x).outer(pattern, h, x, full)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        h, x = ctx.saved_tensors
        for_x = multiply(ctx.pattern.transposed, transpose(grad), h)
        return None, multiply(ctx.pattern, grad, x), for_x, None


class _Relay(Function):
    @staticmethod
    def forward(
        ctx: Any, pattern: Pattern, inward: Tensor, outward: Tensor, own: Tensor | None, x: Tensor
    ) -> Tensor:
        out, h = cpu.relay(pattern, inward, outward, own, x)
        ctx.pattern, ctx.learns_blocks = pattern, any(ctx.needs_input_grad[:4])
        ctx.save_for_backward(
            inward, outward, own, *((x, h) if ctx.learns_blocks else (None, None))
        )
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        (inward, outward, own, x, h), pattern = ctx.saved_tensors, ctx.pattern
        grad, full = grad.contiguous(), inward.ndim == 3
        for_inward = for_outward = for_own = None
        if ctx.learns_blocks and not torch.is_grad_enabled():
            for_inward, for_outward, for_x = cpu.relay_backward(
                pattern, inward, outward, own, x, h, grad
            )
        else:
            for_x = relay(pattern, outward, inward, None if own is None else transpose(own), grad)
            if ctx.learns_blocks:  # in steps that a second derivative can follow
                for_inward = outer(pattern, multiply(pattern, outward, grad), x, full)
                for_outward = outer(pattern, multiply(pattern, inward, x), grad, full)
        if ctx.needs_input_grad[3]:
            for_own = outer(block_diagonal(len(x), x.device), grad, x, full)
        return None, for_inward, for_outward, for_own, for_x


class _Distance(Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, blocks: Tensor, x: Tensor, h: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(blocks, x, h)
        return backend(x).distance(pattern, blocks, x, h)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        """Differentiate ‖Fx‖² − 2⟨Fx, h⟩ + ‖h‖² term by term."""
        (blocks, x, h), pattern = ctx.saved_tensors, ctx.pattern
        full, twice = blocks.ndim == 3, 2 * grad
        scale = twice[:, None, None] if full else twice[:, None]
        scaled = scale * blocks
        times = torch.matmul if full else torch.mul

        x_outer = spread(pattern.columns, outer(block_diagonal(len(x), x.device), x, x, full))
        for_blocks = times(scaled, x_outer) - scale * outer(pattern, h, x, full)
        gram = group_sum(pattern.columns, times(transpose(blocks), scaled))
        for_x = blockwise(gram, x) - multiply(pattern.transposed, transpose(scaled), h)
        for_h = group_sum(pattern.rows, twice)[:, None, None] * h - multiply(pattern, scaled, x)
        return None, for_blocks, for_x, for_h


class _GroupSum(Function):
    @staticmethod
    def forward(ctx: Any, groups: Groups, values: Tensor) -> Tensor:
        ctx.groups = groups
        return backend(values).group_sum(groups, values)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        return None, spread(ctx.groups, grad)


class _Spread(Function):
    @staticmethod
    def forward(ctx: Any, groups: Groups, values: Tensor) -> Tensor:
        ctx.groups = groups
        return values.contiguous().index_select(0, groups.index)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        return None, group_sum(ctx.groups, grad)
