"""Membership tables with one row for each hyperedge, and a cell that lists its members."""

import re
from dataclasses import replace

import pyarrow.compute as pc

from sheafdgl.errors import warn
from sheafdgl.io import cells
from sheafdgl.io.table import Table
from sheafdgl.io.wording import count

_OPTION = "--reader-option separator="


def split(table: Table, ends: tuple[str, str], separator: str | None) -> Table:
    """A row for each id in cells like "a; b; c"."""
    column, mark = (ends[0], separator) if separator else _find_lists(table, *ends)
    if mark in (None, "none"):
        return table
    text = table.text(column)
    if pc.all(pc.match_substring_regex(text, r"^[\[{(].*[]})]$")).as_py():  # as Python prints lists
        text = pc.replace_substring_regex(text, r"""^.['"]?|['"]?,?.$|['"]?(,) ?['"]?""", r"\1")
    lists = pc.split_pattern(text, mark)
    ids = cells.as_text(lists.flatten())
    rows = pc.list_parent_indices(lists).filter(ids.is_valid())
    if empty := len(table) - len(rows.unique()):
        warn(f"{table.source}: skipped {count(empty, 'row')} in which {column!r} lists nothing.")
    table = table.take(rows.to_numpy())
    return replace(table, arrays={**table.arrays, column: ids.drop_null()})


def _find_lists(table: Table, node: str, hyperedge: str) -> tuple[str, str | None]:
    """A column of lists, and their separator.

    Ids may hold such marks too, so it takes one row for each list, and either a plural header or
    a mark in most cells.
    """
    for column, other, marks in ((node, hyperedge, ";|, "), (hyperedge, node, ";|,")):
        top = cells.as_text(table.arrays[column][:1000]).drop_null().to_pylist()
        is_plural = re.search("(?i)[^su]s$", column)
        if not is_plural and column == hyperedge:
            break
        least = 0 if is_plural else len(top) / 2
        usual = marks if is_plural else marks.strip()
        if mark := next((m for m in usual if sum(m in cell for cell in top) > least), None):
            said = f"{table.source}: the cells of {column!r}"
            if len(table.text(other).unique()) == len(table):
                if not is_plural or mark == " " or (column, mark) == (hyperedge, ","):
                    warn(f"{said} were split at {mark!r}. To keep them whole, use {_OPTION}none.")
                return column, mark
            if mark == ";" and column == node:
                warn(f"{said} were read whole. If they are lists, use {_OPTION}';'.")
    return node, None
