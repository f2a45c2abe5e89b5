"""A model by its name in the registry."""

from os import PathLike
from typing import Any

from sheafdgl.errors import ConfigError
from sheafdgl.hypergraph import checks
from sheafdgl.model import SheafModel
from sheafdgl.nn.memberships import Memberships, Names
from sheafdgl.plugin_system.catalog import Catalog, Paths, as_paths
from sheafdgl.registry.config import Config
from sheafdgl.registry.registry import Registry
from sheafdgl.registry.resolve import resolve
from sheafdgl.settings import ModelSettings


def build_model(
    name: str,
    in_features: int,
    classes: int,
    *,
    hyperedge_in_features: int = 0,
    roles: Names | None = None,
    hyperedge_types: Names | None = None,
    incidence_in_features: int = 0,
    registry: str | PathLike[str] | None = None,
    plugins: Paths = (),
    **settings: Any,
) -> SheafModel:
    """A new model, from the name of a model or of an experiment. `settings` override its own."""
    for key in settings:
        if key.split(".")[0] in Config.model_fields.keys() - ModelSettings.model_fields.keys():
            raise ConfigError(f"{key} is not a model's setting. It belongs to `sheafdgl.run`.")
    listed = Registry.find(registry)
    catalog = Catalog([*listed.plugin_files, *as_paths(plugins)])
    config = resolve(listed.model(name).with_settings(settings, "build_model"), catalog)
    if not checks.count(classes, "classes"):
        raise ConfigError("A model needs at least one class.")
    return SheafModel(
        config.model_settings(),
        catalog,
        checks.count(in_features, "in_features"),
        int(classes),
        checks.count(hyperedge_in_features, "hyperedge_in_features"),
        Memberships.given(roles, hyperedge_types, incidence_in_features),
    )
