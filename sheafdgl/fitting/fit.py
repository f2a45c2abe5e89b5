"""`sheafdgl.fit`: what `sheafdgl fit` does, from Python."""

import inspect
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from sheafdgl import io
from sheafdgl.errors import ConfigError
from sheafdgl.fitting.learning import learn
from sheafdgl.fitting.problem import pose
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

    Every other column that is not in `ignore` is a feature. With none, or with `positions`, the
    model learns from the nodes' positions in the structure. `options` are settings, which override
    those of `model`, and the options of `sheafdgl.io.read`. The model is saved if `out` is given.
    """
    listed = Registry.find(registry)
    catalog = Catalog([*listed.plugin_files, *as_paths(plugins)])
    reading = {key: options.pop(key) for key in list(options) if _is_for_reading(key, catalog)}
    request = Request.of(listed.model(model), Level(options, "sheafdgl.fit"), catalog)
    chosen = choose_device(device)
    if out is not None:
        check_target(Path(out), force)
    elif force:
        raise ConfigError("force=True has no effect without out=, the folder to save to.")
    reading |= {"nodes": nodes, "hyperedges": hyperedges}
    problem = pose(structure, reading, catalog, label, ignore, positions)
    trained = learn(problem, request, chosen, debug=debug)
    if out is not None:
        trained.save(out, force)
    return trained


def _is_for_reading(key: str, catalog: Catalog) -> bool:
    if key.partition(".")[0] in Config.model_fields:
        return False
    return key in inspect.signature(io.read).parameters or any(
        key in catalog.get("reader", name).options for name in catalog.names("reader")
    )
