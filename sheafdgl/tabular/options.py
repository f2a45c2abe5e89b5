"""What a fit was asked for, and the registry's settings with defaults that need no tuning."""

import math
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from importlib.resources import files
from typing import Any

import torch

from sheafdgl.errors import ConfigError, warn
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.recipe import TrainingSettings
from sheafdgl.registry.config import ARCHITECTURE, Config
from sheafdgl.registry.experiment import Experiment, Level
from sheafdgl.registry.registry import Registry, bundled
from sheafdgl.registry.resolve import resolve
from sheafdgl.settings import Choice
from sheafdgl.tasks.task import Task
from sheafdgl.training.floors import ExtraTrees, Linear, Trees

DEFAULTS = tomllib.loads(files(__package__).joinpath("defaults.toml").read_text())
FLOORS: dict[str, Any] = {
    "logistic": Linear,
    "linear": Linear,
    "boosted-trees": Trees,
    "extra-trees": ExtraTrees,
}
BUDGET = 60.0  # seconds

_ORIGIN = "fit's defaults"
_UNUSED = {
    "runs": "fit trains one model. For another, change seed",
    "dataset": "fit reads the files that you name",
    "masked_labels": "fit shows a network the labels through known_labels",
    "inductive": "fit chooses what its held-out rows may see",
    "perturb": "fit trains a model for use. Study damage with run",
    "record_energy": "fit records no energies. Use sheafdgl.layer_energies on the trained network",
}


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The arguments of `fit`, which describes them. They are checked before any file is read."""

    label: str | None
    groups: Sequence[str] | Mapping[str, str | Sequence[str]]
    hypergraph: str | None
    ignore: Sequence[str]
    positions: bool
    task: str | None
    metric: str | None
    time: str | None
    label_delay: str | float | timedelta | None
    split: str | None
    model: str | None
    budget: float | None
    settings: Level
    registry: Registry
    catalog: Catalog
    device: torch.device
    debug: bool

    def __post_init__(self) -> None:
        for name in ("label", "hypergraph", "time"):
            if (column := getattr(self, name)) is not None:  # a DataFrame's may be called 0
                object.__setattr__(self, name, str(column))
        for key, value in self.settings.items():
            reason = _UNUSED.get(key)
            if self.model in FLOORS and key not in ("seed", "split", "task"):
                reason = f"{self.model} is no network"
            if reason:
                raise ConfigError(f"{self.settings.origin}: {key} does not apply, since {reason}.")
            if key == "split" and isinstance(value, Mapping) and "by" in value:
                raise ConfigError("fit takes no split.by. Name the rows' times with `time=`.")
        if not (self.budget is None or (isinstance(self.budget, int | float) and self.budget > 0)):
            raise ConfigError(f"The budget must be a number of seconds above 0: {self.budget!r}.")
        if self.label_delay is not None and not self.time:
            raise ConfigError("`label_delay=` needs `time=`, the column of the rows' times.")
        if self.label is None and not self.suggests:
            raise ConfigError("Name the column to predict with `label=`.")

    @property
    def is_search(self) -> bool:
        """Whether several models are tried. A setting that shapes a network asks for that one."""
        return self.model is None and not any(k in ARCHITECTURE for k, _ in self.settings.items())

    @property
    def suggests(self) -> bool:
        """Whether the model is to suggest members, and not to predict a label."""
        task = self.asked_task
        return bool(task and (task.scores_sets or task.completes_facts))

    @property
    def seconds(self) -> float:
        return self.budget or (BUDGET if self.is_search else math.inf)

    @cached_property
    def experiment(self) -> Experiment:
        """That of the named network, or else of the sheaf among the candidates."""
        name = None if self.model in FLOORS else self.model
        usual = DEFAULTS["networks"].get(
            Level({"task": self.task}, "").name("task") or self.settings.name("task")
        )
        experiment = self.registry.model(name or usual or DEFAULTS["networks"]["sheaf"])
        experiment = experiment.with_settings({"task": self.task} if self.task else {}, "task")
        experiment = experiment.with_settings(self.settings.settings, self.settings.origin)
        experiment = experiment.with_settings(dict.fromkeys(_UNUSED), _ORIGIN)
        choice = self._resolve(experiment, [DEFAULTS["always"]]).task
        if not (choice and (obstacle := _obstacle(self._task(choice), self.catalog))):
            return experiment
        fault = f"fit cannot do the task {choice.name!r}, which {obstacle}"
        if self.task or self.settings.name("task"):
            raise ConfigError(f"{fault}. Use run.")
        warn(f"{experiment.name}: {fault}, so the label decides the task.")
        return experiment.with_settings({"task": None}, _ORIGIN)

    @cached_property
    def asked_task(self) -> Task | None:
        """The task that the user or the experiment names. Without one, the label decides."""
        choice = self.config().task
        return self._task(choice) if choice else None

    def _task(self, choice: Choice) -> Task:
        return self.catalog.get("task", choice.name).create(choice.options)

    def config(self, *defaults: Mapping[str, Any], **fixed: Any) -> Config:
        """The settings of the main network, with more defaults and with some that are fixed."""
        experiment = self.experiment.with_settings(fixed, _ORIGIN)
        return self._resolve(experiment, [DEFAULTS["always"], *defaults])

    def counterpart(self, name: str, config: Config | None, **fixed: Any) -> Config:
        """The settings of another bundled model, which is trained as `config` is."""
        keys = {*TrainingSettings.model_fields, "dropout", "input_dropout", "seed", "task"}
        shared = fixed | (config.model_dump(include=keys - {"known_labels"}) if config else {})
        return self._resolve(bundled().model(name).with_settings(shared, _ORIGIN), [])

    def _resolve(self, experiment: Experiment, defaults: Sequence[Mapping[str, Any]]) -> Config:
        """Resolve the settings, with our defaults just above the bundled registry's."""
        first, *users = experiment.defaults
        ours = (Level(table, _ORIGIN) for table in defaults)
        config = resolve(replace(experiment, defaults=(first, *ours, *users)), self.catalog)
        levels = [*experiment.defaults, *experiment.levels, *experiment.overrides]
        if config.model:
            levels.append(experiment.models[config.model])
        for kind in ("backbone", "task"):  # our options for a plugin, where no level sets them
            if choice := getattr(config, kind):
                values = (value for level in levels for key, value in level.items() if key == kind)
                written = {name for x in values if isinstance(x, Mapping) for name in x}
                options = DEFAULTS.get(kind, {}).get(choice.name, {})
                unset = {name: value for name, value in options.items() if name not in written}
                config = config.model_copy(update={kind: choice.model_copy(update=unset)})
        return config


def _obstacle(task: Task, catalog: Catalog) -> str | None:
    """Why `fit` cannot do a task, if so. A saved model has only the user's tables as its inputs."""
    if task.scores_sets or task.completes_facts:
        return None
    usual = catalog.get("task", f"{task.level}-classification").create({})
    for method in ("batches", "graph", "features"):
        if getattr(type(task), method) not in (getattr(Task, method), getattr(type(usual), method)):
            return f"has its own `{method}`"
    return None if task.uses_labels else "reads no labels"
