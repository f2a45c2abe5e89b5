"""What the core gives a plugin, and what it expects back. This module does not import torch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from torch import Tensor, nn

    from sheafdgl.hypergraph import Hypergraph
    from sheafdgl.sheaves.sheaf import Sheaf

MakeLaplacian = Callable[[], "nn.Module"]


@dataclass(frozen=True)
class Dims:
    """The model's sizes. A constructor gets them by naming a positional parameter `dims`."""

    stalk: int = 1  # d
    channels: int = 16  # f
    layers: int = 2
    dropout: float = 0.0
    in_features: int = 0  # F
    hyperedge_in_features: int = 0  # G

    @property
    def hidden(self) -> int:
        """c = d·f"""
        return self.stalk * self.channels


class Laplacian(Protocol):
    def __call__(self, sheaf: Sheaf, x: Tensor, /) -> Tensor:
        """[N,d,f] → [N,d,f]: L x, which is Δ x on a normalised sheaf."""


class Context(Protocol):
    """What a backbone knows beside its signal."""

    @property
    def graph(self) -> Hypergraph:
        """The hypergraph, with self-loops if the model adds them."""

    def sheaf(self, layer: int, x: Tensor) -> Sheaf:
        """The normalised sheaf of a layer, counted from 0, whose input is x."""
