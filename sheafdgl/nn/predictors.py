"""Optional base classes for `maps` and `hyperedge_features` plugins."""

from typing import Literal

import torch
from torch import Tensor, nn

from sheafdgl.hypergraph import Hypergraph
from sheafdgl.kernels import dense
from sheafdgl.nn import layers
from sheafdgl.protocols import Dims

MapActivation = Literal["tanh", "sigmoid", "none"]


class MemberMean(nn.Module):
    """Hyperedge features that are a mean over the members. Override `node_values`.

    A mean commutes with the first layer of a `MapPredictor`, so a model that has both never
    builds the [E,c] tensor.
    """

    def node_values(self, inputs: Tensor, hidden: Tensor) -> Tensor:
        """[N,F] and [N,c] → [N,c]: what to average."""
        raise NotImplementedError

    def forward(self, graph: Hypergraph, inputs: Tensor, hidden: Tensor) -> Tensor:
        return graph.member_mean(self.node_values(inputs, hidden))


class MapPredictor(nn.Module):
    """Restriction maps made from `count` numbers, act(MLP(x_v ‖ h_e)). Override `assemble`.

    The MLP has one hidden layer of `width` units, or none. Its first layer is applied to nodes and
    to hyperedges before they are gathered to the incidences. `offset` [count] is a constant that is
    added before the activation.
    """

    def __init__(
        self,
        dims: Dims,
        count: int,
        activation: MapActivation = "tanh",
        width: int = 0,
        offset: Tensor | None = None,
    ) -> None:
        super().__init__()
        if offset is not None and not offset.is_meta and not offset.any():
            offset = None  # adding zeros would cost each step a pass over the incidences
        self._offset: Tensor | None
        self.register_buffer("_offset", offset, persistent=False)
        self.stalk = dims.stalk
        self.from_node = layers.Linear(dims.hidden, width or count)
        self.from_hyperedge = layers.Linear(dims.hidden, width or count, bias=False)
        self.rest = nn.Sequential(nn.ReLU(), nn.Linear(width, count)) if width else nn.Identity()
        self.activation = layers.activation(activation)

    def assemble(self, graph: Hypergraph, numbers: Tensor) -> Tensor:
        """[I,count] → [I,d] or [I,d,d]"""
        raise NotImplementedError

    def forward(
        self, graph: Hypergraph, nodes: Tensor, hyperedges: Tensor, *, average: bool = False
    ) -> Tensor:
        """With `average`, `hyperedges` is [N,c] and stands for its mean over each one's members."""
        if average and hyperedges is nodes:  # read the wide tensor once
            weight = torch.cat([self.from_node.weight, self.from_hyperedge.weight])
            own, shared = dense.linear(nodes, weight, None).chunk(2, dim=1)
            own = own + self.from_node.bias
        else:
            own, shared = self.from_node(nodes), self.from_hyperedge(hyperedges)
        if average:
            shared = graph.member_mean(shared)
        first = graph.spread(own, per="node") + graph.spread(shared, per="hyperedge")
        numbers = self.rest(first) if self._offset is None else self.rest(first) + self._offset
        return self.assemble(graph, self.activation(numbers))
