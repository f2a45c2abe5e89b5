"""A table with one row for each member of each hyperedge."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from sheafdgl import limits
from sheafdgl.display.text import count, first_few
from sheafdgl.errors import DataError, warn
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io import cells, headers
from sheafdgl.io.joining import read_ids
from sheafdgl.io.lists import ListFormat
from sheafdgl.io.opening import Source, open_table
from sheafdgl.io.options import ReadOptions
from sheafdgl.io.sheets import Sheet
from sheafdgl.io.table import Table
from sheafdgl.io.tables import Tables

OPTIONS = (
    *("node_column", "hyperedge_column", "weight_column", "role", "separator"),
    *("sheet", "delimiter", "encoding", "decimal"),
)
_WEIGHT_REMEDY = 'Correct it, or ignore the column with `weight_column=""`.'
_ROW_NUMBERS = re.compile(rf"{headers.UNNAMED.pattern}|(?i:id|index)")


def read_memberships(source: Source | Sheet, **options: Any) -> Tables:
    """Read a membership table. Nodes and hyperedges are numbered as they first appear.

    Its other columns are attributes of the incidences, as is a weight that differs between the
    rows of one hyperedge.

    Args:
        source: A CSV, Parquet or workbook file, a `Sheet` of one, or a DataFrame.
        **options: Of `ReadOptions`: `node_column`, `hyperedge_column`, `weight_column`, `role`,
            `separator`, `sheet`, `delimiter`, `encoding` and `decimal`.

    Example:
        >>> import pandas as pd, sheafdgl as sd
        >>> rows = pd.DataFrame({"author": ["ann", "bo"], "paper": ["p1", "p1"]})
        >>> sd.io.read_memberships(rows, node_column="author").hyperedge_ids
        ('p1',)
    """
    given = ReadOptions.of(**options)
    given.check_only(OPTIONS, "A membership table")
    expected, of_weights = headers.of_memberships(given), headers.of_weights(given)
    table, _ = open_table(source, "membership table", expected, given)
    weight, role = of_weights.find(table), given.role
    ends = _find_ends(table.without(filter(None, [weight, role])), expected)
    table = _split_lists(table, *ends, given.separator, is_nodes=True)
    table = _split_lists(table, *ends[::-1], given.separator, is_nodes=False)
    (node_ids, node), (hyperedge_ids, hyperedge) = (read_ids(table, end) for end in ends)
    for ids, codes in ((node_ids, node), (hyperedge_ids, hyperedge)):
        if len(ids) and codes.argmax() == len(table) - 1 and headers.TOTAL.fullmatch(str(ids[-1])):
            warn(f"{table.where(-1)} was read as a membership. If it is a total, remove it.")

    weights = _weights(table, weight, hyperedge, len(hyperedge_ids)) if weight else None
    roles = table.text(role).dictionary_encode().to_pandas() if role else None
    if roles is not None:
        limits.CATEGORIES.check(len(roles.cat.categories), f"{table.source}, column {role!r}")
    table = table.without(filter(None, [*ends, role, None if weights is None else weight]))
    ignored = list(filter(_ROW_NUMBERS.fullmatch, table.columns))
    if given.weight_column == "":
        ignored += headers.of_weights(ReadOptions()).matches(table.columns)
    if ignored:
        warn(f"{table.source}: ignored {first_few(ignored)}.")
    if role is None and (hint := next(filter(table.__contains__, ["role", "direction"]), None)):
        warn(f'{table.source}: if {hint!r} holds the members\' roles, say so with `role="{hint}"`.')
    sizes = len(node_ids), len(hyperedge_ids)
    return Tables.of(
        Hypergraph.from_incidences(node, hyperedge, *sizes, weights, roles=roles),
        table.source,
        node_ids=node_ids.to_pylist(),
        hyperedge_ids=hyperedge_ids.to_pylist(),
        incidences=table.without(ignored),
    )


def is_membership_header(line: str, below: Sequence[str] = ()) -> bool:
    """Tell whether a line is the usual header of a membership table, like "node,hyperedge".

    Args:
        line: The line.
        below: Those that follow. A line of more than three names counts only if most are as wide.

    Example:
        >>> import sheafdgl as sd
        >>> sd.io.is_membership_header("Member ID;Team"), sd.io.is_membership_header("ann;bo")
        (True, False)
    """
    mark = re.search("[,;\t|]", line)
    names = line.split(mark[0] if mark else " ")
    widths = [row.count(mark[0]) + 1 for row in below if mark and row.strip()]
    likely = len(list(filter(None, names))) <= 3 or 2 * widths.count(len(names)) > len(widths)
    return likely and headers.count_found(names, headers.of_memberships(ReadOptions())) == 2


def _find_ends(table: Table, expected: list[headers.Header]) -> tuple[str, str]:
    """Return the columns of the nodes and of the hyperedges."""
    named = [table.find(header.named) for header in expected if header.named]
    if len(set(named)) < len(named):
        raise DataError(f"{table.source}: {named[0]!r} cannot hold both nodes and hyperedges.")
    node, hyperedge = (
        header.find(table if header.named else table.without(named)) for header in expected
    )
    rest = [name for name in table.columns if name not in (node, hyperedge)]
    if len(rest) == 1 and (node or hyperedge) and (named or rest[0].casefold() == "id"):
        node, hyperedge = node or rest[0], hyperedge or rest[0]
    if not (node and hyperedge):
        ends = zip(expected, (node, hyperedge), strict=True)
        raise headers.not_found(table, [header for header, end in ends if not end])
    return node, hyperedge


def _split_lists(table: Table, column: str, other: str, named: str | None, is_nodes: bool) -> Table:
    """Return the table with a row for each id in cells like "a; b; c" or ["a", "b"]."""
    text = table.text(column)
    if pc.starts_with(text, '["').true_count or pc.equal(text, "[]").true_count:
        mark: str | None = ""
    elif named:
        mark = named if is_nodes and named != "none" else None
    else:
        mark = _find_separator(table, column, other, is_nodes)
    if mark is None:
        return table
    rows, ids = ListFormat(separator=mark).split_text(text)
    if empty := len(table) - len(np.unique(rows)):
        warn(f"{table.source}: skipped {count(empty, 'row')} in which {column!r} lists nothing.")
    table = table.take(rows)
    return replace(table, arrays={**table.arrays, column: ids})


def _find_separator(table: Table, column: str, other: str, is_nodes: bool) -> str | None:
    """Return the mark that separates the ids in a column of lists.

    Ids may hold such marks too, so it takes one row for each list, and either a plural header or
    a mark in most cells of the nodes.
    """
    top = cells.row_text(table.arrays[column][:1000].drop_null().to_pylist())
    if is_plural := re.search("(?i)[^su]s$", column):
        marks = [m for m in (";|,\n/ " if is_nodes else ";|,") if any(m in cell for cell in top)]
    else:
        marks = [m for m in ";|," if is_nodes and 2 * sum(m in cell for cell in top) > len(top)]
    mark, where = next(iter(marks), None), f"{table.source}: the cells of {column!r}"
    if mark and len(table.text(other).unique()) == len(table):
        if not is_plural or mark in ("/ " if is_nodes else ","):
            warn(f'{where} were split at {mark!r}. `separator="none"` keeps them whole.')
        return mark
    if mark == ";" and is_nodes:
        warn(f'{where} were read whole. If they are lists, use `separator=";"`.')
    return None


def _weights(table: Table, column: str, hyperedge: np.ndarray, size: int) -> np.ndarray | None:
    """Return each hyperedge's weight, or None if the rows of some hyperedge differ."""
    values = table.numbers(column, _WEIGHT_REMEDY)
    given = ~np.isnan(values)
    weights = np.ones(size)
    weights[hyperedge[given]] = values[given]
    if (weights[hyperedge] != values)[given].any():
        warn(
            f"{table.source}: {column!r} differs within a hyperedge, so it is an incidence feature."
        )
        return None
    read_weights(table, column)  # which refuses a negative one
    return weights


def read_weights(table: Table, column: str) -> np.ndarray:
    """Return a weight for each row, which is NaN for a blank."""
    values = table.numbers(column, _WEIGHT_REMEDY)
    wrong = (values < 0) | (values > np.finfo(np.float32).max)
    table.check(column, wrong, f"is negative or too large for a weight. {_WEIGHT_REMEDY}")
    return values
