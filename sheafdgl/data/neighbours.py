"""What a node's hyperedges say about it: their sizes, and their other members' values and labels.

A node is always left out of its own summaries. Its label does enter its neighbours' shares, so a
model that passes messages must take shares at its readout only.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sheafdgl.hypergraph import Hypergraph

Kind = tuple[str, str]  # of an incidence: its hyperedge's type and its role, or "" for none

MOST_KINDS = 16
PRIOR_WEIGHT = 0.5  # the overall shares count as this many members
HOPS = 3


def propagate(average: Callable[[Any], Any], labels: Any, restart: Any, rounds: int) -> Any:
    """Run label propagation on arrays or tensors, and return the last round's averages.

    Args:
        average: Takes a row for each item to the mean of its neighbours' rows.
        labels: [n,C], with zeros where a label is unknown.
        restart: [n,1]: the share of its own label that each item takes back after a round.
        rounds: How many times to average.
    """
    averages = average(labels)
    for _ in range(rounds - 1):
        averages = average((1 - restart) * averages + restart * labels)
    return averages


def common_kinds(graph: Hypergraph) -> list[Kind]:
    """Return the kinds of incidence that occur, or the `MOST_KINDS` most frequent."""
    kinds, codes = incidence_kinds(graph)
    counts = np.bincount(codes, minlength=len(kinds))
    frequent = np.argsort(-counts, kind="stable")[:MOST_KINDS]
    return [kinds[k] for k in sorted(frequent) if counts[k]]


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Computes features of nodes from the other members of their hyperedges.

    Each method returns float32 columns for the nodes `rows`, with a block for each kind.
    `present` and `known` are bool [N]: the nodes that count as members, and those whose labels may
    be seen. `targets` is [N,C]: one-hot classes, 0/1 tags, or a standardised value.
    """

    members: sparse.csr_array  # [E,N], of 0 and 1
    weights: np.ndarray  # [E]
    joined: tuple[sparse.csr_array, ...]  # for each kind, [N,E] of hyperedge weights

    @classmethod
    def of(cls, graph: Hypergraph, kinds: Sequence[Kind] | None = None) -> "Neighbours":
        """Index a hypergraph. Kinds are matched by name, and default to `common_kinds(graph)`."""
        node, hyperedge = (part.cpu().numpy() for part in (graph.node, graph.hyperedge))
        weights = graph.hyperedge_weight.detach().cpu().float().numpy()
        shape, counted = (graph.num_nodes, graph.num_hyperedges), weights[hyperedge] > 0

        def matrix(keep: np.ndarray) -> sparse.csr_array:
            ends = node[keep].astype(np.int32), hyperedge[keep].astype(np.int32)
            return sparse.csr_array((weights[ends[1]], ends), shape)

        names, codes = incidence_kinds(graph)
        wanted = common_kinds(graph) if kinds is None else kinds
        found = (names.index(kind) if kind in names else -1 for kind in wanted)
        members = (matrix(counted).T > 0).astype(np.float32).tocsr()
        return cls(members, weights, tuple(matrix(counted & (codes == k)) for k in found))

    def sizes(self, rows: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Return log(1 + hyperedges), log(1 + fellow members) and the mean log(size)."""
        columns = []
        for links, others, _ in self._others(rows, present, np.zeros((len(present), 0), "f")):
            counts = links @ np.hstack([np.ones_like(others), others])
            columns += [np.log1p(counts), _mean(links, np.log1p(others), np.ones_like(others))]
        return _side_by_side(columns, len(rows))

    def means(self, rows: np.ndarray, present: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the mean over hyperedges of their other members' mean `values` [N,F]."""
        columns = [
            _mean(links, sums / others.clip(1), others > 0)
            for links, others, sums in self._others(rows, present, values)
        ]
        return _side_by_side(columns, len(rows))

    def shares(
        self, rows: np.ndarray, known: np.ndarray, targets: np.ndarray, prior: np.ndarray | None
    ) -> np.ndarray:
        """Return log(1 + the known labels around), and three means of the labels' shares.

        A hyperedge's share is (n + π/2) / (Σn + 1/2). The means are of share − π, of the same
        weighted by 1/Σn, and of log(share/π), over hyperedges with another known member. `prior`
        is π, [C]. For standardised values it is None: π is then 0, and there is no logarithm.
        """
        columns = []
        center = np.zeros(targets.shape[1], "f") if prior is None else prior.astype("f").clip(1e-6)
        for links, others, sums in self._others(rows, known, targets):
            share, seen = (sums + PRIOR_WEIGHT * center) / (others + PRIOR_WEIGHT), others > 0
            columns += [np.log1p(links @ others), _mean(links, share - center, seen)]
            columns += [_mean(links, share - center, seen / others.clip(1))]
            columns += [] if prior is None else [_mean(links, np.log(share / center), seen)]
        return _side_by_side(columns, len(rows))

    def propagated(
        self, rows: np.ndarray, present: np.ndarray, known: np.ndarray, centered: np.ndarray
    ) -> np.ndarray:
        """Return the `centered` known labels, spread through `HOPS` hyperedges of any kind.

        Unlike in `shares`, a known node's label comes back to it: hide those of `rows`. A node that
        is not `present` weighs its hyperedges as if it had joined them, and passes nothing on.
        """
        here = present[:, None].astype("f")
        sizes = self.members @ here
        scale = self.weights[:, None] / sizes.clip(1) ** 1.5  # a small hyperedge says more
        scale_if_joined = self.weights[:, None] / (sizes + 1) ** 1.5
        own_scale = self.members.T @ scale

        def sum_of_others(values: np.ndarray) -> np.ndarray:
            sums = self.members @ (values * here)
            inside = self.members.T @ (scale * sums) - own_scale * values
            return np.where(here, inside, self.members.T @ (scale_if_joined * sums))

        mass = sum_of_others(here).clip(1e-12)

        def average(values: np.ndarray) -> np.ndarray:
            return np.where(mass > 1e-12, sum_of_others(values) / mass, 0)

        labels = np.where(known[:, None], centered, 0)
        return propagate(average, labels, known[:, None].astype("f"), HOPS)[rows].astype("f")

    def _others(
        self, rows: np.ndarray, counted: np.ndarray, values: np.ndarray
    ) -> Iterator[tuple[sparse.csr_array, np.ndarray, np.ndarray]]:
        """For each kind, over the J incidences of `rows`: the weights that link them [rows,J], the
        number of other counted members [J,1], and the sums of their values [J,F]."""
        own = np.where(counted[:, None], np.hstack([np.ones((len(values), 1), "f"), values]), 0)
        totals = self.members @ own
        for joined in self.joined:
            part = joined[rows]
            others = totals[part.indices] - own[rows.repeat(np.diff(part.indptr))]
            links = (part.data, np.arange(part.nnz), part.indptr)
            yield sparse.csr_array(links, (len(rows), part.nnz)), others[:, :1], others[:, 1:]


def incidence_kinds(graph: Hypergraph) -> tuple[list[Kind], np.ndarray]:
    """Return every pair of type and role, and each incidence's place among them."""
    types, roles = (*(graph.type_names or ()), ""), (*(graph.role_names or ()), "")
    codes = np.zeros(graph.num_incidences, np.int64)  # "none" is −1, which wraps round to ""
    if graph.hyperedge_type is not None:
        codes += graph.hyperedge_type[graph.hyperedge].cpu().numpy() % len(types) * len(roles)
    if graph.role is not None:
        codes += graph.role.cpu().numpy() % len(roles)
    return [(kind, role) for kind in types for role in roles], codes


def _mean(links: sparse.csr_array, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each row's weighted mean over its incidences, or zero where it has none."""
    return (links @ (values * weights)) / (links @ weights.astype("f")).clip(1e-30)


def _side_by_side(columns: list[np.ndarray], rows: int) -> np.ndarray:
    return np.hstack([np.zeros((rows, 0), "f"), *columns], dtype="f")
