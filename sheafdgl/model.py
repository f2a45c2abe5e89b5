"""How plugins become a model: encoder, sheaf, backbone, readout."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sheafdgl import limits
from sheafdgl.errors import InvalidValueError, PluginError
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.nn import Dropout, InputLinear, Linear, MapPredictor, MemberMean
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
    """(hypergraph, features [N,F]) → logits [N,classes]. It is tied to no one hypergraph.

    `build_model` makes one from a name in the registry.
    """

    def __init__(
        self,
        settings: ModelSettings,
        catalog: Catalog,
        in_features: int,
        classes: int,
        hyperedge_in_features: int = 0,
    ) -> None:
        super().__init__()
        limits.STALK.check(settings.stalk, "stalk")
        self.settings, self.classes = settings, classes
        self.dims = dims = Dims(
            settings.stalk,
            settings.channels,
            settings.layers,
            settings.dropout,
            in_features,
            hyperedge_in_features,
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
        self.readout = nn.Sequential(Dropout(dims.dropout), Linear(dims.hidden, classes))

    def forward(self, graph: Hypergraph, features: Tensor) -> Tensor:
        return self.readout(self.embed(graph, features))

    def embed(self, graph: Hypergraph, features: Tensor) -> Tensor:
        """[N,c]: what the readout sees."""
        return self._run(graph, features, None).flatten(1)

    def penalty(self) -> Tensor | float:
        """The sum of the plugins' own `penalty()`, to add to the loss after a forward pass."""
        methods = (
            getattr(module, "penalty", None) for module in self.modules() if module is not self
        )
        return sum((m() for m in methods if callable(m) and not isinstance(m, nn.Module)), 0.0)

    @torch.no_grad()
    def trace(self, graph: Hypergraph, features: Tensor) -> list[Stage]:
        """Each layer's input and sheaf, then the output with the last sheaf, without dropout."""
        modes = [(module, module.training) for module in self.modules()]
        stages: list[Stage] = []
        try:
            output = self.eval()._run(graph, features, stages)
        finally:
            for module, training in modes:
                module.training = training
        return [*stages, Stage(self.dims.layers, stages[-1].sheaf if stages else None, output)]

    def sheaves(self, graph: Hypergraph, features: Tensor) -> list[Sheaf]:
        """The normalised sheaf of each layer."""
        return [s.sheaf for s in self.trace(graph, features)[:-1] if s.sheaf is not None]

    def _run(self, graph: Hypergraph, features: Tensor, stages: list[Stage] | None) -> Tensor:
        self._check_inputs(graph, features)
        if self.training and (rate := self.settings.incidence_dropout):
            chance = torch.rand(graph.num_incidences, device=graph.device)
            graph = graph.with_incidences(chance >= rate)
        if self.settings.self_loops:
            graph = graph.with_self_loops()
        x = self.encoder(features).unflatten(1, (self.dims.stalk, self.dims.channels))
        context = _Context(
            graph,
            lambda index, x: self._predict_sheaf(index, graph, features, x.flatten(1)),
            self.settings.sheaf_per_layer,
            stages,
        )
        return _expect(self.backbone, self.backbone(x, context), x.shape)

    def _predict_sheaf(self, index: int, graph: Hypergraph, inputs: Tensor, nodes: Tensor) -> Sheaf:
        if not 0 <= index < len(self.maps):
            raise PluginError(
                f"{type(self.backbone).__name__} asked for sheaf {index}, but the model has "
                f"{len(self.maps)}. Layers count from 0, and `uses_sheaf` must not be False."
            )
        predictor = self.maps[index]
        source = self.hyperedge_features[index] if self.hyperedge_features else None
        if source is None:
            maps = predictor(graph, nodes, None)
        elif _keeps_forward(source, MemberMean) and _keeps_forward(predictor, MapPredictor):
            values = source.node_values(inputs, nodes)  # type: ignore[operator]
            maps = predictor(graph, nodes, _expect(source, values, nodes.shape), average=True)
        else:
            shape = graph.num_hyperedges, self.dims.hidden
            maps = predictor(graph, nodes, _expect(source, source(graph, inputs, nodes), shape))
        count, d = graph.num_incidences, self.dims.stalk
        maps = _expect(predictor, maps, (count, d), (count, d, d))
        return Sheaf(graph, maps, self.settings.fused).normalized(self.settings.normalization)

    def _check_inputs(self, graph: Hypergraph, features: Tensor) -> None:
        if not isinstance(graph, Hypergraph) or not isinstance(features, Tensor):
            raise InvalidValueError(
                f"A model takes a Hypergraph and a tensor, not {type(graph).__name__} and "
                f"{type(features).__name__}."
            )
        if features.shape != (expected := (graph.num_nodes, self.dims.in_features)):
            raise InvalidValueError(
                f"Expected features of shape {list(expected)}, got {list(features.shape)}."
            )
        if not graph.device == features.device == (own := self.encoder.weight.device):
            raise InvalidValueError(
                f"The model is on {own}, the hypergraph on {graph.device} and the features on "
                f"{features.device}. Move all three to one device with .to(device)."
            )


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


def _keeps_forward(module: nn.Module, base: type[nn.Module]) -> bool:
    return type(module).forward is base.forward


def _expect(plugin: nn.Module, output: object, *shapes: tuple[int, ...]) -> Tensor:
    if isinstance(output, Tensor) and output.shape in shapes:
        return output
    got = f"shape {list(output.shape)}" if isinstance(output, Tensor) else type(output).__name__
    raise PluginError(
        f"{type(plugin).__name__} returned {got}, where a tensor of shape "
        f"{' or '.join(str(list(shape)) for shape in shapes)} is expected."
    )
