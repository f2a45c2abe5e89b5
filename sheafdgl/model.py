"""How plugins become a model: encoder, sheaf, backbone, readout."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sheafdgl import limits
from sheafdgl.errors import ConfigError, InvalidValueError, PluginError
from sheafdgl.hypergraph import AnyHypergraph, Hypergraph, as_hypergraph
from sheafdgl.hypergraph.node_types import joined_features
from sheafdgl.hypergraph.similarity import with_similar_pairs
from sheafdgl.hypergraph.tracing import eagerly
from sheafdgl.nn import InputLinear
from sheafdgl.nn.heads import Embedding, LabelBypass, NodeHead
from sheafdgl.nn.inputs import SparseMatrix, compressed
from sheafdgl.nn.memberships import NOTHING, MembershipModule, Memberships
from sheafdgl.nn.penalties import IdentityPenalty
from sheafdgl.nn.predictors import backbone_states, predict_maps
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.protocols import Dims
from sheafdgl.settings import Choice, ModelSettings
from sheafdgl.sheaves.sheaf import Sheaf


class Stage(NamedTuple):
    """A model's signal x [N,d,f] after `depth` layers, and the sheaf that it meets there."""

    depth: int
    sheaf: Sheaf | None
    x: Tensor


@dataclass(frozen=True, eq=False)
class PreparedFeatures:
    """Features, with the work that a model does on them before it uses any weight."""

    _features: Tensor
    is_sparse: bool
    given: Hypergraph  # the one that they were prepared for
    matched: Hypergraph  # with its roles as the model numbers them
    messages: Hypergraph  # and with the hyperedges that the model adds
    compact: Tensor | SparseMatrix  # the features, as `InputLinear` reads them best
    encoder_input: Tensor | SparseMatrix | None = None  # likewise, after the backbone's transform

    @property
    def features(self) -> Any:
        """The tensor itself. `torch.compile` takes no sparse one, and gets `compact` instead."""
        return self.compact if self.is_sparse and torch.compiler.is_compiling() else self._features

    @property
    def device(self) -> torch.device:
        return self.given.device


Features = Tensor | Mapping[str, Tensor | None] | PreparedFeatures | None


