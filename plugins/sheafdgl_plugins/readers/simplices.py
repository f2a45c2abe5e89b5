"""The timestamped sets of Benson's collection at Cornell."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import ClassVar

import sheafdgl as sd
from sheafdgl_plugins.readers import lines
from sheafdgl_plugins.readers.hyperedge_list import Text
from sheafdgl_plugins.readers.members import from_members

ENDINGS = ("-nverts.txt", "-simplices.txt", "-times.txt")


@dataclass(frozen=True, kw_only=True)
class Simplices:
    """x-nverts.txt has each hyperedge's size, and x-simplices.txt their members in turn.

    x-times.txt, if it is there, gives the attribute `time`.
    """

    suffixes: ClassVar = ENDINGS[:2]

    encoding: str | None = None

    def read(self, path: Path) -> sd.io.Tables:
        nverts, simplices, times = (lines.beside(path, ENDINGS, end) for end in ENDINGS)
        if not nverts.exists() and any(not cell.isdecimal() for _, cell in self._cells(simplices)):
            return Text(encoding=self.encoding).read(path)  # a list that only has such a name
        sizes = [lines.whole(cell, nverts, k, 0) for k, cell in self._cells(nverts)]
        nodes = [lines.whole(cell, simplices, k, 0) for k, cell in self._cells(simplices)]
        if sum(sizes) != len(nodes):
            raise sd.DataError(
                f"The sizes in {nverts} add up to {sum(sizes):,}, but {simplices} has "
                f"{len(nodes):,} members."
            )
        table = lines.column(self._cells(times), times, "time") if times.exists() else None
        in_turn = iter(nodes)
        members = [list(islice(in_turn, size)) for size in sizes]
        return from_members(members, simplices, known=sorted(set(nodes)), hyperedges=table)

    def _cells(self, path: Path) -> list[tuple[int, str]]:
        found = lines.numbered(sd.io.read_text(path, self.encoding))
        return [(k, cell) for k, line in found.items() if (cell := line.strip(' \t,;"'))]
