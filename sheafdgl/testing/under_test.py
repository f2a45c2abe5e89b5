"""A plugin under test: building it, and calling it as a model would."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from sheafdgl.errors import ConfigError
from sheafdgl.nn.predictors import backbone_states, expect_shape
from sheafdgl.plugin_system.plugin import Plugin
from sheafdgl.sheaves.sheaf import Sheaf
from sheafdgl.testing.outcomes import Failed
from sheafdgl.testing.samples import ORDINARY, SETUPS, Sample, Setup, draw

_TOLERANCE = {torch.float32: 1e-3, torch.float64: 1e-5}  # `1 / hyperedge_size` is always float32


@dataclass
class PluginUnderTest:
    """A plugin and its options, with the means to build and call one that is a module."""

    plugin: Plugin
    options: Mapping[str, Any]
    latest: Sample | None = None  # what it was last given, for a failure's message

    @cached_property
    def setups(self) -> list[Setup]:
        """The setups that it accepts. If it refuses them all, the first check shows why."""
        return list(filter(self._accepts, SETUPS)) or list(SETUPS)

    def _accepts(self, setup: Setup) -> bool:
        module, sample = None, draw(ORDINARY, setup, torch.float32)
        try:
            module = self.build(sample)
            self.call(module, sample)
        except (ValueError, AssertionError) as error:
            return module is not None and not isinstance(error, ConfigError)
        return True

    @cached_property
    def precision(self) -> torch.dtype:
        """The type to compare outputs in. A plugin that lacks float64 fails one check, not all."""
        try:
            for sample in self.samples(torch.float64):
                self.output(sample)
        except Exception:
            return torch.float32
        return torch.float64

    def samples(self, dtype: torch.dtype | None = None, seed: int = 0) -> list[Sample]:
        """The ordinary hypergraph in each setup, by default at the best `precision`."""
        return [draw(ORDINARY, setup, dtype or self.precision, seed) for setup in self.setups]

    def build(self, sample: Sample, seed: int = 0, nudged: bool = True) -> nn.Module:
        """A new module in evaluation mode. `nudged` opens any gate that starts at 0 or at 1."""
        self.latest = sample
        torch.default_generator.manual_seed(seed)
        module = self.plugin.create(self.options, dims=sample.setup.dims, make_laplacian=_Laplacian)
        for parameter in module.parameters():
            if nudged and parameter.requires_grad and not nn.parameter.is_lazy(parameter):
                share = torch.rand_like(parameter) / 10
                parameter.data = torch.where(parameter == 0, share, parameter * (1 - share)).data
        return (module.double() if sample.x.dtype == torch.float64 else module).eval()

    def call(self, module: nn.Module, sample: Sample) -> Tensor:
        """The output on the sample's own tensors, once its shape and type are checked."""
        self.latest = sample
        torch.default_generator.manual_seed(0)
        graph, x = sample.graph, sample.x
        shapes: list[tuple[int, ...]] = [x.shape]
        if self.plugin.kind == "maps":
            count, d = graph.num_incidences, x.shape[1]
            h = sample.h if self.plugin.declares("uses_features", True) else None
            output = module(graph, x.flatten(1), h)
            shapes = [(count, d), (count, d, d), (count, d // 2, 2, 2)]
        elif self.plugin.kind == "hyperedge_features":
            output, shapes = module(graph, sample.inputs, x.flatten(1)), [sample.h.shape]
        elif self.plugin.kind == "laplacian":
            output = module(_sheaf(sample), x)
        else:
            output = module(x, context := _Context(sample))
            asks_later = hasattr(module, "answer")
            if context.asked != self.plugin.declares("uses_sheaf", True) and not asks_later:
                raise Failed("It must either call context.sheaf, or have `uses_sheaf = False`.")
            output = backbone_states(module, output, graph, x.shape)[0]
        output = expect_shape(module, output, *shapes)
        if output.dtype != x.dtype:
            raise Failed(f"It returned {output.dtype} for an input of {x.dtype}.")
        return output

    @torch.no_grad()
    def output(self, sample: Sample) -> Tensor:
        """What a new module gives in validation, always with the same weights."""
        return self.call(self.build(sample), sample.copy())


def expect_equal(got: Tensor, expected: Tensor, fault: str) -> None:
    """Fail with `fault` if the two differ by more than rounding."""
    gap = (got - expected).abs().max()
    if not gap <= _TOLERANCE[got.dtype] * (expected.abs().max() + 1e-3):
        raise Failed(f"{fault} It is off by {gap:.2g}.")


def _sheaf(sample: Sample) -> Sheaf:
    return Sheaf(sample.graph, sample.maps).normalized(sample.setup.normalization)


class _Context:
    """A model's context, with the sample's sheaf for all the layers."""

    def __init__(self, sample: Sample) -> None:
        self.graph, self._sample, self.asked = sample.graph, sample, False
        self._sheaf = _sheaf(sample)

    def sheaf(self, layer: int, x: Tensor, fresh: bool = False) -> Sheaf:
        layers, own = self._sample.setup.dims.layers, self._sample.x
        if layer not in range(layers) or x.flatten(1).shape != own.flatten(1).shape:
            expected = f"a layer below {layers} and the shape {list(own.shape)}"
            raise Failed(f"context.sheaf needs {expected}, not {layer} and {list(x.shape)}.")
        self.asked = True
        return self._sheaf


class _Laplacian(nn.Module):
    """The Laplacian that a backbone gets. Its parameter shows whether the backbone keeps it."""

    linear = symmetric = positive_semidefinite = True

    def __init__(self) -> None:
        super().__init__()
        self.log_rate = nn.Parameter(torch.zeros(1))

    def forward(self, sheaf: Sheaf, x: Tensor) -> Tensor:
        return self.log_rate.exp() * (sheaf.gram(x) - sheaf.relay(x, outward=1 / sheaf.sizes))
