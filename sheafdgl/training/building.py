"""The model of one run: ours, sized for its first batch, or anyone's."""

from collections.abc import Callable
from copy import copy
from typing import Any

from torch import Tensor, nn

from sheafdgl.data.dataset import Dataset
from sheafdgl.errors import ConfigError
from sheafdgl.model import SheafModel
from sheafdgl.nn.memberships import Memberships
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.recipe import Recipe
from sheafdgl.settings import Choice
from sheafdgl.tasks.batches import Batch
from sheafdgl.training import devices

MakeModule = Callable[[Dataset], nn.Module]


def sheaf_model(
    recipe: Recipe, catalog: Catalog, data: Dataset, outputs: int, batch: Batch
) -> SheafModel:
    graph, width = batch.graph, batch.features.shape[1]
    is_full = recipe.maps and catalog.get("maps", recipe.maps.name).declares("full_maps", False)
    sizes = width, graph.num_nodes, graph.num_incidences
    devices.check_memory(recipe, *sizes, batch.features.device, bool(is_full))
    settings = recipe.model_settings()
    if settings.task is None and data.task != "node-classification":
        settings = settings.model_copy(update={"task": Choice(name=data.task)})
    known = batch.extras["known"].shape[1] if "known" in batch.extras else 0
    given = data.num_hyperedge_features
    return SheafModel(settings, catalog, width, outputs, given, Memberships.of(graph), known)


class OwnModule(nn.Module):
    """A user's module, made for the dataset with the features that it will really get."""

    def __init__(self, make: MakeModule, data: Dataset, outputs: int, batch: Batch) -> None:
        super().__init__()
        if data.features is None:
            data = copy(data)
            data.features = batch.features.new_zeros(()).expand(
                data.graph.num_nodes, batch.features.shape[1]
            )
        self.module, self.outputs = make(data), outputs
        if not isinstance(self.module, nn.Module) or not list(self.module.parameters()):
            raise ConfigError(
                f"The function must return a torch.nn.Module with parameters, not {self.module!r}."
            )
        self.units: nn.Module = nn.Identity()

    def forward(self, *inputs: Any, **extras: Any) -> Tensor:
        out = self.module(*inputs, **extras)
        if isinstance(out, Tensor) and out.ndim == self.outputs == 1:
            out = out.unsqueeze(1)
        if not isinstance(out, Tensor) or out.shape[1:] != (self.outputs,):
            got = list(out.shape) if isinstance(out, Tensor) else type(out).__name__
            raise ConfigError(f"The module must return [targets, {self.outputs}], not {got}.")
        return self.units(out)