class SheafModel(MembershipModule):
    """Maps any hypergraph and its features [N,F] to outputs [items,classes].

    `build_model` makes one from a name in the registry. It takes a DGL heterograph too, and
    features as a dict by node type.

    Args:
        settings: The plugins and sizes.
        catalog: Where those plugins are found.
        in_features: F.
        classes: The number of outputs.
        hyperedge_in_features: G.
        memberships: The roles, types and incidence features that its maps see.
        known_features: The width of the `known=` that its head takes, under `known_labels`.
        default_features: Makes the features of a hypergraph that is passed without any.

    Example:
        >>> import sheafdgl as sd
        >>> data, model = sd.load_dataset("karate"), sd.build_model("sheaf-hypergnn", 34, 2)
        >>> model(data.graph.dgl, data.features).shape
        torch.Size([34, 2])
    """

    def __init__(
        self,
        settings: ModelSettings,
        catalog: Catalog,
        in_features: int,
        classes: int,
        hyperedge_in_features: int = 0,
        memberships: Memberships = NOTHING,
        known_features: int = 0,
        default_features: Callable[[Hypergraph], Tensor] | None = None,
    ) -> None:
        super().__init__()
        limits.STALK.check(settings.stalk, "stalk")
        self.settings, self.classes, self.default_features = settings, classes, default_features
        self.type_widths: dict[str, int] = {}  # of each node type's features, if they are known
        backbone = catalog.get("backbone", settings.backbone.name)
        sees_roles = settings.use_roles and (settings.maps or backbone.declares("uses_roles"))
        self.memberships = memberships if sees_roles else NOTHING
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
            normalization=settings.normalization,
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
        if sheaves:
            self.memberships = self.memberships.seen_by(self.maps[0])
        self.hyperedge_features = nn.ModuleList(
            make("hyperedge_features") for _ in range(sheaves if settings.hyperedge_features else 0)
        )
        self.backbone = make("backbone")
        task = make("task")
        width = settings.known_hidden
        if width and task and task.level != "node":
            raise ConfigError(f"known_hidden is for labels on nodes, not on each {task.level}.")
        head_dims = replace(dims, known_features=0) if width else dims
        self.readout = task.head(head_dims) if task else NodeHead(head_dims)
        self.bypass = LabelBypass(dims, width, settings.input_dropout) if width else None
        self.units = task.units(classes, None) if task else nn.Identity()
        self._backbone_sheaves = sheaves
        if sheaves and getattr(self.readout, "uses_sheaf", False):  # the head's own comes last
            self.maps.append(make("maps"))
            if settings.hyperedge_features:
                self.hyperedge_features.append(make("hyperedge_features"))
        self.anchor = IdentityPenalty(weight) if (weight := settings.identity_penalty) else None
        self.has_idle_maps = bool(list(self.maps.parameters()))  # until a sheaf is asked for

    def forward(self, graph: AnyHypergraph, features: Features = None, **extras: Any) -> Tensor:
        """Return a row for each item of the task's level. `extras` go to the head."""
        if ("known" in extras) != bool(self.dims.known_features):
            raise InvalidValueError(
                "A model takes known= exactly if it was trained with known_labels. The method "
                "`known` of its task makes that, and for nodes so does sheafdgl.label_shares."
            )
        weight = self._any_weight()  # a sheaf's sums are float32, whatever the weights are
        is_half = weight.dtype in (torch.float16, torch.bfloat16)
        with torch.autocast(weight.device.type, weight.dtype) if is_half else nullcontext():
            inputs = self._inputs(graph, features)
            if self.bypass is None:
                return self.units(self.readout(self._run(inputs), **extras))
            known = extras.pop("known", None)
            out = self.readout(self._run(inputs), **extras)
            return self.units(out + self.bypass(inputs.compact, known))

    def prepare(self, graph: AnyHypergraph, features: Features = None) -> PreparedFeatures:
        """Do once the work on the features that every call would repeat.

        That is indexing sparse or mostly-zero features, finding `similar_nodes`, and a backbone's
        fixed `encoder_input`. Pass the result to this model in place of the features, with the
        same hypergraph, and prepare them again if they change.

        Example:
            >>> import sheafdgl as sd
            >>> data = sd.load_dataset("karate")
            >>> model = sd.build_model("sheaf-hypergnn", data=data)
            >>> model(data.graph, model.prepare(data.graph, data.features)).shape
            torch.Size([34, 2])
        """
        inputs = self._inputs(graph, features)
        compact, transformed = compressed(inputs.features), None
        is_fixed = getattr(self.backbone, "fixed_encoder_input", False)
        if is_fixed and not self.settings.incidence_dropout:
            transformed = compressed(self.backbone.encoder_input(inputs.messages, inputs.features))
        return replace(inputs, compact=compact, encoder_input=transformed)

    def embed(self, graph: AnyHypergraph, features: Features = None) -> Tensor:
        """Return the nodes' embeddings [N,c], as the head sees them."""
        return self._run(self._inputs(graph, features)).x.flatten(1)

    def penalty(self) -> Tensor | float:
        """Sum the parts' own `penalty()`, to add to the loss after a training pass."""
        return total_penalty(self)

    @torch.no_grad()
    def trace(self, graph: AnyHypergraph, features: Features = None) -> list[Stage]:
        """Run without dropout, and return each layer's input and sheaf, and then the output."""
        modes = [(module, module.training) for module in self.modules()]
        stages: list[Stage] = []
        try:
            output = self.eval()._run(self._inputs(graph, features), stages).x
        finally:
            for module, training in modes:
                module.training = training
        return [*stages, Stage(self.dims.layers, stages[-1].sheaf if stages else None, output)]

    def sheaves(self, graph: AnyHypergraph, features: Features = None) -> list[Sheaf]:
        """Return the normalised sheaf of each layer."""
        return [s.sheaf for s in self.trace(graph, features)[:-1] if s.sheaf is not None]

    def _run(self, inputs: PreparedFeatures, stages: list[Stage] | None = None) -> Embedding:
        graph, settings = inputs.messages, self.settings
        kept = None
        if rate := settings.incidence_dropout:
            if self.training:
                graph, kept = _thinned(graph, rate)
            if settings.self_loops:
                graph = graph.with_self_loops()

        def heads_sheaf(on: Hypergraph) -> Sheaf:
            if len(self.maps) == self._backbone_sheaves:
                return Sheaf.trivial(on, self.dims.stalk, self._any_weight().dtype)
            return self._sheaf(self._backbone_sheaves, on, inputs.features, x)

        if inputs.encoder_input is not None:
            encoded = self.encoder(inputs.encoder_input)
        elif hasattr(self.backbone, "encoder_input"):
            encoded = self.encoder(self.backbone.encoder_input(graph, inputs.features))
        else:
            encoded = self.encoder(inputs.compact)
        start = encoded.unflatten(1, (self.dims.stalk, self.dims.channels))
        out = self.backbone(start, context := _Context(graph, self, inputs, stages))
        x, hyperedges, incidences = backbone_states(self.backbone, out, graph, start.shape)
        if hyperedges is not None:
            hyperedges = hyperedges[: inputs.matched.num_hyperedges]  # less those that were added
        if incidences is not None:
            if kept is not None:  # a dropped incidence has zeros
                blank = incidences.new_zeros(inputs.messages.num_incidences, *start.shape[1:])
                incidences = blank.index_copy(0, kept, incidences[: kept.shape[0]])
            incidences = incidences[: inputs.matched.num_incidences]
        method = getattr(self.backbone, "answer", None)
        answer = None if method is None else partial(method, x, context)
        return Embedding(
            inputs.matched, inputs.features, x, hyperedges, heads_sheaf, incidences, answer
        )

    def _sheaf(self, index: int, graph: Hypergraph, inputs: Tensor, x: Tensor) -> Sheaf:
        self.has_idle_maps = False
        source = self.hyperedge_features[index] if len(self.hyperedge_features) else None
        maps = predict_maps(self.maps[index], source, graph, inputs, x)
        if self.anchor is not None:
            self.anchor.watch(index, maps)
        return Sheaf(graph, maps, self.settings.fused)

    def _inputs(self, graph: AnyHypergraph, features: Features) -> PreparedFeatures:
        """Check the arguments of a call, and add the model's own hyperedges."""
        settings, device = self.settings, self._any_weight().device
        graph = as_hypergraph(graph, device)
        if isinstance(features, PreparedFeatures):
            if graph is not features.given:
                raise InvalidValueError("The features were prepared for another hypergraph.")
            return features
        if features is None and self.default_features is not None:
            features = eagerly(self.default_features)(graph)
        if isinstance(features, Mapping):
            features, widths = eagerly(joined_features)(graph, features)
            if self.type_widths and widths != self.type_widths:
                raise InvalidValueError(
                    f"Expected features of the widths {self.type_widths}, got {widths}."
                )
        if not isinstance(features, Tensor):
            raise InvalidValueError(f"Features must be a tensor, not {type(features).__name__}.")
        if features.shape != (expected := (graph.num_nodes, self.dims.in_features)):
            hint = " Pass None, and the model makes its own." if self.default_features else ""
            raise InvalidValueError(
                f"Expected features of shape {list(expected)}, got {list(features.shape)}.{hint}"
            )
        if not graph.device == features.device == device:
            raise InvalidValueError(
                f"The model is on {device}, the hypergraph on {graph.device} and the features on "
                f"{features.device}. Move all three to one device with .to(device)."
            )
        matched = self.memberships.match(graph) if settings.use_roles else graph.without_roles()
        messages = matched
        if count := settings.similar_nodes:
            messages = with_similar_pairs(messages, features, count)
        if settings.self_loops and not settings.incidence_dropout:  # or else after the dropout
            messages = messages.with_self_loops()
        return PreparedFeatures(
            features, features.layout != torch.strided, graph, matched, messages, features
        )

    def _any_weight(self) -> Tensor:
        """Return a parameter, for its device and type. A layer's `weight` may be computed."""
        return next(self.encoder.parameters())


