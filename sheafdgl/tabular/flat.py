"""One table as a hypergraph: rows are nodes, and each value in a group column is a hyperedge."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sheafdgl import io
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io import cells, headers
from sheafdgl.io.encoders import ENOUGH_TO_JUDGE
from sheafdgl.io.joining import merge_repeats
from sheafdgl.io.labels import match_categories, plain_numbers
from sheafdgl.io.lists import ListFormat

_ID_HEADER = re.compile(r"(?i:(.*[\W_])?id|node|vertex)|.*[a-z]I[Dd]")
_ROW_NUMBER = re.compile(r"(?i)index|level_\d|row[\W_]?(num|number|no)?|\.\.\.1|id[\W_].*")
_MAYBE_ID = re.compile(r"(?i)id.*|.*id|.*[\W_]id[\W_].*")  # or an amount, such as "paid"


def flat_tables(
    table: io.Table,
    groups: Mapping[str, ListFormat],
    shared: Mapping[str, str],
    ids: str | Sequence[object],
    known: pa.Array | None = None,
) -> io.Tables:
    """Build the hypergraph of a table. A hyperedge's id is kind=value.

    Args:
        table: It has a row for each node.
        groups: How each group column is read.
        shared: The kind of group that a column holds, if it is not a kind of its own. Where
            several hold one kind, each is a role.
        ids: The id column, or else an id for each row.
        known: The hyperedge ids of the fit. A value is matched to them as a category would be.
    """
    if isinstance(ids, str):
        merged, table, _ = merge_repeats(table, ids)
        ids = merged.to_pylist()
    table = table.without(filter(headers.UNNAMED.fullmatch, table.columns))

    kind_of = {column: shared.get(column, column) for column in groups}
    kinds = list(dict.fromkeys(kind_of.values()))
    roles = [column for column, kind in kind_of.items() if [*kind_of.values()].count(kind) > 1]
    node, names, kind, role = [], [], [], []
    for column, form in groups.items():
        rows, values = form.split(table, column)
        if known is not None:
            values = _as_fitted(values, known, f"{kind_of[column]}=")
        node.append(rows)
        names.append(pc.binary_join_element_wise(kind_of[column], values, "="))
        kind.append(np.full(len(rows), kinds.index(kind_of[column])))
        role.append(np.full(len(rows), roles.index(column) if column in roles else -1))
    encoded = pa.concat_arrays(names).dictionary_encode()
    hyperedge, types = encoded.indices.to_numpy(), np.zeros(len(encoded.dictionary), int)
    types[hyperedge] = np.concatenate(kind)
    graph = Hypergraph.from_incidences(
        np.concatenate(node),
        hyperedge,
        len(table),
        len(types),
        roles=pd.Categorical.from_codes(np.concatenate(role), roles) if roles else None,
        hyperedge_types=pd.Categorical.from_codes(types, kinds),
    )
    nodes, names = table.without(groups), encoded.dictionary.to_pylist()
    return io.Tables.of(graph, table.source, node_ids=ids, hyperedge_ids=names, nodes=nodes)


def find_id_column(table: io.Table, taken: Collection[str]) -> str | None:
    """The first column of ids that has no blank, and repeats one only where a whole row repeats."""
    named = table.without(filter(headers.UNNAMED.fullmatch, table.columns))
    for column in table.without(taken).columns:
        if holds_ids(table, column) and not (ids := table.text(column)).null_count:
            first = cells.positions(ids, ids)
            again = np.flatnonzero(first != np.arange(len(first)))
            copies, originals = named.take(again), named.take(first[again])
            if all(copies.text(name).equals(originals.text(name)) for name in named.columns):
                return column
    return None


def holds_ids(table: io.Table, column: str) -> bool:
    """Whether it is called id, or is called like an id and its cells are nearly all different."""
    if not _ID_HEADER.fullmatch(column):
        return False
    text = table.text(column).drop_null()
    return column.casefold() == "id" or len(text.unique()) > 0.9 * len(text)


def numbers_rows(table: io.Table, column: str) -> bool:
    """Whether both its name and its cells show that a column only numbers the rows."""
    is_row_number = _ROW_NUMBER.fullmatch(column)
    if not (is_row_number or _MAYBE_ID.fullmatch(column)):
        return False
    text = plain_numbers(table.text(column).drop_null())
    if len(text) < ENOUGH_TO_JUDGE or pc.match_substring_regex(text, r"^\d{1,18}$").false_count:
        return False
    numbers = text.cast(pa.int64()).unique().to_numpy()
    is_dense = np.ptp(numbers) < 3 * len(numbers)
    return len(numbers) >= 0.99 * len(text) and bool(is_row_number or is_dense)


def _as_fitted(values: pa.Array, known: pa.Array, prefix: str) -> pa.Array:
    fitted = pc.utf8_slice_codeunits(known.filter(pc.starts_with(known, prefix)), len(prefix))
    places = match_categories(values, fitted)
    return pc.coalesce(fitted.take(pa.array(places, mask=places < 0)), values)
