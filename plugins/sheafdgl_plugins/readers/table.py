"""Membership tables."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

import sheafdgl as sd


@dataclass(frozen=True, kw_only=True)
class MembershipTable:
    """One row for each member of each hyperedge, in CSV, TSV, Excel or Parquet."""

    suffixes: ClassVar = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
    holds: ClassVar = ("node ids", "hyperedge ids", "weights")

    node_column: str | None = None
    hyperedge_column: str | None = None
    weight_column: str | None = None
    sheet: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None

    def read(self, path: Path) -> sd.io.Tables:
        return sd.io.read_memberships(path, **asdict(self))

    def write(self, tables: sd.io.Tables, path: Path) -> None:
        graph = tables.graph
        columns = {
            "node": np.array(tables.node_ids, object)[graph.node.numpy()],
            "hyperedge": np.array(tables.hyperedge_ids, object)[graph.hyperedge.numpy()],
        }
        if (graph.hyperedge_weight != 1).any():
            columns["weight"] = graph.hyperedge_weight[graph.hyperedge].numpy()
        sd.io.write_table(pd.DataFrame(columns), path)
