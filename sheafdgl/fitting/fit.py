"""`sheafdgl.fit`: what `sheafdgl fit` does, from Python."""

import inspect
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from sheafdgl import io
from sheafdgl.errors import ConfigError
from sheafdgl.fitting.learning import Progress, learn
from sheafdgl.fitting.problem import read_problem
from sheafdgl.fitting.settings import Request
from sheafdgl.io.opening import Source
from sheafdgl.plugin_system.catalog import Catalog, Paths, as_paths
from sheafdgl.registry.config import Config
from sheafdgl.registry.experiment import Level
from sheafdgl.registry.registry import Registry
from sheafdgl.saved.folder import check_target
from sheafdgl.saved.trained import Structure, TrainedModel
from sheafdgl.training.devices import choose_device


def fit(
    structure: Structure,
    nodes: Source | None = None,
    hyperedges: Source | None = None,
    *,
    label: str,
    ignore: Sequence[str] = (),
    positions: bool = False,
    model: str = "sheaf-hypergnn",
    out: str | PathLike[str] | None = None,
    force: bool = False,
    registry: str | PathLike[str] | None = None,
    plugins: Paths = (),
    device: str = "auto",
    debug: bool = False,
    **options: Any,
) -> TrainedModel:
    """Train a model to predict the nodes' column `label`. Tables are paths or DataFrames.

    Args:
        structure: A file, a membership table, a `Hypergraph` or `io.Tables`.
        nodes: A table with a row for each node.
        hyperedges: A table with a row for each hyperedge.
        label: The column to predict. Every other column is a feature.
        ignore: Columns that are not features.
        positions: Learn from positions in the structure, even though there are feature columns.
        model: A model of the registry, or an experiment whose settings to take.
        out: A folder to save the model in.
        force: Replace the model that is in `out`.
        registry: A registry file, in place of ./registry.toml or the bundled one.
        plugins: Python files of plugins.
        device: "auto", "cpu" or "cuda:K".
        debug: Name the first module whose output is not finite.
        **options: Settings, which override those of `model`, and the options of `io.read`.

    Example:
        >>> import pandas as pd, sheafdgl as sd
        >>> clubs = pd.DataFrame({"node": range(40), "hyperedge": [k % 4 for k in range(40)]})
        >>> people = pd.DataFrame({"id": range(40), "side": ["left", "right"] * 20})
        >>> sd.fit(clubs, people, label="side", epochs=20).report.model.accuracy
        1.0
    """
    if force and out is None:
        raise ConfigError("force=True has no effect without out=, the folder to save to.")
    listed = Registry.find(registry)
    catalog = Catalog([*listed.plugin_files, *as_paths(plugins)])
    reading = {key: options.pop(key) for key in list(options) if _is_for_reading(key, catalog)}
    reading |= {"nodes": nodes, "hyperedges": hyperedges}
    order = label, ignore, positions, model, out, force, registry, plugins, device, debug
    return fit_files(structure, reading, Level(options, "sheafdgl.fit"), Progress(), *order)


def fit_files(
    structure: Structure,
    reading: dict[str, Any],
    settings: Level,
    progress: Progress,
    label: str,
    ignore: Sequence[str],
    positions: bool,
    model: str,
    out: str | PathLike[str] | None,
    force: bool,
    registry: str | PathLike[str] | None,
    plugins: Paths,
    device: str,
    debug: bool,
) -> TrainedModel:
    """`fit`, with the options of reading and the settings apart. It checks before it reads."""
    listed = Registry.find(registry)
    catalog = Catalog([*listed.plugin_files, *as_paths(plugins)])
    request, chosen = Request.of(listed.model(model), settings, catalog), choose_device(device)
    if out is not None:
        check_target(Path(out), force)
    problem = read_problem(structure, reading, catalog, label, ignore, positions)
    progress.note(str(problem))
    trained = learn(problem, request, chosen, progress, debug)
    if out is not None:
        trained.save(out, force)
    return trained


def _is_for_reading(key: str, catalog: Catalog) -> bool:
    if key.partition(".")[0] in Config.model_fields:
        return False
    return key in inspect.signature(io.read).parameters or any(
        key in catalog.get("reader", name).options for name in catalog.names("reader")
    )
