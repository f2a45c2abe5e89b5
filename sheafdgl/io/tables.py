"""A hypergraph with its user's ids and attributes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sheafdgl.errors import DataError
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Tables:
    """Node i of `graph` has the id `node_ids[i]` and row i of `nodes`, and so for hyperedges.

    Ids are opaque text. The tables have no id column, and may have no columns at all. Hyperedge
    features are columns of `hyperedges`: `graph` has none until they are encoded.

    Args:
        graph: The structure.
        node_ids: One for each node, all different.
        hyperedge_ids: The same for hyperedges.
        nodes: The nodes' attributes.
        hyperedges: The hyperedges' attributes.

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

    @classmethod
    def of(
        cls,
        graph: Hypergraph,
        source: str = "the hypergraph",
        *,
        node_ids: Sequence[object] | None = None,
        hyperedge_ids: Sequence[object] | None = None,
        nodes: Table | None = None,
        hyperedges: Table | None = None,
    ) -> "Tables":
        """Ids default to 0, 1, 2, …, and a table to the graph's features or to no columns."""
        features = graph.hyperedge_features
        if hyperedges is None:
            matrix = () if features is None else features.detach().cpu().numpy().T
            columns = {f"features_{k}": values for k, values in enumerate(matrix)}
            hyperedges = Table.of(columns, source, np.arange(graph.num_hyperedges), "hyperedge")
        if nodes is None:
            nodes = Table.of({}, source, np.arange(graph.num_nodes), "node")
        return cls(
            replace(graph, hyperedge_features=None).to("cpu"),
            _as_ids(node_ids, graph.num_nodes),
            _as_ids(hyperedge_ids, graph.num_hyperedges),
            nodes,
            hyperedges,
        )

    def __repr__(self) -> str:
        return f"Tables({self.graph}, nodes={self.nodes}, hyperedges={self.hyperedges})"


def _as_ids(ids: Sequence[object] | None, size: int) -> tuple[str, ...]:
    return tuple(map(str, range(size) if ids is None else ids))
