"""From a backbone's embedding to outputs, for each level at which a label can sit."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from sheafdgl.errors import InvalidValueError
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.nn.inputs import InputLinear, SparseMatrix
from sheafdgl.nn.layers import MLP, Dropout, Linear, dropout_linear
from sheafdgl.protocols import Dims
from sheafdgl.sheaves.sheaf import Sheaf

_SIZE_COLUMNS = 3


@dataclass(frozen=True, eq=False)
class Embedding:
    """What a task's head is given.

    Args:
        graph: The model's input, without its self-loops and incidence dropout.
        features: [N,F], the model's other input.
        x: [N,d,f], the backbone's output.
        hyperedges: [E,d,f], the backbone's state for each hyperedge, if it keeps one.
        sheaf: Gives the head's own sheaf on any hypergraph of these nodes, not normalised. Its
            maps are learnt only if the head sets `uses_sheaf = True`.
        incidences: [I,d,f], the backbone's state for each incidence, if it keeps one.
        answer: If the backbone has a method `answer(x, context, …)`, that method with its first
            two arguments filled in. So a head can have the layers run for a query.

    Example:
        >>> def forward(self, embedding):
        ...     pooled = embedding.sheaf(embedding.graph).restrict(embedding.x)
        ...     return self.linear(pooled.flatten(1))
    """

    graph: Hypergraph
    features: Tensor
    x: Tensor
    hyperedges: Tensor | None
    sheaf: Callable[[Hypergraph], Sheaf]
    incidences: Tensor | None = None
    answer: Callable[..., Tensor] | None = None


class NodeHead(nn.Module):
    """A linear map of x_v, plus one of what known labels say."""

    def __init__(self, dims: Dims) -> None:
        super().__init__()
        self.dropout = Dropout(dims.dropout)
        self.add_module("1", Linear(dims.hidden, dims.outputs))  # its name in saved weights
        count = dims.known_features
        self.known = nn.Linear(count, dims.outputs, bias=False) if count else None

    def forward(self, embedding: Embedding | Tensor, known: Tensor | None = None) -> Tensor:
        """Return [N,outputs], from the embedding, or from the [N,c] that `model.embed` gives."""
        x = embedding if isinstance(embedding, Tensor) else embedding.x.flatten(1)
        out = dropout_linear(x, self.dropout, getattr(self, "1"))
        if self.known is None:
            return out
        if known is None:
            raise InvalidValueError(
                "This model was trained with known_labels. Call it with known=label_shares(…)."
            )
        return out + self.known(known)


class LabelBypass(nn.Module):
    """An MLP of a node's features and known labels, whose output is added to any head's.

    Through the layers, a node's label would come back to it from its neighbours.
    """

    def __init__(self, dims: Dims, width: int, input_dropout: float) -> None:
        super().__init__()
        self.from_features = InputLinear(dims.in_features, width, input_dropout)
        count = dims.known_features
        self.from_known = InputLinear(count, width, input_dropout) if count else None
        self.dropout, self.output = Dropout(dims.dropout), Linear(width, dims.outputs)

    def forward(self, features: Tensor | SparseMatrix, known: Tensor | None) -> Tensor:
        hidden = self.from_features(features)
        if self.from_known is not None:
            hidden = hidden + self.from_known(known)
        return dropout_linear(hidden.relu(), self.dropout, self.output)


class _Pooling(nn.Module):
    """Pools each hyperedge from its members' mean F x, their spread about it, and its size.

    The members' own mean, the backbone's state and the hyperedge's features are added.
    """

    uses_sheaf = True

    def __init__(self, dims: Dims) -> None:
        super().__init__()
        c, given = dims.hidden, dims.hyperedge_in_features
        self.from_members = Linear(3 * c + _SIZE_COLUMNS, c)
        self.from_features = Linear(given, c, bias=False) if given else None

    def pool(self, embedding: Embedding, graph: Hypergraph) -> tuple[Tensor, Tensor]:
        """Return the pools [E,c], and each member's F x less its hyperedge's mean [I,c]."""
        stalks = embedding.sheaf(graph).stalks(embedding.x).flatten(1)
        mean = graph.mean(stalks)
        gaps = stalks - graph.spread(mean)
        spread = (graph.mean(gaps.square()) + 1e-4).sqrt()
        plain = graph.member_mean(embedding.x.flatten(1))
        size = graph.hyperedge_size.clamp(min=1).to(mean.dtype)
        sizes = torch.stack([size.log(), 2 / size, (size == 2).to(size.dtype)], dim=1)
        columns = torch.cat([mean, spread, plain, sizes], dim=1)
        pooled = self.from_members(columns.to(embedding.x.dtype))
        if graph is embedding.graph and embedding.hyperedges is not None:
            pooled = pooled + embedding.hyperedges.flatten(1)
        if self.from_features is not None and (given := graph.hyperedge_features) is not None:
            pooled = pooled + self.from_features(given.to(pooled.dtype))
        return pooled, gaps.to(embedding.x.dtype)


def _last(dims: Dims) -> nn.Module:
    return nn.Sequential(nn.ReLU(), Dropout(dims.dropout), Linear(dims.hidden, dims.outputs))


class HyperedgeHead(_Pooling):
    """Scores each hyperedge, or each of some `candidates`, which carry no messages."""

    def __init__(self, dims: Dims) -> None:
        super().__init__(dims)
        self.last = _last(dims)
        if dims.known_features:  # each member has a vote, and a learnt say
            self.votes = MLP(dims.known_features, 2 * dims.outputs, hidden=dims.hidden)

    def forward(
        self,
        embedding: Embedding,
        known: Tensor | None = None,
        candidates: Hypergraph | None = None,
    ) -> Tensor:
        graph = embedding.graph if candidates is None else candidates
        out = self.last(self.pool(embedding, graph)[0])
        if known is None:
            return out
        votes, say = self.votes(known).chunk(2, dim=1)
        return out + graph.sum(votes * graph.softmax(say))


class IncidenceHead(_Pooling):
    """Scores each incidence from x_v, its hyperedge's pool, F x, its state and its fellows."""

    def __init__(self, dims: Dims) -> None:
        super().__init__(dims)
        c, known = dims.hidden, dims.known_features
        self.from_node, self.from_gap = Linear(c, c, bias=False), Linear(c, c, bias=False)
        self.from_known = Linear(known, c, bias=False) if known else None
        self.from_self, self.from_fellows = Linear(c, c), Linear(2 * c, c, bias=False)
        self.last = _last(dims)

    def forward(self, embedding: Embedding, known: Tensor | None = None) -> Tensor:
        graph = embedding.graph
        pooled, gaps = self.pool(embedding, graph)
        own = graph.spread(self.from_node(embedding.x.flatten(1)), per="node")
        z = own + graph.spread(pooled) + self.from_gap(gaps)
        if embedding.incidences is not None:
            z = z + embedding.incidences.flatten(1)
        z = (z if self.from_known is None else z + self.from_known(known)).relu()
        fellows = self.from_fellows(torch.cat([graph.mean(z), pooled.relu()], dim=1))
        return self.last(self.from_self(z) + graph.spread(fellows))


