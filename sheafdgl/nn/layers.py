"""Small layers that act on each node or hyperedge alone."""

from itertools import pairwise
from typing import Literal

from torch import Tensor, nn
from torch.nn.modules import module as torch_module

from sheafdgl.errors import InvalidValueError, check_known
from sheafdgl.kernels import dense, fused

Activation = Literal["relu", "elu", "gelu", "tanh", "sigmoid", "none"]

_ACTIVATIONS: dict[str, type[nn.Module]] = {
    "relu": nn.ReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "none": nn.Identity,
}


def activation(name: Activation) -> nn.Module:
    """Return the activation of that name, as a module.

    Args:
        name: "relu", "elu", "gelu", "tanh", "sigmoid" or "none".

    Example:
        >>> import sheafdgl as sd
        >>> sd.nn.activation("tanh")
        Tanh()
    """
    check_known(name, _ACTIVATIONS, "The activation", InvalidValueError)
    return _ACTIVATIONS[name]()


class Dropout(nn.Dropout):
    """torch's dropout, but on the CPU it makes one pass and stores no mask.

    Args:
        p: The share of the numbers to set to zero in training. The others grow by 1 / (1 − p).

    Example:
        >>> import sheafdgl as sd, torch
        >>> sd.nn.Dropout(0.5)(torch.ones(100)).unique()
        tensor([0., 2.])
    """

    def __init__(self, p: float = 0.5) -> None:
        super().__init__(p)

    def forward(self, x: Tensor) -> Tensor:
        return dense.dropout(x, self.p) if self.training and 0 < self.p < 1 else super().forward(x)


class Linear(nn.Linear):
    """torch's linear layer, but faster on the CPU, where it also takes in the dropout before it.

    Args:
        in_features: The width of the input's last axis.
        out_features: That of the output's.
        bias: Whether to learn a constant term.
        device: That of the parameters.
        dtype: Their type.

    Example:
        >>> import sheafdgl as sd, torch
        >>> sd.nn.Linear(16, 8)(torch.ones(5, 4, 16)).shape
        torch.Size([5, 4, 8])
    """

    def forward(self, x: Tensor, dropout: nn.Dropout | None = None) -> Tensor:
        """`linear(x, dropout)` is `linear(dropout(x))`, in one pass on the CPU."""
        rate = 0.0 if dropout is None else fusable_rate(dropout)
        if dropout is not None and rate is None:
            x = dropout(x)
        return dense.linear(x, self.weight, self.bias, rate or 0.0)


def dropout_linear(x: Tensor, dropout: nn.Dropout, linear: nn.Module) -> Tensor:
    """Compute `linear(dropout(x))`, in one pass unless a layer has hooks or has been replaced.

    Args:
        x: The input.
        dropout: A `Dropout`.
        linear: A `Linear`, or any module that stands in for one.

    Example:
        >>> import sheafdgl as sd, torch
        >>> sd.nn.dropout_linear(torch.ones(5, 16), sd.nn.Dropout(), sd.nn.Linear(16, 8)).shape
        torch.Size([5, 8])
    """
    return linear(x, dropout) if is_plain(linear, Linear) else linear(dropout(x))


def is_plain(module: nn.Module, kind: type[nn.Module]) -> bool:
    """Whether calling a module would run `kind.forward` and nothing else, so it may be fused."""
    return getattr(module.forward, "__func__", None) is kind.forward and not (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or torch_module._global_forward_hooks
        or torch_module._global_forward_pre_hooks
        or torch_module._global_backward_hooks
        or torch_module._global_backward_pre_hooks
    )


def fusable_rate(dropout: nn.Dropout) -> float | None:
    """Return the rate that a kernel can apply in the module's place, or None if it must run."""
    if not is_plain(dropout, Dropout) or dropout.p == 1:
        return None
    return dropout.p if dropout.training else 0.0


class MLP(nn.Sequential):
    """Linear maps on the last axis, with ReLU, layer norm if asked, and dropout between them.

    Args:
        in_features: The width of the input's last axis.
        out_features: That of the output's.
        layers: How many linear maps.
        hidden: The width between them, if not that of the output.
        dropout: The share to drop after each ReLU.
        layer_norm: Whether to normalise after each ReLU.

    Example:
        >>> import sheafdgl as sd, torch
        >>> sd.nn.MLP(16, 3, hidden=32)(torch.ones(5, 16)).shape
        torch.Size([5, 3])
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        layers: int = 2,
        *,
        hidden: int | None = None,
        dropout: float = 0.0,
        layer_norm: bool = False,
    ) -> None:
        super().__init__()
        if layers < 1:
            raise InvalidValueError(f"An MLP needs at least one layer, not {layers}.")
        widths = [in_features, *[hidden or out_features] * (layers - 1), out_features]
        for before, after in pairwise(widths):
            if len(self):
                norm = [nn.LayerNorm(before)] if layer_norm else []
                for module in (nn.ReLU(), *norm, Dropout(dropout)):
                    self.append(module)
            self.append(Linear(before, after))


def mix_stalks(matrix: Tensor, x: Tensor) -> Tensor:
    """Multiply each node's stalk by a d×d matrix, faster than torch's batched product does.

    Args:
        matrix: [d,d] for all the nodes, or [N,d,d] with one for each.
        x: [N,d,f].

    Example:
        >>> import sheafdgl as sd, torch
        >>> swap = torch.tensor([[0.0, 1.0], [1.0, 0.0]])
        >>> sd.nn.mix_stalks(swap, torch.tensor([[[3.0], [4.0]]])).flatten()
        tensor([4., 3.])
    """
    if x.ndim != 3 or matrix.shape not in ((x.shape[1],) * 2, (*x.shape[:2], x.shape[1])):
        raise InvalidValueError(
            "Expected shapes [d, d] or [N, d, d], and [N, d, f], got "
            f"{list(matrix.shape)} and {list(x.shape)}."
        )
    return fused.blockwise(matrix.to(x.dtype).expand(x.shape[0], -1, -1), x)
