"""Running a dataset plugin."""

import os
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from sheafdgl.data.dataset import Dataset
from sheafdgl.errors import PluginError
from sheafdgl.hypergraph import checks
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.plugin_system.plugin import Plugin

Folder = str | PathLike[str] | None


def load_dataset(name: str, seed: int = 0, data_dir: Folder = None, **options: Any) -> Dataset:
    """Load a dataset by name.

    Args:
        name: A `dataset` plugin.
        seed: Draws whatever is random in it.
        data_dir: Where files are looked for, by default `$SHEAFDGL_DATA`. It is never written to:
            those that are not there are downloaded to the cache.
        **options: The plugin's own.

    Example:
        >>> import sheafdgl as sd
        >>> sd.load_dataset("synthetic", seed=1, nodes=100, hyperedges=20).graph.num_nodes
        100
    """
    return load_from(Catalog().get("dataset", name), options, checks.count(seed, "seed"), data_dir)


def load_from(plugin: Plugin, options: Mapping[str, Any], seed: int, data_dir: Folder) -> Dataset:
    folder = data_dir or os.environ.get("SHEAFDGL_DATA")
    data = plugin.create(options, seed=seed, data_dir=Path(folder).expanduser() if folder else None)
    if not isinstance(data, Dataset):
        raise PluginError(f"The {plugin} returned {type(data).__name__}, not a sheafdgl.Dataset.")
    return data
