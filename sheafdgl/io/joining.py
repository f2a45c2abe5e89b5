"""Joining a table of nodes or of hyperedges to a hypergraph, by id."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sheafdgl.errors import DataError, warn
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io import cells, headers
from sheafdgl.io.columns import TOTAL, read_ids, read_weights
from sheafdgl.io.table import Table
from sheafdgl.io.tables import Tables
from sheafdgl.io.wording import count, first_few, quoted

Missing = Literal["error", "drop", "impute"]


@dataclass(frozen=True)
class Keyed:
    """A table with one row for each of `ids`, which came from its `column`."""

    table: Table
    ids: pa.Array
    column: str
    header: headers.Header


def key_by_id(table: Table, header: headers.Header) -> Keyed:
    """Take out the id column, and merge the rows that repeat an id."""
    unnamed = list(filter(headers.UNNAMED.fullmatch, table.columns))
    column = header.find(table) or ("Unnamed: 0" if "Unnamed: 0" in unnamed else None)
    if column is None:
        raise DataError(
            f"{table.source}: cannot tell which column holds the {header.what}. The headers are "
            f"{first_few(table.columns) or 'missing'}. Choose one with {header.flag}."
        )
    if ignored := [name for name in unnamed if name != column]:
        warn(f"{table.source}: ignored {count(len(ignored), 'column')} without a header.")
    ids, codes = read_ids(table, column)
    table = table.without({column, *unnamed})
    first = np.unique(codes, return_index=True)[1]
    repeats = np.flatnonzero(first[codes] != np.arange(len(codes)))
    if len(repeats):
        _check_agreement(
            table.take(first[codes[repeats]]), table.take(repeats), ids.take(codes[repeats])
        )
    return Keyed(table.take(first), ids, column, header)


def _check_agreement(first: Table, again: Table, ids: pa.Array) -> None:
    for column in first.columns:
        one, other = first.text(column).fill_null(""), again.text(column).fill_null("")
        if (differ := cells.mask(pc.not_equal(one, other))).any():
            row = int(differ.argmax())
            raise DataError(
                f"{again.where(row, column)}: {quoted(ids[row])} has {quoted(other[row])} here, "
                f"but {quoted(one[row])} in {first.unit} {first.rows[row]}. Keep one of the rows."
            )


def join_nodes(tables: Tables, keyed: Keyed, missing: Missing) -> Tables:
    """Nodes take the table's order. Those that only the table has are isolated."""
    ids, old, row = _align(tables.node_ids, keyed, missing, "node", tables.nodes.source)
    graph = _renumber(tables.graph, old, np.arange(tables.graph.num_hyperedges))
    nodes = _merge(keyed.table.take(row), tables.nodes.take(old))
    return replace(tables, graph=graph, node_ids=ids, nodes=nodes)


def join_hyperedges(tables: Tables, keyed: Keyed, missing: Missing, weight: str | None) -> Tables:
    """The same for hyperedges. The column `weight` replaces their weights where it is not blank."""
    source = tables.hyperedges.source
    ids, old, row = _align(tables.hyperedge_ids, keyed, missing, "hyperedge", source)
    graph = _renumber(tables.graph, np.arange(tables.graph.num_nodes), old)
    table = keyed.table.take(row)
    if weight is not None:
        given = read_weights(table, weight, np.arange(len(ids)), len(ids)).astype(np.float32)
        before = graph.hyperedge_weight.detach().numpy()
        weights = np.where(np.isnan(given), before, given)
        if ((before != 1) & (before != weights)).any():
            warn(f"The weights of {table.source} replace different ones in {source}.")
        graph, table = graph.with_weights(weights), table.without([weight])
    hyperedges = _merge(table, tables.hyperedges.take(old))
    return replace(tables, graph=graph, hyperedge_ids=ids, hyperedges=hyperedges)


