"""Membership tables with one row for each hyperedge, and a cell that lists its members."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from sheafdgl.errors import warn
from sheafdgl.io import cells
from sheafdgl.io.headers import Header, count_found
from sheafdgl.io.lists import split_cells
from sheafdgl.io.table import Table
from sheafdgl.io.wording import count

_OPTION = "--reader-option separator="


def split(table: Table, ends: tuple[str, str], separator: str | None) -> Table:
    """A row for each id in cells like "a; b; c"."""
    column, mark = (ends[0], separator) if separator else _find_lists(table, *ends)
    if mark in (None, "none"):
        return table
    rows, ids = split_cells(table.text(column), mark)
    _report_empty(len(table) - len(np.unique(rows)), table.source, column)
    table = table.take(rows)
    return replace(table, arrays={**table.arrays, column: ids})


def explode(
    columns: Iterable[tuple[Any, Any]], source: str, rows: np.ndarray, expected: Sequence[Header]
) -> Table:
    """The same where the cells are true lists, as those of a DataFrame or Parquet file can be."""
    arrays = [(str(name), cells.as_array(values)) for name, values in columns]
    ends = [header for header in expected if header.may_list]
    for name, lists in arrays:
        if hasattr(lists, "value_lengths") and count_found([name], ends):
            parents = pc.list_parent_indices(lists).to_numpy()
            _report_empty(len(rows) - len(np.unique(parents)), source, name)
            longer = [(k, v.flatten() if v is lists else v.take(parents)) for k, v in arrays]
            return Table.of(longer, source, rows[parents])
    return Table.of(arrays, source, rows)


def _report_empty(number: int, source: str, column: str) -> None:
    if number:
        warn(f"{source}: skipped {count(number, 'row')} in which {column!r} lists nothing.")


def _find_lists(table: Table, node: str, hyperedge: str) -> tuple[str, str | None]:
    """A column of lists, and their separator.

    Ids may hold such marks too, so it takes one row for each list, and either a plural header or
    a mark in most cells.
    """
    for column, other, marks in ((node, hyperedge, ";|,\n/ "), (hyperedge, node, ";|,")):
        top = cells.as_text(table.arrays[column][:1000]).drop_null().to_pylist()
        is_plural = re.search("(?i)[^su]s$", column)
        if not is_plural and column == hyperedge:
            break
        least = 0 if is_plural else len(top) / 2
        usual = marks if is_plural else marks[:3]
        if mark := next((m for m in usual if sum(m in cell for cell in top) > least), None):
            said = f"{table.source}: the cells of {column!r}"
            if len(table.text(other).unique()) == len(table):
                if not is_plural or mark in "/ " or (column, mark) == (hyperedge, ","):
                    warn(f"{said} were split at {mark!r}. To keep them whole, use {_OPTION}none.")
                return column, mark
            if mark == ";" and column == node:
                warn(f"{said} were read whole. If they are lists, use {_OPTION}';'.")
    return node, None
