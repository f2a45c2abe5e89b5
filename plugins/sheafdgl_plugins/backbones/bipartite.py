import torch
from torch import Tensor, nn

import sheafdgl as sd

LEAST_MASS = 0.01  # a coordinate that the maps all but shut stays near zero


class Bipartite(nn.Module):
    """Nodes and hyperedges each keep a state, and update it from the other's in turn.

    h ← h + ReLU(A [mean F x ‖ log(1 + mass)])
    x ← x + ReLU(LayerNorm(B [mean Fᵀ h ‖ log(1 + mass) ‖ x]))

    Each coordinate of the stalk has its own mean, weighted by |F|, and its mass is the sum of those
    weights. A and B mix the coordinates, so what one role puts in another can take out. Without
    `keep_own`, x is left out of B and the first layer replaces it: a node is then known only by
    its hyperedges.
    """

    normalization = "sym-degree"  # a member of many hyperedges counts for less in each

    def __init__(self, dims: sd.Dims, *, keep_own: bool = True) -> None:
        super().__init__()
        c, d, layers = dims.hidden, dims.stalk, range(dims.layers)
        self.to_hyperedges = nn.ModuleList(sd.nn.Linear(c + d, c) for _ in layers)
        own = c if keep_own else 0
        self.to_nodes = nn.ModuleList(sd.nn.Linear(c + d + own, c) for _ in layers)
        self.norms = nn.ModuleList(nn.LayerNorm(c) for _ in layers)
        self.keep_own, self.dropout = keep_own, sd.nn.Dropout(dims.dropout)

    def forward(self, x: Tensor, context: sd.Context) -> tuple[Tensor, Tensor]:
        graph, shape = context.graph, x.shape[1:]
        h = x.new_zeros(graph.num_hyperedges, *shape)
        for layer, norm in enumerate(self.norms):
            sheaf, kept = context.sheaf(layer, x), self.dropout(x)
            size = sheaf.normalized_maps.abs()
            inward, outward = (size, size) if size.ndim == 2 else (size.sum(2), size.sum(1))

            heard = mean_and_mass(sheaf.restrict(kept), graph.sum(inward))
            h = h + self.to_hyperedges[layer](torch.cat(heard, 1)).relu().unflatten(1, shape)

            mass = graph.sum(outward * sheaf.weights[:, None], per="node")
            heard = mean_and_mass(sheaf.extend(h), mass)
            if self.keep_own:
                heard.append(kept.flatten(1))
            y = norm(self.to_nodes[layer](torch.cat(heard, 1))).relu().unflatten(1, shape)
            x = x + y if self.keep_own or layer else y
        return x, h


def mean_and_mass(total: Tensor, mass: Tensor) -> list[Tensor]:
    """Return the means [n,d·f] of the sums [n,d,f], and the log masses [n,d]."""
    return [(total / (mass.unsqueeze(2) + LEAST_MASS)).flatten(1), mass.log1p()]
