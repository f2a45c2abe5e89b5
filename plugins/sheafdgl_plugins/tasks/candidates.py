"""The head that scores candidate sets of nodes.

Passing messages tells that two nodes are alike, but not whether they have met, and a network soon
learns its few positives by heart. So the head also gets plain counts and cosines.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn.functional import normalize

import sheafdgl as sd

HOPS = 3  # of smoothing, after each of which members' features are compared
SKETCH = 128  # columns that wider features are projected to
_PER_MEMBER = 7 + HOPS


class CandidateHead(nn.Module):
    """Scores a candidate by an MLP of its counts and cosines, plus the hyperedge head `learnt`."""

    uses_sheaf = True

    def __init__(self, dims: sd.Dims, learnt: nn.Module) -> None:
        super().__init__()
        width = 3 * _PER_MEMBER + 2
        self.learnt = learnt
        self.plain = nn.Sequential(
            nn.BatchNorm1d(width), sd.nn.MLP(width, dims.outputs, 3, hidden=64, dropout=0.1)
        )

    def forward(self, embedding: sd.nn.Embedding, candidates: Any = None) -> Tensor:
        graph = embedding.graph
        asked = graph if candidates is None else _checked(candidates, graph)
        meetings = torch.from_numpy(_meetings(graph.to("cpu"), asked.to("cpu"))).to(asked.device)
        each = torch.cat([meetings, _cosines(graph, asked, embedding.features)], dim=1)
        size = asked.hyperedge_size.unsqueeze(1)
        columns = [asked.mean(each), asked.max(each), -asked.max(-each), size.log1p(), size == 2]
        plain = self.plain(torch.cat(columns, dim=1).to(next(self.parameters()).dtype))
        return plain + self.learnt(embedding, candidates=asked)


def _checked(candidates: Any, graph: sd.Hypergraph) -> sd.Hypergraph:
    """Convert a hypergraph, a heterograph or lists of nodes to sets of `graph`'s nodes."""
    if hasattr(candidates, "ntypes"):
        candidates = sd.Hypergraph.from_dgl(candidates)
    elif not isinstance(candidates, sd.Hypergraph):
        candidates = sd.Hypergraph.from_hyperedges(candidates)
    if candidates.num_nodes != graph.num_nodes:
        sizes = graph.num_nodes, candidates.num_hyperedges
        candidates = sd.Hypergraph.from_incidences(candidates.node, candidates.hyperedge, *sizes)
    if graph.hyperedge_features is not None:  # those of a set that may not exist are unknown
        shape = candidates.num_hyperedges, graph.hyperedge_features.shape[1]
        zeros = candidates.hyperedge_weight.new_zeros(shape)
        candidates = replace(candidates, hyperedge_features=zeros)
    return candidates.to(graph.device)


def _meetings(graph: sd.Hypergraph, candidates: sd.Hypergraph) -> np.ndarray:
    """Return [I,7] counts of how well each candidate's member is connected, and to its fellows."""
    joined, asked = _matrix(graph), _matrix(candidates)
    owner, node = candidates.hyperedge.numpy(), candidates.node.numpy()
    fellows = (candidates.hyperedge_size.numpy()[owner] - 1).clip(1)
    if not (len(node) and graph.num_hyperedges):
        return np.zeros((len(node), 7), "f")

    # For each member and each hyperedge that holds it: how many of its fellows that holds too.
    together = (asked @ joined.T)[owner].multiply(joined.T.tocsr()[node]).tocsr()
    together.data -= 1
    filling = together.multiply(1 / (graph.hyperedge_size.numpy() - 1).clip(1)).tocsr()
    adjacent = joined.T @ joined
    adjacent = (adjacent - sparse.diags_array(adjacent.diagonal()) > 0).astype("f").tocsr()
    around = adjacent[node]
    in_common = around.multiply((asked @ adjacent)[owner]).sum(1) - around.sum(1)
    columns = [
        np.log1p(graph.node_degree.numpy()[node]),
        np.log1p(around.sum(1)),
        np.log1p(together.sum(1) / fellows),
        together.max(1).toarray().ravel() / fellows,  # the most of them that it has met at once
        filling.max(1).toarray().ravel(),  # the most of any one hyperedge that they make up
        around.multiply(asked[owner]).sum(1) / fellows,  # the share of them that it has met
        np.log1p(in_common / fellows),  # the neighbours that it has in common with them
    ]
    return np.stack(columns, axis=1, dtype="f")


def _matrix(graph: sd.Hypergraph) -> sparse.csr_array:
    """Return the E×N incidence matrix, of 0 and 1."""
    ends = graph.hyperedge.numpy(), graph.node.numpy()
    shape = graph.num_hyperedges, graph.num_nodes
    return (sparse.csr_array((np.ones(len(ends[0])), ends), shape) > 0).astype("f")


@torch.no_grad()
def _cosines(graph: sd.Hypergraph, candidates: sd.Hypergraph, features: Tensor) -> Tensor:
    """Return each member's mean cosine with its fellows [I,HOPS], as the features are smoothed."""
    x, sheaf, columns = _sketch(features.to_dense().float()), sd.Sheaf.trivial(graph), []
    size = candidates.spread(candidates.hyperedge_size)
    for hop in range(HOPS):
        if hop:
            x = sheaf.relay(x[:, None], 1 / sheaf.sizes, 1 / sheaf.degrees)[:, 0]
        x = normalize(x)
        own, mean = x[candidates.node], candidates.spread(candidates.member_mean(x))
        columns.append(((mean * size[:, None] - own) * own).sum(1) / (size - 1).clamp(min=1))
    return torch.stack(columns, dim=1)


def _sketch(features: Tensor) -> Tensor:
    """Centre the features, weight rare columns up, and project to at most `SKETCH` columns."""
    x = features - features.mean(0)
    scale = (x.norm(dim=0) / len(x) ** 0.5).clamp(min=1e-6).rsqrt()
    if x.shape[1] <= SKETCH:
        return x * scale
    projection = torch.randn(x.shape[1], SKETCH, generator=torch.Generator().manual_seed(0))
    return x @ (scale[:, None] * projection.to(x))
