"""Steps on whole signals. On the CPU each makes one pass, into reused memory."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from sheafdgl.kernels.choice import backend
from sheafdgl.kernels.cpu import dense_kernels as kernels
from sheafdgl.kernels.cpu import kernels as cpu
from sheafdgl.kernels.cpu.dense_kernels import KEEP, Mask, rows_of
from sheafdgl.kernels.fused import Gradients

_LARGE = 2**16  # numbers. Below this, torch's own layer wins by having no Python in it.


def dropout(x: Tensor, rate: float) -> Tensor:
    if backend(x) is not cpu:
        return torch.nn.functional.dropout(x, rate)
    return _Dropout.apply(x, _draw(rate))


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, rate: float = 0.0) -> Tensor:
    """dropout(x) Wᵀ + b. On the CPU, a large dropout(x) is never written out."""
    if _suits_the_loops(x, weight, bias):
        return _Linear.apply(x, weight, bias, _draw(rate) if rate else KEEP)
    return torch.nn.functional.linear(dropout(x, rate) if rate else x, weight, bias)


def _suits_the_loops(x: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    """The loops check no shapes, so whatever does not fit is left for torch to refuse."""
    count, inner = weight.shape
    return (
        max(x.numel(), x.numel() // max(inner, 1) * count) >= _LARGE
        and (bias is None or (bias.shape, bias.dtype) == ((count,), weight.dtype))
        and (x.layout, x.shape[-1:], x.dtype) == (torch.strided, (inner,), weight.dtype)
        and backend(x) is backend(weight) is cpu
        and not torch.is_autocast_enabled("cpu")
    )


def _draw(rate: float) -> Mask:
    return Mask.of(rate, int(torch.randint(2**32, (), device="cpu")))


def relu_difference(x: Tensor, y: Tensor) -> Tensor:
    """ReLU(x − y), in one pass on the CPU.

    Args:
        x: A tensor.
        y: A tensor that broadcasts with x.

    Example:
        >>> import sheafdgl as sd, torch
        >>> sd.nn.relu_difference(torch.tensor([3.0, 1.0]), torch.tensor([1.0, 2.0]))
        tensor([2., 0.])
    """
    if backend(x) is not cpu or (x.shape, x.dtype) != (y.shape, y.dtype):
        return torch.relu(x - y)
    return _ReluDifference.apply(x, y)


class _Dropout(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: Mask) -> Tensor:
        ctx.mask = mask
        return kernels.dropout(x, mask)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        drop = _Dropout.apply if torch.is_grad_enabled() else kernels.dropout
        return drop(grad, ctx.mask), None


class _Linear(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, mask: Mask) -> Tensor:
        ctx.mask = mask
        ctx.save_for_backward(x, weight)
        return kernels.linear(x, weight, bias, mask)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        (x, weight), (for_x, for_weight, for_bias, _) = ctx.saved_tensors, ctx.needs_input_grad
        grad = grad.contiguous()
        if torch.is_grad_enabled():  # a second derivative will be taken
            of_x = _Dropout.apply(grad @ weight, ctx.mask)
            of_weight = rows_of(grad).T @ rows_of(_Dropout.apply(x, ctx.mask))
            return of_x, of_weight, rows_of(grad).sum(0) if for_bias else None, None
        wanted = for_x, for_weight or for_bias
        *others, of_bias = kernels.linear_backward(x, weight, grad, ctx.mask, *wanted)
        return *others, of_bias if for_bias else None, None


class _ReluDifference(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Tensor) -> Tensor:
        out = kernels.relu_difference(x, y)
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        (out,) = ctx.saved_tensors
        if torch.is_grad_enabled():  # a second derivative will be taken
            return grad * (out > 0), -grad * (out > 0)
        return kernels.relu_backward(out, grad, negated=True)
