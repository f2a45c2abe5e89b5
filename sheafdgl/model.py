"""How plugins become a model: encoder, sheaf, backbone, readout."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sheafdgl import limits
from sheafdgl.errors import InvalidValueError, PluginError
from sheafdgl.hypergraph import AnyHypergraph, Hypergraph, as_hypergraph
from sheafdgl.hypergraph.similarity import with_similar_pairs
from sheafdgl.nn import InputLinear
from sheafdgl.nn.heads import Embedding, NodeHead
from sheafdgl.nn.memberships import NOTHING, Memberships
from sheafdgl.nn.penalties import IdentityPenalty
from sheafdgl.nn.predictors import MapPredictor, expect_shape, predict_maps
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.protocols import Dims
from sheafdgl.settings import Choice, ModelSettings
from sheafdgl.sheaves.sheaf import Sheaf


class Stage(NamedTuple):
    """A model's signal x [N,d,f] after `depth` layers, and the sheaf that it meets there."""

    depth: int
    sheaf: Sheaf | None
    x: Tensor


class SheafModel(nn.Module):
    """(hypergraph, features [N,F]) → outputs [items,classes]. It is tied to no one hypergraph.

    `build_model` makes one from a name in the registry. It takes a DGL heterograph too.

    Args:
        settings: The plugins and sizes.
        catalog: Where those plugins are found.
        in_features: F.
        classes: The number of outputs.
        hyperedge_in_features: G.
        memberships: The roles, hyperedge types and incidence features that its maps see.
        known_features: The width of the `known=` that its head takes, under `known_labels`.

    Example:
        >>> import sheafdgl as sd
        >>> data, model = sd.load_dataset("karate"), sd.build_model("sheaf-hypergnn", 34, 2)
        >>> model(data.graph.dgl, data.features).shape
        torch.Size([34, 2])
    """

    _compared: int | None = None  # for similar_nodes: the leading columns, if labels follow them

    def __init__(
        self,
        settings: ModelSettings,
        catalog: Catalog,
        in_features: int,
        classes: int,
        hyperedge_in_features: int = 0,
        memberships: Memberships = NOTHING,
        known_features: int = 0,
    ) -> None:
        super().__init__()
        limits.STALK.check(settings.stalk, "stalk")
        self.settings, self.classes = settings, classes
        self.memberships = memberships if settings.use_roles and settings.maps else NOTHING
        self.dims = dims = Dims(
            settings.stalk,
            settings.channels,
            settings.layers,
            settings.dropout,
            in_features,
            hyperedge_in_features,
            **self.memberships.sizes,
            outputs=classes,
            known_features=known_features,
        )

        def make(kind: str) -> Any:
            choice: Choice | None = getattr(settings, kind)
            if choice is None:
                return None
            return catalog.get(kind, choice.name).create(
                choice.options, dims=dims, make_laplacian=lambda: make("laplacian")
            )

        sheaves = 0 if settings.maps is None else dims.layers if settings.sheaf_per_layer else 1
        self.encoder = InputLinear(in_features, dims.hidden, settings.input_dropout)
        self.maps = nn.ModuleList(make("maps") for _ in range(sheaves))
        self.hyperedge_features = nn.ModuleList(
            make("hyperedge_features") for _ in range(sheaves if settings.hyperedge_features else 0)
        )
        self.backbone = make("backbone")
        task = make("task")
        self.readout = task.head(dims) if task else NodeHead(dims)
        self.units = task.units(classes, None) if task else nn.Identity()
        self._backbone_sheaves, self._reads_nodes = sheaves, type(self.readout) is NodeHead
        if sheaves and getattr(self.readout, "uses_sheaf", False):  # the head's own comes last
            self.maps.append(make("maps"))
            if settings.hyperedge_features:
                self.hyperedge_features.append(make("hyperedge_features"))
        self.anchor = IdentityPenalty(weight) if (weight := settings.identity_penalty) else None
        self.has_idle_maps = bool(list(self.maps.parameters()))  # until a sheaf is asked for

    def forward(self, graph: AnyHypergraph, features: Tensor, **extras: Any) -> Tensor:
        """A row for each item of the task's level. `extras`, like `candidates`, go to the head."""
        if ("known" in extras) != bool(self.dims.known_features):
            raise InvalidValueError(
                "A model takes known= exactly if it was trained with known_labels. The method "
                "`known` of its task makes that, and for nodes so does sheafdgl.label_shares."
            )
        weight = self.encoder.weight  # a sheaf's sums are float32, whatever the weights are
        with (
            torch.autocast(weight.device.type, weight.dtype)
            if weight.itemsize < 4
            else nullcontext()
        ):
            embedding = self._run(graph, features, None)
            seen = embedding.x.flatten(1) if self._reads_nodes else embedding
            return self.units(self.readout(seen, **extras))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A model that the first release pickled knew neither tasks nor roles."""
        super().__setstate__(state)
        self.settings = ModelSettings(**vars(self.settings))  # newer ones get their defaults
        self.anchor = getattr(self, "anchor", None)
        if "memberships" not in state:
            self.memberships, self.units, self._reads_nodes = NOTHING, nn.Identity(), True
            self._backbone_sheaves = len(self.maps)
            for part in self.modules():
                if isinstance(part, MapPredictor):
                    part.from_role = part.from_type = part.from_incidence = None

    def embed(self, graph: AnyHypergraph, features: Tensor) -> Tensor:
        """[N,c]: the nodes as the head sees them."""
        return self._run(graph, features, None).x.flatten(1)

    def penalty(self) -> Tensor | float:
        """The sum of the plugins' own `penalty()`, to add to the loss after a forward pass."""
        return total_penalty(self)

    @torch.no_grad()
    def trace(self, graph: AnyHypergraph, features: Tensor) -> list[Stage]:
        """Each layer's input and sheaf, then the output with the last sheaf, without dropout."""
        modes = [(module, module.training) for module in self.modules()]
        stages: list[Stage] = []
        try:
            output = self.eval()._run(graph, features, stages).x
        finally:
            for module, training in modes:
                module.training = training
        return [*stages, Stage(self.dims.layers, stages[-1].sheaf if stages else None, output)]

    def sheaves(self, graph: AnyHypergraph, features: Tensor) -> list[Sheaf]:
        """The normalised sheaf of each layer."""
        return [s.sheaf for s in self.trace(graph, features)[:-1] if s.sheaf is not None]

    def _run(self, given: AnyHypergraph, features: Tensor, stages: list[Stage] | None) -> Embedding:
        graph = whole = self._checked(given, features)
        settings, count = self.settings, self._backbone_sheaves
        if settings.similar_nodes:
            graph = with_similar_pairs(graph, features, settings.similar_nodes, self._compared)
        if self.training and (rate := settings.incidence_dropout):
            chance = torch.rand(graph.num_incidences, device=graph.device)
            graph = graph.with_incidences(chance >= rate)
        if settings.self_loops:
            graph = graph.with_self_loops()

        def backbones(index: int, x: Tensor) -> Sheaf:
            if not 0 <= index < count:
                raise PluginError(
                    f"{type(self.backbone).__name__} asked for sheaf {index}, but the model has "
                    f"{count}. Layers count from 0, and `uses_sheaf` must not be False."
                )
            return self._sheaf(index, graph, features, x).normalized(settings.normalization)

        def heads(on: Hypergraph) -> Sheaf:
            if len(self.maps) == count:
                return Sheaf.trivial(on, self.dims.stalk, self.encoder.weight.dtype)
            return self._sheaf(count, on, features, x)

        prepare = getattr(self.backbone, "encoder_input", None)
        inputs = features if prepare is None else prepare(graph, features)
        start = self.encoder(inputs).unflatten(1, (self.dims.stalk, self.dims.channels))
        out = self.backbone(start, _Context(graph, backbones, settings.sheaf_per_layer, stages))
        x, state = out if isinstance(out, tuple) and len(out) == 2 else (out, None)
        x = expect_shape(self.backbone, x, start.shape)
        if state is not None:
            state = expect_shape(self.backbone, state, (graph.num_hyperedges, *start.shape[1:]))
            state = state[: whole.num_hyperedges]  # less the self-loops
        return Embedding(whole, features, x, state, heads)

    def _sheaf(self, index: int, graph: Hypergraph, inputs: Tensor, x: Tensor) -> Sheaf:
        self.has_idle_maps = False
        source = self.hyperedge_features[index] if self.hyperedge_features else None
        maps = predict_maps(self.maps[index], source, graph, inputs, x)
        if self.anchor:
            self.anchor.watch(index, maps)
        return Sheaf(graph, maps, self.settings.fused)

    def _checked(self, graph: AnyHypergraph, features: Tensor) -> Hypergraph:
        if not isinstance(features, Tensor):
            raise InvalidValueError(f"Features must be a tensor, not {type(features).__name__}.")
        graph = as_hypergraph(graph, features.device)
        if features.shape != (expected := (graph.num_nodes, self.dims.in_features)):
            raise InvalidValueError(
                f"Expected features of shape {list(expected)}, got {list(features.shape)}."
            )
        if not graph.device == features.device == (own := self.encoder.weight.device):
            raise InvalidValueError(
                f"The model is on {own}, the hypergraph on {graph.device} and the features on "
                f"{features.device}. Move all three to one device with .to(device)."
            )
        return self.memberships.match(graph) if self.settings.use_roles else graph.without_roles()


def total_penalty(model: nn.Module) -> Tensor | float:
    """The sum of `penalty()` over a model's parts. That of a `SheafModel` is such a sum already."""
    parts = (module for module in model.modules() if not isinstance(module, SheafModel))
    methods = (getattr(module, "penalty", None) for module in parts)
    return sum((m() for m in methods if callable(m) and not isinstance(m, nn.Module)), 0.0)


@dataclass
class _Context:
    """One forward pass's sheaves, each predicted when a backbone first asks for it."""

    graph: Hypergraph
    _predict: Callable[[int, Tensor], Sheaf]
    _per_layer: bool
    _stages: list[Stage] | None
    _sheaves: dict[int, Sheaf] = field(default_factory=dict)

    def sheaf(self, layer: int, x: Tensor) -> Sheaf:
        index = layer if self._per_layer else 0
        if index not in self._sheaves:
            self._sheaves[index] = self._predict(index, x)
        if self._stages is not None:
            self._stages.append(Stage(layer, self._sheaves[index], x.clone()))
        return self._sheaves[index]
