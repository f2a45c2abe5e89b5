"""Hypergraphs as DGL and networkx see them. Both libraries are imported on first use."""

from typing import TYPE_CHECKING, Any, Literal, get_args

import torch

from sheafdgl.errors import DataError, suggest

if TYPE_CHECKING:
    import networkx

    from sheafdgl.hypergraph.structure import Hypergraph

Reading = Literal["auto", "bipartite", "edges", "cliques"]

IN = ("node", "in", "hyperedge")
HAS = ("hyperedge", "has", "node")


def to_dgl(graph: "Hypergraph") -> Any:
    from sheafdgl.hypergraph._dgl import dgl

    heterograph = dgl.heterograph(
        {IN: (graph.node, graph.hyperedge), HAS: (graph.hyperedge, graph.node)},
        num_nodes_dict={"node": graph.num_nodes, "hyperedge": graph.num_hyperedges},
    )
    data = heterograph.nodes["hyperedge"].data
    data["weight"] = graph.hyperedge_weight
    if graph.hyperedge_features is not None:
        data["features"] = graph.hyperedge_features
    return heterograph


def read_dgl(graph: Any) -> dict[str, Any]:
    """The arguments of `Hypergraph.from_incidences`."""
    types = getattr(graph, "ntypes", None)
    if types is None or set(types) != {"node", "hyperedge"}:
        raise DataError(
            "Expected a DGL heterograph with the node types 'node' and 'hyperedge', got "
            f"{types or type(graph).__name__}."
        )
    node, hyperedge = [], []
    for relation in graph.canonical_etypes:
        if relation[0] == relation[2]:
            raise DataError(f"The edge type {relation} does not join nodes to hyperedges.")
        ends = dict(zip(relation[::2], graph.edges(etype=relation), strict=True))
        node.append(ends["node"])
        hyperedge.append(ends["hyperedge"])
    data = graph.nodes["hyperedge"].data
    return {
        "node": torch.cat(node),
        "hyperedge": torch.cat(hyperedge),
        "num_nodes": graph.num_nodes("node"),
        "num_hyperedges": graph.num_nodes("hyperedge"),
        "weights": data.get("weight"),
        "hyperedge_features": data.get("features"),
    }


def to_networkx(graph: "Hypergraph") -> "networkx.Graph":
    import networkx

    bipartite = networkx.Graph()
    bipartite.add_nodes_from((("node", v) for v in range(graph.num_nodes)), bipartite=0)
    for e, weight in enumerate(graph.hyperedge_weight.tolist()):
        bipartite.add_node(("hyperedge", e), bipartite=1, weight=weight)
        if graph.hyperedge_features is not None:
            bipartite.nodes["hyperedge", e]["features"] = graph.hyperedge_features[e].tolist()
    pairs = zip(graph.node.tolist(), graph.hyperedge.tolist(), strict=True)
    bipartite.add_edges_from((("node", v), ("hyperedge", e)) for v, e in pairs)
    return bipartite


def read_networkx(graph: "networkx.Graph", reading: Reading) -> dict[str, Any]:
    """The arguments of `Hypergraph.from_hyperedges`."""
    import networkx

    if not isinstance(graph, networkx.Graph):
        raise DataError(f"Expected a networkx graph, got {type(graph).__name__}.")
    if reading not in get_args(Reading):
        raise DataError(f"hyperedges={reading!r} is unknown. {suggest(reading, get_args(Reading))}")
    if reading == "bipartite" or (
        reading == "auto" and networkx.get_node_attributes(graph, "bipartite")
    ):
        return _read_bipartite(graph.to_undirected(as_view=True))
    number = {name: v for v, name in enumerate(graph)}
    if reading == "cliques":
        cliques = networkx.find_cliques(networkx.Graph(graph))
        members = [sorted(number[name] for name in clique) for clique in cliques if len(clique) > 1]
        return {"hyperedges": sorted(members), "num_nodes": len(number)}
    edges = list(graph.edges(data="weight", default=1))
    return {
        "hyperedges": [(number[u], number[v]) for u, v, _ in edges],
        "num_nodes": len(number),
        "weights": [weight for _, _, weight in edges],
    }


def _read_bipartite(graph: "networkx.Graph") -> dict[str, Any]:
    side = dict(graph.nodes(data="bipartite"))
    for name, value in side.items():
        if value not in (0, 1):
            raise DataError(
                f"{name!r} has bipartite={value!r}. Give nodes bipartite=0 and hyperedges "
                "bipartite=1, or pass hyperedges='edges'."
            )
    for u, v in graph.edges():
        if side[u] == side[v]:
            raise DataError(f"The edge ({u!r}, {v!r}) does not join a node to a hyperedge.")
    number = {name: v for v, name in enumerate(name for name in graph if side[name] == 0)}
    hyperedges = [name for name in graph if side[name] == 1]
    features = [graph.nodes[e].get("features") for e in hyperedges]
    return {
        "hyperedges": [[number[name] for name in graph[e]] for e in hyperedges],
        "num_nodes": len(number),
        "weights": [graph.nodes[e].get("weight", 1) for e in hyperedges],
        "hyperedge_features": features if any(f is not None for f in features) else None,
    }
