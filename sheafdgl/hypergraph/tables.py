"""What a hypergraph holds: a table of tensors for its nodes, its hyperedges and its incidences."""

from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import cached_property, wraps
from itertools import accumulate
from typing import Any, Literal, Self, TypeVar, cast

import torch
from torch import Tensor

from sheafdgl.errors import DataError
from sheafdgl.hypergraph import checks
from sheafdgl.kernels.pattern import Groups, Pattern

Owner = Literal["node", "hyperedge", "incidence"]
Method = TypeVar("Method", bound=Callable[..., Any])

NAMES = {"role": "role_names", "hyperedge_type": "type_names"}  # columns of codes, and their names


def remembered(method: Method) -> Method:
    """Compute once for each hypergraph, unless a gradient must flow or the weights have changed."""
    compute = torch.inference_mode(False)(method)  # so that training can use what inference left

    @wraps(method)
    def recall(graph: "IncidenceTables", *arguments: Any) -> Any:
        if graph.requires_grad:
            return method(graph, *arguments)
        key, version = (method.__qualname__, *arguments), graph.hyperedge_weight._version
        if graph._memory.get(key, (None,))[0] != version:
            graph._memory[key] = version, compute(graph, *arguments)
        return graph._memory[key][1]

    return cast(Method, recall)


def _column(owner: Owner, blank: int = 0, default: Any = None) -> Any:
    """A field with a row for each `owner`. A row that is added later holds `blank`."""
    return field(default=default, metadata={"owner": owner, "blank": blank})


