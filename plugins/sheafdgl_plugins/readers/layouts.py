"""Telling layouts apart where neither a suffix nor a header does."""

import re
from itertools import chain
from pathlib import Path

import sheafdgl as sd
from sheafdgl_plugins.readers import doubts, gene_sets, grids, groups, lines, pairs


def read_if_evident(found: list[lines.Line], path: Path) -> sd.io.Tables | None:
    """A layout whose lines would make no sense as lists of members."""
    _refuse_other_formats(found, path)
    if pairs.is_index(found):
        tables = pairs.from_index(found, path)
        taken = (
            "a hyperedge_index: nodes above their hyperedges. Say so with --reader index. If the "
            "rows are two hyperedges, use --reader list"
        )
    elif grids.is_matrix(found):
        tables = grids.from_grid(found, path, transpose=False)
        taken = (
            "a matrix with a row for each node. Say so with --reader matrix, and add "
            "--reader-option transpose=true if the rows are hyperedges"
        )
    elif gene_sets.are_gene_sets(found):
        tables = gene_sets.from_lines(found, path)
        taken = (
            "gene sets: a name, a description and then members. Say so with --reader gmt. If all "
            "are members, use --reader list"
        )
    elif groups.is_wide_table(found):
        tables = groups.from_lines(found, path)
        taken = "a name and then its members on each line. Say so with --reader groups"
    else:
        return None
    sd.warn(f"{path} was read as {taken}.")
    return tables


def report_doubts(rows: doubts.Rows, path: Path) -> None:
    """About lines that were read as lists of members, for want of another idea."""
    layout = next(doubts.about_layout(rows), None)
    if doubts.starts_with_a_title(rows):
        sd.warn(
            f"{path}: the first line, {' '.join(rows[0])[:60]!r}, was read as a hyperedge. If it "
            "is a title, start it with '# '. If it is a header, use --reader table."
        )
    elif not layout and len(rows) > 1 and {*map(len, rows)} == {2}:
        sd.warn(
            f"{path} was read as a graph, with two nodes on each line. Say so with --reader "
            "list. If each line is a node and its hyperedge, use --reader pairs."
        )
    elif doubt := layout or next(doubts.about_members(rows), None):
        sd.warn(
            f"{path} was read as a list of hyperedges, but {doubt.sign}. {doubt.remedy}. "
            "Otherwise say so with --reader list."
        )


def check_header(found: list[lines.Line], path: Path) -> None:
    """Refuse a table whose first row is data: numbers, cells that recur, or one of many widths."""
    rows = [cells for _, cells in lines.filled(found[: doubts.TOP])]
    first, *rest = rows or [[]]
    widths = [len(cells) for _, cells in found[1 : doubts.TOP]]
    odd = sum(width != len(found[0][1]) for width in widths)
    longer = sum(len(cells) > len(first) for cells in rest)
    is_ragged = 4 * max(odd, longer) > len(rest) and len({*map(len, rest)}) > 1
    recurs = not set(chain(*rest)).isdisjoint(first) or doubts.holds_lists([first])
    if not first or not (all(map(grids.is_value, first)) or recurs or is_ragged):
        return
    if doubt := next(doubts.about_layout(rows), None):
        remedy = f"{doubt.remedy}. If it only lists members, use --reader list"
    elif {*map(len, rows)} == {2}:
        remedy = "If each line is a node and its hyperedge, use --reader pairs"
        if found[0][1] == ["0", "1"]:
            remedy += ", but first remove the line 0,1 if pandas wrote it as a header"
    else:
        remedy = "If each line lists the members of a hyperedge, use --reader list"
    raise sd.DataError(f"{path}: the header, such as node,hyperedge, is missing. {remedy}.")


def _refuse_other_formats(found: list[lines.Line], path: Path) -> None:
    first, second, *_ = [*(cells[0] for _, cells in found[:2]), "", ""]
    if first.startswith("%%MatrixMarket"):
        raise sd.DataError(f"{path} is a MatrixMarket file. Use --reader mtx.")
    if first.isdecimal() and re.fullmatch(r"\d+=\S+", second):
        raise sd.DataError(f"{path} is in the format of SimpleHypergraphs.jl. Use --reader hgf.")
