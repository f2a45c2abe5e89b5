"""Gene sets, as MSigDB and Enrichr publish them."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import sheafdgl as sd
from sheafdgl_plugins.readers import lines


@dataclass(frozen=True, kw_only=True)
class GeneSets:
    """A line for each hyperedge, with tabs between its name, its description and its members."""

    suffixes: ClassVar = (".gmt",)

    delimiter: str = "\t"
    encoding: str | None = None

    def read(self, path: Path) -> sd.io.Tables:
        found = list(lines.split(sd.io.read_text(path, self.encoding), path, self.delimiter))
        if not any(cells[2:] for _, cells in found):
            raise sd.DataError(
                f"{path} has no line with a name, a description and members. If tabs do not "
                "separate those, name what does with --delimiter."
            )
        if unnamed := [number for number, cells in found if not cells[0]]:
            raise sd.DataError(f"{path}, line {unnamed[0]} has no name.")
        descriptions = {"description": ["".join(cells[1:2]) for _, cells in found]}
        return lines.from_members(
            [list(filter(None, cells[2:])) for _, cells in found],
            path,
            [cells[0] for _, cells in found],
            hyperedges=sd.io.Table.of(descriptions, str(path), [k for k, _ in found], "line"),
        )