@dataclass(frozen=True, eq=False, repr=False)
class IncidenceTables:
    """The data of a `Hypergraph`. A column that is declared here follows its rows everywhere."""

    pattern: Pattern  # the E×N incidence matrix
    hyperedge_weight: Tensor = _column("hyperedge", blank=1, default=MISSING)  # [E]
    hyperedge_features: Tensor | None = _column("hyperedge")  # [E,G]
    hyperedge_type: Tensor | None = _column("hyperedge", blank=-1)  # [E], into `type_names`
    role: Tensor | None = _column("incidence", blank=-1)  # [I], into `role_names`
    incidence_features: Tensor | None = _column("incidence")  # [I,K]
    type_names: tuple[str, ...] | None = None
    role_names: tuple[str, ...] | None = None
    num_graphs: int = 1
    _node_batch: Tensor | None = _column("node")
    _hyperedge_batch: Tensor | None = _column("hyperedge")
    _given_at: Tensor | None = _column("incidence", blank=-1)  # for `align`
    _num_given: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.pattern, Pattern):
            raise DataError(
                "Build a hypergraph with Hypergraph.from_hyperedges(hyperedges, num_nodes), or "
                "with another of its from_… methods."
            )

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
        """N"""
        return len(self.pattern.columns)

    @property
    def num_hyperedges(self) -> int:
        """E"""
        return len(self.pattern.rows)

    @property
    def num_incidences(self) -> int:
        """I"""
        return len(self.node)

    @property
    def device(self) -> torch.device:
        """Where its tensors are."""
        return self.node.device

    @property
    def node_batch(self) -> Tensor:
        """[N]: the hypergraph of a batch that each node came from."""
        known = self._node_batch
        return self.node.new_zeros(self.num_nodes) if known is None else known

    @property
    def hyperedge_batch(self) -> Tensor:
        """[E]: the hypergraph of a batch that each hyperedge came from."""
        known = self._hyperedge_batch
        return self.node.new_zeros(self.num_hyperedges) if known is None else known

    @property
    def requires_grad(self) -> bool:
        """Whether weights or features are being learnt."""
        floats = self.hyperedge_weight, self.hyperedge_features, self.incidence_features
        return any(column is not None and column.requires_grad for column in floats)

    def table(self, owner: Owner) -> dict[str, Tensor]:
        """The columns that have a row for each "node", "hyperedge" or "incidence"."""
        names = (name for name, about in _COLUMNS.items() if about["owner"] == owner)
        return {name: column for name in names if (column := getattr(self, name)) is not None}

    def align(self, values: Any) -> Tensor:
        """Put one value for each incidence, in the order given to the constructor, in ours.

        Args:
            values: [I,...]. Of an incidence that was given twice, the first value counts.

        Example:
            >>> import sheafdgl as sd
            >>> sd.Hypergraph.from_incidences([2, 0, 1], [1, 0, 0]).align([100, 1, 10])
            tensor([  1,  10, 100])
        """
        values = torch.as_tensor(values)
        if self._given_at is None:
            return checks.rows(values, self.num_incidences, "incidence")
        checks.rows(values, self._num_given, "incidence that the hypergraph was built from")
        return _take(values, self._given_at.to(values.device).long(), 0)

    @torch.inference_mode(False)
    def _select(self, pattern: Pattern, **rows: Tensor) -> Self:
        """The hypergraph on `pattern` that takes these rows of each table, or else all of them.

        Row −1 is a blank one. Every hypergraph that is made from another comes from here.
        """
        columns: dict[str, Any] = {}
        for name, about in _COLUMNS.items():
            if (column := getattr(self, name)) is not None:
                if about["owner"] in rows:
                    column = _take(column, rows[about["owner"]], about["blank"])
                columns[name] = column.to(pattern.rows.index.device)
        return replace(self, pattern=pattern, **columns)

    @classmethod
    @torch.inference_mode(False)
    def _join(cls, graphs: Sequence["IncidenceTables"]) -> Self:
        """The disjoint union: each table is those of the parts, one under another."""

        def in_turn(column: str, size: str) -> Tensor:
            starts = accumulate((getattr(graph, size) for graph in graphs), initial=0)
            ids = [getattr(graph, column).cpu() for graph in graphs]
            return torch.cat([i.where(i < 0, i + at) for i, at in zip(ids, starts, strict=False)])

        def total(size: str) -> int:
            return sum(getattr(graph, size) for graph in graphs)

        joined: dict[str, Any] = {size: total(size) for size in ("num_graphs", "_num_given")}
        joined["_node_batch"] = in_turn("node_batch", "num_graphs")
        joined["_hyperedge_batch"] = in_turn("hyperedge_batch", "num_graphs")
        is_aligned = all(graph._given_at is not None for graph in graphs)
        joined["_given_at"] = in_turn("_given_at", "_num_given") if is_aligned else None
        for column, names in NAMES.items():
            if known := {name for graph in graphs for name in getattr(graph, names) or ()}:
                joined[names] = checks.in_order(known)
                codes = [getattr(graph._recoded(column, joined[names]), column) for graph in graphs]
                counts = (getattr(graph, f"num_{_COLUMNS[column]['owner']}s") for graph in graphs)
                pairs = zip(codes, counts, strict=True)
                joined[column] = torch.cat(
                    [torch.full([n], -1) if c is None else c.cpu() for c, n in pairs]
                )
        for name in _COLUMNS.keys() - joined.keys():
            parts = [getattr(graph, name) for graph in graphs]
            if len({None if part is None else part.shape[1:] for part in parts}) > 1:
                raise DataError(f"A batch needs {name} of one width on all, or on none.")
            joined[name] = None if parts[0] is None else torch.cat([part.cpu() for part in parts])
        ends = in_turn("node", "num_nodes"), in_turn("hyperedge", "num_hyperedges")
        return cls(pattern_of(*ends, total("num_nodes"), total("num_hyperedges")), **joined)

    def _recoded(self, column: str, names: tuple[str, ...]) -> Self:
        """With the roles or types numbered by `names`. One that is not among them becomes −1."""
        is_done = getattr(self, NAMES[column]) in (None, names)
        return self if is_done else self._renumbered(column, names)

    @remembered
    def _renumbered(self, column: str, names: tuple[str, ...]) -> Self:
        codes, own = getattr(self, column), getattr(self, NAMES[column])
        place = {name: code for code, name in enumerate(names)}
        new = codes.new_tensor([*(place.get(name, -1) for name in own), -1])
        return replace(self, **{column: new[codes], NAMES[column]: names})

    @cached_property
    def _memory(self) -> dict[tuple[Any, ...], tuple[int, Any]]:
        return {}


_COLUMNS = {column.name: column.metadata for column in fields(IncidenceTables) if column.metadata}


def pattern_of(node: Tensor, hyperedge: Tensor, nodes: int, hyperedges: int) -> Pattern:
    return Pattern(Groups.of(hyperedge, hyperedges), Groups.of(node, nodes))


def _take(column: Tensor, rows: Tensor, blank: int) -> Tensor:
    if len(rows) and rows.min() < 0:
        column = torch.cat([column, column.new_full((1, *column.shape[1:]), blank)])
    return column[rows]
