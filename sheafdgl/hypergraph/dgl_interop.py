"""Hypergraphs as DGL heterographs, and back. DGL is imported on first use."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sheafdgl.errors import DataError, check_known
from sheafdgl.hypergraph import checks
from sheafdgl.hypergraph.columns import concatenated, defer
from sheafdgl.hypergraph.importing import import_dgl
from sheafdgl.hypergraph.tables import IncidenceTables

Relation = tuple[str, str, str]

_NO_ROLE = "_no_role"  # the relation of those incidences that lack a role where others have one
_NO_TYPE = "_no_type"  # likewise, the node type of those nodes that lack one
_PLACE = "_node"  # DGL numbers each node type apart, so a typed node keeps its number here
_TYPE = "type:"  # DGL holds no text, so each hyperedge type is a mask under its name
DEGREE = "_degree"  # the weighted one, which a sampled block could not tell
_BATCH = "_hypergraph"  # stands in for DGL's boundaries where a batch's parts are interleaved
_FEATURES = "features", "feature", "feats", "feat"
_WEIGHTS = "weight", "weights"
EDGE_DATA = *_FEATURES, *_WEIGHTS, "edge_weight"  # the keys that are read by default


def is_heterograph(value: object) -> bool:
    return "dgl" in sys.modules and isinstance(value, sys.modules["dgl"].DGLGraph)


def to_dgl(graph: IncidenceTables) -> Any:
    dgl, members = import_dgl(), nodes_by_type(graph)
    place = torch.empty(graph.num_nodes, dtype=torch.long)
    for nodes in members.values():
        place[nodes] = torch.arange(len(nodes))
    node, hyperedge = place[graph.node], graph.hyperedge
    relations, edges = incidences_by_relation(graph, members), {}
    for relation, rows in relations.items():
        ends = node[rows], hyperedge[rows]
        edges[relation] = ends[::-1] if relation[0] == "hyperedge" else ends
    members["hyperedge"] = torch.arange(graph.num_hyperedges)
    heterograph = dgl.heterograph(edges, {kind: len(rows) for kind, rows in members.items()})

    data = heterograph.nodes["hyperedge"].data
    data["weight"] = graph.hyperedge_weight
    if graph.hyperedge_features is not None:
        data["features"] = graph.hyperedge_features
    if graph.hyperedge_time is not None:
        data["time"] = graph.hyperedge_time
    for code, name in enumerate(graph.type_names or ()):
        data[_TYPE + name] = torch.as_tensor(graph.hyperedge_type == code).byte()
    if graph.incidence_features is not None:
        for relation, rows in relations.items():
            heterograph.edges[relation].data["features"] = graph.incidence_features[rows]
    if graph.node_type is not None:
        for kind in members.keys() - {"hyperedge"}:
            heterograph.nodes[kind].data[_PLACE] = members[kind]

    parts = {kind: graph.node_batch[rows] for kind, rows in list(members.items())[:-1]}
    parts["hyperedge"] = graph.hyperedge_batch
    if any((part.diff() < 0).any() for part in (graph.node_batch, graph.hyperedge_batch)):
        for kind, part in parts.items():
            heterograph.nodes[kind].data[_BATCH] = part
    elif graph.num_graphs > 1:
        owners = {r: graph.hyperedge_batch[hyperedge[rows]] for r, rows in relations.items()}
        sizes = [
            {key: part.bincount(minlength=graph.num_graphs) for key, part in side.items()}
            for side in (parts, owners)
        ]
        heterograph.set_batch_num_nodes(sizes[0])
        heterograph.set_batch_num_edges(sizes[1])
    return heterograph


def unbatched(heterograph: Any) -> list[Any]:
    """Return the parts of a batch from `to_dgl`."""
    parts = {kind: heterograph.nodes[kind].data.pop(_BATCH, None) for kind in heterograph.ntypes}
    if parts["hyperedge"] is None:
        return import_dgl().unbatch(heterograph)
    return [
        heterograph.subgraph({kind: part == k for kind, part in parts.items()}, store_ids=False)
        for k in range(int(torch.cat(list(parts.values())).max()) + 1)
    ]


def nodes_by_type(graph: IncidenceTables) -> dict[str, Tensor]:
    """Return the nodes that each of DGL's node types stands for."""
    if (codes := graph.node_type) is None or graph.node_type_names is None:
        return {"node": torch.arange(graph.num_nodes)}
    if "hyperedge" in graph.node_type_names:
        raise DataError("In DGL, the type 'hyperedge' is that of the hyperedges. Rename yours.")
    names = dict(enumerate(graph.node_type_names)) | ({-1: _NO_TYPE} if (codes < 0).any() else {})
    return {name: (codes == code).nonzero().flatten() for code, name in names.items()}


