"""From an experiment's levels of settings to one checked `Config`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from sheafdgl import limits
from sheafdgl.errors import ConfigError, suggest, warn
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.plugin_system.plugin import Plugin
from sheafdgl.registry.config import Config, Shares
from sheafdgl.registry.experiment import Experiment, Level, Published
from sheafdgl.settings import Strict
from sheafdgl.training.settings import Sampling

PLUGIN_KEYS = ("backbone", "laplacian", "maps", "hyperedge_features", "dataset")
NEED_HYPERGRAPH = ("self_loops", "incidence_dropout")
_TABLES: dict[str, type[Strict]] = {"split": Shares, "sampling": Sampling}
_KEEP_THE_EXPERIMENT = {"runs", "seed", "record_energy"}  # these only measure it differently


@dataclass
class _Setting:
    """One key's value so far, and the options or inner keys under it."""

    value: Any
    level: Level
    rank: int  # of the level that set `value`
    touched: int  # of the last level that set `value` or an option
    options: dict[str, tuple[Any, Level]] = field(default_factory=dict)


def resolve(experiment: Experiment, catalog: Catalog) -> Config:
    """Merge the levels, drop what the chosen plugins leave unused, and check all that remains."""
    settings = _merge(experiment)
    _drop_unused(settings, catalog)
    values: dict[str, Any] = {}
    for key, setting in settings.items():
        if key in PLUGIN_KEYS:
            values[key] = _choice(key, setting, catalog)
        elif key in _TABLES:
            values[key] = _table(key, setting)
        else:
            values[key] = setting.value
    try:
        config = Config.parse(values, experiment.name)
    except ConfigError:
        for key in settings:  # find the level at fault, to name it
            _check_alone(key, values[key], settings[key].level)
        raise
    if "stalk" in settings:
        limits.STALK.check(config.stalk, settings["stalk"].level.origin)
    limits.RUNS.check(config.runs, experiment.name)
    if not config.batch_size and config.sampling != Sampling():
        warn(f"{experiment.name}: sampling has no effect without a batch_size.")
    return config


def published_figure(experiment: Experiment, config: Config, catalog: Catalog) -> Published | None:
    """The published figure, unless overrides have made this another experiment."""
    if experiment.published is None or not experiment.overrides:
        return experiment.published
    try:
        listed = resolve(replace(experiment, overrides=()), catalog)
    except ConfigError:
        return None
    before, after = (c.model_dump(exclude=_KEEP_THE_EXPERIMENT) for c in (listed, config))
    return experiment.published if before == after else None


def _merge(experiment: Experiment) -> dict[str, _Setting]:
    later = (*experiment.levels, *experiment.overrides)
    model, model_rank = _model(experiment, later)
    settings: dict[str, _Setting] = {}
    for rank, level in enumerate((*experiment.defaults, model)):
        for key, value in level.items():
            _put(settings, key, value, level, rank)
    if "backbone" in model.settings:  # it counts as named where its model is
        settings["backbone"].rank = max(rank, model_rank)

    def chosen(by: Level, key: str) -> Any:
        names = (_name(level, key) for level in (by, *reversed(experiment.defaults)))
        return next(filter(None, names), None)

    for count, level in enumerate(later, 1):
        written_for = _model(experiment, later[:count])[0]
        for key, value in level.items():
            if written_for.settings and chosen(written_for, key) != chosen(model, key):
                # A later level swaps the model, and with it this plugin.
                if _name(level, key) is None and key in PLUGIN_KEYS:
                    continue
                if key in PLUGIN_KEYS and _name(model, key) not in (None, _name(level, key)):
                    warn(
                        f"{experiment.name}: {key} = {_name(level, key)!r} from {level.origin} "
                        f"wins over the model's {_name(model, key)!r}. Set {key} too, to change it."
                    )
            _put(settings, key, value, level, rank + count)
    return settings


def _put(settings: dict[str, _Setting], key: str, value: Any, level: Level, rank: int) -> None:
    if key not in Config.model_fields:
        raise ConfigError(
            f"{level.origin}: the setting {key!r} is unknown. {suggest(key, Config.model_fields)}"
        )
    if value is None:
        settings.pop(key, None)
    elif isinstance(value, Mapping) and key in (*PLUGIN_KEYS, *_TABLES):
        if "name" in value or key not in settings:
            settings[key] = _Setting(value.get("name"), level, rank, rank)
        settings[key].touched = rank
        settings[key].options |= {name: (v, level) for name, v in value.items() if name != "name"}
        if key in _TABLES:  # a table is checked whole, so its last level takes the blame
            settings[key].level = level
    else:
        settings[key] = _Setting(value, level, rank, rank)


