"""The part of a hypergraph around some nodes, drawn with DGL's neighbour sampler."""

import torch
from torch import Tensor

from sheafdgl.hypergraph.interop import HAS, IN
from sheafdgl.hypergraph.structure import Hypergraph


def sample_around(
    graph: Hypergraph, targets: Tensor, hops: int, hyperedges: int, members: int, seed: int
) -> tuple[Hypergraph, Tensor]:
    """A sub-hypergraph, and the sorted ids that its nodes have in `graph`.

    In each hop, every newly reached node draws up to `hyperedges` of its hyperedges, and every
    newly reached hyperedge up to `members` of its members. A hyperedge's size counts only the drawn
    members. A node that the last hop reached keeps its weighted degree, through one singleton that
    has the weight of the hyperedges left out. Any other node's degree counts what was drawn.
    """
    from sheafdgl.hypergraph._dgl import dgl

    dgl.seed(seed)
    nodes = rim = targets.unique()
    reached = targets.new_zeros(0)
    node, hyperedge = [], []
    for _ in range(hops):
        joined, joiner = _draw(graph, rim, HAS, hyperedges)
        new = _without(joined, reached)
        member, owner = _draw(graph, new, IN, members)
        rim = _without(member, nodes)
        nodes, reached = torch.cat([nodes, rim]), torch.cat([reached, new])
        node += [joiner, member]
        hyperedge += [joined, owner]

    nodes, reached = nodes.sort().values, reached.sort().values
    features = graph.hyperedge_features
    part = Hypergraph.from_incidences(
        torch.searchsorted(nodes, torch.cat(node)),
        torch.searchsorted(reached, torch.cat(hyperedge)),
        len(nodes),
        len(reached),
        graph.hyperedge_weight[reached],
        None if features is None else features[reached],
    )
    inside = torch.searchsorted(nodes, rim)
    is_cut = part.node_degree[inside] < graph.node_degree[rim]
    rim, inside = rim[is_cut], inside[is_cut]
    lost = graph.weighted_degree[rim] - part.weighted_degree[inside]
    return part._with_singletons(inside, lost.clamp(min=0)), nodes


def _draw(
    graph: Hypergraph, ids: Tensor, relation: tuple[str, str, str], fanout: int
) -> tuple[Tensor, Tensor]:
    """The two ends of up to `fanout` edges into each id."""
    if not len(ids) or not graph.num_incidences:
        return ids[:0], ids[:0]
    drawn = graph.dgl.sample_neighbors(
        {relation[2]: ids}, {IN: 0, HAS: 0, relation: fanout}, copy_ndata=False, copy_edata=False
    )
    return drawn.edges(etype=relation)


def _without(ids: Tensor, known: Tensor) -> Tensor:
    ids = ids.unique()
    return ids[~torch.isin(ids, known)]
