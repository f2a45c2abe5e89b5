"""Memberships without a header: down two columns, or along two rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import sheafdgl as sd
from sheafdgl_plugins.readers import grids, lines


@dataclass(frozen=True, kw_only=True)
class Pairs(lines.LineReader):
    """A node and its hyperedge on each line, or the reverse with `transpose`."""

    suffixes: ClassVar = ()

    transpose: bool = False

    def read(self, path: Path) -> sd.io.Tables:
        members = _members(_pairs(self.lines(path), path), self.transpose)
        return lines.from_members(list(members.values()), path, list(members))


@dataclass(frozen=True, kw_only=True)
class HyperedgeIndex(lines.LineReader):
    """PyTorch Geometric's `hyperedge_index`: a line of nodes, and a line of their hyperedges."""

    suffixes: ClassVar = ()

    def read(self, path: Path) -> sd.io.Tables:
        return from_index(self.lines(path), path)


@dataclass(frozen=True, kw_only=True)
class AllSet(lines.LineReader):
    """x.edges, of pairs, and x.content, with a node's id, features and label on each line."""

    suffixes: ClassVar = (".edges", ".content")

    def read(self, path: Path) -> sd.io.Tables:
        edges, content = (lines.beside(path, self.suffixes, end) for end in self.suffixes)
        members = _members(_pairs(self.lines(edges), edges))
        if not content.exists():
            sd.warn(f"{edges} has no {content.name} beside it, and was read as node, hyperedge.")
            return lines.from_members(list(members.values()), edges, list(members))
        rows, used = lines.filled(self.lines(content)), set().union(*members.values())
        if used.isdisjoint(members):  # some files go on with a line for each hyperedge
            rows = [(number, cells) for number, cells in rows if cells[0] not in members]
        ids = [cells[0] for _, cells in rows]
        if lacking := used.difference(ids):
            raise sd.DataError(f"{content} has no line for the node {min(lacking)!r} of {edges}.")
        if len(set(ids)) < len(ids) or not ids:
            raise sd.DataError(f"{content} must have exactly one line for each node.")
        width = max(2, len(rows[0][1]))
        _, *features, labels = zip(
            *_of_width(rows, width, content, "an id, features and a label"), strict=True
        )
        columns = {f"features_{k}": cells for k, cells in enumerate(features)} | {"label": labels}
        table = sd.io.Table.of(columns, str(content), [number for number, _ in rows], "line")
        return lines.from_members(list(members.values()), edges, list(members), ids, nodes=table)


def is_index(found: list[lines.Line]) -> bool:
    """Two equally long rows of numbers. The second has repeats, as no list of members would."""
    rows = [cells for _, cells in lines.filled(found[:3])]
    if len(rows) != 2 or len(rows[0]) != len(rows[1]) or grids.is_binary(rows):
        return False
    repeats = len(rows[1]) - len(set(rows[1]))
    is_numeric = all(map(grids.is_number, rows[0] + rows[1]))
    return is_numeric and repeats > (0 if {"0", "1"} & set(rows[1]) else 1)


def from_index(found: list[lines.Line], path: Path) -> sd.io.Tables:
    rows = [[str(lines.whole(c, path, k, 0)) for c in cells] for k, cells in lines.filled(found)]
    if len(rows) != 2 or len(rows[0]) != len(rows[1]):
        raise sd.DataError(f"{path} must have two equally long lines: nodes, and their hyperedges.")
    members = _members(zip(*rows, strict=True))
    return lines.from_members(list(members.values()), path, list(members))


def _pairs(found: list[lines.Line], path: Path) -> list[list[str]]:
    return _of_width(lines.filled(found), 2, path, "a node and a hyperedge")


def _of_width(found: list[lines.Line], width: int, path: Path, what: str) -> list[list[str]]:
    for number, cells in found:
        if len(cells) != width:
            raise sd.DataError(f"{path}, line {number} must have {width} cells: {what}.")
    return [cells for _, cells in found]


def _members(pairs: Iterable[Sequence[str]], transpose: bool = False) -> dict[str, list[str]]:
    members = defaultdict(list)
    for node, hyperedge in (pair[::-1] if transpose else pair for pair in pairs):
        members[hyperedge].append(node)
    return members
