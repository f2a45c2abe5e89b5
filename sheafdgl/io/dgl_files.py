"""Heterographs as `dgl.save_graphs` stores them."""

from collections.abc import Mapping
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sheafdgl import limits
from sheafdgl.display.text import first_few
from sheafdgl.errors import DataError, warn
from sheafdgl.hypergraph import Hypergraph, dgl_interop
from sheafdgl.hypergraph.importing import import_dgl
from sheafdgl.io.table import Table
from sheafdgl.io.tables import Tables
from sheafdgl.io.text import read_bytes

_MAGIC = (0xDD2E4FF046B4A13F).to_bytes(8, "little")
_LABELS = ("label", "labels")
_MASKS = {"train_mask": "train", "val_mask": "valid", "test_mask": "test"}


def read_dgl(path: Path, index: int | None = None) -> Tables:
    """Read the file's only graph, or the one at `index`. Its data become attributes.

    A matrix `x` gives the columns x_0, x_1, …, and DGL's usual masks give the column `split`.

    Args:
        path: A file from `dgl.save_graphs`.
        index: Which of its graphs to read, counting from 0.

    Example:
        >>> import pathlib, sheafdgl as sd
        >>> path = pathlib.Path("groups.dgl")
        >>> sd.io.write_dgl(sd.io.Tables.of(sd.Hypergraph.from_hyperedges([[0, 1]])), path)
        >>> sd.io.read_dgl(path).node_ids
        ('0', '1')
    """
    stored = _load(path, index)
    reading = dgl_interop.Reading(stored)
    if reading.nodes != ["node"]:
        raise DataError(
            f"{path} has the node types {stored.ntypes}, and one table cannot hold their data. "
            "Load it with dgl.load_graphs, and convert it with Hypergraph.from_dgl."
        )
    parts = reading.arguments() | {"hyperedge_features": None}
    graph = Hypergraph.from_incidences(**parts)
    keys = {key for kind in stored.canonical_etypes for key in stored.edges[kind].data}
    if ignored := sorted(keys - set(dgl_interop.EDGE_DATA)):
        warn(f"{path}: ignored the edge data {first_few(ignored)}.")
    tables = {}
    for kind, size in (("node", graph.num_nodes), ("hyperedge", graph.num_hyperedges)):
        data = dict(stored.nodes[kind].data) if kind in stored.ntypes else {}
        if kind == "hyperedge":  # whose weights and types are in the graph
            data = {k: v for k, v in data.items() if k != "weight" and not k.startswith("type:")}
        tables[kind] = Table.of(_columns(data), str(path), np.arange(size), kind)
    return Tables.of(graph, str(path), nodes=tables["node"], hyperedges=tables["hyperedge"])


def write_dgl(tables: Tables, path: Path) -> None:
    """Write a heterograph whose data are the numeric and boolean attributes, and report the rest.

    Args:
        tables: The hypergraph. Its ids are not written.
        path: The file, which `dgl.load_graphs` reads.

    Example:
        >>> import pathlib, sheafdgl as sd
        >>> path = pathlib.Path("groups.dgl")
        >>> sd.io.write_dgl(sd.io.Tables.of(sd.Hypergraph.from_hyperedges([[0, 1]])), path)
        >>> path.exists()
        True
    """
    dgl = import_dgl()
    if tables.graph.node_type is not None:
        warn(f"{path.name} cannot hold node types beside one table of nodes.")
    stored = dgl_interop.to_dgl(tables.graph._replace(node_type=None, node_type_names=None))
    features = tables.graph.incidence_features
    if len(tables.incidences.columns) > (0 if features is None else features.shape[1]):
        warn(f"{path.name} cannot hold the incidence attributes that are not numbers.")
    for kind, table in (("node", tables.nodes), ("hyperedge", tables.hyperedges)):
        frame = table.to_pandas()
        numeric = {
            str(name): column
            for name, column in frame.items()
            if column.dtype.kind in "biuf" and name not in stored.nodes[kind].data
        }
        if lost := [name for name in frame.columns if name not in numeric]:
            warn(f"{path.name} cannot hold text, as in the {kind} attributes {first_few(lost)}.")
        if any((numeric[name] == -1).any() for name in _LABELS if name in numeric):
            warn(f"{path.name} cannot hold the class -1, which there means that a label is blank.")
        stored.nodes[kind].data.update(_tensors(numeric))
    dgl.save_graphs(str(path), [stored])


def _load(path: Path, index: int | None) -> Any:
    content = read_bytes(path)
    if not content.startswith(_MAGIC):
        raise DataError(f"{path} was not written by dgl.save_graphs. Choose another `reader=`.")
    dgl = import_dgl()
    try:
        graphs, _ = dgl.load_graphs(str(path))
    except (dgl.DGLError, IndexError, UnicodeDecodeError):
        raise DataError(f"{path} is cut off or damaged. Save it again.") from None
    if len(graphs) != 1 if index is None else not 0 <= index < len(graphs):
        raise DataError(f"{path} holds {len(graphs)} graphs. Choose with `index=K`, from 0 up.")
    graph = graphs[index or 0]
    limits.UNUSED.check(graph.num_nodes() - len(content), str(path))  # data or an edge takes a byte
    return graph


def _columns(data: Mapping[str, Tensor]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for name, tensor in sorted(data.items()):
        is_half = tensor.dtype in (torch.half, torch.bfloat16)
        values = (tensor.float() if is_half else tensor).numpy()
        if name in _MASKS and values.ndim == 1 and "split" not in data:
            columns.setdefault("split", np.full(len(values), None))[values != 0] = _MASKS[name]
        elif name in _LABELS and values.shape[1:] in ((), (1,)):
            columns[name] = np.ma.masked_where(values.ravel() == -1, values.ravel())
        elif values.ndim > 1:
            matrix = values.reshape(len(values), int(np.prod(values.shape[1:])))
            columns |= {f"{name}_{k}": column for k, column in enumerate(matrix.T)}
        elif not name.startswith("_"):  # such as _ID, which DGL leaves on a subgraph
            columns[name] = values
    return columns


def _tensors(columns: Mapping[str, pd.Series]) -> dict[str, Tensor]:
    """Convert columns to tensors. x_0, x_1, … become the matrix x, and a blank is NaN."""
    rest = dict(columns)
    data = {}
    for stem in [name[:-2] for name in columns if name.endswith("_0") and name[:-2] not in columns]:
        parts = takewhile(rest.__contains__, (f"{stem}_{k}" for k in count()))
        data[stem] = np.stack([_floats(rest.pop(part)) for part in parts], axis=1)
    for name, column in rest.items():
        whole = column.dtype.kind in "biu" and not column.hasnans
        data[name] = column.to_numpy(np.int64) if whole else _floats(column)
    return {name: torch.tensor(values) for name, values in data.items()}


def _floats(column: pd.Series) -> np.ndarray:
    return column.to_numpy(np.float32, na_value=np.nan)
