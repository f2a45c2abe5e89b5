"""The tiny inputs that plugins are checked on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import pandas as pd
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
    weights: Sequence[float] = ()  # all 1

    @property
    def incidences(self) -> list[tuple[int, int]]:
        return [(e, v) for e, members in enumerate(self.members) for v in members]

    @property
    def all_weights(self) -> list[float]:
        return list(self.weights or [1] * len(self.members))

    def __str__(self) -> str:
        weights = f", weights={self.weights}" if self.weights else ""
        return f"{self.title}, from_hyperedges({self.members}, num_nodes={self.num_nodes}{weights})"


# No hyperedge has two members: they would always tie for the one furthest from their mean.
_MEMBERS = [[0, 1, 2], [1, 2, 3, 4], [0, 3, 4, 5, 6], [2, 5, 6]]
ORDINARY = Structure("an ordinary hypergraph", _MEMBERS, 7, [1, 2, 0.5, 1])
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
TWO_ROLES = Structure("a node with two roles", [[0, 1, 1, 2], [2, 2]], 3)
_ROLES, _TYPES = ("tail", "head"), ("one", "two")


@dataclass(frozen=True)
class Setup:
    """The sizes that a plugin is built with, and the sheaf that it meets if it takes one."""

    dims: Dims
    full: bool
    normalization: Normalization
    with_sheaf: bool = True

    @property
    def identity(self) -> Tensor:
        return torch.eye(self.dims.stalk) if self.full else torch.ones(self.dims.stalk)


_DIMS = partial(Dims, dropout=0.1, in_features=5, hyperedge_in_features=6)
_WITH_ROLES = {"roles": len(_ROLES), "hyperedge_types": len(_TYPES), "incidence_in_features": 3}
SETUPS = (
    Setup(_DIMS(stalk=3, channels=8, layers=2), False, "sym-degree"),
    Setup(_DIMS(stalk=2, channels=8, layers=2, **_WITH_ROLES), True, "sym-sheaf"),
    Setup(_DIMS(stalk=1, channels=8, layers=1), False, "none"),
    Setup(_DIMS(stalk=3, channels=12, layers=3), True, "asym-degree"),
    Setup(_DIMS(stalk=4, channels=16, layers=2), False, "asym-sheaf"),
)

# Each tensor of a sample, and what it has one row for.
ROWS = {
    **dict.fromkeys(("x", "inputs"), "node"),
    **dict.fromkeys(("h", "given", "hyperedge_type"), "hyperedge"),
    **dict.fromkeys(("maps", "role", "incidence_features"), "incidence"),
}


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
    # The hypergraph has these three only if the setup has roles. The code −1 stands for none.
    role: Tensor  # [I]
    hyperedge_type: Tensor  # [E]
    incidence_features: Tensor  # [I,K]

    @classmethod
    def draw(
        cls, structure: Structure, setup: Setup, dtype: torch.dtype = torch.float32, seed: int = 0
    ) -> Self:
        generator, dims = torch.Generator().manual_seed(seed), setup.dims

        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator, dtype=torch.float32).to(dtype)

        nodes, hyperedges = structure.num_nodes, len(structure.members)
        incidences, identity = len(structure.incidences), setup.identity.to(dtype)
        return cls(
            structure,
            setup,
            x=normal(nodes, dims.stalk, dims.channels),
            inputs=normal(nodes, dims.in_features),
            h=normal(hyperedges, dims.hidden),
            given=normal(hyperedges, dims.hyperedge_in_features),
            maps=(identity / 2 + normal(incidences, *identity.shape) / 2).tanh(),
            role=torch.arange(incidences) % (len(_ROLES) + 1) - 1,
            hyperedge_type=torch.arange(hyperedges) % (len(_TYPES) + 1) - 1,
            incidence_features=normal(incidences, dims.incidence_in_features),
        )

    def __str__(self) -> str:
        setup, dims = self.setup, self.setup.dims
        maps = "full" if setup.full else "diagonal"
        sheaf = f", {maps} maps, normalization {setup.normalization}" if setup.with_sheaf else ""
        sizes = f"stalk {dims.stalk}, channels {dims.channels}, layers {dims.layers}"
        roles = ", with roles, hyperedge types and incidence features" if dims.roles else ""
        return f"{self.structure};\n  {sizes}{sheaf}{roles}"

    @cached_property
    def graph(self) -> Hypergraph:
        weights = self.x.new_tensor(self.structure.all_weights)
        data = {}
        if self.setup.dims.roles:
            data = {
                "roles": pd.Categorical.from_codes(self.role.numpy(), _ROLES),
                "hyperedge_types": pd.Categorical.from_codes(self.hyperedge_type.numpy(), _TYPES),
                "incidence_features": self.incidence_features,
            }
        members = self.structure.members
        return Hypergraph.from_hyperedges(members, len(self.x), weights, self.given, **data)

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
        incidences = [old.incidences.index((hyperedges[e], nodes[v])) for e, v in new.incidences]
        source = {"node": list(nodes), "hyperedge": list(hyperedges), "incidence": incidences}
        tensors = {name: getattr(self, name)[source[per]] for name, per in ROWS.items()}
        return replace(self, structure=new, **tensors), source

    def batched_with(self, other: Self) -> Self:
        one, two = self.structure, other.structure
        members = [*one.members, *([v + one.num_nodes for v in nodes] for nodes in two.members)]
        weights = one.all_weights + two.all_weights
        both = Structure("a batch of two", members, one.num_nodes + two.num_nodes, weights)
        tensors: dict[str, Any] = {n: torch.cat([vars(self)[n], vars(other)[n]]) for n in ROWS}
        return replace(self, structure=both, **tensors)


def degenerate_samples(setup: Setup) -> Iterator[Sample]:
    """Awkward hypergraphs, then awkward values on the ordinary one."""
    yield from (Sample.draw(structure, setup) for structure in DEGENERATE)
    if setup.dims.roles:
        yield Sample.draw(TWO_ROLES, setup)
    sample = Sample.draw(ORDINARY, setup)

    def changed(title: str, **tensors: Any) -> Sample:
        return replace(sample, structure=replace(ORDINARY, title=title), **tensors)

    ones = {name: torch.ones_like(getattr(sample, name)) for name in ("x", "inputs", "h")}
    identity = setup.identity.expand_as(sample.maps)
    yield changed("features that are all zero", **{name: 0 * one for name, one in ones.items()})
    yield changed("features that are all one", maps=identity, **ones)
    if setup.with_sheaf:
        yield changed("maps that are all the identity", maps=identity)
        yield changed("maps that are all zero", maps=0 * identity)
