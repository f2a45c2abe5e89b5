"""Steps on whole signals. On the CPU each makes one pass, into reused memory."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from sheafdgl.kernels.choice import backend
from sheafdgl.kernels.cpu import dense_kernels as kernels
from sheafdgl.kernels.cpu import kernels as cpu
from sheafdgl.kernels.cpu.dense_kernels import rows_of
from sheafdgl.kernels.fused import Gradients

_LARGE = 2**18  # numbers. Below this, torch's own layer wins by having no Python in it.


def dropout(x: Tensor, rate: float) -> Tensor:
    if backend(x) is not cpu:
        return torch.nn.functional.dropout(x, rate)
    return _Dropout.apply(x, rate, int(torch.randint(2**32, (), device="cpu")))


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """x Wᵀ + b"""
    large = max(x.numel(), x.numel() // max(weight.shape[1], 1) * len(weight)) >= _LARGE
    ours = x.layout == torch.strided and backend(x) is cpu and not torch.is_autocast_enabled("cpu")
    fits = x.shape[-1:] == weight.shape[1:] and x.dtype == weight.dtype  # or torch will say why not
    return (_Linear.apply if large and ours and fits else torch.nn.functional.linear)(
        x, weight, bias
    )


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
    def forward(ctx: Any, x: Tensor, rate: float, seed: int) -> Tensor:
        ctx.mask = rate, seed
        return kernels.dropout(x, rate, seed)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        drop = _Dropout.apply if torch.is_grad_enabled() else kernels.dropout
        return drop(grad, *ctx.mask), None, None


class _Linear(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return kernels.product(x, weight.T, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        (x, weight), (for_x, *for_parameters) = ctx.saved_tensors, ctx.needs_input_grad
        if torch.is_grad_enabled():  # a second derivative will be taken
            of_bias = rows_of(grad).sum(0) if for_parameters[1] else None
            return grad @ weight, rows_of(grad).T @ rows_of(x), of_bias
        grad, of_weight, of_bias = grad.contiguous(), None, None
        if any(for_parameters):
            transposed, of_bias = kernels.transposed_product(rows_of(x), rows_of(grad))
            of_weight = transposed.T
        of_x = kernels.product(grad, weight) if for_x else None
        return of_x, of_weight, of_bias if for_parameters[1] else None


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
        return kernels.relu_difference_backward(out, grad)
