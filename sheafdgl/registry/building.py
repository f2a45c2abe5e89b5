"""A model by its name in the registry."""

from os import PathLike
from typing import Any

from sheafdgl.errors import ConfigError
from sheafdgl.hypergraph import checks
from sheafdgl.model import SheafModel
from sheafdgl.nn.memberships import Memberships, Names
from sheafdgl.plugin_system.catalog import Paths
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
    """A new, untrained model, called as `model(graph, features)`.

    Args:
        name: A model of the registry, or an experiment whose model is wanted.
        in_features: The number of features that a node has.
        classes: The number of logits for each node.
        hyperedge_in_features: The number of features that a hyperedge has.
        roles: The names of the roles that the maps are to tell apart, as `graph.role_names`.
        hyperedge_types: The names of the types that they are to tell apart, as `graph.type_names`.
        incidence_in_features: The number of features that an incidence has.
        registry: A registry file. By default `./registry.toml`, or else the bundled one.
        plugins: Python files of plugins, beside the registry's own.
        **settings: Model settings, such as `stalk` or `maps`. They win over the registry's.

    Example:
        >>> import sheafdgl as sd, torch
        >>> model = sd.build_model("sheaf-hypergnn", 5, 3, stalk=2, maps="general")
        >>> graph = sd.Hypergraph.from_hyperedges([[0, 1, 2], [2, 3]])
        >>> model(graph, torch.randn(4, 5)).shape
        torch.Size([4, 3])
    """
    for key in settings:
        if key.split(".")[0] in Config.model_fields.keys() - ModelSettings.model_fields.keys():
            raise ConfigError(f"{key} is not a model's setting. It belongs to `sheafdgl.run`.")
    listed = Registry.find(registry)
    catalog = listed.catalog(plugins)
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
