"""`Hypergraph`: its constructors, and the hypergraphs that are derived from one."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias, get_args
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn.functional import pad

from sheafdgl.errors import DataError, InvalidValueError, check_known
from sheafdgl.hypergraph import building, checks, dgl_interop, networkx_interop
from sheafdgl.hypergraph.columns import Owner, concatenated, defer
from sheafdgl.hypergraph.sums import IncidenceSums, Per
from sheafdgl.hypergraph.tables import NAMES, pattern_of, register_pytree, remembered
from sheafdgl.hypergraph.tracing import eagerly, trainable

if TYPE_CHECKING:
    import networkx
    from dgl import DGLGraph

AnyHypergraph: TypeAlias = "Hypergraph | DGLGraph"


class Hypergraph(IncidenceSums):
    """N nodes and E weighted hyperedges, joined by I incidences. It never changes.

    Build one with a `from_…` method. An incidence is a (node, hyperedge, role). They are sorted by
    hyperedge and then by node, and anything with one value for each, such as restriction maps,
    follows that order.

    Every tensor that it takes or returns is a copy. The exception is a weight or feature that
    requires a gradient, which it reads afresh at each use, so that it can be trained.

    Attributes:
        hyperedge_weight: [E]. Weights and features are float32 unless given as float64 tensors.
        hyperedge_features: [E,G], or None.
        hyperedge_type: int64 [E], places in `type_names`, or None. −1 is no type.
        hyperedge_time: [E], or None: int64 for whole numbers and for datetimes, which are in
            nanoseconds since 1970 UTC, and float64 otherwise. An added hyperedge, such as a
            self-loop, has the lowest value of the type.
        node_type: int64 [N], places in `node_type_names`, or None. −1 is no type.
        role: int64 [I], places in `role_names`, or None. −1 is no role, as on a self-loop.
        incidence_features: [I,K], or None.
        incidence_labels: float64 [I] or [I,C], or None. `Dataset` takes them, and no model does.
        num_graphs: The number of hypergraphs in a batch.

    Example:
        >>> import sheafdgl as sd
        >>> graph = sd.Hypergraph.from_hyperedges([[0, 1, 2], [2, 3]])
        >>> graph.node_degree
        tensor([1, 1, 2, 1])
    """

    @classmethod
    def from_hyperedges(
        cls,
        hyperedges: Iterable[Iterable[int]],
        num_nodes: int | None = None,
        weights: Any = None,
        hyperedge_features: Any = None,
        **data: Any,
    ) -> Self:
        """Build from each hyperedge's members. One that is listed twice counts once.

        Args:
            hyperedges: Lists of nodes, numbered from 0. Empty and repeated lists are kept.
            num_nodes: Needed if the last nodes are in no hyperedge.
            weights: [E], finite and not negative.
            hyperedge_features: [E,G].
            **data: The keywords of `from_incidences`, with the members in turn or in lists alike.

        Example:
            >>> Hypergraph.from_hyperedges([[0, 1, 2], [2, 3]], num_nodes=5)
            Hypergraph(nodes=5, hyperedges=2, incidences=5)
        """
        node, hyperedge, count = checks.flatten(hyperedges)
        for key in data.keys() & {"roles", "incidence_features", "incidence_labels"}:
            data[key] = checks.unnested(data[key], hyperedge)
        return cls.from_incidences(
            node, hyperedge, num_nodes, count, weights, hyperedge_features, **data
        )

    @classmethod
    @trainable
    def from_incidences(
        cls,
        node: Any,
        hyperedge: Any,
        num_nodes: int | None = None,
        num_hyperedges: int | None = None,
        weights: Any = None,
        hyperedge_features: Any = None,
        *,
        roles: Any = None,
        incidence_features: Any = None,
        incidence_labels: Any = None,
        hyperedge_types: Any = None,
        node_types: Any = None,
        times: Any = None,
    ) -> Self:
        """Build from two arrays, in any order, which say that `node[i]` is in `hyperedge[i]`.

        Args:
            node: [I], numbered from 0.
            hyperedge: [I], numbered from 0.
            num_nodes: Needed if the last nodes are in no hyperedge.
            num_hyperedges: Needed if the last hyperedges are empty.
            weights: [E], finite and not negative.
            hyperedge_features: [E,G].
            roles: [I] names. A node with two roles in a hyperedge has two incidences there.
            incidence_features: [I,K], or [I].
            incidence_labels: [I] or [I,C] numbers, for a `Dataset` with `level="incidence"`.
            hyperedge_types: [E] names.
            node_types: [N] names.
            times: [E] numbers or datetimes, with none missing.

        Example:
            >>> graph = Hypergraph.from_incidences([1, 0], [0, 0], roles=["asker", "answerer"])
            >>> graph.role, graph.role_names
            (tensor([0, 1]), ('answerer', 'asker'))
        """
        if num_nodes is None and hasattr(node_types, "__len__"):
            num_nodes = len(node_types)
        columns = building.incidence_columns(
            node, hyperedge, num_nodes, num_hyperedges, roles, incidence_features, incidence_labels
        )
        count = len(columns["pattern"].rows)
        columns["hyperedge_weight"] = checks.weights(weights, count)
        if hyperedge_features is not None:
            matrix = building.feature_column(hyperedge_features, count, "hyperedge")
            columns["hyperedge_features"] = matrix
        if hyperedge_types is not None:
            coded = checks.codes(hyperedge_types, count, "hyperedge types")
            columns["hyperedge_type"], columns["type_names"] = coded
        if times is not None:
            columns["hyperedge_time"] = checks.times(times, count)
        if node_types is not None:
            coded = checks.codes(node_types, len(columns["pattern"].columns), "node types")
            columns["node_type"], columns["node_type_names"] = coded
        return cls(**columns)

    @classmethod
    def from_directed(
        cls,
        tails: Iterable[Iterable[int]],
        heads: Iterable[Iterable[int]],
        num_nodes: int | None = None,
        **data: Any,
    ) -> Self:
        """Build from directed hyperedges, whose members have the roles "tail" and "head".

        Args:
            tails: The nodes that each hyperedge leaves.
            heads: The nodes that it reaches.
            num_nodes: Needed if the last nodes are in no hyperedge.
            **data: The keywords of `from_incidences`, with all tails before all heads.

        Example:
            >>> Hypergraph.from_directed([[2]], [[0, 1]]).role
            tensor([1, 1, 0])
        """
        import pandas as pd

        (tail, left, count), (head, reached, other) = map(checks.flatten, (tails, heads))
        if count != other:
            raise DataError(f"Got {count} tails and {other} heads. Each hyperedge needs both.")
        roles = pd.Categorical(["tail", "head"]).repeat([len(tail), len(head)])
        hyperedge = torch.cat([left, reached])
        return cls.from_incidences(tail + head, hyperedge, num_nodes, count, roles=roles, **data)

    @classmethod
    def from_matrix(cls, matrix: Any, **data: Any) -> Self:
        """Build from an incidence matrix. Values other than 0 and 1 become incidence features.

        Args:
            matrix: N×E, dense or sparse, from NumPy, SciPy or torch.
            **data: `weights`, `hyperedge_features`, `hyperedge_types`, `node_types` and `times`.

        Example:
            >>> Hypergraph.from_matrix([[1, 0], [2, 1]]).incidence_features.flatten()
            tensor([1., 2., 1.])
        """
        return cls.from_incidences(**building.matrix_entries(matrix), **data)

    @classmethod
    def from_hyperedge_index(
        cls, index: Any, num_nodes: int | None = None, *, batch: Any = None, **data: Any
    ) -> Self:
        """Build from the `hyperedge_index` of PyTorch Geometric.

        Args:
            index: [2,I], with the nodes in its first row and the hyperedges in its second.
            num_nodes: Needed if the last nodes are in no hyperedge.
            batch: [N], the hypergraph that each node belongs to, as in a PyG batch. Gaps in the
                hyperedges' numbers, which PyG's batching leaves, are then closed.
            **data: The keywords of `from_incidences`.

        Example:
            >>> Hypergraph.from_hyperedge_index([[0, 1, 1, 2], [0, 0, 1, 1]])
            Hypergraph(nodes=3, hyperedges=2, incidences=4)
        """
        if len(index) != 2 or not hasattr(index[0], "__len__") or not getattr(index[0], "ndim", 1):
            raise DataError("Expected an index of two rows: the nodes, and then their hyperedges.")
        if batch is None:
            return cls.from_incidences(index[0], index[1], num_nodes, **data)
        hyperedge = torch.as_tensor(index[1]).unique(return_inverse=True)[1]
        graph = cls.from_incidences(index[0], hyperedge, num_nodes or len(batch), **data)
        return graph._replace(**building.batch_columns(graph, batch))

    @classmethod
    def from_dgl(
        cls,
        graph: "DGLGraph",
        node_type: str | Sequence[str] | None = None,
        hyperedge_type: str | None = None,
        *,
        directed: bool | None = None,
        edge_data: Sequence[str] | None = None,
    ) -> Self:
        """Build from a heterograph, or a `dgl.batch` of them. `align` then takes data on its edges.

        Several relations are roles, under their own names. Edges count relation by relation, as
        `canonical_etypes` lists them, less the relations that are left out.

        Args:
            graph: Its hyperedges' data "weight", "time", and "features" or "feat", are used.
            node_type: The DGL node type that stands for nodes, or a list of several, whose nodes
                are numbered type after type. By default "node", or else every other type that has
                a relation with the hyperedges, in the order of `graph.ntypes`.
            hyperedge_type: The one that stands for hyperedges, if it is not "hyperedge".
            directed: With True, node → hyperedge is the tail and hyperedge → node the head. False
                leaves out the relations back to the nodes. By default they are left out if they
                mirror the others, and are the head if they share no membership with them.
                Anything in between is an error.
            edge_data: The keys of the edge data that become the incidence features, side by side.
                By default, whichever of "features", "feat" and "weight" the edges have.

        Example:
            >>> Hypergraph.from_dgl(Hypergraph.from_directed([[0]], [[1, 2]]).dgl).role_names
            ('tail', 'head')
        """
        reading = dgl_interop.Reading(graph, node_type, hyperedge_type, directed)
        built = cls.from_incidences(**reading.arguments(edge_data))
        return built._replace(**reading.boundaries())._recoded("node_type", reading.node_types)

    @classmethod
    def from_networkx(
        cls,
        graph: "networkx.Graph",
        hyperedges: networkx_interop.Hyperedges = "auto",
        *,
        node_side: int | None = None,
    ) -> Self:
        """Build from a networkx graph. Nodes keep their order, or their numbers if 0 to N − 1.

        Args:
            graph: The attribute `weight` of an edge or a hyperedge is used.
            hyperedges: Its "edges", its maximal "cliques", or one side if it is "bipartite".
                "auto" is "bipartite" if any vertex has that attribute, and "edges" otherwise.
            node_side: The value of `bipartite` that marks nodes: 0 for XGI, 1 for HyperNetX.

        Example:
            >>> import networkx
            >>> Hypergraph.from_networkx(networkx.complete_graph(3), "cliques")
            Hypergraph(nodes=3, hyperedges=1, incidences=3)
        """
        return cls.from_incidences(**networkx_interop.read(graph, hyperedges, node_side))

    @classmethod
    def batch(cls, graphs: Sequence[AnyHypergraph]) -> Self:
        """Return the disjoint union, with nodes and hyperedges numbered part after part.

        Args:
            graphs: Their roles and types are matched by name.

        Example:
            >>> pair = Hypergraph.from_hyperedges([[0, 1]])
            >>> Hypergraph.batch([pair, pair]).node_batch
            tensor([0, 0, 1, 1])
        """
        if not (parts := list(map(as_hypergraph, graphs))):
            raise DataError("A batch needs at least one hypergraph.")
        return cls._join(parts).to(parts[0].device)

    @property
    def dgl(self) -> "DGLGraph":
        """A new heterograph on the CPU, from which `from_dgl` gets the hypergraph back.

        Its relations are "in" and "has", in which edge i is incidence i, or a pair for each role.
        Its node types are "hyperedge" and "node", or in place of the latter those of the nodes.
        """
        heterograph = dgl_interop.to_dgl(graph := self.to("cpu"))
        if self.node_type is None:
            heterograph.nodes["node"].data[dgl_interop.DEGREE] = graph.weighted_degree.detach()
        return heterograph

    def to_networkx(self) -> "networkx.Graph":
        """Return the bipartite graph on ("node", v) and ("hyperedge", e), or its multigraph."""
        return networkx_interop.to_networkx(self)

    @trainable
    def to(self, device: torch.device | str) -> Self:
        """Return the same hypergraph on another device."""
        pattern = self.pattern.to(device)
        return self if pattern.rows.index is self.pattern.rows.index else self._select(pattern)

    @trainable
    def with_weights(self, weights: Any) -> Self:
        """Return a copy with other weights [E], in which every operator is differentiable."""
        weight = checks.weights(weights, self.num_hyperedges, self.device)
        return self._replace(hyperedge_weight=weight)

    def with_incidences(self, keep: Tensor) -> Self:
        """Keep the incidences that `keep`, bool [I], marks, and every node and hyperedge."""
        checks.mask(keep, self.num_incidences, "incidence")
        return self._part(keep.to(self.device).nonzero().flatten())

    def with_hyperedges(self, keep: Tensor) -> Self:
        """Keep the hyperedges that `keep`, bool [E], marks, numbered anew, and every node."""
        keep = checks.mask(keep, self.num_hyperedges, "hyperedge").to(self.device)
        incidences, hyperedges = (mask.nonzero().flatten() for mask in (keep[self.hyperedge], keep))
        return self._part(incidences, hyperedge=hyperedges)

    @trainable
    def subgraph(self, nodes: Any = None, hyperedges: Any = None) -> Self:
        """Return the chosen nodes and hyperedges, renumbered, with the incidences between them.

        The result's `align` takes one value for each incidence of this hypergraph.

        Args:
            nodes: A mask [N], or distinct numbers in their new order, where −1 adds an isolated
                node. By default all of them.
            hyperedges: Likewise. −1 adds an empty hyperedge of weight 1.

        Example:
            >>> graph = Hypergraph.from_hyperedges([[0, 1, 2], [2, 3]])
            >>> part = graph.subgraph(nodes=[3, 2], hyperedges=[1])
            >>> part.node, part.align([10, 20, 30, 40, 50])
            (tensor([0, 1]), tensor([50, 40]))
        """
        nodes, new_node = checks.selection(nodes, self.num_nodes, "node", self.device)
        hyperedges, new_hyperedge = checks.selection(
            hyperedges, self.num_hyperedges, "hyperedge", self.device
        )
        return self._rewired(new_node[self.node], new_hyperedge[self.hyperedge], nodes, hyperedges)

    @trainable
    def dual(self) -> Self:
        """Return the hypergraph in which the nodes and the hyperedges have changed places.

        Roles and incidence features stay, and every hyperedge has weight 1. The result's `align`
        takes one value for each incidence of this hypergraph.

        Example:
            >>> Hypergraph.from_hyperedges([[0, 1, 2], [2, 3]]).dual()
            Hypergraph(nodes=2, hyperedges=4, incidences=5)
        """
        blanks = (self.node.new_full([n], -1) for n in (self.num_hyperedges, self.num_nodes))
        return self._rewired(self.hyperedge, self.node, *blanks)._replace(
            hyperedge_features=None,
            hyperedge_type=None,
            hyperedge_time=None,
            type_names=None,
            node_type=None,
            node_type_names=None,
            _node_batch=self._hyperedge_batch,
            _hyperedge_batch=self._node_batch,
        )

    @trainable
    def line_expansion(self) -> Self:
        """Return the hypergraph whose node i is incidence i of this one.

        Hyperedge v, of the type "node", holds the incidences of node v. Hyperedge N + e, of the
        type "hyperedge", holds those of hyperedge e. All have weight 1.

        Example:
            >>> Hypergraph.from_hyperedges([[0, 1, 2], [2, 3]]).line_expansion()
            Hypergraph(nodes=5, hyperedges=6, incidences=10)
        """
        expansion = self.from_incidences(
            torch.arange(self.num_incidences).repeat(2),
            torch.cat([self.node, self.num_nodes + self.hyperedge]),
            self.num_incidences,
            self.num_nodes + self.num_hyperedges,
            hyperedge_types=["node"] * self.num_nodes + ["hyperedge"] * self.num_hyperedges,
        )
        return expansion.to(self.device)._replace(
            num_graphs=self.num_graphs,
            _node_batch=self.node_batch[self.node],
            _hyperedge_batch=torch.cat([self.node_batch, self.hyperedge_batch]),
        )

    @trainable
    def separate(self, part: Any, per: Owner = "incidence") -> tuple[Self, Tensor, Tensor]:
        """Split into a batch, in which each part has its own copy of what it shares with others.

        Copies are sorted by their original and then by their part. The batch's `align` takes one
        value for each incidence of this hypergraph.

        Args:
            part: The number of the part that each incidence, node or hyperedge belongs to.
            per: Which of the three `part` lists. A listed node or hyperedge always stays, and any
                other only if it has an incidence.

        Returns:
            The batch, the original of each of its nodes, and that of each of its hyperedges.

        Example:
            >>> graph = Hypergraph.from_hyperedges([[0, 1], [1, 2]])
            >>> batch, nodes, _ = graph.separate([0, 1], per="hyperedge")
            >>> nodes, batch.node_batch
            (tensor([0, 1, 1, 2]), tensor([0, 0, 1, 1]))
        """
        check_known(per, get_args(Owner), "per =", InvalidValueError)
        part, fault = checks.indices(part, None)
        if fault:
            raise InvalidValueError(f"Parts are whole numbers from 0, not {fault[1]!r}.")
        part = checks.rows(part, getattr(self, f"num_{per}s"), per).to(self.device)
        count = int(part.max()) + 1 if len(part) else 1
        owner = part if per == "incidence" else part[getattr(self, per)]

        def copies(kind: str) -> tuple[Tensor, Tensor]:
            """Each copy as original × count + part, and the copy that each incidence goes to."""
            keys = getattr(self, kind) * count + owner
            listed = torch.arange(len(part), device=self.device) * count + part
            distinct = listed if kind == per else keys.unique()
            return distinct, torch.searchsorted(distinct, keys)

        (nodes, node), (hyperedges, hyperedge) = copies("node"), copies("hyperedge")
        originals = nodes // count, hyperedges // count
        batch = self._rewired(node, hyperedge, *originals)._replace(
            num_graphs=count,
            _node_batch=nodes % count,
            _hyperedge_batch=hyperedges % count,
        )
        return batch, *originals

    def _rewired(self, node: Tensor, hyperedge: Tensor, nodes: Tensor, hyperedges: Tensor) -> Self:
        """Move each incidence to a new `node` and `hyperedge`, or drop it if either is −1.

        `nodes` and `hyperedges` are the rows of this hypergraph that the new ones copy.
        """
        kept = ((node >= 0) & (hyperedge >= 0)).nonzero().flatten()
        kept = kept[(hyperedge[kept] * len(nodes) + node[kept]).argsort(stable=True)]
        pattern = pattern_of(node[kept], hyperedge[kept], len(nodes), len(hyperedges))
        moved = self._select(pattern, node=nodes, hyperedge=hyperedges, incidence=kept)
        return moved._replace(_given_at=kept, _num_given=self.num_incidences)

    def without_roles(self) -> Self:
        """Hide the roles, the types and the incidence features, so that members look alike."""
        if all(self._stored(column) is None for column in (*NAMES, "incidence_features")):
            return self
        return self._without_roles()

    @remembered
    def _without_roles(self) -> Self:
        hidden: dict[str, Any] = dict.fromkeys([*NAMES, *NAMES.values(), "incidence_features"])
        return self._replace(**hidden)

    @remembered
    def with_self_loops(self) -> Self:
        """Append a singleton, of weight 1 and with zero features, for each node that lacks one."""
        has_loop, count = self._has_loop(), self._num_loopless
        if count is None:
            node = (~has_loop).nonzero().flatten()
        else:  # a shape that `torch.compile` knows
            node = has_loop.byte().argsort(stable=True)[:count]
        looped = self._appended(node[:, None], torch.ones_like(node))
        return looped._set(_is_weighted=self._is_weighted)

    @trainable
    def _part(self, incidence: Tensor, **rows: Tensor) -> Self:
        """Keep some incidences, and if given only some rows of `node` and `hyperedge`, sorted."""

        def renumbered(owner: Per) -> tuple[Tensor, int]:
            end, kept = self._groups(owner).index[incidence], rows.get(owner)
            if kept is None:
                return end, getattr(self, f"num_{owner}s")
            return torch.searchsorted(kept, end), len(kept)

        (node, nodes), (hyperedge, hyperedges) = renumbered("node"), renumbered("hyperedge")
        pattern = pattern_of(node, hyperedge, nodes, hyperedges)
        return self._select(pattern, incidence=incidence, **rows)

    @trainable
    def _appended(self, members: Tensor, weight: Tensor) -> Self:
        """Append a hyperedge for each sorted row of `members`, with no type, roles or features."""

        def and_blanks(count: int, more: int) -> Tensor:
            return pad(torch.arange(count, device=self.device), (0, more), value=-1)

        total = self.num_hyperedges + members.shape[0]
        new = torch.arange(self.num_hyperedges, total, device=self.device)
        node = torch.cat([self.node, members.flatten()])
        hyperedge = torch.cat([self.hyperedge, new.repeat_interleave(members.shape[1])])
        grown = self._select(
            pattern_of(node, hyperedge, self.num_nodes, total),
            hyperedge=and_blanks(self.num_hyperedges, members.shape[0]),
            incidence=and_blanks(self.num_incidences, members.numel()),
        )
        return grown._replace(
            hyperedge_weight=defer(concatenated, self._stored("hyperedge_weight"), weight),
            _hyperedge_batch=torch.cat([self.hyperedge_batch, self.node_batch[members[:, 0]]]),
        )

    def __repr__(self) -> str:
        return (
            f"Hypergraph(nodes={self.num_nodes}, hyperedges={self.num_hyperedges}, "
            f"incidences={self.num_incidences})"
        )


register_pytree(Hypergraph)

# heterograph → a copy of what it held when it was read, and its hypergraph on each device
_converted: WeakKeyDictionary[Any, tuple[dict[Any, Tensor], dict[Any, Hypergraph]]]
_converted = WeakKeyDictionary()


def as_hypergraph(graph: AnyHypergraph, device: torch.device | None = None) -> Hypergraph:
    """Return a `Hypergraph` as it is, or convert a heterograph to one on `device`."""
    if isinstance(graph, Hypergraph):
        return graph
    return eagerly(_convert)(graph, device)


def _convert(graph: "DGLGraph", device: torch.device | None) -> Hypergraph:
    """Convert a heterograph, unless it holds the same values as when it was last converted."""
    if not dgl_interop.is_heterograph(graph):
        raise DataError(f"Expected a Hypergraph or a DGL heterograph, not {type(graph).__name__}.")
    held = dgl_interop.contents(graph)
    if any(values.requires_grad for values in held.values()):
        return Hypergraph.from_dgl(graph).to(device or "cpu")
    with torch._C._DisableFuncTorch():  # the conversion reads values, which `torch.func` forbids
        last, copies = _converted.get(graph, ({}, {}))
        if last.keys() != held.keys() or not all(last[key].equal(held[key]) for key in held):
            copies = {None: Hypergraph.from_dgl(graph)}
            _converted[graph] = {key: values.clone() for key, values in held.items()}, copies
        if device not in copies:
            copies[device] = copies[None].to(device or "cpu")
    return copies[device]


def from_edge_order(graph: AnyHypergraph, values: Any) -> Any:
    """Put values on a heterograph's edges, whole or by relation, in the incidences' order."""
    if isinstance(graph, Hypergraph):
        return values
    converted = as_hypergraph(graph)
    if converted._num_given != converted.num_incidences:
        raise DataError(
            "A relation lists a membership twice, so its edges cannot each have a value. Remove "
            "the repeats with dgl.to_simple."
        )
    by_relation = isinstance(values, dict)
    return converted.align(dgl_interop.Reading(graph).in_order(values) if by_relation else values)
