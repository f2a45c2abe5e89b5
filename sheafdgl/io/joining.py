"""Reading ids, and joining a table of nodes or of hyperedges to a hypergraph by them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sheafdgl.display.text import count, first_few, quoted
from sheafdgl.errors import DataError, warn
from sheafdgl.io import cells, headers
from sheafdgl.io.labels import report_lookalikes
from sheafdgl.io.options import ReadOptions
from sheafdgl.io.table import Table
from sheafdgl.io.tables import Tables

_DAMAGED = r"^(-?\d([.,]\d+)?[Ee]\+\d\d|\d{16}\.0|#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!))$"


def read_ids(table: Table, column: str) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct ids in the order of their first rows, and each row's place among them."""
    text = table.text(column)
    table.check(column, cells.mask(text.is_null()), "is blank. Give it an id, or remove the row.")
    encoded = text.dictionary_encode()
    ids, codes = encoded.dictionary, encoded.indices.to_numpy().astype(np.int64)
    is_broken = cells.mask(pc.match_substring(ids, "\n"))[codes]
    table.check(column, is_broken, 'has a line break. Remove it, or the stray quote (") before it.')
    is_damaged = cells.mask(pc.match_substring_regex(ids, _DAMAGED))[codes]
    if is_damaged.any():
        row = int(is_damaged.argmax())
        warn(
            f"{table.where(row, column)}: the id {quoted(text[row])} looks like a rounded number "
            "or a spreadsheet's error value. Store ids as text."
        )
    if column.isdecimal() and pc.equal(ids, column).true_count:
        warn(f"{table.source}: {column!r} was read as a header, but is an id too. Is one missing?")
    return ids, codes


def join(tables: Tables, kind: str, table: Table, options: ReadOptions) -> Tables:
    """Join a table of "node"s or "hyperedge"s, which then take its order.

    Those that only the table has are isolated, or empty.
    """
    own, known = getattr(tables, f"{kind}s"), pa.array(getattr(tables, f"{kind}_ids"), pa.string())
    column = _id_column(table, headers.of_ids(kind, options), known)
    listed, table, _ = merge_repeats(table, column)
    old, ids = cells.positions(listed, known), listed.to_pylist()
    while ids and old[-1] < 0 and not options.keep_totals and _is_footer(table, ids, known):
        warn(
            f"{table.where(len(ids) - 1)}: skipped {quoted(ids.pop())} as a total or a note. If it "
            f"is a {kind}, use `keep_totals=True`."
        )
        old = old[:-1]
    rows = np.arange(len(ids))
    if len(lacking := np.flatnonzero(cells.positions(known, listed) < 0)):
        names, spare = known.take(lacking).to_pylist(), [ids[k] for k in np.flatnonzero(old < 0)]
        fault = f"{table.source} has no row for {count(len(names), kind)} of {own.source}: "
        fault += f"{first_few(names)}."
        if spare:
            escaped = first_few(list(map(ascii, spare)), quote=False)  # as they may look the same
            fault += f" Ids must match exactly, and its others are {escaped}."
        if len(names) == len(known):
            raise DataError(f"{fault} No id in its column {column!r} matches. Is that the column?")
        if options.missing == "error":
            raise DataError(f'{fault} Add the rows, or use `missing="drop"` or `missing="impute"`.')
        if options.missing == "drop":
            warn(f"{fault} The missing ones were dropped.")
        else:
            warn(f"{fault} The cells of the missing ones are blank.")
            ids += names
            old, rows = np.append(old, lacking), np.append(rows, [-1] * len(names))
    graph = tables.graph.subgraph(**{f"{kind}s": old})
    incidences = tables.incidences.take(graph.align(np.arange(len(tables.incidences))).numpy())
    joined = {f"{kind}_ids": tuple(ids), f"{kind}s": _merge(table.take(rows), own.take(old))}
    return replace(tables, graph=graph, incidences=incidences, **joined)  # type: ignore[arg-type]


