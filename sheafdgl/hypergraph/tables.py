"""What a hypergraph holds: a table of tensors for its nodes, its hyperedges and its incidences."""

# ruff: noqa: RUF009  (a `Column` is a descriptor, not a shared default)

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import wraps
from itertools import accumulate
from typing import Any, Self, cast

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from sheafdgl.errors import DataError
from sheafdgl.hypergraph import checks
from sheafdgl.hypergraph.columns import Column, Owner, concatenated, defer, is_learnt, take
from sheafdgl.hypergraph.tracing import Function, is_traced, trainable
from sheafdgl.kernels.pattern import Groups, Pattern

# The columns that hold codes, and the fields that name them.
NAMES = {"role": "role_names", "hyperedge_type": "type_names", "node_type": "node_type_names"}


def remembered(method: Function) -> Function:
    """Cache a function of a hypergraph's structure and weights on it, unless those are learnt."""
    compute, name = trainable(method), method.__qualname__

    @wraps(method)
    def recall(graph: "IncidenceTables", *arguments: Any) -> Any:
        if torch.compiler.is_compiling() or is_learnt(graph._stored("hyperedge_weight")):
            return method(graph, *arguments)
        if (key := (name, *arguments)) not in graph._memory:
            if is_traced():
                return method(graph, *arguments)
            graph._memory[key] = compute(graph, *arguments)
        return graph._memory[key]

    return cast(Function, recall)


