"""Sums of products of small blocks, which torch takes one by one."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from sheafdgl.kernels import fused
from sheafdgl.kernels.blocks import compose, transpose
from sheafdgl.kernels.choice import backend
from sheafdgl.kernels.cpu import kernels as cpu
from sheafdgl.kernels.cpu import pair_kernels as kernels
from sheafdgl.kernels.fused import Gradients
from sheafdgl.kernels.pattern import Groups


def gram(groups: Groups, left: Tensor, right: Tensor) -> Tensor:
    """For each group, Σ leftᵢᵀ rightᵢ over its entries."""
    if backend(left) is cpu and left.numel() >= cpu.SMALL and kernels.can_hold(left):
        return _Gram.apply(groups, left, right)
    return fused.group_sum(groups, compose(transpose(left), right))


class _Gram(Function):
    @staticmethod
    def forward(ctx: Any, groups: Groups, left: Tensor, right: Tensor) -> Tensor:
        ctx.groups = groups
        ctx.save_for_backward(left, right)
        return kernels.gram(groups, left, right)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        left, right = ctx.saved_tensors
        if torch.is_grad_enabled():  # a second derivative will be taken
            spread = fused.spread(ctx.groups, grad)
            return None, compose(right, transpose(spread)), compose(left, spread)
        return None, *kernels.gram_backward(ctx.groups, left, right, grad)