class _Standardized(nn.Module):
    """Batch normalisation, which uses its running figures for a batch too small to give any."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mean, self.variance = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        measures = self.training and x.shape[0] >= 8
        return nn.functional.batch_norm(x, self.mean, self.variance, training=measures, eps=1e-3)


class HypergraphHead(_Pooling):
    """Scores each hypergraph from each channel's mean and maximum over nodes and hyperedges."""

    def __init__(self, dims: Dims) -> None:
        super().__init__(dims)
        width = 4 * dims.hidden + 2  # means differ little between hypergraphs, so they are scaled
        self.combine = nn.Sequential(_Standardized(width), Linear(width, dims.hidden))
        self.last = _last(dims)

    def forward(self, embedding: Embedding) -> Tensor:
        graph, columns = embedding.graph, []
        for rows, owner in (
            (embedding.x.flatten(1), graph.node_batch),
            (self.pool(embedding, graph)[0].relu(), graph.hyperedge_batch),
        ):
            rows = rows.to(torch.promote_types(rows.dtype, torch.float32))  # bfloat16 counts to 256
            blank = rows.new_zeros(graph.num_graphs, rows.shape[1])
            count = blank[:, :1].index_add(0, owner, torch.ones_like(rows[:, :1]))
            index = owner.unsqueeze(1).expand_as(rows)
            largest = blank.scatter_reduce(0, index, rows, "amax", include_self=False)
            mean = blank.index_add(0, owner, rows) / count.clamp(min=1)
            columns += [mean, largest, count.log1p()]
        pooled = torch.cat(columns, dim=1).to(self.from_members.weight.dtype)
        return self.last(self.combine(pooled))


HEADS: dict[str, Callable[[Dims], nn.Module]] = {
    "node": NodeHead,
    "hyperedge": HyperedgeHead,
    "incidence": IncidenceHead,
    "hypergraph": HypergraphHead,
}
