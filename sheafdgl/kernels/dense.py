"""Steps on whole signals. On the CPU each makes one pass, into reused memory."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from sheafdgl.kernels import cpu, memory
from sheafdgl.kernels.choice import backend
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
    return (_Linear.apply if large and ours else torch.nn.functional.linear)(x, weight, bias)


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
        return cpu.dropout(x, rate, seed)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        drop = _Dropout.apply if torch.is_grad_enabled() else cpu.dropout
        return drop(grad, *ctx.mask), None, None


class _Linear(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        out = _product(x, weight.T)
        return out if bias is None else out.add_(bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        (x, weight), (for_x, for_weight, for_bias) = ctx.saved_tensors, ctx.needs_input_grad
        times = torch.matmul if torch.is_grad_enabled() else _product  # for a second derivative
        left, right = _rows(grad), _rows(x)
        of_weight = None
        if for_weight:  # in the weight's own layout, which autograd would otherwise copy it into
            of_weight = left.T @ right if weight.is_contiguous() else (right.T @ left).T
        return times(grad, weight) if for_x else None, of_weight, left.sum(0) if for_bias else None


class _ReluDifference(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Tensor) -> Tensor:
        out = cpu.relu_difference(x, y)
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        (out,) = ctx.saved_tensors
        if torch.is_grad_enabled():  # a second derivative will be taken
            return grad * (out > 0), -grad * (out > 0)
        return cpu.relu_difference_backward(out, grad)


def _product(x: Tensor, matrix: Tensor) -> Tensor:
    out = memory.empty((*x.shape[:-1], matrix.shape[1]), x)
    torch.mm(_rows(x), matrix, out=_rows(out))
    return out


def _rows(x: Tensor) -> Tensor:
    return x.reshape(x.shape[:-1].numel(), x.shape[-1])