def incidences_by_relation(
    graph: IncidenceTables, members: Mapping[str, Tensor]
) -> dict[Relation, Tensor]:
    masks = {("in", "has"): torch.ones(graph.num_incidences, dtype=torch.bool)}
    if graph.role is not None and graph.role_names:
        roles = {name: graph.role == code for code, name in enumerate(graph.role_names)}
        if len(roles) == 1 or (graph.role < 0).any():  # a relation that stands alone is no role
            roles[_NO_ROLE] = graph.role < 0
        masks = {(name, f"has_{name}"): mask for name, mask in roles.items()}
    of_type = {kind: torch.isin(graph.node, nodes) for kind, nodes in members.items()}
    return {
        relation: mask & of_type[kind]
        for (inward, outward), mask in masks.items()
        for kind in members
        for relation in ((kind, inward, "hyperedge"), ("hyperedge", outward, kind))
    }


class Reading:
    """A heterograph seen as a hypergraph: which types are which, and which relations count."""

    def __init__(
        self,
        graph: Any,
        node_type: str | Sequence[str] | None = None,
        hyperedge_type: str | None = None,
        directed: bool | None = None,
    ) -> None:
        self.graph, is_named = graph, node_type or hyperedge_type
        self.nodes, self.hyperedges = _kinds(graph, node_type, hyperedge_type)
        self.is_typed = len(self.nodes) > 1 or _PLACE in graph.nodes[self.nodes[0]].data
        self.node_types = tuple(kind for kind in self.nodes if kind != _NO_TYPE)
        self._counts = list(map(graph.num_nodes, self.nodes))
        self._order = self._node_order(keeps_places=node_type is None)
        numbers = dict(zip(self.nodes, self._order.argsort().split(self._counts), strict=True))

        def renumbered(kind: str, ids: Tensor) -> Tensor:
            if fault := checks.indices(ids, len(numbers[kind]))[1]:
                raise DataError(f"An edge names the member {fault[1]}, which is no {kind!r}.")
            return numbers[kind][ids]

        self._ends: dict[Relation, tuple[Tensor, Tensor]] = {}  # the nodes, and the hyperedges
        for r in graph.canonical_etypes:
            source, target = (end.long().cpu() for end in graph.edges(etype=r))
            if r[0] in self.nodes and r[2] == self.hyperedges:
                self._ends[r] = renumbered(r[0], source), target
            elif r[2] in self.nodes and r[0] == self.hyperedges:
                self._ends[r] = renumbered(r[2], target), source
            elif not is_named:
                raise DataError(f"The edge type {r} does not join nodes to hyperedges.")
        for kind in self.nodes:
            if not any(kind in r[::2] for r in self._ends):
                raise DataError(f"No relation joins {kind!r} and {self.hyperedges!r}.")
        self.roles = self._roles(directed)  # by relation, in the order of the graph's own edges

    def _node_order(self, keeps_places: bool) -> Tensor:
        """Sort the nodes, taken type after type, into the order that `to_dgl` found them in."""
        frames = [self.graph.nodes[kind].data for kind in self.nodes]
        if not (keeps_places and all(_PLACE in frame for frame in frames)):
            return torch.arange(sum(self._counts))
        order = torch.cat([frame[_PLACE].cpu() for frame in frames]).argsort(stable=True)
        parts = torch.cat([self.graph.batch_num_nodes(kind).cpu() for kind in self.nodes])
        part = torch.repeat_interleave(parts) % self.graph.batch_size
        return order[part[order].argsort(stable=True)]

    def arguments(self, edge_data: Sequence[str] | None = None) -> dict[str, Any]:
        """Return the arguments of `Hypergraph.from_incidences`."""
        data = self.graph.nodes[self.hyperedges].data
        sizes = list(map(self.graph.num_edges, self.roles))
        features = [data[key] for key in _FEATURES if key in data]
        types = {key.removeprefix(_TYPE): data[key] for key in data if key.startswith(_TYPE)}
        type_codes = sum((k * mask.long().cpu() for k, mask in enumerate(types.values(), 1)), -1)
        kinds = [kind if self.is_typed and kind != _NO_TYPE else None for kind in self.nodes]
        kind_codes = np.repeat(np.arange(len(kinds)), self._counts)[self._order.numpy()]
        return {
            "node": torch.cat([self._ends[r][0] for r in self.roles]),
            "hyperedge": torch.cat([self._ends[r][1] for r in self.roles]),
            "num_nodes": sum(self._counts),
            "num_hyperedges": self.graph.num_nodes(self.hyperedges),
            "weights": next((data[key] for key in _WEIGHTS if key in data), None),
            "hyperedge_features": defer(_side_by_side, *features) if features else None,
            "roles": _named(np.repeat(np.arange(len(sizes)), sizes), list(self.roles.values())),
            "hyperedge_types": _named(type_codes, list(types)),
            "node_types": _named(kind_codes, kinds),
            "times": data["time"].unsqueeze(1).flatten(1).squeeze(1) if "time" in data else None,
            "incidence_features": self._incidence_features(edge_data),
        }

    def _incidence_features(self, keys: Sequence[str] | None) -> Any:
        present = {key for r in self._ends for key in self.graph.edges[r].data}
        if keys is None:
            keys = [key for key in EDGE_DATA if key in present]
        columns = []
        for key in [keys] if isinstance(keys, str) else keys:
            check_known(key, present, "In `edge_data=`, the key", DataError)
            given = {r: self.graph.edges[r].data.get(key) for r in self.roles}
            remedy = (
                f" Add {key!r} there, or choose keys with Hypergraph.from_dgl(g, edge_data=[…])."
            )
            columns.append(defer(concatenated, *self._parts(given, remedy)))
        return defer(_side_by_side, *columns) if columns else None

    def boundaries(self) -> dict[str, Any]:
        """Return the fields of a hypergraph that say which part of a batch each row came from."""
        count, kinds = self.graph.batch_size, (*self.nodes, self.hyperedges)
        if count > 1:
            parts = [torch.repeat_interleave(self.graph.batch_num_nodes(k)) for k in kinds]
        elif all(_BATCH in self.graph.nodes[kind].data for kind in kinds):
            parts = [self.graph.nodes[kind].data[_BATCH] for kind in kinds]
            count = int(torch.cat(parts).max()) + 1
        else:
            return {}
        *nodes, hyperedges = (part.to("cpu", torch.long, copy=True) for part in parts)
        by_node = torch.cat(nodes)[self._order]
        return {"num_graphs": count, "_node_batch": by_node, "_hyperedge_batch": hyperedges}

    def in_order(self, values: Mapping[Any, Tensor | None]) -> Tensor:
        """Join edge data by relation into one tensor, in the order of the edges."""
        return torch.cat(self._parts(values))

    def _parts(self, values: Mapping[Any, Tensor | None], remedy: str = "") -> list[Tensor]:
        parts = [values.get(r, values.get(r[1])) for r in self.roles]
        given = [part for part in parts if part is not None]
        counts = [len(p) if p is not None else 0 for p in parts]
        widths = {part.shape[1:] for part in given}
        if counts != list(map(self.graph.num_edges, self.roles)) or len(widths) != 1:
            names = ", ".join(relation[1] for relation in self.roles)
            raise DataError(f"Expected edge data of one width for every edge of: {names}.{remedy}")
        return given

    def _roles(self, directed: bool | None) -> dict[Relation, str | None]:
        inward = [r for r in self._ends if r[2] == self.hyperedges]
        outward = [r for r in self._ends if r not in inward]
        if directed is None:
            directed = bool(inward and outward) and self._is_directed(inward, outward)
        if directed:
            sides = {"tail": inward, "head": outward}
            names = {r: s if _alike(of) else f"{s}:{r[1]}" for s, of in sides.items() for r in of}
            return {r: names[r] for r in self._ends}
        kept = inward or outward
        if missing := [kind for kind in self.nodes if not any(kind in r[::2] for r in kept)]:
            raise DataError(f"No relation leads from {missing[0]!r} into the hyperedges. Add one.")
        return {r: None if _alike(kept) or r[1] == _NO_ROLE else r[1] for r in kept}

    def _is_directed(self, inward: list[Relation], outward: list[Relation]) -> bool:
        """Tell mirrors of the inward relations from heads, and refuse what is in between."""
        tails, heads = self._pairs(inward), [self._pairs([r]) for r in outward]
        by_type = ([r for r in inward if r[0] == kind] for kind in {r[0] for r in inward})
        mirrored = list(map(self._pairs, [*([r] for r in inward), *by_type]))
        odd = [r for r, p in zip(outward, heads, strict=True) if not any(map(p.equal, mirrored))]
        if not odd:
            return False
        if len(tails) and all(len(p) and not torch.isin(p, tails).any() for p in heads):
            return True
        raise DataError(
            f"The relation {odd[0][1]!r} neither mirrors the edges into the hyperedges nor is "
            "apart from them, as when edges are dropped on one side. Convert the heterograph "
            "with Hypergraph.from_dgl(g, directed=False), which reads only the edges into the "
            "hyperedges, or with `directed=True`, which makes them tails and the others heads."
        )

    def _pairs(self, relations: list[Relation]) -> Tensor:
        ends, count = [self._ends[r] for r in relations], sum(self._counts)
        return torch.cat([hyperedge * count + node for node, hyperedge in ends]).unique()


