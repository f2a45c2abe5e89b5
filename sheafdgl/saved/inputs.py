"""How a user's tables become a network's inputs, in the same way for training and prediction."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from sheafdgl.errors import ConfigError, DataError, LimitError, warn
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io import Encoding, Table, Tables
from sheafdgl.io.reading import listed
from sheafdgl.io.wording import count, first_few
from sheafdgl.limits import Limit
from sheafdgl.saved.positions import Positions
from sheafdgl.settings import Strict
from sheafdgl.sheaves.sheaf import Sheaf
from sheafdgl.training.devices import free_memory


class Columns(Strict):
    """What `fit` learnt about the tables."""

    nodes: Encoding
    hyperedges: Encoding
    blank: tuple[str, ...]  # cells that stand for no value
    decimal: Literal[".", ","] | None  # if the user gave the mark
    weighted: bool  # whether any hyperedge had a weight other than 1

    def reading(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords of `sheafdgl.io.read` for new tables: those `given`, and the fit's."""
        categorical = {name.casefold() for name in listed(given.get("categorical"))}
        for column in (*self.nodes.columns, *self.hyperedges.columns):
            if column.kind == "numeric" and column.name.casefold() in categorical:
                raise ConfigError(
                    f"The model was fitted with {column.name!r} as numbers. Leave out "
                    "--categorical, or fit again with it."
                )
        blank = (*self.blank, *listed(given.get("blank")))
        return {**given, "blank": blank, "decimal": given.get("decimal") or self.decimal}


@dataclass(frozen=True, eq=False)
class Prepared:
    """A hypergraph and its features: the nodes' own columns first, and then the derived ones."""

    graph: Hypergraph
    node_ids: tuple[str, ...]
    hyperedge_ids: tuple[str, ...]
    own: Tensor
    positions: Positions | None
    position_rows: Tensor

    @classmethod
    def of(cls, tables: Tables, columns: Columns, positions: Positions | None) -> "Prepared":
        graph = tables.graph
        if is_weighted(graph) != columns.weighted and graph.num_hyperedges:
            then, now = ("with", "no") if columns.weighted else ("without", "their own")
            warn(
                f"The model was fitted {then} hyperedge weights, and these hyperedges have {now} "
                "weights. If that is a slip, give the same --weight-column as for fit."
            )
        own = _encode(columns.nodes, tables.nodes, "--nodes")
        if width := columns.hyperedges.width:
            _check_dense(width, graph, tables.hyperedges.source)
            features = _encode(columns.hyperedges, tables.hyperedges, "--hyperedges").to_dense()
            graph = replace(graph, hyperedge_features=features)
        rows = torch.zeros(0) if positions is None else positions.rows(tables.node_ids)
        return cls(graph, tables.node_ids, tables.hyperedge_ids, own, positions, rows)

    def derived(self, graph: Hypergraph) -> Tensor:
        """[N,k]: the mean features of each node's hyperedges, and its position.

        `graph` is `self.graph` under any weights, in which the result is differentiable.
        """
        parts = [torch.zeros(graph.num_nodes, 0)]
        if graph.hyperedge_features is not None:
            sheaf = Sheaf.trivial(graph)
            parts.append(sheaf.extend(graph.hyperedge_features[:, None], 1 / sheaf.degrees)[:, 0])
        if self.positions is not None:
            parts.append(self.positions.features(graph, self.position_rows)[0])
        return torch.cat(parts, dim=1)

    def features(self, graph: Hypergraph) -> Tensor:
        """[N,F], sparse if the nodes' own columns are."""
        derived = self.derived(graph)
        if not derived.shape[1]:
            return self.own
        return torch.cat([self.own, derived.to_sparse() if self.own.is_sparse else derived], dim=1)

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
        lost = (~self.positions.features(self.graph, self.position_rows)[1]).nonzero().flatten()
        if len(lost):
            warn(
                f"The model has next to nothing to go on for {count(len(lost), 'node')} with no "
                "feature columns and no link to another node that it knows: "
                f"{first_few([self.node_ids[node] for node in lost.tolist()])}."
            )


def is_weighted(graph: Hypergraph) -> bool:
    return bool((graph.hyperedge_weight != 1).any())


def sort_by_id(tables: Tables) -> tuple[Tables, np.ndarray]:
    """The tables in one fixed order, and each node's place in it.

    Splits, samples and ties follow the order of the nodes, and must not follow that of the rows.
    """
    nodes, hyperedges = (
        np.array(sorted(range(len(ids)), key=ids.__getitem__), np.int64)
        for ids in (tables.node_ids, tables.hyperedge_ids)
    )
    graph, place = tables.graph, np.argsort(nodes)
    graph = Hypergraph.from_incidences(
        place[graph.node.numpy()],
        np.argsort(hyperedges)[graph.hyperedge.numpy()],
        len(nodes),
        len(hyperedges),
        graph.hyperedge_weight.detach()[hyperedges].float(),
    )
    ids = tuple(sorted(tables.node_ids)), tuple(sorted(tables.hyperedge_ids))
    return Tables(graph, *ids, tables.nodes.take(nodes), tables.hyperedges.take(hyperedges)), place


def _encode(encoding: Encoding, table: Table, flag: str) -> Tensor:
    if encoding.width and not table.columns:
        names = [column.name for column in encoding.columns]
        raise DataError(
            f"The model was fitted with the {'column' if len(names) == 1 else 'columns'} "
            f"{first_few(names)}. Give a table that has them with {flag}."
        )
    return encoding.apply(table)


def _check_dense(width: int, graph: Hypergraph, source: str) -> None:
    needed = 4 * width * (graph.num_hyperedges + 3 * graph.num_nodes)
    limit = Limit("memory", "SHEAFDGL_MAX_MEMORY", free_memory(torch.device("cpu")))
    if needed > limit.value:
        raise LimitError(
            f"{source}: its columns make {width:,} hyperedge features, which need "
            f"{needed / 1e9:,.2f} GB. Leave out those with many categories with --ignore. To try "
            f"anyway, set the environment variable {limit.variable} to a larger number of bytes."
        )
