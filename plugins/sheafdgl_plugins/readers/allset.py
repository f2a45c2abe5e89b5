"""The pair of files in which AllSet's datasets come."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import sheafdgl as sd
from sheafdgl_plugins.readers import lines, pairs
from sheafdgl_plugins.readers.members import from_ends


@dataclass(frozen=True, kw_only=True)
class AllSet(lines.LineReader):
    """x.edges, of pairs, and x.content, with a node's id, features and label on each line."""

    suffixes: ClassVar = (".edges", ".content")

    def read(self, path: Path) -> sd.io.Tables:
        edges, content = (lines.beside(path, self.suffixes, end) for end in self.suffixes)
        found = lines.filled(self.lines(edges))
        node, hyperedge = pairs.columns(found, 2, edges, "a node and a hyperedge")
        if not content.exists():
            sd.warn(f"{edges} has no {content.name} beside it, and was read as node, hyperedge.")
            return from_ends(node, hyperedge, edges)

        rows, names = lines.filled(self.lines(content)), set(hyperedge)
        if names.isdisjoint(node):  # some files go on with a line for each hyperedge
            rows = [(number, cells) for number, cells in rows if cells[0] not in names]
        width = max(2, len(rows[0][1]) if rows else 0)
        ids, *features, labels = pairs.columns(rows, width, content, "an id, features and a label")
        if lacking := set(node).difference(ids):
            raise sd.DataError(f"{content} has no line for the node {min(lacking)!r} of {edges}.")
        if len(set(ids)) < len(ids) or not ids:
            raise sd.DataError(f"{content} must have exactly one line for each node.")
        columns = {f"features_{k}": cells for k, cells in enumerate(features)} | {"label": labels}
        table = sd.io.Table.of(columns, str(content), [number for number, _ in rows], "line")
        return replace(from_ends(node, hyperedge, edges, known=(ids, ())), nodes=table)
