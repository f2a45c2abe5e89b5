"""The tiny inputs that plugins are checked on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from sheafdgl.hypergraph import Hypergraph
from sheafdgl.protocols import Dims
from sheafdgl.sheaves import Normalization


@dataclass(frozen=True)
class Structure:
    title: str
    members: Sequence[Sequence[int]]  # each in rising order, like the incidences
    num_nodes: int
    weights: Sequence[float] | None = None

    @property
    def incidences(self) -> list[tuple[int, int]]:
        return [(e, v) for e, members in enumerate(self.members) for v in members]

    @property
    def all_weights(self) -> list[float]:
        return list(self.weights or [1] * len(self.members))

    def __str__(self) -> str:
        weights = "" if self.weights is None else f", weights={self.weights}"
        return f"{self.title}, from_hyperedges({self.members}, num_nodes={self.num_nodes}{weights})"


# No hyperedge has two members: they would always tie for the one furthest from their mean.
ORDINARY = Structure(
    "an ordinary hypergraph",
    [[0, 1, 2], [1, 2, 3, 4], [0, 3, 4, 5, 6], [2, 5, 6]],
    7,
    [1, 2, 0.5, 1],
)
OTHER = Structure("a second hypergraph", [[0, 1, 2, 3, 4, 5], [0, 2, 4], [0, 1, 5]], 6, [3, 1, 1])
DEGENERATE = (
    Structure("an isolated last node", [[0, 1, 2]], 4),
    Structure("a singleton", [[0, 1, 2], [3]], 4),
    Structure("an empty hyperedge", [[0, 1], [], [1, 2, 3], []], 4),
    Structure("more hyperedges than nodes", [[0, 1], [0], [1], [0, 1], [0, 1]], 2),
    Structure("a hyperedge of weight 0", [[0, 1, 2], [2, 3]], 4, [1, 0]),
    Structure("no hyperedges", [], 3),
    Structure("one node", [[0]], 1),
    Structure("a large hyperedge", [range(150)], 150),
)


@dataclass(frozen=True)
class Setup:
    """The sizes that a plugin is built with, and the sheaf that it meets if it takes one."""

    dims: Dims
    full: bool
    normalization: Normalization


def _setup(stalk: int, channels: int, layers: int, full: bool, norm: Normalization) -> Setup:
    return Setup(Dims(stalk, channels, layers, 0.1, 5, 6), full, norm)


SETUPS = (
    _setup(3, 8, 2, False, "sym-degree"),
    _setup(2, 8, 2, True, "sym-sheaf"),
    _setup(1, 8, 1, False, "none"),
    _setup(3, 12, 3, True, "asym-degree"),
    _setup(4, 16, 2, False, "asym-sheaf"),
)

# Each tensor of a sample, and what it has one row for.
ROWS = {"x": "node", "inputs": "node", "h": "hyperedge", "given": "hyperedge", "maps": "incidence"}


@dataclass(frozen=True)
class Sample:
    """A hypergraph with everything on it that any kind of plugin may be given."""

    structure: Structure
    setup: Setup
    x: Tensor  # [N,d,f]
    inputs: Tensor  # [N,F]
    h: Tensor  # [E,c]
    given: Tensor  # [E,G]
    maps: Tensor  # [I,d] or [I,d,d]

    @classmethod
    def draw(
        cls, structure: Structure, setup: Setup, dtype: torch.dtype = torch.float32, seed: int = 0
    ) -> Self:
        generator, dims = torch.Generator().manual_seed(seed), setup.dims

        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator, dtype=torch.float32).to(dtype)

        nodes, hyperedges = structure.num_nodes, len(structure.members)
        identity = _identity(setup, dtype)
        return cls(
            structure,
            setup,
            x=normal(nodes, dims.stalk, dims.channels),
            inputs=normal(nodes, dims.in_features),
            h=normal(hyperedges, dims.hidden),
            given=normal(hyperedges, dims.hyperedge_in_features),
            maps=(identity / 2 + normal(len(structure.incidences), *identity.shape) / 2).tanh(),
        )

    @cached_property
    def graph(self) -> Hypergraph:
        weights = self.x.new_tensor(self.structure.all_weights)
        return Hypergraph.from_hyperedges(self.structure.members, len(self.x), weights, self.given)

    def copy(self, requires_grad: bool = False) -> Self:
        """With tensors of its own. They are not leaves, since those of a model are not."""
        tensors = {name: getattr(self, name).detach() for name in ROWS}
        for name in ("x", "h", "maps"):
            tensors[name].requires_grad_(requires_grad)
        return replace(self, **{name: tensor.clone() for name, tensor in tensors.items()})

    def rearranged(
        self, nodes: Sequence[int], hyperedges: Sequence[int]
    ) -> tuple[Self, dict[str, list[int]]]:
        """Node i is the old `nodes[i]`, and so for hyperedges. Also the old row of each new one."""
        old = self.structure
        members = [sorted(nodes.index(v) for v in old.members[e]) for e in hyperedges]
        new = replace(old, members=members, weights=[old.all_weights[e] for e in hyperedges])
        source = {
            "node": list(nodes),
            "hyperedge": list(hyperedges),
            "incidence": [
                old.incidences.index((hyperedges[e], nodes[v])) for e, v in new.incidences
            ],
        }
        tensors = {name: getattr(self, name)[source[per]] for name, per in ROWS.items()}
        return replace(self, structure=new, **tensors), source

    def beside(self, other: Self) -> Self:
        """The batch of the two."""
        first, second = self.structure, other.structure
        shifted = [[v + first.num_nodes for v in members] for members in second.members]
        structure = Structure(
            "a batch of two",
            [*first.members, *shifted],
            first.num_nodes + second.num_nodes,
            first.all_weights + second.all_weights,
        )
        tensors: dict[str, Any] = {
            name: torch.cat([getattr(self, name), getattr(other, name)]) for name in ROWS
        }
        return replace(self, structure=structure, **tensors)


def degenerate_samples(setup: Setup, with_maps: bool) -> Iterator[Sample]:
    """Awkward hypergraphs, then awkward values on the ordinary one."""
    yield from (Sample.draw(structure, setup) for structure in DEGENERATE)
    sample = Sample.draw(ORDINARY, setup)

    def changed(title: str, **tensors: Any) -> Sample:
        return replace(sample, structure=replace(ORDINARY, title=title), **tensors)

    ones = {name: torch.ones_like(getattr(sample, name)) for name in ("x", "inputs", "h")}
    identity = _identity(setup, sample.maps.dtype).expand_as(sample.maps)
    yield changed("features that are all zero", **{name: 0 * one for name, one in ones.items()})
    yield changed("features that are all one", maps=identity, **ones)
    if with_maps:
        yield changed("maps that are all the identity", maps=identity)
        yield changed("maps that are all zero", maps=0 * identity)


def _identity(setup: Setup, dtype: torch.dtype) -> Tensor:
    ones = torch.ones(setup.dims.stalk, dtype=dtype)
    return ones.diag() if setup.full else ones
