"""A hypergraph: its incidences, and sums over them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import torch
from torch import Tensor

from sheafdgl import limits
from sheafdgl.errors import DataError, InvalidValueError, suggest
from sheafdgl.hypergraph import checks, interop
from sheafdgl.kernels import fused
from sheafdgl.kernels.pattern import Groups, Pattern

if TYPE_CHECKING:
    import networkx

Per = Literal["node", "hyperedge"]
T = TypeVar("T")


def _cached(method: Callable[["Hypergraph"], T]) -> cached_property[T]:
    """Compute once, in a way that training can use even if inference asked first."""
    return cached_property(torch.inference_mode(False)(method))


@dataclass(frozen=True, eq=False, repr=False)
class Hypergraph:
    """N nodes and E weighted hyperedges, joined by I incidences. It never changes.

    Build one with a `from_…` method. Incidences are sorted by hyperedge and then by node, and
    anything with one value per incidence, such as restriction maps, follows that order.
    """

    pattern: Pattern  # the E×N incidence matrix
    hyperedge_weight: Tensor  # [E]
    hyperedge_features: Tensor | None = None  # [E,G]

    @classmethod
    def from_hyperedges(
        cls,
        hyperedges: Iterable[Iterable[int]],
        num_nodes: int | None = None,
        weights: Any = None,
        hyperedge_features: Any = None,
    ) -> "Hypergraph":
        """From each hyperedge's members, numbered from 0. A member listed twice counts once."""
        node, hyperedge, count = checks.flatten(hyperedges)
        return cls.from_incidences(node, hyperedge, num_nodes, count, weights, hyperedge_features)

    @classmethod
    @torch.inference_mode(False)
    def from_incidences(
        cls,
        node: Any,
        hyperedge: Any,
        num_nodes: int | None = None,
        num_hyperedges: int | None = None,
        weights: Any = None,
        hyperedge_features: Any = None,
    ) -> "Hypergraph":
        """From two arrays, in any order, which say that `node[i]` is in `hyperedge[i]`."""
        if len(node) != len(hyperedge):
            raise DataError(f"Got {len(node)} nodes for {len(hyperedge)} hyperedge indices.")
        limits.INCIDENCES.check(len(node))
        if num_nodes is not None:
            num_nodes = checks.count(num_nodes, "num_nodes")
        if num_hyperedges is not None:
            num_hyperedges = checks.count(num_hyperedges, "num_hyperedges")

        def rule(name: str, end: int | None) -> str:
            return "whole numbers from 0" + ("" if end is None else f", below {name} = {end}")

        hyperedge, fault = checks.indices(hyperedge, num_hyperedges)
        if fault:
            raise DataError(
                f"Incidence {fault[0]} names hyperedge {fault[1]!r}. "
                f"Hyperedges are {rule('num_hyperedges', num_hyperedges)}."
            )
        node, fault = checks.indices(node, num_nodes)
        if fault:
            raise DataError(
                f"Hyperedge {int(hyperedge[fault[0]])} has the member {fault[1]!r}. "
                f"Members are {rule('num_nodes', num_nodes)}."
            )
        if num_nodes is None:
            num_nodes = int(node.max()) + 1 if len(node) else 0
        if num_hyperedges is None:
            num_hyperedges = int(hyperedge.max()) + 1 if len(hyperedge) else 0
        limits.NODES.check(num_nodes)
        limits.HYPEREDGES.check(num_hyperedges)

        base = max(num_nodes, 1)
        pairs = torch.unique(hyperedge * base + node)
        pattern = Pattern(
            Groups.of(pairs // base, num_hyperedges), Groups.of(pairs % base, num_nodes)
        )
        if hyperedge_features is not None:
            features = checks.feature_matrix(hyperedge_features, num_hyperedges, "hyperedge")
            hyperedge_features = features.to_dense().cpu()
        return cls(pattern, checks.weights(weights, num_hyperedges).cpu(), hyperedge_features)

    @classmethod
    def from_dgl(cls, graph: Any) -> "Hypergraph":
        """From a heterograph with the node types "node" and "hyperedge", joined either way.

        The hyperedges' data "weight" and "features" are used if they are there.
        """
        return cls.from_incidences(**interop.read_dgl(graph))

    @classmethod
    def from_networkx(
        cls, graph: "networkx.Graph", hyperedges: interop.Reading = "auto"
    ) -> "Hypergraph":
        """From a networkx graph. Nodes are numbered in the order of `graph.nodes`.

        The hyperedges are its "edges", its maximal "cliques", or for "bipartite" its nodes whose
        attribute `bipartite` is 1. "auto" is "bipartite" if any node has that attribute, and
        "edges" otherwise. The attribute `weight` of an edge or hyperedge is used.
        """
        return cls.from_hyperedges(**interop.read_networkx(graph, hyperedges))

    @classmethod
    def batch(cls, graphs: Sequence["Hypergraph"]) -> "Hypergraph":
        """The disjoint union, with nodes and hyperedges numbered one hypergraph after another."""
        if not graphs:
            raise DataError("A batch needs at least one hypergraph.")
        features = [g.hyperedge_features for g in graphs if g.hyperedge_features is not None]
        if len(features) not in (0, len(graphs)) or len({f.shape[1] for f in features}) > 1:
            raise DataError("A batch needs hyperedge features of one width on all, or on none.")
        node, hyperedge, nodes, hyperedges = [], [], 0, 0
        for graph in graphs:
            node.append(graph.node.cpu() + nodes)
            hyperedge.append(graph.hyperedge.cpu() + hyperedges)
            nodes, hyperedges = nodes + graph.num_nodes, hyperedges + graph.num_hyperedges
        return cls.from_incidences(
            torch.cat(node),
            torch.cat(hyperedge),
            nodes,
            hyperedges,
            torch.cat([graph.hyperedge_weight.cpu() for graph in graphs]),
            torch.cat([f.cpu() for f in features]) if features else None,
        ).to(graphs[0].device)

    @cached_property
    def dgl(self) -> Any:
        """The DGL heterograph, always on the CPU. Edge i of either direction is incidence i."""
        return interop.to_dgl(self.to("cpu"))

    def to_networkx(self) -> "networkx.Graph":
        """The bipartite graph on ("node", v) and ("hyperedge", e), with the weights."""
        return interop.to_networkx(self)

    def to(self, device: torch.device | str) -> "Hypergraph":
        weight, features = self.hyperedge_weight.to(device), self.hyperedge_features
        if weight is self.hyperedge_weight:
            return self
        features = None if features is None else features.to(device)
        return Hypergraph(self.pattern.to(device), weight, features)

    def with_weights(self, weights: Any) -> "Hypergraph":
        """The same hyperedges under other weights, in which every operator is differentiable."""
        weight = checks.weights(weights, self.num_hyperedges)
        return replace(self, hyperedge_weight=weight.to(self.device))

    def with_incidences(self, keep: Tensor) -> "Hypergraph":
        """With only the incidences that `keep`, bool [I], marks. Every node and hyperedge stays."""
        if not isinstance(keep, Tensor) or keep.dtype != torch.bool or keep.ndim != 1:
            raise InvalidValueError("keep must be a tensor of one bool for each incidence.")
        _expect_rows(keep, self.num_incidences, "incidence")
        keep = keep.to(self.device)
        pattern = Pattern(
            Groups.of(self.hyperedge[keep], self.num_hyperedges),
            Groups.of(self.node[keep], self.num_nodes),
        )
        return replace(self, pattern=pattern)

    def with_self_loops(self) -> "Hypergraph":
        """With a singleton of weight 1 and zero features appended for each node that lacks one."""
        return self._add_self_loops() if self.hyperedge_weight.requires_grad else self._looped

    @_cached
    def _looped(self) -> "Hypergraph":
        return self._add_self_loops()

    def _add_self_loops(self) -> "Hypergraph":
        is_loop = (self.hyperedge_size == 1) & (self.hyperedge_weight > 0)
        lacks = torch.ones(self.num_nodes, dtype=torch.bool, device=self.device)
        lacks[self.node[is_loop[self.hyperedge]]] = False
        node = lacks.nonzero().flatten()
        return self._with_singletons(node, self.hyperedge_weight.new_ones(len(node)))

    def _with_singletons(self, node: Tensor, weight: Tensor) -> "Hypergraph":
        features = self.hyperedge_features
        total = self.num_hyperedges + len(node)
        loop = torch.arange(self.num_hyperedges, total, device=self.device)
        pattern = Pattern(
            Groups.of(torch.cat([self.hyperedge, loop]), total),
            Groups.of(torch.cat([self.node, node]), self.num_nodes),
        )
        if features is not None:
            features = torch.cat([features, features.new_zeros(len(node), features.shape[1])])
        return Hypergraph(pattern, torch.cat([self.hyperedge_weight, weight]), features)

    @property
    def node(self) -> Tensor:
        """[I]: the node of each incidence."""
        return self.pattern.columns.index

    @property
    def hyperedge(self) -> Tensor:
        """[I]: the hyperedge of each incidence."""
        return self.pattern.rows.index

    @property
    def num_nodes(self) -> int:
        return len(self.pattern.columns)

    @property
    def num_hyperedges(self) -> int:
        return len(self.pattern.rows)

    @property
    def num_incidences(self) -> int:
        return len(self.node)

    @property
    def device(self) -> torch.device:
        return self.node.device

    @property
    def is_weighted(self) -> bool:
        """Whether applying the weights makes any difference."""
        return self.hyperedge_weight.requires_grad or not self._has_unit_weights

    @_cached
    def _has_unit_weights(self) -> bool:
        return not self.hyperedge_weight.is_meta and bool((self.hyperedge_weight == 1).all())

    @_cached
    def hyperedge_size(self) -> Tensor:
        """[E], int64: the number of members, δ."""
        return self.pattern.rows.offsets.diff()

    @_cached
    def node_degree(self) -> Tensor:
        """[N], int64: the number of hyperedges that hold the node."""
        return self.pattern.columns.offsets.diff()

    @property
    def weighted_degree(self) -> Tensor:
        """[N]: the total weight of the hyperedges that hold the node."""
        if self.hyperedge_weight.requires_grad:
            return self.sum(self.spread(self.hyperedge_weight), per="node")
        return self._fixed_degree

    @_cached
    def _fixed_degree(self) -> Tensor:
        return self.sum(self.spread(self.hyperedge_weight), per="node")

    def spread(self, values: Tensor, per: Per = "hyperedge") -> Tensor:
        """[E,...] → [I,...]: give each incidence its hyperedge's value, or its node's."""
        groups = self._groups(per)
        _expect_rows(values, len(groups), per)
        return fused.spread(groups, values)

    def sum(self, values: Tensor, per: Per = "hyperedge") -> Tensor:
        """[I,...] → [E,...], or [N,...] per node. It does not apply the weights."""
        _expect_rows(values, self.num_incidences, "incidence")
        return fused.group_sum(
            self._groups(per), values.long() if values.dtype == torch.bool else values
        )

    def mean(self, values: Tensor, per: Per = "hyperedge") -> Tensor:
        """Like `sum`. The mean of nothing is zero."""
        total = self.sum(values, per)
        count = self.node_degree if per == "node" else self.hyperedge_size
        return total / _along(count.clamp(min=1), total)

    def softmax(self, values: Tensor, per: Per = "hyperedge", weighted: bool = False) -> Tensor:
        """[I,...] → [I,...], summing to one over each hyperedge, or over each node.

        If `weighted`, it does so once multiplied by the hyperedge weights, as `Sheaf.extend` does.
        """
        _expect_rows(values, self.num_incidences, "incidence")
        groups = self._groups(per)
        index = _along(groups.index, values).expand_as(values)
        top = values.new_zeros(len(groups), *values.shape[1:])
        top = top.scatter_reduce(0, index, values.detach(), "amax", include_self=False)
        terms = counted = (values - self.spread(top, per)).exp()
        if weighted:
            counted = terms * _along(self.spread(self.hyperedge_weight.to(terms.dtype)), terms)
        total = self.sum(counted, per)
        return terms / self.spread(total.masked_fill(total == 0, 1), per)

    def member_mean(self, values: Tensor) -> Tensor:
        """[N,c] → [E,c]: the mean over each hyperedge's members, with no [I,c] tensor."""
        _expect_rows(values, self.num_nodes, "node")
        rows = values.to_dense().unsqueeze(1).flatten(2)
        share = rows.new_ones(self.num_incidences, 1) / self.spread(self.hyperedge_size)[:, None]
        means = fused.multiply(self.pattern, share, rows.to(share.dtype))
        return means.view(self.num_hyperedges, *values.shape[1:])

    def _groups(self, per: Per) -> Groups:
        if per not in ("node", "hyperedge"):
            raise InvalidValueError(
                f"per={per!r} is unknown. {suggest(per, ['node', 'hyperedge'])}"
            )
        return self.pattern.columns if per == "node" else self.pattern.rows

    def __repr__(self) -> str:
        return (
            f"Hypergraph(nodes={self.num_nodes}, hyperedges={self.num_hyperedges}, "
            f"incidences={self.num_incidences})"
        )


def _along(column: Tensor, like: Tensor) -> Tensor:
    return column.view(len(column), *[1] * (like.ndim - 1))


def _expect_rows(values: Tensor, rows: int, of: str) -> None:
    if values.shape[:1] != (rows,):
        raise InvalidValueError(
            f"Expected one row per {of}, shape [{rows}, ...], got {list(values.shape)}."
        )