def _model(experiment: Experiment, later: tuple[Level, ...]) -> tuple[Level, int]:
    """The settings of the model that these levels name, and the rank at which they name it."""
    ranked = [*enumerate(experiment.defaults), *enumerate(later, len(experiment.defaults) + 1)]
    for rank, level in reversed(ranked):
        if (name := level.settings.get("model")) is not None:
            if not isinstance(name, str) or name not in experiment.models:
                raise ConfigError(
                    f"{level.origin}: the model {name!r} is unknown. "
                    + suggest(name, experiment.models)
                )
            return experiment.models[name], rank
    return Level({}, "no model"), 0


def _name(level: Level, key: str) -> Any:
    value = level.settings.get(key)
    return value.get("name") if isinstance(value, Mapping) else value


def _drop_unused(settings: dict[str, _Setting], catalog: Catalog) -> None:
    """Inherited settings that a plugin makes moot go quietly, and ones set with it do not."""

    def plugin(key: str) -> Plugin:
        if key not in settings:
            raise ConfigError(f"No {key} is chosen. {suggest('', catalog.names(key))}")
        return _plugin(key, settings[key], catalog)

    def deliberate(key: str, cause: str) -> bool:
        if key not in settings:
            return False
        setting, named = settings[key], settings[cause]
        levels = [setting.level, *(level for _, level in setting.options.values())]
        return setting.touched >= named.rank or any(level is named.level for level in levels)

    def drop(keys: tuple[str, ...], cause: str, reason: str) -> None:
        for key in keys:
            is_default = key in settings and settings[key].value == Config.model_fields[key].default
            if deliberate(key, cause) and not (is_default and not settings[key].options):
                warn(f"{settings[key].level.origin}: {key} has no effect, since {reason}.")
            settings.pop(key, None)

    backbone = plugin("backbone")
    if "make_laplacian" in backbone.needs:
        plugin("laplacian")
    else:
        if deliberate("laplacian", "backbone"):
            level = [
                settings["laplacian"].level,
                *(at for _, at in settings["laplacian"].options.values()),
            ][-1]
            raise ConfigError(
                f"{level.origin}: the backbone {backbone.name!r} takes no Laplacian. Remove the "
                "setting `laplacian`, or choose another backbone."
            )
        settings.pop("laplacian", None)
        if not deliberate("normalization", "backbone"):
            settings.pop("normalization", None)

    if not getattr(backbone.load(), "uses_hypergraph", True):
        drop(NEED_HYPERGRAPH, "backbone", f"the backbone {backbone.name!r} ignores the hypergraph")
    if not getattr(backbone.load(), "uses_sheaf", True):
        if "maps" in settings and not getattr(plugin("maps").load(), "uses_features", True):
            del settings["maps"]  # a fixed sheaf and no sheaf are the same to such a backbone
        unused = ("maps", "hyperedge_features", "normalization", "sheaf_per_layer", "fused")
        drop(unused, "backbone", f"the backbone {backbone.name!r} uses no sheaf")
    elif not getattr(plugin("maps").load(), "uses_features", True):
        reason = f"the maps {plugin('maps').name!r} use no features"
        drop(("hyperedge_features", "sheaf_per_layer"), "maps", reason)
    else:
        plugin("hyperedge_features")


@contextmanager
def _blame(level: Level) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{level.origin}: {error}") from None


def _plugin(key: str, setting: _Setting, catalog: Catalog) -> Plugin:
    with _blame(setting.level):
        if not isinstance(setting.value, str):
            raise ConfigError(f"{key} needs a plugin's name. {suggest('', catalog.names(key))}")
        plugin = catalog.get(key, setting.value)
    _ = plugin.needs  # a constructor that cannot be filled fails here, before any training
    return plugin


def _choice(key: str, setting: _Setting, catalog: Catalog) -> dict[str, Any]:
    plugin, options = _plugin(key, setting, catalog), {}
    for name, (value, level) in setting.options.items():
        with _blame(level):
            options[name] = plugin.validate_option(name, value)
        if isinstance(options[name], Path):
            options[name] = level.folder / options[name].expanduser()
    with _blame(setting.level):
        return {"name": plugin.name, **plugin.validate(options)}


def _table(key: str, setting: _Setting) -> Any:
    known = _TABLES[key].model_fields
    if setting.value is not None:
        raise ConfigError(f"{setting.level.origin}: {key} must be a table of {', '.join(known)}.")
    for name, (_, level) in setting.options.items():
        if name not in known:
            raise ConfigError(f"{level.origin}: {key}.{name} is unknown. {suggest(name, known)}")
    return {name: value for name, (value, _) in setting.options.items()}


def _check_alone(key: str, value: Any, level: Level) -> None:
    try:
        Config.parse({"backbone": {"name": ""}, key: value}, level.origin)
    except ConfigError as error:
        words = [w for w in get_args(Config.model_fields[key].annotation) if isinstance(w, str)]
        hint = suggest(value, words)
        raise ConfigError(f"{error} {hint}" if hint.startswith("Did") else str(error)) from None