def _thinned(graph: Hypergraph, rate: float) -> tuple[Hypergraph, Tensor]:
    """Drop incidences at random. Return what is left, and their places among the original ones."""
    if graph.device.type != "cpu":  # a CUDA graph needs the same count in every step
        return graph._thinned(rate)
    keep = torch.rand(graph.num_incidences) >= rate
    return graph.with_incidences(keep), keep.nonzero().flatten()


def total_penalty(model: nn.Module) -> Tensor | float:
    """Sum `penalty()` over a model's parts. That of a `SheafModel` is such a sum already."""
    parts = (module for module in model.modules() if not isinstance(module, SheafModel))
    methods = (getattr(module, "penalty", None) for module in parts)
    return sum((m() for m in methods if callable(m) and not isinstance(m, nn.Module)), 0.0)


def pop_penalty(model: nn.Module) -> Tensor | float:
    """Return `total_penalty`, and release the maps kept for it, so a step leaves no state."""
    total = total_penalty(model)
    for module in model.modules():
        if isinstance(module, IdentityPenalty):
            module.maps.clear()
    return total


@dataclass
class _Context:
    """The `Context` of one forward pass, which predicts a sheaf when the backbone asks for it."""

    graph: Hypergraph
    _model: SheafModel
    _inputs: PreparedFeatures
    _stages: list[Stage] | None
    _shared: tuple[int, Sheaf, bool] | None = None  # the layer that asked first, and its grad mode

    def sheaf(self, layer: int, x: Tensor, fresh: bool = False) -> Sheaf:
        model, settings = self._model, self._model.settings
        index = layer if settings.sheaf_per_layer else 0
        if not 0 <= index < (count := model._backbone_sheaves):
            raise PluginError(
                f"{type(model.backbone).__name__} asked for sheaf {index}, but the model has "
                f"{count}. Layers count from 0, and `uses_sheaf` must not be False."
            )
        if fresh or self._shared is None or layer == self._shared[0]:
            raw = model._sheaf(index, self.graph, self._inputs.features, x)
            sheaf = raw.normalized(settings.normalization)
            if self._shared is None and not (fresh or settings.sheaf_per_layer):
                self._shared = layer, sheaf, torch.is_grad_enabled()
        else:
            _, sheaf, had_gradients = self._shared
            if torch.is_grad_enabled() and not had_gradients:
                raise PluginError(
                    "The sheaf that the layers share was predicted without gradients, so its maps "
                    "would not learn. If that was in a checkpoint, pass `use_reentrant=False`."
                )
        if self._stages is not None:
            self._stages.append(Stage(layer, sheaf, x.clone()))
        return sheaf
