"""A network as settings and tensors, and back."""

import inspect
import json
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from pydantic import NonNegativeInt, PositiveInt
from pydantic_core import to_jsonable_python
from torch import Tensor, nn

from sheafdgl.errors import ConfigError, PluginError
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.model import SheafModel
from sheafdgl.nn import Dropout, InputLinear, Linear
from sheafdgl.nn.memberships import Memberships
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.saved.folder import MANIFEST, damaged
from sheafdgl.settings import Choice, ModelSettings, Strict
from sheafdgl.training.screening import shut_out

BESIDE = 64  # channels


class WithLabels(nn.Module):
    """A network, plus an MLP beside it that alone sees the last `label_columns` features.

    Through the network's layers, a node's label would come back to it from its neighbours' shares.
    """

    def __init__(self, network: SheafModel, label_columns: int, group_lasso: float = 0) -> None:
        super().__init__()
        self.network, self.label_columns, self.group_lasso = network, label_columns, group_lasso
        self.beside = nn.Sequential(
            InputLinear(network.dims.in_features, BESIDE, network.settings.input_dropout),
            nn.ReLU(),
            Dropout(network.dims.dropout),
            Linear(BESIDE, network.classes),
        )
        self.units = deepcopy(network.units)
        network._compared = own = network.dims.in_features - label_columns
        shut_out(network, torch.arange(network.dims.in_features) >= own)

    def forward(self, graph: Hypergraph, features: Tensor) -> Tensor:
        return self.units(self.network(graph, features) + self.beside(features))

    def penalty(self) -> Tensor | float:
        return self.group_lasso and self.group_lasso * self.network.encoder.group_lasso()


class Architecture(Strict):
    """All that it takes to build a network for its weights."""

    settings: ModelSettings
    in_features: NonNegativeInt
    hyperedge_in_features: NonNegativeInt
    memberships: Memberships = Memberships()
    known_features: NonNegativeInt = 0
    outputs: PositiveInt | None = None  # by default, one for each class name
    label_columns: NonNegativeInt | None = None  # of a `WithLabels`

    @classmethod
    def of(cls, learner: SheafModel | WithLabels, names: int) -> "Architecture":
        """With every option in a form that JSON can hold."""
        network = learner.network if isinstance(learner, WithLabels) else learner
        choices = {
            kind: Choice(name=choice.name, **_storable_options(network, kind, choice))
            for kind, choice in _choices(network.settings).items()
        }
        return cls(
            settings=network.settings.model_copy(update=choices),
            in_features=network.dims.in_features,
            hyperedge_in_features=network.dims.hyperedge_in_features,
            memberships=network.memberships,
            known_features=network.dims.known_features,
            outputs=None if network.classes == names else network.classes,
            label_columns=getattr(learner, "label_columns", None),
        )

    def build(
        self, weights: dict[str, Tensor], names: int, path: Path, catalog: Catalog
    ) -> SheafModel | WithLabels:
        """`path` is the file of the `weights`."""
        settings, folder = self.settings, path.parent
        check_plugins(_choices(settings), folder, catalog)
        prefix = "" if self.label_columns is None else "network."
        encoder = weights.get(f"{prefix}encoder.weight", torch.zeros(0))
        if encoder.shape != (self.in_features, settings.stalk * settings.channels):
            raise damaged(folder / MANIFEST, f"its sizes are not those of {path.name}.")
        sizes = self.in_features, self.outputs or names, self.hyperedge_in_features
        try:
            with torch.random.fork_rng([]):  # the first weights are drawn, only to be replaced
                network = SheafModel(
                    settings, catalog, *sizes, self.memberships, self.known_features
                )
                learner = (
                    network
                    if self.label_columns is None
                    else WithLabels(network, self.label_columns)
                )
        except ConfigError as error:
            raise PluginError(
                f"{folder} was saved with another version of a plugin. {error}"
            ) from None
        try:
            learner.to(encoder.dtype).load_state_dict(weights)
        except RuntimeError as error:
            fault = str(error).splitlines()[1].strip()[:200]
            raise PluginError(
                f"The weights in {folder} do not fit the model that {MANIFEST} describes. Use the "
                f"plugins and settings that it was saved with. {fault}"
            ) from None
        return learner.eval()


def _choices(settings: ModelSettings) -> dict[str, Choice]:
    return {kind: value for kind, value in settings if isinstance(value, Choice)}


def check_plugins(choices: dict[str, Choice], folder: Path, catalog: Catalog) -> None:
    missing = [
        f"the {kind} {choice.name!r}"
        for kind, choice in choices.items()
        if choice.name not in catalog.names(kind)
    ]
    if missing:
        raise PluginError(
            f"{folder} needs {' and '.join(missing)}, which no plugin here provides. Install the "
            "plugin, or name its file with --plugin (in Python, plugins=[...])."
        )


def _storable_options(network: SheafModel, kind: str, choice: Choice) -> dict[str, Any]:
    options = {}
    for name, value in choice.options.items():
        try:
            options[name] = json.loads(json.dumps(to_jsonable_python(value), allow_nan=False))
        except ValueError:
            if not _is_default(network, name, value):  # a default comes back by itself
                raise ConfigError(
                    f"The model cannot be saved: JSON cannot hold {kind}.{name} = {value!r}. "
                    "Let the option take a name or a number."
                ) from None
    return options


def _is_default(network: SheafModel, name: str, value: Any) -> bool:
    kinds = {type(module) for module in network.modules()}
    parameters = (inspect.signature(kind).parameters.get(name) for kind in kinds)
    return any(parameter and parameter.default is value for parameter in parameters)
