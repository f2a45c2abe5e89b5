"""A user's tables as tensors, with their ids and known labels."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from sheafdgl import io
from sheafdgl.data.dataset import Level, count_of
from sheafdgl.display.text import count, first_few
from sheafdgl.errors import DataError, warn
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io.cells import places_among
from sheafdgl.sheaves.sheaf import Sheaf
from sheafdgl.spectra.features import structural_features
from sheafdgl.tabular.positions import REACH, Positions
from sheafdgl.tabular.schema import Arranged, Schema
from sheafdgl.training.devices import expect_room


@dataclass(frozen=True, eq=False)
class Rows:
    """A hypergraph, the encoded columns of its nodes, and the labels at `level`."""

    graph: Hypergraph
    node_ids: pa.Array
    hyperedge_ids: pa.Array
    own: Tensor  # [N,F]
    targets: np.ndarray  # [items,C]: encoded labels, with a row of NaN for an unknown one
    positions: Positions | None
    position_rows: Tensor  # [N]: each node's row of the positions, or −1
    level: Level = "node"
    times: np.ndarray | None = None  # [N]
    delays: np.ndarray | float = 0.0  # how old a label must be before each node sees it
    present: np.ndarray | None = None  # bool [N]: those that others see, if not all

    @classmethod
    def encode(
        cls, given: Arranged, schema: Schema, positions: Positions | None, classes: int
    ) -> Self:
        """Apply the schema's encodings. No label is known yet."""
        tables, graph = given.tables, given.tables.graph
        if graph.is_weighted != schema.weighted and graph.num_hyperedges:
            then, now = ("with", "no") if schema.weighted else ("without", "their own")
            warn(
                f"The model was fitted {then} hyperedge weights, and these hyperedges have {now} "
                "weights. If that is a slip, give the same `weight_column=` as for fit."
            )
        of_nodes, of_hyperedges = "`nodes=`", "`hyperedges=`"
        if schema.level == "hyperedge" and schema.recast:
            of_nodes, of_hyperedges = of_hyperedges, of_nodes
        graph = replace(
            graph,
            hyperedge_features=_dense(schema.hyperedges, tables.hyperedges, of_hyperedges, graph),
            incidence_features=_dense(schema.incidences, tables.incidences, "the structure", graph),
        )
        return cls(
            graph,
            pa.array(tables.node_ids, pa.string()),
            pa.array(tables.hyperedge_ids, pa.string()),
            _encode(schema.nodes, tables.nodes, of_nodes),
            np.full((count_of(graph, given.level), classes), np.nan, "f"),
            positions,
            positions.rows(tables.node_ids) if positions else torch.full([graph.num_nodes], -1),
            given.level,
            schema.read_times(given) if given.level == "node" else None,
            schema.label_delay,
        )

    @property
    def known(self) -> np.ndarray:
        """bool [items]: those that have a label."""
        return ~np.isnan(self.targets[:, 0])

    @property
    def is_present(self) -> np.ndarray:
        return np.ones(self.graph.num_nodes, bool) if self.present is None else self.present

    @property
    def member_times(self) -> np.ndarray:
        """[N]: each node sees the members of its groups from before this time."""
        return np.full(self.graph.num_nodes, np.inf) if self.times is None else self.times

    @property
    def label_times(self) -> np.ndarray:
        """[N]: the same for their labels. One that is just as old as the delay is known."""
        return self.member_times - self.delays * (1 - 1e-9)

    def derived(self) -> Tensor:
        """[N,k]: the features that a node gets from the structure, differentiable in the weights.

        They are the mean features of its hyperedges, its position, the mean features of its
        memberships, and in a collection its degree and the like.
        """
        graph, parts = self.graph, [torch.zeros(self.graph.num_nodes, 0)]
        if graph.hyperedge_features is not None:
            sheaf = Sheaf.trivial(graph)
            parts.append(sheaf.extend(graph.hyperedge_features[:, None], 1 / sheaf.degrees)[:, 0])
        if self.positions is not None:
            placed = self.position_rows.masked_fill(~torch.from_numpy(self.is_present), -1)
            reach = REACH if self.present is None else 1  # or new rows would place one another
            parts.append(self.positions.features(graph, placed, reach)[0])
        if graph.incidence_features is not None:
            parts.append(graph.mean(graph.incidence_features, per="node"))
        if self.level == "hypergraph":
            parts.append(structural_features(graph))
        return torch.cat(parts, dim=1)

    def check_placed(self) -> None:
        """Speak up about nodes that a model of the structure has no position for."""
        if self.positions is None:
            return
        if (self.position_rows < 0).all():
            raise DataError(
                "The model learnt from the structure, and none of these nodes was in it. It knows "
                f"ids like {first_few(self.positions.node_ids[:3])}. Use the same ids, and include "
                "hyperedges that link new nodes to known ones, or fit a new model."
            )
        if self.own.shape[1]:
            return
        placed = self.positions.features(self.graph, self.position_rows)[1]
        if lost := self.node_ids.filter(~placed.numpy()).to_pylist():
            warn(
                f"The model has next to nothing to go on for {count(len(lost), 'node')} with no "
                f"feature columns and no link to another node that it knows: {first_few(lost)}."
            )

    def take(self, nodes: np.ndarray, hyperedges: np.ndarray) -> Self:
        """The nodes and hyperedges at these places, of rows whose labels are on nodes."""
        own = self.own.index_select(0, torch.from_numpy(nodes))
        return replace(
            self,
            graph=self.graph.subgraph(nodes, hyperedges),
            node_ids=self.node_ids.take(nodes),
            hyperedge_ids=self.hyperedge_ids.take(hyperedges),
            own=own.coalesce() if own.is_sparse else own,
            targets=self.targets[nodes],
            position_rows=self.position_rows[nodes],
            times=None if self.times is None else self.times[nodes],
            present=None if self.present is None else self.present[nodes],
        )

    def append(self, new: "Rows") -> Self:
        """Add more rows of a flat table. They join the groups that have the same ids."""
        old, added = self.graph, new.graph
        hyperedge = places_among(new.hyperedge_ids, self.hyperedge_ids)
        is_fresh = hyperedge < 0
        hyperedge[is_fresh] = old.num_hyperedges + np.arange(is_fresh.sum())
        fresh_types = np.asarray(added.hyperedge_type)[is_fresh]
        types = np.append(np.asarray(old.hyperedge_type), fresh_types)
        roles = np.append(np.asarray(old.role), np.asarray(added.role))
        graph = Hypergraph.from_incidences(
            np.append(old.node, added.node + old.num_nodes),
            np.append(old.hyperedge, hyperedge[added.hyperedge.numpy()]),
            old.num_nodes + added.num_nodes,
            len(types),
            roles=old.role_names and _named(roles, old.role_names),
            hyperedge_types=_named(types, old.type_names),
        )
        own = torch.cat(
            [self.own, new.own.to_sparse() if self.own.is_sparse else new.own.to_dense()]
        )
        return replace(
            self,
            graph=graph,
            node_ids=pa.concat_arrays([self.node_ids, new.node_ids]),
            hyperedge_ids=pa.concat_arrays(
                [self.hyperedge_ids, new.hyperedge_ids.filter(is_fresh)]
            ),
            own=own.coalesce() if own.is_sparse else own,
            targets=np.vstack([self.targets, new.targets]),
            position_rows=torch.cat([self.position_rows, torch.full([added.num_nodes], -1)]),
            times=None if self.times is None else np.append(self.times, np.asarray(new.times)),
        )

    def to_tensors(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Tensors, and names for JSON. Neither holds weights or hyperedges' features."""
        graph, own = self.graph, self.own
        tensors = {"node": graph.node.int(), "hyperedge": graph.hyperedge.int(), "own": own}
        tensors |= {"targets": torch.from_numpy(self.targets), "position": self.position_rows.int()}
        tensors |= pack_ids("nodes", self.node_ids) | pack_ids("hyperedges", self.hyperedge_ids)
        if graph.hyperedge_type is not None:
            tensors["type"] = graph.hyperedge_type.int()
        if graph.role is not None:
            tensors["role"] = graph.role.int()
        if self.times is not None:
            tensors["times"] = torch.from_numpy(self.times)
        if own.is_sparse:
            tensors |= {"own": own.values(), "own_at": own.indices().int()}
        return tensors, {
            "types": graph.type_names,
            "roles": graph.role_names,
            "width": own.shape[1],
        }

    @classmethod
    def from_tensors(
        cls,
        tensors: dict[str, Tensor],
        names: dict[str, Any],
        positions: Positions | None,
        delay: float,
    ) -> Self:
        nodes, hyperedges = _unpack_ids("nodes", tensors), _unpack_ids("hyperedges", tensors)
        types, roles = (
            names.get(f"{k}s") and _named(tensors[k], names[f"{k}s"]) for k in ("type", "role")
        )
        ends = tensors["node"], tensors["hyperedge"], len(nodes), len(hyperedges)
        graph = Hypergraph.from_incidences(*ends, roles=roles, hyperedge_types=types)
        own = tensors["own"]
        if "own_at" in tensors:
            shape = len(nodes), names["width"]
            own = torch.sparse_coo_tensor(tensors["own_at"], own, shape, check_invariants=True)
            own = own.coalesce()
        targets, position_rows = tensors["targets"].numpy(), tensors["position"].long()
        times = tensors["times"].numpy() if "times" in tensors else None
        return cls(
            graph, nodes, hyperedges, own, targets, positions, position_rows, "node", times, delay
        )


def pack_ids(name: str, ids: pa.Array) -> dict[str, Tensor]:
    """Where each id ends, and their UTF-8. Millions would take seconds to load from JSON."""
    text = np.frombuffer("".join(ids.to_pylist()).encode(), np.uint8)
    ends = np.append(0, pc.binary_length(ids)).cumsum()
    return {f"{name}_ends": torch.tensor(ends).int(), f"{name}_text": torch.tensor(text)}


def _named(codes: Any, names: Any) -> pd.Categorical:
    return pd.Categorical.from_codes(np.asarray(codes), names)


def _unpack_ids(name: str, tensors: dict[str, Tensor]) -> pa.Array:
    ends, text = tensors[f"{name}_ends"].int().numpy(), tensors[f"{name}_text"].numpy()
    ids = pa.StringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(text))
    ids.validate(full=True)
    return ids


def _encode(encoding: io.Encoding, table: io.Table, parameter: str) -> Tensor:
    if encoding.width and len(table) and not table.columns:
        names = [column.name for column in encoding.columns]
        raise DataError(
            f"The model was fitted with the {'column' if len(names) == 1 else 'columns'} "
            f"{first_few(names)}. Give a table that has them as {parameter}."
        )
    return encoding.apply(table) if len(table) else torch.zeros(0, encoding.width)


def _dense(
    encoding: io.Encoding, table: io.Table, parameter: str, graph: Hypergraph
) -> Tensor | None:
    if not encoding.width:
        return None
    expect_room(
        encoding.width * (len(table) + 3 * graph.num_nodes),
        f"The {encoding.width:,} features of {table.source}",
        "Leave out columns that have many categories with `ignore=`.",
    )
    return _encode(encoding, table, parameter).to_dense()
