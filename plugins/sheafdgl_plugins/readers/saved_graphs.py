"""DGL's own files."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import sheafdgl as sd


@dataclass(frozen=True, kw_only=True)
class SavedGraphs:
    """A heterograph from `dgl.save_graphs`. `index` picks one of several."""

    suffixes: ClassVar = (".dgl", ".bin")
    holds: ClassVar = (
        *("weights", "roles", "hyperedge types", "isolated nodes", "empty hyperedges"),
        *("node attributes", "hyperedge attributes", "incidence attributes"),
    )

    index: int | None = None

    def read(self, path: Path) -> sd.io.Tables:
        return sd.io.read_dgl(path, self.index)

    def write(self, tables: sd.io.Tables, path: Path) -> None:
        sd.io.write_dgl(tables, path)
