"""Hypergraphs as DGL heterographs, and back. DGL is imported on first use."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sheafdgl.errors import DataError
from sheafdgl.hypergraph.importing import import_dgl
from sheafdgl.hypergraph.tables import IncidenceTables

Relation = tuple[str, str, str]

_NO_ROLE = "_no_role"  # the relation of those incidences that lack a role where others have one
_TYPE = "type:"  # DGL holds no text, so each hyperedge type is a mask under its name
_BATCH = "_hypergraph"  # stands in for DGL's boundaries where a batch's parts are interleaved


def is_heterograph(value: object) -> bool:
    return "dgl" in sys.modules and isinstance(value, sys.modules["dgl"].DGLGraph)


def to_dgl(graph: IncidenceTables) -> Any:
    dgl = import_dgl()
    relations = _incidences_by_relation(graph)
    ends = {"node": graph.node, "hyperedge": graph.hyperedge}
    heterograph = dgl.heterograph(
        {r: (ends[r[0]][rows], ends[r[2]][rows]) for r, rows in relations.items()},
        num_nodes_dict={"node": graph.num_nodes, "hyperedge": graph.num_hyperedges},
    )
    data = heterograph.nodes["hyperedge"].data
    data["weight"] = graph.hyperedge_weight.clone()
    if graph.hyperedge_features is not None:
        data["features"] = graph.hyperedge_features
    for code, name in enumerate(graph.type_names or ()):
        data[_TYPE + name] = torch.as_tensor(graph.hyperedge_type == code).byte()
    if graph.incidence_features is not None:
        for relation, rows in relations.items():
            heterograph.edges[relation].data["features"] = graph.incidence_features[rows]

    parts = {"node": graph.node_batch, "hyperedge": graph.hyperedge_batch}
    if any((part.diff() < 0).any() for part in parts.values()):
        for kind, part in parts.items():
            heterograph.nodes[kind].data[_BATCH] = part
    elif graph.num_graphs > 1:
        edges = {r: graph.node_batch[graph.node[rows]] for r, rows in relations.items()}
        sizes = [
            {key: part.bincount(minlength=graph.num_graphs) for key, part in side.items()}
            for side in (parts, edges)
        ]
        heterograph.set_batch_num_nodes(sizes[0])
        heterograph.set_batch_num_edges(sizes[1])
    return heterograph


def _incidences_by_relation(graph: IncidenceTables) -> dict[Relation, Tensor | slice]:
    if graph.role is None or not graph.role_names:
        return {("node", "in", "hyperedge"): slice(None), ("hyperedge", "has", "node"): slice(None)}
    masks = {name: graph.role == code for code, name in enumerate(graph.role_names)}
    if len(masks) == 1 or (graph.role < 0).any():  # a relation that stands alone is no role
        masks[_NO_ROLE] = graph.role < 0
    return {
        relation: mask
        for name, mask in masks.items()
        for relation in (("node", name, "hyperedge"), ("hyperedge", f"has_{name}", "node"))
    }


class Reading:
    """A heterograph seen as a hypergraph: which types are which, and which relations count."""

    def __init__(
        self, graph: Any, node_type: str | None = None, hyperedge_type: str | None = None
    ) -> None:
        self.graph, self.kinds = graph, _kinds(graph, node_type, hyperedge_type)
        between = [r for r in graph.canonical_etypes if {r[0], r[2]} <= set(self.kinds)]
        if loops := [r for r in between if r[0] == r[2] and not (node_type or hyperedge_type)]:
            raise DataError(f"The edge type {loops[0]} does not join nodes to hyperedges.")
        self._ends = {
            r: dict(zip(r[::2], (end.long().cpu() for end in graph.edges(etype=r)), strict=True))
            for r in between
            if r[0] != r[2]
        }
        if not self._ends:
            raise DataError("No relation joins {!r} and {!r}.".format(*self.kinds))
        self.roles = self._roles()  # by relation, in the order of the graph's own edges

    def arguments(self) -> dict[str, Any]:
        """Those of `Hypergraph.from_incidences`."""
        nodes, hyperedges = self.kinds
        data, sizes = self.graph.nodes[hyperedges].data, list(map(self.graph.num_edges, self.roles))
        features = {r: self.graph.edges[r].data.get("features") for r in self.roles}
        types = {key.removeprefix(_TYPE): data[key] for key in data if key.startswith(_TYPE)}
        type_codes = sum((k * mask.long().cpu() for k, mask in enumerate(types.values(), 1)), -1)
        return {
            "node": torch.cat([self._ends[r][nodes] for r in self.roles]),
            "hyperedge": torch.cat([self._ends[r][hyperedges] for r in self.roles]),
            "num_nodes": self.graph.num_nodes(nodes),
            "num_hyperedges": self.graph.num_nodes(hyperedges),
            "weights": data.get("weight"),
            "hyperedge_features": data.get("features"),
            "roles": _named(np.repeat(np.arange(len(sizes)), sizes), list(self.roles.values())),
            "hyperedge_types": _named(type_codes, list(types)),
            "incidence_features": (
                self.in_order(features) if any(f is not None for f in features.values()) else None
            ),
        }

    def boundaries(self) -> dict[str, Any]:
        """The fields of a hypergraph that say which part of a batch each row came from."""
        count = self.graph.batch_size
        if count > 1:
            parts = [torch.repeat_interleave(self.graph.batch_num_nodes(k)) for k in self.kinds]
        elif all(_BATCH in self.graph.nodes[kind].data for kind in self.kinds):
            parts = [self.graph.nodes[kind].data[_BATCH] for kind in self.kinds]
            count = int(torch.cat(parts).max()) + 1
        else:
            return {}
        nodes, hyperedges = (part.long().cpu() for part in parts)
        return {"num_graphs": count, "_node_batch": nodes, "_hyperedge_batch": hyperedges}

    def in_order(self, values: Mapping[Any, Tensor | None]) -> Tensor:
        """Edge data by relation, as one tensor in the order of the edges."""
        parts = [values.get(r, values.get(r[1])) for r in self.roles]
        given = [part for part in parts if part is not None]
        counts = [len(p) if p is not None else 0 for p in parts]
        if counts != list(map(self.graph.num_edges, self.roles)) or (
            len({part.shape[1:] for part in given}) != 1
        ):
            names = ", ".join(relation[1] for relation in self.roles)
            raise DataError(f"Expected edge data of one width for every edge of: {names}.")
        return torch.cat(given)

    def _roles(self) -> dict[Relation, str | None]:
        inward = [r for r in self._ends if r[0] == self.kinds[0]]
        outward = [r for r in self._ends if r not in inward]
        if inward and outward:  # a relation back that mirrors one of these, or all, adds nothing
            mirrored = [self._pairs([r]) for r in inward] + [self._pairs(inward)]
            pairs = {r: self._pairs([r]) for r in outward}
            outward = [r for r in outward if not any(map(pairs[r].equal, mirrored))]
        if inward and outward:
            sides = {"tail": inward, "head": outward}
            names = {r: s if len(of) == 1 else f"{s}:{r[1]}" for s, of in sides.items() for r in of}
            return {r: names[r] for r in self._ends if r in names}
        kept = inward or outward
        return {r: None if len(kept) == 1 or r[1] == _NO_ROLE else r[1] for r in kept}

    def _pairs(self, relations: list[Relation]) -> Tensor:
        (nodes, hyperedges), ends = self.kinds, [self._ends[r] for r in relations]
        count = self.graph.num_nodes(nodes)
        return torch.cat([end[hyperedges] * count + end[nodes] for end in ends]).unique()


def contents(graph: Any) -> list[Any]:
    """The objects that a reading depends on. DGL replaces the first when edges change."""
    frames = [graph.nodes[kind].data for kind in graph.ntypes if kind == "hyperedge"]
    frames += [graph.edges[relation].data for relation in graph.canonical_etypes]
    keys = "weight", "features", _TYPE, _BATCH
    data = [frame[key] for frame in frames for key in frame if key.startswith(keys)]
    return [graph._graph, *map(graph.batch_num_nodes, graph.ntypes), *data]


def _kinds(graph: Any, node_type: str | None, hyperedge_type: str | None) -> tuple[str, str]:
    types = graph.ntypes if is_heterograph(graph) else []
    others = [kind for kind in types if kind not in (node_type, hyperedge_type)]
    if (node_type or hyperedge_type) and len(others) == 1:
        node_type, hyperedge_type = node_type or others[0], hyperedge_type or others[0]
    named, kinds = node_type or hyperedge_type, (node_type or "node", hyperedge_type or "hyperedge")
    if len(set(kinds) & set(types)) < 2 or (len(types) > 2 and not named):
        raise DataError(
            "Expected a DGL heterograph with the node types {!r} and {!r}, ".format(*kinds)
            + f"got {types or type(graph).__name__}. Name yours with "
            "Hypergraph.from_dgl(graph, node_type=…, hyperedge_type=…)."
        )
    return kinds


def _named(codes: Any, names: list[Any]) -> Any:
    """Codes as a categorical, which keeps the names that no row has. None is no name."""
    if not any(names):
        return None
    import pandas as pd

    return pd.Categorical(names).take(np.asarray(codes), allow_fill=True)
