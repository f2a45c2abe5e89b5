"""`sheafdgl.run`: what the command line does, from Python."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from sheafdgl.data.dataset import Dataset
from sheafdgl.data.loading import Folder
from sheafdgl.errors import ConfigError
from sheafdgl.plugin_system.catalog import Paths
from sheafdgl.runner.planning import plan
from sheafdgl.runner.results import Result
from sheafdgl.runner.runner import Runner
from sheafdgl.runner.study import Study
from sheafdgl.runner.workspace import Workspace


def run(
    name: str,
    *,
    registry: str | PathLike[str] | None = None,
    plugins: Paths = (),
    data_dir: Folder = None,
    out: Folder = None,
    force: bool = False,
    save_models: bool = False,
    device: str = "auto",
    debug: bool = False,
    **settings: Any,
) -> Result:
    """Run one experiment, or a model on a dataset, in this process.

    A run whose loss becomes NaN is marked failed, and any other exception is raised.

    Args:
        name: An experiment or a model in the registry.
        registry: The registry's file. By default `./registry.toml`, else the bundled one.
        plugins: Python files of plugins.
        data_dir: Where to look for datasets before downloading.
        out: A folder for the result, in which finished runs are stored and reused.
        force: Do finished runs again.
        save_models: Keep the best model of each run under `out`.
        device: "auto", "cpu" or "cuda:K".
        debug: Name the first module whose output is not finite, and raise.
        **settings: These override the registry's. `dataset` may be a name or a `Dataset`.

    Example:
        >>> import sheafdgl as sd
        >>> result = sd.run("sheaf-hypergnn", dataset="karate", runs=2, epochs=5)
        >>> result.label, len(result.finished)
        ('sheaf-hypergnn [dataset=karate, epochs=5, runs=2]', 2)
    """
    if save_models and out is None:
        raise ConfigError("save_models needs a folder to save them in. Give out= too.")
    folder = None if out is None else Path(out)
    workspace = Workspace(registry, plugins, data_dir, folder, device, force, debug)
    experiment = workspace.listed.model(name)
    data = settings.get("dataset") if isinstance(settings.get("dataset"), Dataset) else None
    if data is not None:
        settings["dataset"], experiment = None, replace(experiment, published=None)
    (planned,) = plan([experiment.with_settings(settings, "sheafdgl.run")], workspace.code.catalog)
    if data is not None:
        changes = {**planned.changes, "dataset": f"data-{data.checksum()[:8]}"}
        planned = replace(planned, changes=changes)
        workspace.runner = replace(workspace.runner, data=data)
    return Study(workspace, [planned], save_models).run(Runner.run)[0]
