"""Membership tables."""

import warnings
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

import sheafdgl as sd
from sheafdgl_plugins.readers import layouts, lines


@dataclass(frozen=True, kw_only=True)
class MembershipTable:
    """One row for each member of each hyperedge, in CSV, TSV, Parquet or a workbook."""

    suffixes: ClassVar = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
    holds: ClassVar = ("node ids", "hyperedge ids", "weights", "roles", "incidence attributes")

    node_column: str | None = None
    hyperedge_column: str | None = None
    weight_column: str | None = None
    sheet: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    role: str | None = None
    separator: str | None = None

    def read(self, path: Path) -> sd.io.Tables:
        try:
            return sd.io.read_memberships(path, **asdict(self))
        except sd.DataError:
            found = self._lines_without_a_header(path)
            if tables := layouts.read_if_evident(found, path):
                return tables
            layouts.check_header(found, path)
            raise

    def write(self, tables: sd.io.Tables, path: Path) -> None:
        graph = tables.graph
        columns = {
            "node": np.array(tables.node_ids, object)[graph.node.numpy()],
            "hyperedge": np.array(tables.hyperedge_ids, object)[graph.hyperedge.numpy()],
        }
        if graph.role is not None:
            columns["role"] = np.array([*(graph.role_names or ()), None])[graph.role.numpy()]
        if graph.is_weighted or "weight" in tables.incidences:
            name = "hyperedge_weight" if "weight" in tables.incidences else "weight"
            columns[name] = graph.hyperedge_weight[graph.hyperedge].numpy()
        frames = [pd.DataFrame(columns), tables.incidences.to_pandas()]
        sd.io.write_table(pd.concat(frames, axis=1), path)

    def _lines_without_a_header(self, path: Path) -> list[lines.Line]:
        """All of them if the file may have another layout, and otherwise none."""
        reader = lines.LineReader(delimiter=self.delimiter, encoding=self.encoding)
        if not (self.node_column or self.hyperedge_column or self.role or self.sheet):
            with suppress(sd.DataError), warnings.catch_warnings(action="ignore"):  # said already
                if not any(_is_header(cells) for _, cells in reader.lines(path, top=50)):
                    return reader.lines(path)
        return []


def _is_header(cells: list[str]) -> bool:
    return sd.io.is_membership_header(line := "\t".join(cells), [line])
