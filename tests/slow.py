"""The mathematics, written from its definitions with loops and dense blocks."""

from itertools import combinations

import torch

import sheafdgl as sd
from tests.kernels.dense_matrices import FORMS, square
from tests.kernels.dense_matrices import assert_same_with_gradients as assert_same_with_gradients

NORMALIZATIONS = ["none", "sym-degree", "asym-degree", "sym-sheaf", "asym-sheaf"]
LAPLACIANS = ["linear", "linear-indefinite", "nonlinear", "mediators"]
EPSILON = 1e-6


def awkward_graph():
    """Weights, a zero weight, a singleton, an empty and a repeated hyperedge, isolated nodes."""
    hyperedges = [
        [0, 1, 2],
        [1, 2, 3, 4, 6, 7],
        [4],
        [],
        [0, 1, 2],
        [3, 6],
        [0, 7, 8],
        [2, 3, 4, 7],
    ]
    weights = torch.tensor([1, 0.3, 2, 1, 1.7, 1, 0, 0.9], dtype=torch.float64)
    return sd.Hypergraph.from_hyperedges(hyperedges, num_nodes=10, weights=weights)


def crowded_graph():
    """Far more hyperedges than nodes, which the CPU relays by another kernel."""
    hyperedges = [c for size in (1, 2, 3, 5) for c in combinations(range(5), size)]
    return sd.Hypergraph.from_hyperedges(hyperedges, num_nodes=6)


def random(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def random_maps(graph, d, full):
    """`full` is a bool, or "pairs" for 2×2 blocks."""
    return random(
        graph.num_incidences, *FORMS[{False: "diagonal", True: "full"}.get(full, full)](d)
    )


class SlowSheaf:
    """`there[v, e]` takes x_v to the hyperedge, and `back[v, e]` returns to v, unweighted."""

    def __init__(self, graph, maps, normalization="none"):
        self.graph, self.weight = graph, graph.hyperedge_weight.to(maps.dtype)
        self.incidences = list(zip(graph.node.tolist(), graph.hyperedge.tolist(), strict=True))
        blocks = square(maps)
        raw = dict(zip(self.incidences, blocks, strict=True))
        identity = torch.eye(blocks.shape[1], dtype=maps.dtype)
        self.there, self.back = {}, {}
        for v in graph.node.unique().tolist():
            own = [e for u, e in self.incidences if u == v]
            degree = identity
            if normalization.endswith("sheaf"):
                degree = sum(self.weight[e] * raw[v, e].T @ raw[v, e] for e in own)
                degree = degree + EPSILON * identity
            elif normalization.endswith("degree") and self.weight[own].sum() > 0:
                degree = self.weight[own].sum() * identity
            left, right = torch.linalg.inv(degree), identity
            if normalization.startswith("sym"):
                left = right = inverse_square_root(degree)
            for e in own:
                self.there[v, e], self.back[v, e] = raw[v, e] @ right, left @ raw[v, e].T

    def members(self, e):
        return [v for v, other in self.incidences if other == e]

    def gap(self, x, e, v, u):
        return self.there[v, e] @ x[v] - self.there[u, e] @ x[u]

    def furthest(self, x, e):
        pairs = combinations(self.members(e), 2)
        return max(pairs, key=lambda pair: self.gap(x, e, *pair).square().sum().item(), default=())

    def laplacian(self, name, x, coefficient=lambda size: 1 / size):
        out = [0 * row for row in x]
        for e in range(self.graph.num_hyperedges):
            members = self.members(e)
            pair = set(self.furthest(x, e)) if name in ("nonlinear", "mediators") else set()
            for v in members:
                back = self.weight[e] * coefficient(len(members)) * self.back[v, e]
                for u in members:
                    if name == "linear-indefinite":  # Definition 2, block by block
                        out[v] = out[v] + (1 if u == v else -1) * back @ self.there[u, e] @ x[u]
                    elif name == "linear" or len({u, v} & pair) >= (
                        2 if name == "nonlinear" else 1
                    ):
                        out[v] = out[v] + back @ self.gap(x, e, v, u)
        return torch.stack(out)

    def energy(self, x, combine):
        total = 0
        for e in self.graph.hyperedge.unique().tolist():
            members = self.members(e)
            gaps = [self.gap(x, e, v, u).square().sum() for v in members for u in members]
            total = total + self.weight[e] / len(members) * combine(gaps) / 2
        return total


def inverse_square_root(matrix):
    """The Denman–Beavers iteration, which autograd can follow at repeated eigenvalues."""
    root, inverse = matrix, torch.eye(len(matrix), dtype=matrix.dtype)
    for _ in range(18):
        root, inverse = (root + inverse.inverse()) / 2, (inverse + root.inverse()) / 2
    return inverse
