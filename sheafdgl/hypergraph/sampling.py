"""Parts of a hypergraph: the one around some targets, and some members of a batch."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from sheafdgl.hypergraph.structure import Hypergraph
from sheafdgl.hypergraph.tables import remembered
from sheafdgl.kernels.pattern import Groups


class Sample(NamedTuple):
    graph: Hypergraph
    ids: dict[str, Tensor]  # by level, the sorted ids of its items in the whole, but for singletons


def sample_around(
    graph: Hypergraph,
    targets: Tensor,
    hops: int,
    hyperedges: int,
    members: int,
    seed: int,
    whole: Tensor | None = None,
) -> Sample:
    """The part around some nodes, and around the members of the hyperedges that stay `whole`.

    In each hop, every newly reached node draws up to `hyperedges` of its hyperedges, and every
    newly reached hyperedge up to `members` of its members. A hyperedge's size counts only the drawn
    members. A node that the last hop reached keeps its weighted degree, through one singleton that
    has the weight of the hyperedges left out. Any other node's degree counts what was drawn.
    """
    random = torch.Generator().manual_seed(seed)
    reached = targets[:0] if whole is None else whole
    drawn = [entries(graph.pattern.rows, reached)]
    nodes = rim = torch.cat([targets, graph.node[drawn[0]]]).unique()
    for _ in range(hops):
        outward = entries(graph.pattern.columns, rim, hyperedges, random)
        new = _without(graph.hyperedge[outward], reached)
        inward = entries(graph.pattern.rows, new, members, random)
        rim = _without(graph.node[inward], nodes)
        nodes, reached = torch.cat([nodes, rim]), torch.cat([reached, new])
        drawn += [outward, inward]

    nodes = nodes.sort().values
    ids = {
        "node": nodes,
        "hyperedge": reached.sort().values,
        "incidence": torch.cat(drawn).unique(),
    }
    part = graph._part(**ids)
    inside = torch.searchsorted(nodes, rim)
    is_cut = part.node_degree[inside] < graph.node_degree[rim]
    rim, inside = rim[is_cut], inside[is_cut]
    lost = graph.weighted_degree[rim] - part.weighted_degree[inside]
    return Sample(part._appended(inside[:, None], lost.clamp(min=0)), ids)


def pick_graphs(batch: Hypergraph, chosen: Tensor) -> Sample:
    """Some hypergraphs of a batch, in time linear in their size."""
    chosen = chosen.sort().values
    nodes, hyperedges = (entries(groups, chosen).sort().values for groups in _by_graph(batch))
    ids = {
        "node": nodes,
        "hyperedge": hyperedges,
        "incidence": entries(batch.pattern.rows, hyperedges),
    }
    part = batch._part(**ids)
    part = replace(
        part,
        num_graphs=len(chosen),
        _node_batch=torch.searchsorted(chosen, part.node_batch),
        _hyperedge_batch=torch.searchsorted(chosen, part.hyperedge_batch),
    )
    return Sample(part, ids | {"hypergraph": chosen})


@remembered
def _by_graph(batch: Hypergraph) -> list[Groups]:
    return [Groups.of(of, batch.num_graphs) for of in (batch.node_batch, batch.hyperedge_batch)]


def entries(
    groups: Groups, ids: Tensor, most: int | None = None, random: torch.Generator | None = None
) -> Tensor:
    """The entries of some groups, or up to `most` of each, in time linear in the answer.

    A group is turned by a random amount and cut into `most` stretches, and each gives one entry.
    So none is drawn twice, and all are equally likely.
    """
    start = groups.offsets[ids]
    size = groups.offsets[ids + 1] - start
    count = size.clamp(max=most or 2**62)
    owner = torch.repeat_interleave(count)
    place = torch.arange(len(owner)) - (count.cumsum(0) - count)[owner]
    if most:
        turn = torch.randint(2**62, size.shape, generator=random)[owner]
        low, high = (step * size[owner] // count[owner] for step in (place, place + 1))
        within = torch.randint(2**62, owner.shape, generator=random) % (high - low)
        place = (turn + low + within) % size[owner]
    return groups.order[start[owner] + place]


def _without(ids: Tensor, known: Tensor) -> Tensor:
    ids = ids.unique()
    return ids[~torch.isin(ids, known)]
