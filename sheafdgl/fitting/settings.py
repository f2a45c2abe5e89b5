"""The settings of a fit: the registry's, with defaults that need no tuning slipped in."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.resources import files

from sheafdgl.errors import ConfigError
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.recipe import TrainingSettings
from sheafdgl.registry.config import Config
from sheafdgl.registry.experiment import Experiment, Level
from sheafdgl.registry.registry import bundled
from sheafdgl.registry.resolve import resolve

BASELINE = "mlp"

_DEFAULTS = tomllib.loads(files(__package__).joinpath("defaults.toml").read_text())
_ORIGIN = "fit's defaults"
_UNUSED = {
    "runs": "fit trains one model. For another, change seed",
    "dataset": "fit reads the files that you name",
    "record_energy": "fit records no energies. Use sheafdgl.layer_energies on the trained network",
}


@dataclass(frozen=True)
class Request:
    """A model's name and the user's settings, which are checked before any file is read."""

    experiment: Experiment
    catalog: Catalog

    @classmethod
    def of(cls, model: Experiment, settings: Level, catalog: Catalog) -> "Request":
        for key, _ in settings.items():
            if key in _UNUSED:
                raise ConfigError(f"{settings.origin}: {key} does not apply, since {_UNUSED[key]}.")
        experiment = model.with_settings(settings.settings, settings.origin)
        request = cls(experiment.with_settings(dict.fromkeys(_UNUSED), _ORIGIN), catalog)
        request.config(())
        return request

    def config(self, traits: Iterable[str]) -> Config:
        """`traits` names the tables of `defaults.toml` that apply to the data."""
        ours = [Level(_DEFAULTS[name], _ORIGIN) for name in ("always", *traits)]
        first, *users = self.experiment.defaults
        experiment = replace(self.experiment, defaults=(first, *ours, *users))
        config = resolve(experiment, self.catalog)
        written = _backbone_options(experiment, config.model)
        options = _DEFAULTS["backbones"].get(config.backbone.name, {})
        unset = {name: value for name, value in options.items() if name not in written}
        return config.model_copy(update={"backbone": config.backbone.model_copy(update=unset)})

    def baseline(self, config: Config) -> Config:
        """A model that ignores the hypergraph, trained as `config` is."""
        shared = config.model_dump(
            include={*TrainingSettings.model_fields, "dropout", "input_dropout", "seed"}
        )
        return resolve(bundled().model(BASELINE).with_settings(shared, _ORIGIN), self.catalog)


def _backbone_options(experiment: Experiment, model: str | None) -> set[str]:
    """The options of the backbone that some level sets."""
    levels = [*experiment.defaults, *experiment.levels, *experiment.overrides]
    levels += [experiment.models[model]] if model else []
    values = (value for level in levels for key, value in level.items() if key == "backbone")
    return {name for value in values if isinstance(value, Mapping) for name in value}
