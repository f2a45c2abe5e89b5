"""Labelled hyperedges or memberships as the nodes of another hypergraph."""

from dataclasses import replace
from typing import Literal, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from sheafdgl import io
from sheafdgl.hypergraph import Hypergraph

Level = Literal["node", "hyperedge", "incidence"]
LEVELS: tuple[Level, ...] = get_args(Level)


def table_at(tables: io.Tables, level: str) -> io.Table:
    return getattr(tables, f"{level}s")


def recast(tables: io.Tables, level: Level) -> tuple[io.Tables, pd.DataFrame]:
    """Tables whose nodes are the things at `level`, and the ids that the user knows those by."""
    if level == "node":
        return tables, pd.DataFrame({"node": np.array(tables.node_ids, object)})
    return _dual(tables) if level == "hyperedge" else _line_expansion(tables)


def _dual(tables: io.Tables) -> tuple[io.Tables, pd.DataFrame]:
    """Each hyperedge becomes a node, and each node a hyperedge of those that it is in."""
    graph, own = tables.graph, tables.hyperedges
    ends = graph.hyperedge, graph.node, graph.num_hyperedges, graph.num_nodes
    dual = Hypergraph.from_incidences(*ends, roles=_roles(graph))
    if graph.is_weighted:
        own = replace(
            own, arrays={"weight": pa.array(graph.hyperedge_weight.numpy()), **own.arrays}
        )
    incidences = tables.incidences.take(dual.align(np.arange(graph.num_incidences)).numpy())
    return (
        io.Tables(dual, tables.hyperedge_ids, tables.node_ids, own, tables.nodes, incidences),
        pd.DataFrame({"hyperedge": np.array(tables.hyperedge_ids, object)}),
    )


def _line_expansion(tables: io.Tables) -> tuple[io.Tables, pd.DataFrame]:
    """Each membership becomes a node, in one hyperedge for its node and one for its hyperedge."""
    graph, own = tables.graph, tables.incidences
    node, hyperedge = graph.node.numpy(), graph.hyperedge.numpy()
    keys = pd.DataFrame(
        {
            "node": np.array(tables.node_ids, object)[node],
            "hyperedge": np.array(tables.hyperedge_ids, object)[hyperedge],
        }
    )
    ids, arrays, categorical = (
        keys.node + " in " + keys.hyperedge,
        {**own.arrays},
        {*own.categorical},
    )
    if (roles := _roles(graph)) is not None:
        keys["role"] = roles.astype(object)
        ids, arrays["role"] = ids + " as " + keys.role.fillna(""), pa.array(keys.role, pa.string())
    for what, rows in (("node", node), ("hyperedge", hyperedge)):
        table = table_at(tables, what).take(rows)
        arrays |= {f"{what} {name}": values for name, values in table.arrays.items()}
        categorical |= {f"{what} {name}" for name in table.categorical}
    expanded = Hypergraph.from_incidences(
        np.tile(np.arange(len(ids)), 2),
        np.concatenate([node, graph.num_nodes + hyperedge]),
        len(ids),
        graph.num_nodes + graph.num_hyperedges,
        hyperedge_types=["node"] * graph.num_nodes + ["hyperedge"] * graph.num_hyperedges,
    )
    groups = [f"node={v}" for v in tables.node_ids] + [
        f"hyperedge={e}" for e in tables.hyperedge_ids
    ]
    nodes = replace(own, arrays=arrays, categorical=frozenset(categorical))
    return io.Tables.of(expanded, own.source, node_ids=ids, hyperedge_ids=groups, nodes=nodes), keys


def _roles(graph: Hypergraph) -> pd.Categorical | None:
    if graph.role is None:
        return None
    return pd.Categorical.from_codes(graph.role.numpy(), graph.role_names)
