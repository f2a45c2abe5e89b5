"""`sheafdgl.run`: what the command line does, from Python."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from torch import nn

from sheafdgl.data.dataset import Dataset
from sheafdgl.data.loading import Folder
from sheafdgl.errors import ConfigError
from sheafdgl.plugin_system.catalog import Paths
from sheafdgl.registry import grids
from sheafdgl.registry.config import ARCHITECTURE
from sheafdgl.registry.experiment import Experiment, Level
from sheafdgl.runner.planning import make_plan
from sheafdgl.runner.study import Study
from sheafdgl.runner.workspace import Workspace
from sheafdgl.training.building import MakeModule


def run(
    name: str | MakeModule,
    *,
    registry: str | PathLike[str] | None = None,
    plugins: Paths = (),
    data_dir: Folder = None,
    out: Folder = None,
    force: bool = False,
    save_models: bool = False,
    device: str = "auto",
    debug: bool = False,
    grid: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Any:
    """Run an experiment, or a model on a dataset, in this process.

    It returns a `Result`, or a list of them for a grid or a glob that matches several experiments.
    A run whose loss becomes NaN is marked failed, and any other exception is raised.

    Args:
        name: An experiment or a model in the registry. Or a function that takes the `Dataset` and
            makes any `nn.Module` that is called as (graph, features); such runs are never reused,
            and their result never replaces another: a second `build` is stored as `build-2`.
        registry: The registry's file. By default `./registry.toml`, else the bundled one.
        plugins: Python files of plugins.
        data_dir: Where to look for datasets before downloading.
        out: A folder for the result, in which finished runs are stored and reused.
        force: Do finished runs again.
        save_models: Keep the best model of each run under `out`.
        device: "auto", "cpu" or "cuda:K".
        debug: Name the first module whose output is not finite, and raise.
        grid: A list of values for each of some settings. Every combination is run.
        **settings: These override the registry's. `dataset` may be a name or a `Dataset`.

    Example:
        >>> import sheafdgl as sd
        >>> result = sd.run("sheaf-hypergnn", dataset="karate", runs=2, epochs=5)
        >>> result.label, len(result.finished)
        ('sheaf-hypergnn [dataset=karate, epochs=5, runs=2]', 2)
    """
    if save_models and out is None:
        raise ConfigError("save_models needs a folder to save them in. Give `out=` too.")
    folder = None if out is None else Path(out)
    workspace = Workspace(registry, plugins, data_dir, folder, device, force, debug)
    runner, data = workspace.runner, settings.get("dataset")
    runner.keep_going = False
    if isinstance(name, str):
        listed = workspace.listed
        experiments = [listed.model(name)] if name in listed.models else listed.select([name])
    else:
        _check_own_module(name, {**settings, **(grid or {}), "save_models": save_models})
        runner.make_module, title = name, getattr(name, "__name__", "module").strip("<>")
        experiments = [Experiment(title, workspace.listed.defaults, {})]
    if isinstance(data, Dataset):
        runner.data, settings["dataset"] = data, None
        task = Level({"task": data.task}, "The dataset")
        experiments = [
            replace(e, defaults=(task, *e.defaults), published=None) for e in experiments
        ]
    experiments = [each.with_settings(settings, "sheafdgl.run") for each in experiments]
    if grid:
        lists = {key: v if isinstance(v, str | dict) else _listed(v) for key, v in grid.items()}
        axes = grids.read_axes(lists, "grid")
        if both := axes.keys() - grids.free_axes(axes, grids.fixed_keys(settings)):
            raise ConfigError(f"{min(both)} is both set and in `grid=`. Give it once.")
        experiments = [cell for experiment in experiments for cell in _cells(experiment, axes)]
    plans = [make_plan(experiment, workspace.code) for experiment in experiments]
    for result in (results := [plan.result for plan in plans]):
        if isinstance(data, Dataset):
            result.changes["dataset"] = data.name or f"data-{data.checksum()[:8]}"
        if runner.make_module:
            result.config = {k: v for k, v in result.config.items() if k not in ARCHITECTURE}
    Study(workspace, plans, save_models).run()
    return results if grid or len(results) > 1 else results[0]


def _listed(values: Any) -> Any:
    """Return a tuple, range or array as a list of Python's own values."""
    if hasattr(values, "tolist"):
        return values.tolist()
    return list(values) if isinstance(values, tuple | range) else values


def _cells(experiment: Experiment, axes: Mapping[str, list[Any]]) -> Iterator[Experiment]:
    for point in grids.points(axes, "grid"):
        name = experiment.name + ("," if experiment.point else "/") + ",".join(grids.labels(point))
        labels = {**experiment.point, **{key: grids.label(point[key]) for key in point}}
        cell = experiment.with_level(Level(point, "grid"))
        yield replace(cell, name=name, point=labels, published=None)


def _check_own_module(make: Any, asked: dict[str, Any]) -> None:
    if isinstance(make, nn.Module) or not callable(make):
        raise ConfigError(
            "Each run needs a new model. Give a model's name, or a function that makes a module "
            "from the dataset, as in sheafdgl.run(lambda data: MyModule(data.num_features), …)."
        )
    ours = {*ARCHITECTURE, "group_lasso", "screen_features", "known_labels", "masked_labels"}
    ours |= {"record_energy", "save_models"}
    for key, value in asked.items():
        if key.split(".")[0] in ours and value is not False:
            raise ConfigError(f"{key} is for sheafdgl's models, and not for a module of your own.")
