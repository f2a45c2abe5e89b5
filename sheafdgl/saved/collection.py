"""A collection of hypergraphs, from a column that says which one each row belongs to."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import torch

from sheafdgl import io
from sheafdgl.errors import DataError, suggest
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io import cells
from sheafdgl.io.wording import quoted
from sheafdgl.saved.levels import TABLED, roles_of, table_at


class _Copies(NamedTuple):
    """Of nodes, or of hyperedges."""

    source: np.ndarray  # the original of each
    ids: list[str]
    table: io.Table
    of_incidence: np.ndarray


def separated(tables: io.Tables, column: str) -> tuple[list[str], io.Tables]:
    """The hypergraphs' ids, and tables in which each has its own copy of its nodes and hyperedges.

    The column may be in any table. It ends up in those of the nodes and the hyperedges.
    """
    graph, level = tables.graph, _holder(tables, column)
    text = table_at(tables, level).text(column)
    if text.null_count:
        cell = table_at(tables, level).where(int(cells.mask(text.is_null()).argmax()), column)
        raise DataError(f"{cell} is blank. Say which hypergraph each row belongs to.")
    encoded = text.dictionary_encode()
    codes, names = encoded.indices.to_numpy().astype(np.int64), encoded.dictionary.to_pylist()
    owner = codes if level == "incidence" else codes[getattr(graph, level).numpy()]

    def copies(what: str) -> _Copies:
        pairs = getattr(graph, what).numpy() * len(names) + owner
        if what == level:  # these stay, even with no membership
            pairs = np.append(pairs, np.arange(len(codes)) * len(names) + codes)
        pairs, end = np.unique(pairs, return_inverse=True)
        source, within = np.divmod(pairs, len(names))
        ids, table = (
            np.array(getattr(tables, f"{what}_ids"), object)[source],
            table_at(tables, what),
        )
        is_shared = np.bincount(source)[source] > 1
        ids[is_shared] += " in " + np.array(names, object)[within[is_shared]]
        table = table.take(source)
        table = replace(table, arrays={**table.arrays, column: encoded.dictionary.take(within)})
        return _Copies(source, ids.tolist(), table, end[: graph.num_incidences])

    nodes, hyperedges, types = copies("node"), copies("hyperedge"), None
    if graph.hyperedge_type is not None:
        types = pd.Categorical.from_codes(graph.hyperedge_type[hyperedges.source], graph.type_names)
    apart = Hypergraph.from_incidences(
        nodes.of_incidence,
        hyperedges.of_incidence,
        len(nodes.ids),
        len(hyperedges.ids),
        graph.hyperedge_weight[hyperedges.source],
        roles=roles_of(graph),
        hyperedge_types=types,
    )
    return names, io.Tables.of(
        apart,
        tables.nodes.source,
        node_ids=nodes.ids,
        hyperedge_ids=hyperedges.ids,
        nodes=nodes.table,
        hyperedges=hyperedges.table,
        incidences=tables.incidences,
    )


def batched(tables: io.Tables, column: str, names: list[str]) -> io.Tables:
    """`separated` tables, as a batch of the hypergraphs `names`."""
    node, hyperedge = (
        torch.tensor(cells.positions(table.text(column), pa.array(names)), dtype=torch.long)
        for table in (tables.nodes, tables.hyperedges)
    )
    batch = replace(
        tables.graph, num_graphs=len(names), _node_batch=node, _hyperedge_batch=hyperedge
    )
    return replace(tables, graph=batch)


def one_row_each(tables: io.Tables, column: str) -> io.Table:
    """For each hypergraph of `batched` tables, a row that has its cell of the column."""
    graph, level = tables.graph, _holder(tables, column)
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


def _holder(tables: io.Tables, column: str) -> str:
    for level in TABLED:
        if column in table_at(tables, level):
            return level
    known = [name for level in TABLED for name in table_at(tables, level).columns]
    raise DataError(f"There is no column {column!r}. {suggest(column, known)}")
