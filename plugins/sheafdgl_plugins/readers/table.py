"""Membership tables."""

import warnings
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

import sheafdgl as sd
from sheafdgl_plugins.readers import grids, groups, layouts, lines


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
            tables = sd.io.read_memberships(path, **asdict(self))
        except sd.DataError:
            found = self._lines_without_a_header(path)
            if other := layouts.read_if_evident(found, path):
                return other
            layouts.check_header(found, path)
            raise
        if _may_be_a_matrix(tables):
            sd.warn(
                f"{path}: the hyperedges are called 0 and 1, like the cells of the other columns. "
                "If each column is a hyperedge, use --reader matrix."
            )
        return tables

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
        reader = lines.LineReader(
            delimiter=self.delimiter, encoding=self.encoding, sheet=self.sheet
        )
        if not (self.node_column or self.hyperedge_column or self.role):
            with suppress(sd.SheafError), warnings.catch_warnings(action="ignore"):  # said already
                top = reader.lines(path, top=50)
                if groups.is_wide_table(top) or not any(_is_header(cells) for _, cells in top):
                    return reader.lines(path)
        return []


def _may_be_a_matrix(tables: sd.io.Tables) -> bool:
    """One of whose columns has a name like "team"."""
    others = tables.incidences
    if not others.columns or len(tables.hyperedge_ids) != 2 or len(others) != len(tables.node_ids):
        return False
    cells = [others.text(name).drop_null().to_pylist() for name in others.columns]
    return grids.is_binary([tables.hyperedge_ids, *cells])


def _is_header(cells: list[str]) -> bool:
    return sd.io.is_membership_header(line := "\t".join(cells), [line])