def _align(
    known: Sequence[str], keyed: Keyed, missing: Missing, what: str, source: str
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    """The ids after the join, and for each its place in `known` and its row, or −1."""
    before = pa.array(known, pa.string())
    if keyed.header.named is None and len(before):
        _check_rivals(keyed, before)
    old, ids = cells.positions(keyed.ids, before), keyed.ids.to_pylist()
    while ids and old[-1] < 0 and _is_footer(ids[-1], keyed.table, len(ids) - 1, before):
        warn(
            f"{keyed.table.where(len(ids) - 1)}: skipped {quoted(ids.pop())} as a total or a note."
        )
        old = old[:-1]
    row = np.arange(len(ids))
    lacking = np.flatnonzero(cells.positions(before, keyed.ids) < 0)
    if not len(lacking):
        return tuple(ids), old, row
    names = [known[k] for k in lacking.tolist()]
    fault = (
        f"{keyed.table.source} has no row for {count(len(names), what)} of {source}: "
        f"{first_few(names)}.{_near_miss(names, [ids[k] for k in np.flatnonzero(old < 0)])}"
    )
    if missing == "error" or len(names) == len(known):
        remedy = "Add the rows, or use --missing drop or --missing impute."
        if len(names) == len(known):
            remedy = f"No id in its column {keyed.column!r} matches. Is that the right column?"
        raise DataError(f"{fault} {remedy}")
    if missing == "drop":
        warn(f"{fault} They were dropped.")
        return tuple(ids), old, row
    warn(f"{fault} Their cells are taken as blank.")
    return (*ids, *names), np.append(old, lacking), np.append(row, np.full(len(names), -1))


def _check_rivals(keyed: Keyed, known: pa.Array) -> None:
    """`id`, or pandas' index, may only number the rows, while another column has the real ids."""
    table, unnamed = keyed.table, headers.UNNAMED.fullmatch(keyed.column)
    for name, values in table.arrays.items():
        if pa.types.is_floating(values.type) or not (unnamed or keyed.header.matches([name])):
            continue
        rival = table.text(name)
        if (
            pc.index(rival, known[0]).as_py() >= 0  # the quickest test first
            and not rival.equals(keyed.ids)
            and len(rival.unique()) == len(rival)
            and cells.positions(known, rival).min() >= 0
        ):
            raise keyed.header.ambiguous(table, [keyed.column, name])


def _is_footer(name: str, table: Table, row: int, known: pa.Array) -> bool:
    """A total, or a lone phrase below ids that are not phrases."""
    if TOTAL.fullmatch(name):
        return True
    if " " not in name or not len(known) or pc.any(pc.match_substring(known, " ")).as_py():
        return False
    return bool(table.columns) and not any(values[row].is_valid for values in table.arrays.values())


def _near_miss(lacking: Sequence[str], spare: Sequence[str]) -> str:
    """A sentence about an id that a spreadsheet or a typist has probably changed."""

    def loosely(name: str) -> str:
        return re.sub(r"^['0]+|[.,]0+$|\s", "", unicodedata.normalize("NFKC", name).casefold())

    similar = {loosely(name): name for name in spare}
    for name in lacking:
        if (other := similar.get(loosely(name))) is not None:
            return f" Ids must match exactly, and {other!a} is not {name!a}."
    return ""


def _renumber(graph: Hypergraph, nodes: np.ndarray, hyperedges: np.ndarray) -> Hypergraph:
    """Node i of the result was `nodes[i]`, or is new if that is −1, and so for hyperedges."""

    def new_numbers(old: np.ndarray, size: int) -> np.ndarray:
        numbers = np.full(size + 1, -1)  # the last place takes the −1s
        numbers[old] = np.arange(len(old))
        return numbers

    node = new_numbers(nodes, graph.num_nodes)[graph.node.numpy()]
    hyperedge = new_numbers(hyperedges, graph.num_hyperedges)[graph.hyperedge.numpy()]
    kept = (node >= 0) & (hyperedge >= 0)
    weights = np.append(graph.hyperedge_weight.detach().numpy(), 1)[hyperedges]
    return Hypergraph.from_incidences(
        node[kept], hyperedge[kept], len(nodes), len(hyperedges), weights
    )


def _merge(table: Table, own: Table) -> Table:
    """The table's columns, and then those of the structure's own file that it does not replace."""
    kept = {name: values for name, values in own.arrays.items() if name not in table}
    return replace(
        table,
        arrays={**table.arrays, **kept},
        categorical=table.categorical | (own.categorical & set(kept)),
        inherited=dict.fromkeys(kept, own),
    )
