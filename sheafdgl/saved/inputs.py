"""A user's tables as tensors, in the same way for training and prediction."""

from dataclasses import dataclass, replace

import pyarrow as pa
import torch
from torch import Tensor

from sheafdgl.data.dataset import Level
from sheafdgl.errors import DataError, LimitError, warn
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io import Encoding, Table
from sheafdgl.io.wording import count, first_few
from sheafdgl.limits import Limit
from sheafdgl.saved.columns import Columns, Given
from sheafdgl.saved.positions import Positions
from sheafdgl.sheaves.sheaf import Sheaf
from sheafdgl.spectra.features import structural_features
from sheafdgl.training.devices import free_memory


@dataclass(frozen=True, eq=False)
class Prepared:
    """A hypergraph and its features: the nodes' own columns first, and then the derived ones."""

    graph: Hypergraph
    node_ids: pa.Array
    hyperedge_ids: pa.Array
    own: Tensor
    positions: Positions | None
    position_rows: Tensor  # [N]: each node's row of the positions, or −1
    level: Level = "node"  # of the things to predict for

    @classmethod
    def of(cls, given: Given, columns: Columns, positions: Positions | None) -> "Prepared":
        tables, graph = given.tables, given.tables.graph
        if graph.is_weighted != columns.weighted and graph.num_hyperedges:
            then, now = ("with", "no") if columns.weighted else ("without", "their own")
            warn(
                f"The model was fitted {then} hyperedge weights, and these hyperedges have {now} "
                "weights. If that is a slip, give the same --weight-column as for fit."
            )
        of_nodes, of_hyperedges = "--nodes", "--hyperedges"
        if columns.level == "hyperedge" and columns.recast:
            of_nodes, of_hyperedges = of_hyperedges, of_nodes
        own = _encode(columns.nodes, tables.nodes, of_nodes)
        graph = replace(
            graph,
            hyperedge_features=_dense(columns.hyperedges, tables.hyperedges, of_hyperedges, graph),
            incidence_features=_dense(columns.incidences, tables.incidences, "STRUCTURE", graph),
        )
        rows = torch.full([graph.num_nodes], -1)
        rows = rows if positions is None else positions.rows(tables.node_ids)
        node_ids = pa.array(tables.node_ids, pa.string())
        hyperedge_ids = pa.array(tables.hyperedge_ids, pa.string())
        return cls(graph, node_ids, hyperedge_ids, own, positions, rows, given.level)

    def derived(self) -> Tensor:
        """[N,k]: the mean features of a node's hyperedges, its position, those of its memberships,
        and in a collection its degree and the like. They are differentiable in the weights."""
        graph, parts = self.graph, [torch.zeros(self.graph.num_nodes, 0)]
        if graph.hyperedge_features is not None:
            sheaf = Sheaf.trivial(graph)
            parts.append(sheaf.extend(graph.hyperedge_features[:, None], 1 / sheaf.degrees)[:, 0])
        if self.positions is not None:
            parts.append(self.positions.features(graph, self.position_rows)[0])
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


def expect_room(floats: int, purpose: str, remedy: str, device: str | torch.device = "cpu") -> None:
    """Refuse work that needs more numbers at once than the device can hold."""
    limit = Limit("memory", "SHEAFDGL_MAX_MEMORY", free_memory(torch.device(device)))
    if 4 * floats > limit.value:
        raise LimitError(
            f"{purpose} would need about {4 * floats / 1e9:,.2f} GB, and {device} has "
            f"{limit.value / 1e9:,.2f} GB to give. {remedy} To try anyway, set the environment "
            f"variable {limit.variable} to a larger number of bytes."
        )


def _encode(encoding: Encoding, table: Table, flag: str) -> Tensor:
    if encoding.width and len(table) and not table.columns:
        names = [column.name for column in encoding.columns]
        raise DataError(
            f"The model was fitted with the {'column' if len(names) == 1 else 'columns'} "
            f"{first_few(names)}. Give a table that has them as {flag}."
        )
    return encoding.apply(table) if len(table) else torch.zeros(0, encoding.width)


def _dense(encoding: Encoding, table: Table, flag: str, graph: Hypergraph) -> Tensor | None:
    if not encoding.width:
        return None
    expect_room(
        encoding.width * (len(table) + 3 * graph.num_nodes),
        f"The {encoding.width:,} features of {table.source}",
        "Leave out columns that have many categories with --ignore.",
    )
    return _encode(encoding, table, flag).to_dense()
