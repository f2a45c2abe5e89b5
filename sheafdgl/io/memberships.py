"""A table with one row for each member of each hyperedge."""

import re
from collections.abc import Sequence

import numpy as np

from sheafdgl import limits
from sheafdgl.errors import DataError, warn
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io import headers
from sheafdgl.io.columns import TOTAL, read_ids, read_weights
from sheafdgl.io.numerals import Mark
from sheafdgl.io.opening import Dialect, Source, open_table
from sheafdgl.io.table import Table
from sheafdgl.io.tables import Tables
from sheafdgl.io.wording import first_few


def read_memberships(
    source: Source,
    *,
    node_column: str | None = None,
    hyperedge_column: str | None = None,
    weight_column: str | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: Mark | None = None,
) -> Tables:
    """Read a membership table. Nodes and hyperedges are numbered as they first appear.

    Args:
        source: A CSV, Parquet or workbook file, or a DataFrame.
        node_column: The column of nodes, if its header is not a usual one.
        hyperedge_column: The same for hyperedges.
        weight_column: The same for the hyperedges' weights, or "" for none.
        sheet: The sheet of a workbook.
        delimiter: What separates the cells of a text file. By default it is detected.
        encoding: Its encoding, likewise.
        decimal: The decimal mark, likewise.

    Example:
        >>> import pandas as pd, sheafdgl as sd
        >>> rows = pd.DataFrame({"author": ["ann", "bo"], "paper": ["p1", "p1"]})
        >>> sd.io.read_memberships(rows, node_column="author").hyperedge_ids
        ('p1',)
    """
    expected = [headers.NODE.called(node_column), headers.HYPEREDGE.called(hyperedge_column)]
    dialect = Dialect(delimiter, encoding, decimal)
    table = open_table(source, "membership table", expected, dialect, sheet, "--sheet")
    limits.INCIDENCES.check(len(table), table.source)
    weight_column = headers.WEIGHT.called(weight_column).find(table)
    ends = _find_ends(table.without([weight_column] if weight_column else []), expected)
    if ignored := [name for name in table.columns if name not in (*ends, weight_column)]:
        warn(f"{table.source}: ignored {first_few(ignored)}. Only memberships are read from it.")

    node_ids, node = read_ids(table, ends[0])
    hyperedge_ids, hyperedge = read_ids(table, ends[1])
    for ids, codes in ((node_ids, node), (hyperedge_ids, hyperedge)):
        if len(ids) and TOTAL.fullmatch(ids[-1].as_py()) and codes.argmax() == len(table) - 1:
            warn(f"{table.where(-1)} was read as a membership. If it is a total, remove it.")
    limits.NODES.check(len(node_ids), table.source)
    limits.HYPEREDGES.check(len(hyperedge_ids), table.source)
    weights = None
    if weight_column:
        weights = read_weights(table, weight_column, hyperedge, len(hyperedge_ids))
        weights = np.nan_to_num(weights, nan=1)
    name = table.source
    del table  # its text is larger than the hypergraph
    graph = Hypergraph.from_incidences(node, hyperedge, len(node_ids), len(hyperedge_ids), weights)
    return Tables.of(
        graph, name, node_ids=node_ids.to_pylist(), hyperedge_ids=hyperedge_ids.to_pylist()
    )


def is_membership_header(line: str, below: Sequence[str] = ()) -> bool:
    """Whether a line of text is the usual header of a membership table, like "node,hyperedge".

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
    return likely and headers.count_found(names, [headers.NODE, headers.HYPEREDGE]) == 2


def _find_ends(table: Table, expected: list[headers.Header]) -> tuple[str, str]:
    """The columns of the nodes and of the hyperedges."""
    named = [table.find(header.named) for header in expected if header.named]
    if len(set(named)) < len(named):
        raise DataError(f"{table.source}: {named[0]!r} cannot hold both nodes and hyperedges.")
    node, hyperedge = (
        header.find(table if header.named else table.without(named)) for header in expected
    )
    rest = [name for name in table.columns if name not in (node, hyperedge)]
    if len(rest) == 1 and (node or hyperedge) and (named or rest[0].casefold() == "id"):
        node, hyperedge = node or rest[0], hyperedge or rest[0]
    if node and hyperedge:
        return node, hyperedge
    unknown = [
        header for header, found in zip(expected, (node, hyperedge), strict=True) if not found
    ]
    raise DataError(
        f"{table.source}: cannot tell which column holds the "
        f"{' and which the '.join(header.what for header in unknown)}. The headers are "
        f"{first_few(table.columns) or 'missing'}. Choose with "
        f"{' and '.join(header.flag for header in unknown)}, or start the file with the header "
        "node,hyperedge. If it has one hyperedge on each line, use --reader list."
    )
