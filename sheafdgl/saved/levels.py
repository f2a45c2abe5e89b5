"""The things that labels sit on, and the ids that the user knows them by.

For the built-in tasks, labelled hyperedges or memberships become the nodes of another hypergraph.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from sheafdgl import io
from sheafdgl.data.dataset import Level
from sheafdgl.hypergraph import Hypergraph

TABLED: tuple[Level, ...] = "node", "hyperedge", "incidence"  # the levels that have a table


def table_at(tables: io.Tables, level: str) -> io.Table:
    return getattr(tables, f"{level}s")


def keys_at(tables: io.Tables, level: Level) -> pd.DataFrame:
    """The ids of each row of the level's table."""
    graph = tables.graph
    if level != "incidence":
        return pd.DataFrame({level: np.array(getattr(tables, f"{level}_ids"), object)})
    ends = {end: keys_at(tables, end)[end].array[getattr(graph, end).numpy()] for end in TABLED[:2]}
    roles = roles_of(graph)
    return pd.DataFrame(ends | ({} if roles is None else {"role": roles.astype(object)}))


def ids_of(keys: pd.DataFrame) -> pd.Series:
    """One name for each row of keys. A membership's is like "ann in club as chair"."""
    ids = keys.iloc[:, 0].astype(str)
    if keys.shape[1] > 1:
        ids += " in " + keys.hyperedge.astype(str)
    return ids + " as " + keys.role.fillna("").astype(str) if "role" in keys else ids


def as_nodes(tables: io.Tables, level: Level) -> io.Tables:
    """Tables whose nodes are the things at `level`."""
    if level == "node":
        return tables
    return _dual(tables) if level == "hyperedge" else _line_expansion(tables)


def _dual(tables: io.Tables) -> io.Tables:
    """Each hyperedge becomes a node, and each node a hyperedge of those that it is in."""
    graph, own = tables.graph, tables.hyperedges
    ends = graph.hyperedge, graph.node, graph.num_hyperedges, graph.num_nodes
    dual = Hypergraph.from_incidences(*ends, roles=roles_of(graph))
    if graph.is_weighted:
        own = replace(
            own, arrays={"weight": pa.array(graph.hyperedge_weight.numpy()), **own.arrays}
        )
    incidences = tables.incidences.take(dual.align(np.arange(graph.num_incidences)).numpy())
    return io.Tables(dual, tables.hyperedge_ids, tables.node_ids, own, tables.nodes, incidences)


def _line_expansion(tables: io.Tables) -> io.Tables:
    """Each membership becomes a node, in one hyperedge for its node and one for its hyperedge."""
    graph, own = tables.graph, tables.incidences
    node, hyperedge = graph.node.numpy(), graph.hyperedge.numpy()
    ids = ids_of(keys := keys_at(tables, "incidence"))
    arrays, categorical = {**own.arrays}, {*own.categorical}
    if "role" in keys:
        arrays["role"] = pa.array(keys.role, pa.string())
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
    groups = [f"node={v}" for v in tables.node_ids]
    groups += [f"hyperedge={e}" for e in tables.hyperedge_ids]
    nodes = replace(own, arrays=arrays, categorical=frozenset(categorical))
    return io.Tables.of(expanded, own.source, node_ids=ids, hyperedge_ids=groups, nodes=nodes)


def roles_of(graph: Hypergraph) -> pd.Categorical | None:
    if graph.role is None:
        return None
    return pd.Categorical.from_codes(graph.role.numpy(), graph.role_names)
