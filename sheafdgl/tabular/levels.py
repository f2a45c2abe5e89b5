"""The things that labels sit on, and the ids that the user knows them by.

For the built-in tasks, labelled hyperedges or memberships become the nodes of another hypergraph.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from sheafdgl import io
from sheafdgl.data.dataset import Level
from sheafdgl.display.text import quoted
from sheafdgl.errors import DataError, suggest
from sheafdgl.hypergraph.columns import Owner
from sheafdgl.io import cells

TABLED: tuple[Owner, ...] = "node", "hyperedge", "incidence"  # the levels that have a table


def table_at(tables: io.Tables, level: str) -> io.Table:
    return getattr(tables, f"{level}s")


def level_of(tables: io.Tables, column: str) -> Owner:
    """The level of the first table that has the column."""
    for level in TABLED:
        if column in table_at(tables, level):
            return level
    known = [name for level in TABLED for name in table_at(tables, level).columns]
    raise DataError(f"There is no column {column!r}. {suggest(column, known)}")


def keys_at(tables: io.Tables, level: Level) -> pd.DataFrame:
    """The ids of each row of the level's table."""
    graph = tables.graph
    if level != "incidence":
        return pd.DataFrame({level: np.array(getattr(tables, f"{level}_ids"), object)})
    keys: dict[str, object] = {
        end: keys_at(tables, end)[end].array[getattr(graph, end).numpy()] for end in TABLED[:2]
    }
    if graph.role is not None:
        roles = pd.Categorical.from_codes(graph.role.numpy(), graph.role_names)
        keys["role"] = roles.astype(object)
    return pd.DataFrame(keys)


def ids_of(keys: pd.DataFrame) -> pd.Series:
    """One name for each row of keys. A membership's is like "ann in club as chair"."""
    ids = keys.iloc[:, 0].astype(str)
    if keys.shape[1] > 1:
        ids += " in " + keys.hyperedge.astype(str)
    return ids + " as " + keys.role.fillna("").astype(str) if "role" in keys else ids


def dual(tables: io.Tables) -> io.Tables:
    """Tables in which each hyperedge is a node, and its weight a column."""
    graph, own, flipped = tables.graph, tables.hyperedges, tables.graph.dual()
    if graph.is_weighted:
        weights = pa.array(graph.hyperedge_weight.numpy())
        own = replace(own, arrays={"weight": weights, **own.arrays})
    incidences = tables.incidences.take(flipped.align(np.arange(graph.num_incidences)).numpy())
    return io.Tables(flipped, tables.hyperedge_ids, tables.node_ids, own, tables.nodes, incidences)


def line_expansion(tables: io.Tables) -> io.Tables:
    """Tables in which each membership is a node, with its node's and its hyperedge's columns."""
    graph, own, keys = tables.graph, tables.incidences, keys_at(tables, "incidence")
    arrays, categorical, groups = {**own.arrays}, {*own.categorical}, []
    if "role" in keys:
        arrays["role"] = pa.array(keys.role, pa.string())
    for end in TABLED[:2]:
        table = table_at(tables, end).take(getattr(graph, end).numpy())
        arrays |= {f"{end} {name}": values for name, values in table.arrays.items()}
        categorical |= {f"{end} {name}" for name in table.categorical}
        groups += [f"{end}={name}" for name in getattr(tables, f"{end}_ids")]
    nodes = replace(own, arrays=arrays, categorical=frozenset(categorical))
    return io.Tables.of(
        graph.line_expansion(), own.source, node_ids=ids_of(keys), hyperedge_ids=groups, nodes=nodes
    )


def spellings(column: str) -> list[str]:
    """A column's own name, and those that a line expansion may give it."""
    return [column, f"hyperedge {column}", f"node {column}"]


def expanded_name(nodes: io.Table, column: str) -> str:
    """The first of a column's `spellings` that the nodes have, or else its own name."""
    return next(filter(nodes.__contains__, spellings(column)), column)


def collection(tables: io.Tables, column: str) -> tuple[io.Tables, pd.DataFrame]:
    """Tables of a batch, from a column that says which hypergraph each row belongs to.

    The second value lists the hypergraphs' ids, with their numbers in the batch as its index.
    """
    level = level_of(tables, column)
    text = table_at(tables, level).text(column)
    fault = "is blank. Say which hypergraph each row belongs to."
    table_at(tables, level).check(column, cells.mask(text.is_null()), fault)
    names, codes = np.unique(text.to_numpy(zero_copy_only=False), return_inverse=True)
    batch, *sources = tables.graph.separate(codes, per=level)

    ids, copied = [], []
    for end, source in zip(TABLED, (source.numpy() for source in sources), strict=False):
        own = np.array(getattr(tables, f"{end}_ids"), object)[source]
        is_shared = np.bincount(source)[source] > 1
        own[is_shared] += " in " + names[getattr(batch, f"{end}_batch").numpy()[is_shared]]
        ids.append(tuple(own))
        copied.append(table_at(tables, end).take(source))
    incidences = tables.incidences.take(batch.align(np.arange(batch.num_incidences)).numpy())
    order = pd.unique(codes)
    keys = pd.DataFrame({"hypergraph": names[order]}, order)
    return io.Tables(batch, ids[0], ids[1], copied[0], copied[1], incidences), keys


def one_row_each(tables: io.Tables, column: str) -> io.Table:
    """For each hypergraph of a batch, a row that has its cell of the column."""
    graph, level = tables.graph, level_of(tables, column)
    table, by_node = table_at(tables, level), graph.node_batch
    owners = {"node": by_node, "hyperedge": graph.hyperedge_batch, "incidence": by_node[graph.node]}
    text, owner = table.text(column), owners[level].numpy()
    filled = np.flatnonzero(cells.mask(text.is_valid()))
    chosen = np.full(graph.num_graphs, -1)
    chosen[owner[filled]] = filled
    codes = cells.positions(text, text)
    if len(odd := filled[codes[filled] != codes[chosen[owner[filled]]]]):
        row, other = int(odd[0]), int(chosen[owner[odd[0]]])
        raise DataError(
            f"{table.where(row, table.find(column))} is {quoted(text[row])}, but another row of "
            f"its hypergraph has {quoted(text[other])}. Make them agree, or leave one blank."
        )
    return table.take(chosen)
