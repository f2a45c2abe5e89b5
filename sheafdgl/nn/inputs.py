"""The linear layer that reads input features, dense or sparse."""

import math

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from sheafdgl.errors import InvalidValueError
from sheafdgl.kernels import dense, fused
from sheafdgl.kernels.pattern import Groups, Pattern
from sheafdgl.nn.layers import Dropout

MOSTLY_ZERO = 0.1  # the share of non-zeros below which the sparse product wins

_Sparse = tuple[Pattern, Tensor]  # and the [K,1] values

# features → their version counter and sparse form. An entry goes when its tensor does.
_converted: WeakIdKeyDictionary = WeakIdKeyDictionary()


class InputLinear(nn.Module):
    """[N,F] → [N,c]: dropout, then a linear map.

    Sparse or mostly-zero features are converted once, and again only after torch has changed them
    in place. Dropout then touches the stored values alone.

    Args:
        in_features: F.
        out_features: c.
        dropout: The share of the features to drop in training.

    Example:
        >>> import sheafdgl as sd, torch
        >>> sd.nn.InputLinear(1000, 16)(torch.eye(1000).to_sparse()).shape
        torch.Size([1000, 16])
    """

    def __init__(self, in_features: int, out_features: int, dropout: float = 0.0) -> None:
        super().__init__()
        bound = 1 / math.sqrt(max(in_features, 1))
        self.weight = nn.Parameter(torch.empty(in_features, out_features).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(out_features).uniform_(-bound, bound))
        self.dropout = Dropout(dropout)

    def forward(self, features: Tensor) -> Tensor:
        if features.shape[1:] != self.weight.shape[:1]:
            raise InvalidValueError(
                f"Expected features of shape [N, {len(self.weight)}], got {list(features.shape)}."
            )
        if (sparse := _sparse_form(features)) is None:
            kept = self.dropout(features.to_dense().to(self.weight.dtype))
            return dense.linear(kept, self.weight.T, self.bias)
        pattern, values = sparse[0], self.dropout(sparse[1].to(self.weight.dtype))
        product = fused.multiply(pattern, values, self.weight.unsqueeze(1))
        return product.add_(self.bias).squeeze(1)

    def group_lasso(self) -> Tensor:
        """The summed norms of the weights that leave each input column."""
        return torch.linalg.vector_norm(self.weight, dim=1).sum()

    def extra_repr(self) -> str:
        return "in_features={}, out_features={}".format(*self.weight.shape)


def _sparse_form(features: Tensor) -> _Sparse | None:
    if features.requires_grad or features.is_meta:  # zeros have gradients too
        return None
    if features.is_inference():  # it has no version counter to watch
        return _convert(features)
    version, sparse = _converted.get(features, (None, None))
    if version != features._version:
        sparse = _convert(features)
        _converted[features] = features._version, sparse
    return sparse


@torch.inference_mode(False)
def _convert(features: Tensor) -> _Sparse | None:
    strided = features.layout == torch.strided
    if strided and features.count_nonzero() >= MOSTLY_ZERO * features.numel():
        return None
    entries = features.to_sparse_coo().coalesce()
    row, column = entries.indices().clone()
    pattern = Pattern(Groups.of(row, features.shape[0]), Groups.of(column, features.shape[1]))
    return pattern, entries.values().clone().unsqueeze(1)
