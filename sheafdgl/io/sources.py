"""What `sheafdgl data` works on: a user's files, or a dataset by its name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sheafdgl.data.dataset import Dataset
from sheafdgl.data.loading import load_from
from sheafdgl.errors import ConfigError, DataError, suggest
from sheafdgl.io.converting import write
from sheafdgl.io.reading import read
from sheafdgl.io.summary import summarize
from sheafdgl.io.table import Table
from sheafdgl.io.tables import Tables
from sheafdgl.plugin_system.catalog import Catalog


def describe(
    source: str,
    label: str | None,
    catalog: Catalog,
    data_dir: Path | None,
    reading: Mapping[str, Any],
) -> dict[str, Any]:
    return summarize(_open(source, catalog, data_dir, reading), label)


def convert(
    source: str, catalog: Catalog, data_dir: Path | None, reading: Mapping[str, Any], **writing: Any
) -> None:
    write(_as_tables(_open(source, catalog, data_dir, reading)), catalog=catalog, **writing)


def _open(
    source: str, catalog: Catalog, data_dir: Path | None, reading: Mapping[str, Any]
) -> Tables | Dataset:
    """A file or folder of that name wins over a dataset, which is loaded with seed 0."""
    datasets = catalog.names("dataset")
    if Path(source).exists():
        return read(source, catalog=catalog, **reading)
    if source not in datasets:
        hint = suggest(source, [*datasets, *map(str, Path(source).parent.glob("*.*"))])
        raise DataError(f"There is no file, folder or dataset called {source}. {hint}")
    if reading:
        flag = next(iter(reading)).replace("_", "-")
        raise ConfigError(f"--{flag} is for files, and {source!r} is a dataset.")
    return load_from(catalog.get("dataset", source), {}, 0, data_dir)


def _as_tables(data: Tables | Dataset) -> Tables:
    """A dataset's nodes get the columns label, split (its first) and features_0, features_1, …"""
    if isinstance(data, Tables):
        return data
    names = [*(data.class_names or range(data.num_classes)), None]  # −1 takes the last
    columns: dict[str, Any] = {"label": [names[label] for label in data.labels.tolist()]}
    if data.splits:
        columns["split"] = np.full(data.graph.num_nodes, None)
        for part, nodes in data.splits[0]._asdict().items():
            columns["split"][nodes.numpy()] = part
    matrix = data.features.to_dense().numpy()
    columns |= {f"features_{k}": values for k, values in enumerate(matrix.T)}
    nodes = Table.of(columns, "the dataset", np.arange(data.graph.num_nodes), "node")
    return Tables.of(data.graph, "the dataset", nodes=nodes)