def _alike(relations: list[Relation]) -> bool:
    return len({relation[1] for relation in relations}) == 1


def contents(graph: Any) -> dict[Any, Tensor]:
    """Return every tensor that a reading depends on, by its place, device and type."""
    held = {("count", kind): graph.batch_num_nodes(kind) for kind in graph.ntypes}
    held["sizes", ""] = torch.tensor(list(map(graph.num_nodes, graph.ntypes)))
    frames = {kind: graph.nodes[kind].data for kind in graph.ntypes}
    for relation in graph.canonical_etypes:
        held["source", relation], held["target", relation] = graph.edges(etype=relation)
        frames[relation] = graph.edges[relation].data
    for place, frame in frames.items():
        is_of_nodes = place in graph.ntypes and place != "hyperedge"
        keys = (_BATCH, _PLACE) if is_of_nodes else (*EDGE_DATA, "time", _TYPE, _BATCH)
        held |= {(key, place): frame[key] for key in frame if key.startswith(keys)}
    return {(*place, values.device, values.dtype): values for place, values in held.items()}


def _side_by_side(*columns: Tensor) -> Tensor:
    return torch.cat([column.unsqueeze(-1).flatten(1) for column in columns], dim=1)


def _kinds(graph: Any, node_type: Any, hyperedge_type: str | None) -> tuple[list[str], str]:
    """Return the DGL node types that stand for nodes, and the one that stands for hyperedges."""
    types = graph.ntypes if is_heterograph(graph) else []
    if types and graph.is_block:
        raise DataError(
            "A block holds one hop, and a sheaf layer takes two: to the hyperedges and back. Pass "
            "two successive blocks to SheafConv, or sample for a whole model with sheafdgl.Loader."
        )
    nodes = [node_type] if isinstance(node_type, str) else list(node_type or ())
    others = [kind for kind in types if kind not in nodes]
    hyperedges = hyperedge_type or (others[0] if nodes and len(others) == 1 else "hyperedge")
    if not nodes and hyperedges in types:
        joined = {end for r in graph.canonical_etypes if hyperedges in r[::2] for end in r[::2]}
        nodes = [kind for kind in types if kind in joined - {hyperedges}]
        nodes = ["node"] if hyperedge_type and "node" in nodes else nodes
    if not nodes or len({*nodes, hyperedges} & set(types)) <= len(nodes):
        wanted = ", ".join(map(repr, nodes or ["node"]))
        raise DataError(
            f"Expected a DGL heterograph with the node types {wanted} "
            f"and {hyperedges!r}, got {types or type(graph).__name__}. Name yours with "
            "Hypergraph.from_dgl(graph, node_type=…, hyperedge_type=…)."
        )
    return nodes, hyperedges


def _named(codes: Any, names: list[Any]) -> Any:
    """Make codes a categorical, which keeps the names that no row has. None is no name."""
    if not any(names):
        return None
    import pandas as pd

    return pd.Categorical(names).take(np.asarray(codes), allow_fill=True)