def merge_repeats(table: Table, column: str) -> tuple[pa.Array, Table, np.ndarray]:
    """Return the distinct ids in a column, the other columns with a row for each, and those rows.

    Rows that repeat an id must agree. Columns without a header are left out.
    """
    unnamed = set(filter(headers.UNNAMED.fullmatch, table.columns)) - {column}
    if unnamed:
        warn(f"{table.source}: ignored {count(len(unnamed), 'column')} without a header.")
    ids, codes = read_ids(table, column)
    report_lookalikes(ids, "ids", f"{table.source}, column {column!r}")
    table = table.without({column, *unnamed})
    first = np.unique(codes, return_index=True)[1]
    repeats = np.flatnonzero(first[codes] != np.arange(len(codes)))
    if not len(repeats):
        return ids, table, first
    earlier, again = table.take(first[codes[repeats]]), table.take(repeats)
    for name in table.columns:
        one, other = earlier.text(name).fill_null(""), again.text(name).fill_null("")
        if (differs := cells.mask(pc.not_equal(one, other))).any():
            row = int(differs.argmax())
            raise DataError(
                f"{again.where(row, name)}: {quoted(ids[codes[repeats[row]]])} has "
                f"{quoted(other[row])} here, but {quoted(one[row])} in {table.unit} "
                f"{earlier.rows[row]}. Keep one of the rows."
            )
    return ids, table.take(first), first


def _id_column(table: Table, header: headers.Header, known: pa.Array) -> str:
    """Return the column with a usual header, or else the only one that holds every known id."""
    column = header.find(table) or ("Unnamed: 0" if "Unnamed: 0" in table else None)
    if header.named is None and len(known):
        ids = table.text(column) if column else known[:0]
        found = cells.positions(known, ids) >= 0

        def is_rival(name: str) -> bool:
            # `id`, or pandas' index, may only number the rows, beside a column like `user_id`.
            is_usual = header.matches([name]) or (_is_called_id(name) and not found.all())
            is_suspect = is_usual or column == "Unnamed: 0" or not found.any()
            return is_suspect and _holds_all(table, name, known) and table.text(name) != ids

        rivals = list(filter(is_rival, table.columns))
        if len(contenders := [column, *rivals] if column and found.all() else rivals) > 1:
            raise header.ambiguous(table, contenders)
        column = rivals[0] if rivals else column
        if rivals and (found.any() or not _is_called_id(rivals[0])):
            warn(f"{table.source}: took the {header.what} from {column!r}, which holds them all.")
    if column is None:
        raise headers.not_found(table, [header])
    return column


def _is_called_id(column: str) -> bool:
    return column.casefold().endswith("id")


def _holds_all(table: Table, column: str, known: pa.Array) -> bool:
    """Tell whether the column has each of these ids, and none twice unless it is called an id."""
    if pa.types.is_floating(table.arrays[column].type):
        return False
    values = table.text(column)
    is_unique = _is_called_id(column) or len(values.unique()) == len(values)
    return is_unique and cells.positions(known, values).min() >= 0


def _is_footer(table: Table, ids: list[str], known: pa.Array) -> bool:
    """Tell whether the last id is a total, or a lone phrase below ids that are not phrases."""
    name, row = ids[-1], len(ids) - 1
    is_phrase = " " in name and len(known) and not pc.match_substring(known, " ").true_count
    is_alone = table.columns and not any(values[row].is_valid for values in table.arrays.values())
    return bool(headers.TOTAL.fullmatch(name) or (is_phrase and is_alone))


def _merge(table: Table, own: Table) -> Table:
    """Return the table's columns, and then those of the structure that it does not replace."""
    kept = {name: values for name, values in own.arrays.items() if name not in table}
    return replace(
        table,
        arrays={**table.arrays, **kept},
        categorical=table.categorical | (own.categorical & set(kept)),
        inherited=dict.fromkeys(kept, own),
    )
