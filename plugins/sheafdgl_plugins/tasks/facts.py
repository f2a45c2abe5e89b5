"""Facts with one member hidden, and the nodes that would make each of them true."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

import sheafdgl as sd

RECURRING = 0.1  # with this share of repeats, facts without times are events, and not copies


class Facts:
    """Makes queries from a hypergraph's incidences: each hides one, and keeps its fellows."""

    def __init__(self, graph: sd.Hypergraph) -> None:
        self.graph, self.node, self.hyperedge = graph, graph.node, graph.hyperedge
        self.role = torch.full_like(self.node, -1) if graph.role is None else graph.role
        self.size = graph.hyperedge_size
        self.start = self.size.cumsum(0) - self.size
        # A query's key sums random words for its members, its asked role and its time.
        member = _words(self.node * (len(graph.role_names or ()) + 1) + self.role, 0)
        time = torch.zeros_like(self.size) if graph.hyperedge_time is None else graph.hyperedge_time
        total = _words(time, 1).index_add(0, self.hyperedge, member)
        self.key = total[self.hyperedge] - member + _words(self.role, 2)
        # If facts recur, ruling out every other known answer would give a recurring one away.
        asking = total[self.size > 1]
        self.repeats = 1 - len(asking.unique()) / max(len(asking), 1)
        self.is_filtered = graph.hyperedge_time is not None or self.repeats < RECURRING
        self._identity = total if self.is_filtered else torch.arange(len(total))

    def without(self, facts: Tensor, others: Tensor) -> Tensor:
        """Return the `facts` that are not among the `others`, nor a copy of one."""
        return facts[~torch.isin(self._identity[facts], self._identity[others])]

    def of(self, hyperedges: Tensor) -> Tensor:
        """Return the incidences of these facts. One with a single member asks nothing."""
        return torch.isin(self.hyperedge, hyperedges[self.size[hyperedges] > 1]).nonzero().flatten()

    def queries(self, hidden: Tensor) -> sd.Hypergraph:
        """Return a hyperedge for each hidden incidence, whose type is the hidden member's role."""
        fact = self.hyperedge[hidden]
        query, member = _ranges(self.start[fact], self.size[fact])
        query, member = (column[member != hidden[query]] for column in (query, member))
        roles = {}
        if names := self.graph.role_names:
            roles["roles"] = pd.Categorical.from_codes(self.role[member].numpy(), names)
            roles["hyperedge_types"] = pd.Categorical.from_codes(self.role[hidden].numpy(), names)
        sizes = self.graph.num_nodes, len(hidden)
        return sd.Hypergraph.from_incidences(self.node[member], query, *sizes, **roles)

    def index(self, known: Tensor) -> tuple[Tensor, Tensor]:
        """Return the sorted keys of the queries that the facts `known` answer, and the answers."""
        incidences = self.of(known if self.is_filtered else known[:0])
        keys, order = self.key[incidences].sort()
        return keys, self.node[incidences[order]]

    def rivals(self, hidden: Tensor, index: tuple[Tensor, Tensor]) -> Tensor:
        """Mark, as [Q,N], the other nodes that make a fact of the `index`, or have the role."""
        keys, answers = index
        first = torch.searchsorted(keys, self.key[hidden])
        end = torch.searchsorted(keys, self.key[hidden], right=True)
        query, place = _ranges(first, end - first)
        marks = torch.zeros(len(hidden), self.graph.num_nodes, dtype=torch.bool)
        marks[query, answers[place]] = True
        fact = self.hyperedge[hidden]
        query, member = _ranges(self.start[fact], self.size[fact])
        has_role = self.role[member] == self.role[hidden][query]
        marks[query[has_role], self.node[member[has_role]]] = True
        return marks.scatter(1, self.node[hidden, None], False)


def _words(values: Tensor, stream: int) -> Tensor:
    """Return 64 random bits for each distinct value."""
    distinct, place = values.unique(return_inverse=True)
    words = np.random.default_rng(stream).integers(-(2**63), 2**63, len(distinct))
    return torch.from_numpy(words)[place]


def _ranges(start: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    """Join some ranges. Return the number of each entry's range, and the entry."""
    owner = torch.repeat_interleave(count)
    return owner, torch.arange(len(owner)) + (start - count.cumsum(0) + count)[owner]