@dataclass(frozen=True, eq=False, repr=False)
class IncidenceTables:
    """The data of a `Hypergraph`. A column that is declared here follows its rows everywhere."""

    pattern: Pattern  # the E×N incidence matrix. The kernels trust it, so it is never handed out.
    hyperedge_weight: Column[Tensor] = Column("hyperedge", blank=1)  # [E]
    hyperedge_features: Column[Tensor | None] = Column("hyperedge")  # [E,G]
    hyperedge_type: Column[Tensor | None] = Column("hyperedge", blank=-1)  # [E], into `type_names`
    hyperedge_time: Column[Tensor | None] = Column("hyperedge", blank=-torch.inf)  # [E]
    role: Column[Tensor | None] = Column("incidence", blank=-1)  # [I], into `role_names`
    incidence_features: Column[Tensor | None] = Column("incidence")  # [I,K]
    incidence_labels: Column[Tensor | None] = Column("incidence", blank=torch.nan)  # [I] or [I,C]
    node_type: Column[Tensor | None] = Column("node", blank=-1)  # [N], into `node_type_names`
    node_type_names: tuple[str, ...] | None = None
    type_names: tuple[str, ...] | None = None
    role_names: tuple[str, ...] | None = None
    num_graphs: int = 1
    _node_batch: Column[Tensor | None] = Column("node")
    _hyperedge_batch: Column[Tensor | None] = Column("hyperedge")
    _given_at: Column[Tensor | None] = Column("incidence", blank=-1)  # for `align`
    _num_given: int = 0

    def __post_init__(self) -> None:
        """Work out the two facts that a compiled model branches on, and could not read itself."""
        if not isinstance(self.pattern, Pattern):
            raise DataError(
                "Build a hypergraph with Hypergraph.from_hyperedges(hyperedges, num_nodes), or "
                "with another of its from_… methods."
            )
        self._memory: dict[tuple[Any, ...], Any]
        self._is_weighted: bool
        self._num_loopless: int | None
        weight = self._stored("hyperedge_weight")
        is_fixed = not (is_traced() or is_learnt(weight) or weight.is_meta)
        self._set(
            _memory={},
            _is_weighted=not (is_fixed and bool((weight == 1).all())),
            _num_loopless=self.num_nodes - int(self._has_loop().sum()) if is_fixed else None,
        )

    @property
    def node(self) -> Tensor:
        """[I]: the node of each incidence."""
        return self.pattern.columns.index.clone()

    @property
    def hyperedge(self) -> Tensor:
        """[I]: the hyperedge of each incidence."""
        return self.pattern.rows.index.clone()

    @property
    def num_nodes(self) -> int:
        """The number of nodes, N."""
        return self.pattern.columns.count

    @property
    def num_hyperedges(self) -> int:
        """The number of hyperedges, E."""
        return self.pattern.rows.count

    @property
    def num_incidences(self) -> int:
        """The number of incidences, I."""
        return self.pattern.rows.index.shape[0]

    @property
    def device(self) -> torch.device:
        """The device that its tensors are on."""
        return self.pattern.rows.index.device

    @property
    def node_batch(self) -> Tensor:
        """[N]: the hypergraph of a batch that each node came from."""
        known = self._node_batch
        return self.pattern.rows.index.new_zeros(self.num_nodes) if known is None else known

    @property
    def hyperedge_batch(self) -> Tensor:
        """[E]: the hypergraph of a batch that each hyperedge came from."""
        known = self._hyperedge_batch
        return self.pattern.rows.index.new_zeros(self.num_hyperedges) if known is None else known

    @property
    def is_weighted(self) -> bool:
        """Whether applying the weights makes any difference."""
        return self._is_weighted

    @property
    def requires_grad(self) -> bool:
        """Whether weights or features are being learnt."""
        return any(is_learnt(self._stored(name)) for name in _COLUMNS)

    def table(self, owner: Owner) -> dict[str, Tensor]:
        """Return the columns that have a row for each "node", "hyperedge" or "incidence"."""
        names = (name for name, column in _COLUMNS.items() if column.owner == owner)
        return {name: column for name in names if (column := getattr(self, name)) is not None}

    def align(self, values: Any) -> Tensor:
        """Reorder values from the order given to the constructor to that of the incidences.

        Args:
            values: [I,...]. Of an incidence that was given twice, the first value counts.

        Example:
            >>> import sheafdgl as sd
            >>> sd.Hypergraph.from_incidences([2, 0, 1], [1, 0, 0]).align([100, 1, 10])
            tensor([  1,  10, 100])
        """
        values, given_at = torch.as_tensor(values), self._given_at
        if given_at is None:
            return checks.rows(values, self.num_incidences, "incidence")
        checks.rows(values, self._num_given, "incidence that the hypergraph was built from")
        return checks.mark_aligned(take(values, given_at.to(values.device).long(), 0))

    def _has_loop(self) -> Tensor:
        """bool [N]: whether the node is in a singleton of positive weight."""
        rows, node = self.pattern.rows, self.pattern.columns.index
        is_loop = (rows.offsets.diff() == 1) & (self.hyperedge_weight > 0)
        return node.new_zeros(self.num_nodes).index_add(0, node, is_loop.long()[rows.index]) > 0

    def _stored(self, column: str) -> Any:
        """Return a column itself, which is a tensor, a `Deferred` or None, and not a copy."""
        return getattr(self, _COLUMNS[column].slot)

    def _set(self, **values: Any) -> Self:
        for name, value in values.items():
            object.__setattr__(self, name, value)
        return self

    def _replace(self, **changes: Any) -> Self:
        """Like `dataclasses.replace`, but the other columns are shared, and stay deferred."""
        state = {name: getattr(self, name) for name in (*_TENSORS, *_CONSTANTS)}
        graph = object.__new__(type(self))._set(**state, _memory={})._set(**changes)
        if "pattern" in changes or "hyperedge_weight" in changes:
            graph.__post_init__()
        return graph

    @trainable
    def _select(self, pattern: Pattern, **rows: Tensor) -> Self:
        """Return the hypergraph on `pattern` that has these rows of each table, or all of them.

        Row −1 is a blank one.
        """
        columns: dict[str, Any] = {}
        for name, column in _COLUMNS.items():
            if (values := self._stored(name)) is not None:
                if column.owner in rows:
                    values = defer(take, values, rows[column.owner], column.blank)
                columns[name] = defer(Tensor.to, values, pattern.rows.index.device)
        return self._replace(pattern=pattern, **columns)

    def _thinned(self, rate: float) -> tuple[Self, Tensor]:
        """Drop exactly that share of the incidences, with no read, and say which ones are kept."""
        order = torch.rand(self.num_incidences, device=self.device).argsort()
        kept = order[int(rate * self.num_incidences + 0.5) :].sort().values
        sides = self.pattern.rows, self.pattern.columns
        groups = [Groups.of(side.index[kept], side.count, side.longest) for side in sides]
        columns = {name: rows[kept] for name, rows in self.table("incidence").items()}
        return self._replace(**columns)._set(pattern=Pattern(*groups), _num_loopless=None), kept

    @classmethod
    @trainable
    def _join(cls, graphs: Sequence["IncidenceTables"]) -> Self:
        """Return the disjoint union, whose tables are those of the parts, one under another."""

        def in_turn(column: str, size: str) -> Tensor:
            starts = accumulate((getattr(graph, size) for graph in graphs), initial=0)
            ids = [getattr(graph, column).cpu() for graph in graphs]
            return torch.cat([i.where(i < 0, i + at) for i, at in zip(ids, starts, strict=False)])

        def total(size: str) -> int:
            return sum(getattr(graph, size) for graph in graphs)

        def codes(graph: IncidenceTables, column: str, names: tuple[str, ...]) -> Tensor:
            if (own := getattr(graph._recoded(column, names), column)) is not None:
                return own.cpu()
            return torch.full([getattr(graph, f"num_{_COLUMNS[column].owner}s")], -1)

        joined: dict[str, Any] = {size: total(size) for size in ("num_graphs", "_num_given")}
        joined["_node_batch"] = in_turn("node_batch", "num_graphs")
        joined["_hyperedge_batch"] = in_turn("hyperedge_batch", "num_graphs")
        is_aligned = all(graph._given_at is not None for graph in graphs)
        joined["_given_at"] = in_turn("_given_at", "_num_given") if is_aligned else None
        for column, names in NAMES.items():
            if known := {name for graph in graphs for name in getattr(graph, names) or ()}:
                joined[names] = checks.in_order(known)
                joined[column] = torch.cat([codes(g, column, joined[names]) for g in graphs])
        for name in _COLUMNS.keys() - joined.keys():
            parts = [getattr(graph, name) for graph in graphs]
            if len({None if part is None else part.shape[1:] for part in parts}) > 1:
                raise DataError(f"A batch needs {name} of one width on all, or on none.")
            if parts[0] is not None:
                stored = (defer(Tensor.to, graph._stored(name), "cpu") for graph in graphs)
                joined[name] = defer(concatenated, *stored)
        ends = in_turn("node", "num_nodes"), in_turn("hyperedge", "num_hyperedges")
        return cls(pattern_of(*ends, total("num_nodes"), total("num_hyperedges")), **joined)

    def _recoded(self, column: str, names: tuple[str, ...]) -> Self:
        """Number the roles or types by `names`. One that is not among them becomes −1."""
        own = getattr(self, NAMES[column])
        return self if own is None or own == names else self._renumbered(column, names)

    @remembered
    def _renumbered(self, column: str, names: tuple[str, ...]) -> Self:
        codes, own = self._stored(column), getattr(self, NAMES[column])
        place = {name: code for code, name in enumerate(names)}
        new = codes.new_tensor([*(place.get(name, -1) for name in own), -1])
        return self._replace(**{column: new[codes], NAMES[column]: names})


