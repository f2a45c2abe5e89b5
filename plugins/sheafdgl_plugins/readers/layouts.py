"""Telling layouts apart where neither a suffix nor a header does."""

from itertools import chain
from pathlib import Path

import sheafdgl as sd
from sheafdgl_plugins.readers import grids, lines, pairs


def read_if_evident(found: list[lines.Line], path: Path) -> sd.io.Tables | None:
    """A matrix or an index, whose lines would make no sense as lists of members."""
    if pairs.is_index(found):
        tables = pairs.from_index(found, path)
        sd.warn(
            f"{path} was read as a hyperedge_index: nodes above their hyperedges. Say so with "
            "--reader index. If the rows are two hyperedges, use --reader list."
        )
    elif grids.is_matrix(found):
        tables = grids.from_grid(found, path, transpose=False)
        sd.warn(
            f"{path} was read as a matrix with a row for each node. Say so with --reader matrix, "
            "and add --reader-option transpose=true if the rows are hyperedges."
        )
    else:
        return None
    return tables


def check_header(found: list[lines.Line], path: Path) -> None:
    """Refuse a table whose first row is data: numbers, cells that recur, or too few of them."""
    first, *rest = [cells for _, cells in lines.filled(found[:1000])] or [[]]
    below, widths = set(chain(*rest)), [len(cells) for cells in rest]
    is_ragged = (
        4 * sum(width > len(first) for width in widths) > len(widths) and len(set(widths)) > 1
    )
    if first and (all(map(grids.is_number, first)) or not below.isdisjoint(first) or is_ragged):
        remedy = "If each line lists the members of a hyperedge, use --reader list"
        if {len(first), *widths} == {2}:
            remedy = "If each line is a node and its hyperedge, use --reader pairs"
        raise sd.DataError(f"{path}: the header, such as node,hyperedge, is missing. {remedy}.")
