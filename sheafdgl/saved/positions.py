"""Features made from the structure alone, for nodes that have none of their own.

Each node of the training hypergraph gets spectral coordinates, which are stored under its id. A
node's features are the mean coordinates of the *other* members of its hyperedges. So a new node is
treated like an old one, and taking a hyperedge away takes away what it told.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from sheafdgl.hypergraph import Hypergraph
from sheafdgl.sheaves.sheaf import Sheaf

ROUNDS = 20  # of three smoothing steps each
REACH = 8  # how many hyperedges away from a known node a new one can be placed
_SHIFT = 0.05  # keeps the iterated block at full rank


@dataclass(frozen=True, eq=False)
class Positions:
    node_ids: list[str]  # [K]
    coordinates: Tensor  # [K,k]

    @classmethod
    def learn(cls, graph: Hypergraph, node_ids: Sequence[str], size: int) -> "Positions":
        """At most `size` coordinates for each node that is in a hyperedge."""
        member = graph.weighted_degree > 0
        coordinates = _spectral(graph, member, min(size, int(member.sum()))).float()
        features, reached = _among_others(graph, coordinates, member)
        if reached.any():  # a mean is affine, so this standardises the features
            spread = features[reached].var(0, correction=0).mean().sqrt().clamp(min=1e-4)
            coordinates = (coordinates - features[reached].mean(0)) / spread
        kept = member.nonzero().flatten().tolist()
        return cls([node_ids[node] for node in kept], coordinates[member])

    @property
    def width(self) -> int:
        return self.coordinates.shape[1]

    def rows(self, node_ids: Sequence[str]) -> Tensor:
        """[N]: each node's row of `coordinates`, or −1 for a new node."""
        return torch.from_numpy(pd.Index(self.node_ids).get_indexer(list(node_ids)))

    def features(self, graph: Hypergraph, rows: Tensor) -> tuple[Tensor, Tensor]:
        """[N,k], differentiable in the weights, and bool [N]: which nodes could be placed."""
        placed = rows >= 0
        coordinates = self.coordinates[rows] * placed.unsqueeze(1)
        for _ in range(REACH):
            features, reached = _among_others(graph, coordinates, placed)
            if not (new := reached & ~placed).any():
                break
            coordinates, placed = torch.where(new.unsqueeze(1), features, coordinates), placed | new
        return features, reached


def _among_others(graph: Hypergraph, values: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Each node's mean, by weight, of its hyperedges' means over their other known members.

    `values` is [N,k], and zero where not `known`. Also returned: which nodes have such a member.
    """
    sheaf, x = Sheaf.trivial(graph), values.unsqueeze(1)
    is_known = known[graph.node].long()
    others = graph.sum(is_known)[graph.hyperedge] - is_known
    share = (others > 0) / others.clamp(min=1)
    total = (sheaf.relay(x, outward=share) - sheaf.gram(x, share)).squeeze(1)
    mass = graph.sum(sheaf.weights * (others > 0), per="node")
    return total / mass.masked_fill(mass == 0, 1).unsqueeze(1), mass > 0


def _spectral(graph: Hypergraph, member: Tensor, size: int) -> Tensor:
    """[N,size]: the lowest eigenvectors of the normalised Laplacian, with rows of length 1.

    The mean degree is added to every degree, or else small components would claim all the
    eigenvectors. Subspace iteration has a fixed cost and does not mind repeated eigenvalues. It
    also leaves each small component a faint direction of its own, which the scaling brings out.
    """
    sheaf = Sheaf.trivial(graph, dtype=torch.float64)
    scale = (sheaf.degrees + graph.weighted_degree[member].mean()).rsqrt()
    inward = scale / sheaf.sizes

    def smooth(block: Tensor) -> Tensor:
        return sheaf.relay(block.unsqueeze(1), inward, scale).squeeze(1).add_(block, alpha=_SHIFT)

    generator = torch.Generator().manual_seed(0)
    block = torch.zeros(graph.num_nodes, size, dtype=torch.float64)
    block[member] = torch.randn(int(member.sum()), size, generator=generator, dtype=block.dtype)
    block = _orthonormal(block)
    for _ in range(ROUNDS):
        block = smooth(_orthonormal(smooth(smooth(block))))
    return torch.nn.functional.normalize(block, eps=1e-150)


def _orthonormal(block: Tensor) -> Tensor:
    """Unlike QR, this acts on each row alone, so a tiny row keeps its precision."""
    return block @ torch.linalg.cholesky(block.T @ block, upper=True).inverse()
