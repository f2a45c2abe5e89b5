"""A hypergraph with its user's ids and attributes."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from sheafdgl.display.text import count
from sheafdgl.errors import DataError, warn
from sheafdgl.hypergraph import AnyHypergraph, Hypergraph, as_hypergraph, checks
from sheafdgl.io.dates import TimeFormat
from sheafdgl.io.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Tables:
    """Node i of `graph` has the id `node_ids[i]` and row i of `nodes`, and so for hyperedges.

    Ids are opaque text. The tables have no id column, and may have no columns at all.

    Args:
        graph: The structure, with its weights and roles. Its `incidence_features` are the numeric
            columns of `incidences`, unscaled. It has no `hyperedge_features` until encoded.
        node_ids: One for each node, all different.
        hyperedge_ids: The same for hyperedges.
        nodes: The nodes' attributes.
        hyperedges: The hyperedges' attributes.
        incidences: The memberships' attributes, in the order of the graph's incidences.

    Example:
        >>> import sheafdgl as sd
        >>> tables = sd.io.Tables.of(sd.Hypergraph.from_hyperedges([[0, 1]]), node_ids="ab")
        >>> tables.node_ids, tables.hyperedge_ids
        (('a', 'b'), ('0',))
    """

    graph: Hypergraph
    node_ids: tuple[str, ...]
    hyperedge_ids: tuple[str, ...]
    nodes: Table
    hyperedges: Table
    incidences: Table

    def __post_init__(self) -> None:
        for what, size, ids, table in (
            ("node", self.graph.num_nodes, self.node_ids, self.nodes),
            ("hyperedge", self.graph.num_hyperedges, self.hyperedge_ids, self.hyperedges),
        ):
            if not size == len(ids) == len(table):
                raise DataError(
                    f"{table.source}: got {len(ids)} ids and {len(table)} rows for {size} {what}s."
                )
            if len(set(ids)) < size:
                twice = Counter(ids).most_common(1)[0][0]
                raise DataError(f"{table.source}: two {what}s have the id {twice!r}.")
        if (rows := len(self.incidences)) != (size := self.graph.num_incidences):
            raise DataError(f"{self.incidences.source}: got {rows} rows for {size} incidences.")

    @classmethod
    def of(
        cls,
        graph: AnyHypergraph,
        source: str = "the hypergraph",
        *,
        node_ids: Sequence[object] | None = None,
        hyperedge_ids: Sequence[object] | None = None,
        nodes: Table | None = None,
        hyperedges: Table | None = None,
        incidences: Table | None = None,
    ) -> "Tables":
        """Wrap a hypergraph. Ids default to 0, 1, 2, …, and a table to the graph's features.

        `incidences` has a row for each incidence as it was given to the graph's constructor.
        """
        graph = as_hypergraph(graph).to("cpu")
        if nodes is None:
            nodes = feature_table(None, graph.num_nodes, source, "node")
        if hyperedges is None:
            features = graph.hyperedge_features
            hyperedges = feature_table(features, graph.num_hyperedges, source, "hyperedge")
        if incidences is None or not incidences.columns:
            features = graph.incidence_features
            incidences = feature_table(features, graph.num_incidences, source, "incidence")
        else:
            if repeats := len(incidences) - graph.num_incidences:
                warn(f"{source}: skipped the cells of {count(repeats, 'repeated membership')}.")
            incidences = incidences.take(graph.align(np.arange(len(incidences))).numpy())
            graph = with_numeric_columns(graph, incidences)
        ids = _as_ids(node_ids, graph.num_nodes), _as_ids(hyperedge_ids, graph.num_hyperedges)
        return cls(replace(graph, hyperedge_features=None), *ids, nodes, hyperedges, incidences)

    def take(self, nodes: np.ndarray, hyperedges: np.ndarray) -> "Tables":
        """Return the nodes and hyperedges at these positions, and the incidences among them."""
        graph = self.graph.subgraph(nodes, hyperedges)
        return replace(
            self,
            graph=graph,
            node_ids=tuple(self.node_ids[v] for v in nodes),
            hyperedge_ids=tuple(self.hyperedge_ids[e] for e in hyperedges),
            nodes=self.nodes.take(nodes),
            hyperedges=self.hyperedges.take(hyperedges),
            incidences=self.incidences.take(graph.align(np.arange(len(self.incidences))).numpy()),
        )

    def with_times(self, column: str, form: TimeFormat | None = None) -> "Tables":
        """Make a column of the hyperedges' or memberships' table the graph's `hyperedge_time`."""
        graph, owner = self.graph, "hyperedges" if column in self.hyperedges else "incidences"
        table = getattr(self, owner)
        form, column = form or TimeFormat.learn(table, column), table.find(column)
        values = form.read(table, column)
        table.check(column, np.isnan(values), "is blank. Give each hyperedge a time.")
        if owner == "incidences":
            hyperedge, of_members = graph.hyperedge.numpy(), values
            values = np.full(graph.num_hyperedges, np.nan)
            values[hyperedge] = of_members
            fault = "differs from the time of another member of its hyperedge."
            table.check(column, values[hyperedge] != of_members, fault)
            graph = with_numeric_columns(graph, table.without([column]))
        times = (values * 86_400_000).round().astype("datetime64[ms]") if form.pattern else values
        graph = replace(graph, hyperedge_time=checks.times(times, graph.num_hyperedges))
        return replace(self, graph=graph, **{owner: table.without([column])})

    def __repr__(self) -> str:
        return f"Tables({self.graph}, nodes={self.nodes}, hyperedges={self.hyperedges})"


def with_numeric_columns(graph: Hypergraph, incidences: Table) -> Hypergraph:
    """Return the graph with the numeric columns as incidence features. A blank takes the mean."""
    columns = []
    for name in incidences.columns:
        with suppress(DataError):  # it is raised again for whoever asks the table for the column
            values = incidences.numbers_if_numeric(name)
            if values is not None and not np.isnan(values).all():
                columns.append(np.nan_to_num(values, nan=np.nanmean(values)))
    matrix = torch.tensor(np.column_stack(columns)).float().nan_to_num() if columns else None
    return replace(graph, incidence_features=matrix)


def _as_ids(ids: Sequence[object] | None, size: int) -> tuple[str, ...]:
    return tuple(map(str, range(size) if ids is None else ids))


def feature_table(features: Tensor | None, size: int, source: str, unit: str) -> Table:
    """Return a table with the columns features_0, features_1, …, or with none."""
    matrix = () if features is None else features.detach().numpy().T
    columns = {f"features_{k}": values for k, values in enumerate(matrix)}
    return Table.of(columns, source, np.arange(size), unit)
