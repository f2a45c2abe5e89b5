"""`sheafdgl.run`: what the command line does, from Python."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from sheafdgl.data.dataset import Dataset
from sheafdgl.data.loading import Folder
from sheafdgl.errors import ConfigError
from sheafdgl.plugin_system.catalog import Paths, as_paths
from sheafdgl.registry.registry import Registry
from sheafdgl.runner.planning import plan
from sheafdgl.runner.provenance import Code
from sheafdgl.runner.results import Result
from sheafdgl.runner.runner import Runner
from sheafdgl.runner.store import Store, check_writable
from sheafdgl.runner.study import Study
from sheafdgl.runner.workers import Here
from sheafdgl.training.devices import choose_device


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
    """Run one experiment, or a model on `dataset=`, which may be a name or a `Dataset`.

    `settings` override the registry's. Only if `out` names a folder is the result written, and
    are finished runs stored there and reused; `force` does them again.
    """
    if save_models and out is None:
        raise ConfigError("save_models needs a folder to save them in. Give out= too.")
    listed = Registry.find(registry)
    code = Code([*listed.plugin_files, *as_paths(plugins)])
    experiment = listed.model(name)
    data = settings.get("dataset") if isinstance(settings.get("dataset"), Dataset) else None
    if data is not None:
        settings["dataset"], experiment = None, replace(experiment, published=None)
    (planned,) = plan([experiment.with_settings(settings, "sheafdgl.run")], code.catalog)
    if data is not None:
        changes = {**planned.changes, "dataset": f"data-{data.checksum()[:8]}"}
        planned = replace(planned, changes=changes)

    runner = Runner(code.catalog, choose_device(device), data_dir, data, debug)
    study = Study(code, runner, None if out is None else Store(Path(out)), force, save_models)
    if study.store:
        check_writable(study.store.out)
    study.add([planned])
    for _ in study.run(Here(lambda task: runner.run(planned.config, task.k, save_models))):
        pass
    result = study.result(study.entries[0])
    if study.store:
        result.save(study.store.out)
    return result
