"""Building a model by its name in the registry."""

from functools import partial
from os import PathLike
from typing import Any

from sheafdgl.data.dataset import Dataset
from sheafdgl.data.splits import Split
from sheafdgl.errors import ConfigError
from sheafdgl.hypergraph import checks
from sheafdgl.model import SheafModel
from sheafdgl.nn.memberships import Memberships, Names
from sheafdgl.plugin_system.catalog import Paths
from sheafdgl.registry.config import Config
from sheafdgl.registry.registry import Registry
from sheafdgl.registry.resolve import resolve
from sheafdgl.settings import Choice, ModelSettings
from sheafdgl.spectra.features import default_features
from sheafdgl.tasks.choosing import choose_task


def build_model(
    name: str,
    in_features: int | None = None,
    classes: int | None = None,
    *,
    data: Dataset | None = None,
    hyperedge_in_features: int | None = None,
    roles: Names | None = None,
    hyperedge_types: Names | None = None,
    node_types: Names | None = None,
    incidence_in_features: int | None = None,
    registry: str | PathLike[str] | None = None,
    plugins: Paths = (),
    **settings: Any,
) -> SheafModel:
    """Build a new, untrained model, which is called as `model(graph, features)`.

    Args:
        name: A model of the registry, or an experiment whose model is wanted.
        in_features: The number of features that a node has.
        classes: The number of logits for each node.
        data: A dataset, from which the model takes its task, and the sizes, roles and types that
            are not given. If it has no features, the model makes structural ones from None.
        hyperedge_in_features: The number of features that a hyperedge has.
        roles: The names of the roles that the maps are to tell apart, as `graph.role_names`.
            () hides them. With None, a hypergraph that has roles is refused.
        hyperedge_types: Likewise, the names of the types, as `graph.type_names`.
        node_types: Likewise, as `graph.node_type_names`.
        incidence_in_features: Likewise, the number of features that an incidence has.
        registry: A registry file. By default `./registry.toml`, or else the bundled one.
        plugins: Python files of plugins, beside the registry's own.
        **settings: Model settings, such as `stalk` or `maps`. They win over the registry's.

    Example:
        >>> import sheafdgl as sd, torch
        >>> model = sd.build_model("sheaf-hypergnn", 5, 3, stalk=2, maps="general")
        >>> graph = sd.Hypergraph.from_hyperedges([[0, 1, 2], [2, 3]])
        >>> model(graph, torch.randn(4, 5)).shape
        torch.Size([4, 3])
        >>> data = sd.Dataset(graph, None, [0.5, 7.0], level="hyperedge", objective="regression")
        >>> sd.build_model("sheaf-hypergnn", data=data)(graph, None).shape
        torch.Size([2, 1])
    """
    for key in settings:
        if key.split(".")[0] in Config.model_fields.keys() - ModelSettings.model_fields.keys():
            raise ConfigError(f"{key} is not a model's setting. It belongs to `sheafdgl.run`.")
    listed = Registry.find(registry)
    catalog = listed.catalog(plugins)
    config = resolve(listed.model(name).with_settings(settings, "build_model"), catalog)
    chosen, make_features = config.model_settings(), None
    if data is not None:
        if not isinstance(data, Dataset):
            raise ConfigError(f"`data=` must be a sheafdgl.Dataset, not {type(data).__name__}.")
        task, graph = choose_task(config, catalog, data), data.graph
        chosen = chosen.model_copy(update={"task": chosen.task or Choice(name=data.task)})
        if in_features is None and data.features is None:
            has_positions = task.uses_labels and graph.num_graphs == 1
            positions = config.position_features if has_positions else 0
            make_features = partial(default_features, positions=positions)
            in_features = make_features(graph).shape[1]
        if roles is None and graph.role_names:
            roles = graph.role_names
            if task.uses_labels:  # it hides roles that give labels away
                known = data.labelled.nonzero().flatten()
                roles = task.graph(data, Split(known, known[:0], known[:0])).role_names or ()
        in_features = _first(in_features, data.num_features)
        classes = _first(classes, task.outputs(data))
        hyperedge_in_features = _first(hyperedge_in_features, data.num_hyperedge_features)
        hyperedge_types = _first(hyperedge_types, graph.type_names)
        node_types = _first(node_types, graph.node_type_names)
        width = Memberships.of(graph).incidence_in_features
        incidence_in_features = _first(incidence_in_features, width or None)
    if in_features is None or classes is None:
        raise ConfigError("build_model needs `in_features=` and `classes=`, or else `data=`.")
    if not checks.count(classes, "classes"):
        raise ConfigError("A model needs at least one class.")
    model = SheafModel(
        chosen,
        catalog,
        checks.count(in_features, "in_features"),
        int(classes),
        checks.count(hyperedge_in_features or 0, "hyperedge_in_features"),
        Memberships.given(roles, hyperedge_types, incidence_in_features, node_types),
        default_features=make_features,
    )
    if data is not None and in_features == data.num_features:
        model.type_widths = data.type_widths
    return model


def _first(given: Any, found: Any) -> Any:
    return found if given is None else given