_COLUMNS = {name: c for name, c in vars(IncidenceTables).items() if isinstance(c, Column)}
_TENSORS = ("pattern", *(column.slot for column in _COLUMNS.values()))
_CONSTANTS = (
    *(f.name for f in fields(IncidenceTables) if f.name not in ("pattern", *_COLUMNS)),
    "_is_weighted",
    "_num_loopless",
)


def register_pytree(cls: type[IncidenceTables]) -> None:
    """Let `torch.export` and `torch.func` take a hypergraph as an argument."""

    def flatten(graph: IncidenceTables) -> tuple[list[Any], list[Any]]:
        constants = [getattr(graph, name) for name in _CONSTANTS]
        # Lists, and not tuples, so that a saved export's JSON gives the same back.
        listed = [list(value) if isinstance(value, tuple) else value for value in constants]
        return [getattr(graph, name) for name in _TENSORS], listed

    def flatten_with_keys(graph: IncidenceTables) -> tuple[list[Any], list[Any]]:
        tensors, constants = flatten(graph)
        return list(zip(map(pytree.GetAttrKey, _TENSORS), tensors, strict=True)), constants

    def unflatten(tensors: Any, constants: list[Any]) -> IncidenceTables:
        constants = [tuple(value) if isinstance(value, list) else value for value in constants]
        state = zip((*_TENSORS, *_CONSTANTS), (*tensors, *constants), strict=True)
        return object.__new__(cls)._set(**dict(state), _memory={})

    pytree.register_pytree_node(
        cls,
        flatten,
        unflatten,
        flatten_with_keys_fn=flatten_with_keys,
        serialized_type_name="sheafdgl.Hypergraph",
    )


def pattern_of(node: Tensor, hyperedge: Tensor, nodes: int, hyperedges: int) -> Pattern:
    """Index incidences that are sorted by hyperedge. Nobody else may hold the two tensors."""
    return Pattern(Groups.of(hyperedge, hyperedges), Groups.of(node, nodes))
