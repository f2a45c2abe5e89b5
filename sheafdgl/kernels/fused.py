"""The differentiable products. None holds a [K,d,f] tensor, forward or backward.

Each product is linear in each argument, so its gradients are again products from this module. A
backward pass takes that way if it is to be differentiated itself, and a faster one if not.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from sheafdgl.kernels.backend import Reduction
from sheafdgl.kernels.blocks import compose, scale_blocks, transpose
from sheafdgl.kernels.choice import backend
from sheafdgl.kernels.cpu import kernels as cpu
from sheafdgl.kernels.cpu.dense_kernels import relu_backward
from sheafdgl.kernels.pattern import Groups, Pattern, block_diagonal

Gradients = tuple[Tensor | None, ...]


def multiply(pattern: Pattern, blocks: Tensor, x: Tensor) -> Tensor:
    """[columns,d,f] → [rows,d,f]: for each row, Σ block · x[column] over its entries."""
    return _Multiply.apply(pattern, blocks, x)


def blockwise(blocks: Tensor, x: Tensor) -> Tensor:
    """Block k times x[k]."""
    return multiply(block_diagonal(len(x), x.device), blocks, x)


def outer(pattern: Pattern, h: Tensor, x: Tensor, like: Tensor) -> Tensor:
    """For each entry, h[row] x[column]ᵀ, cut to the form of the blocks `like`."""
    return _Outer.apply(pattern, h, x, like.shape[1:])


def relay(
    pattern: Pattern,
    inward: Tensor,
    outward: Tensor,
    own: Tensor | None,
    x: Tensor,
    relu: bool = False,
) -> Tensor:
    """(Outwardᵀ · Inward + Own) x, where `own` has one block for each column, and then a ReLU.

    The pattern's entries must be in the order of their rows.
    """
    return _Relay.apply(pattern, inward, outward, own, x, relu)


def distance(pattern: Pattern, blocks: Tensor, x: Tensor, h: Tensor) -> Tensor:
    """For each entry, ‖block · x[column] − h[row]‖²."""
    return _Distance.apply(pattern, blocks, x, h)


def group_sum(groups: Groups, values: Tensor) -> Tensor:
    """[K,...] → [groups,...]"""
    return _GroupSum.apply(groups, values)


def spread(groups: Groups, values: Tensor) -> Tensor:
    """[groups,...] → [K,...]"""
    return _Spread.apply(groups, values)


def softmax(groups: Groups, values: Tensor, weight: Tensor | None = None) -> Tensor:
    """[K,...] → [K,...], which sums to one over each group once multiplied by `weight` [K]."""
    return _Softmax.apply(groups, values, weight)


def _reduce(groups: Groups, values: Tensor, reduction: Reduction) -> Tensor:
    flat = backend(values).reduce(groups, values.unsqueeze(-1).flatten(1), reduction)
    return flat.resize_(len(groups), *values.shape[1:])  # a view could not be changed in place


class _Multiply(Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, blocks: Tensor, x: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(blocks, x if blocks.requires_grad else None)
        return backend(x).multiply(pattern, blocks, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        (blocks, x), (_, for_blocks, for_x) = ctx.saved_tensors, ctx.needs_input_grad
        back = ctx.pattern.transposed, transpose(blocks), grad.contiguous()
        if for_blocks and for_x and not torch.is_grad_enabled():
            of_x, of_blocks, _ = backend(x).multiply_and_outer(*back, x)
            return None, transpose(of_blocks), of_x
        return (
            None,
            outer(ctx.pattern, grad, x, blocks) if for_blocks else None,
            multiply(*back) if for_x else None,
        )


class _Outer(Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, h: Tensor, x: Tensor, form: torch.Size) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(h, x)
        blocks = x.new_zeros(len(pattern.rows.index), *form)
        return backend(x).multiply_and_outer(pattern, blocks, x, h)[1]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        h, x = ctx.saved_tensors
        for_x = multiply(ctx.pattern.transposed, transpose(grad), h)
        return None, multiply(ctx.pattern, grad, x), for_x, None


class _Relay(Function):
    @staticmethod
    def forward(
        ctx: Any,
        pattern: Pattern,
        inward: Tensor,
        outward: Tensor,
        own: Tensor | None,
        x: Tensor,
        relu: bool,
    ) -> Tensor:
        kernels = backend(x)
        if kernels is cpu:
            out, h = cpu.relay(pattern, inward, outward, own, x, relu)
        else:
            h = kernels.multiply(pattern, inward, x)
            with_own = None if own is None else (own, x)
            out = kernels.multiply(pattern.transposed, transpose(outward), h, with_own)
            out = out.relu_() if relu else out
        ctx.pattern, ctx.learns_blocks = pattern, any(ctx.needs_input_grad[:4])
        signals = (x, h) if ctx.learns_blocks else (None, None)
        ctx.save_for_backward(inward, outward, own, *signals, out if relu else None)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        (inward, outward, own, x, h, rectified), pattern = ctx.saved_tensors, ctx.pattern
        grad = grad.contiguous() if rectified is None else _where_positive(rectified, grad)
        back = None if own is None else transpose(own)
        if not ctx.learns_blocks:
            return None, None, None, None, relay(pattern, outward, inward, back, grad), None
        kernels = backend(x)
        for_inward: Tensor | None
        for_own: Tensor | None = None
        if torch.is_grad_enabled():
            for_x = relay(pattern, outward, inward, back, grad)
            for_inward = outer(pattern, multiply(pattern, outward, grad), x, inward)
            for_outward = outer(pattern, multiply(pattern, inward, x), grad, inward)
        elif h is None:
            for_inward, for_outward, for_x = cpu.relay_backward(
                pattern, inward, outward, back, x, grad
            )
        else:
            with_own = None if back is None else (back, grad)
            for_h, for_outward, _ = kernels.multiply_and_outer(pattern, outward, grad, h)
            for_x, *flipped = kernels.multiply_and_outer(
                pattern.transposed, transpose(inward), for_h, x, with_own
            )
            for_inward, for_own = (None if b is None else transpose(b) for b in flipped)
        if for_own is None and ctx.needs_input_grad[3]:
            for_own = outer(block_diagonal(len(x), x.device), grad, x, own)
        return None, for_inward, for_outward, for_own, for_x, None


def _where_positive(out: Tensor, grad: Tensor) -> Tensor:
    if backend(out) is cpu and not torch.is_grad_enabled():
        return relu_backward(out, grad)[0]
    return torch.where(out > 0, grad, 0)


class _Distance(Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, blocks: Tensor, x: Tensor, h: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(blocks, x, h)
        return backend(x).distance(pattern, blocks, x, h)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        """Differentiate ‖Fx‖² − 2⟨Fx, h⟩ + ‖h‖² term by term."""
        (blocks, x, h), pattern, twice = ctx.saved_tensors, ctx.pattern, 2 * grad
        scaled = scale_blocks(blocks, twice)
        x_outer = spread(pattern.columns, outer(block_diagonal(len(x), x.device), x, x, blocks))
        for_blocks = compose(scaled, x_outer) - scale_blocks(outer(pattern, h, x, blocks), twice)
        gram = group_sum(pattern.columns, compose(transpose(blocks), scaled))
        for_x = blockwise(gram, x) - multiply(pattern.transposed, transpose(scaled), h)
        for_h = group_sum(pattern.rows, twice)[:, None, None] * h - multiply(pattern, scaled, x)
        return None, for_blocks, for_x, for_h


class _GroupSum(Function):
    @staticmethod
    def forward(ctx: Any, groups: Groups, values: Tensor) -> Tensor:
        ctx.groups = groups
        return _reduce(groups, values, "sum")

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


class _Softmax(Function):
    @staticmethod
    def forward(ctx: Any, groups: Groups, values: Tensor, weight: Tensor | None) -> Tensor:
        terms = (values - spread(groups, _reduce(groups, values, "max"))).exp()
        total = group_sum(groups, _weighted(terms, weight))
        terms /= spread(groups, total.masked_fill_(total == 0, 1))
        ctx.groups = groups
        ctx.save_for_backward(terms, weight)
        return terms

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        shares, weight = ctx.saved_tensors
        direct = grad * shares
        shared = shares * spread(ctx.groups, group_sum(ctx.groups, direct))
        for_weight = -shared.unsqueeze(-1).flatten(1).sum(1) if ctx.needs_input_grad[2] else None
        return None, direct - _weighted(shared, weight), for_weight


def _weighted(values: Tensor, weight: Tensor | None) -> Tensor:
    return values if weight is None else scale_blocks(values, weight.to(values.dtype))
