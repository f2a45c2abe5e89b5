import torch
from torch import Tensor, nn

import sheafdgl as sd
from sheafdgl_plugins.backbones.bipartite import mean_and_mass
from sheafdgl_plugins.maps.kinds import count_kinds, kinds


class Relational(nn.Module):
    """The `bipartite` network with a weight matrix for each role r, in place of a sheaf.

    h ← h + ReLU(Σ_r A_r [mean_r x ‖ log(1 + count_r)])
    x ← x + ReLU(LayerNorm(Σ_r B_r [mean_r h ‖ log(1 + count_r)] + C x))

    Types stand in where there are no roles, and a member with neither counts in every
    role. As in `bipartite`, a member is weighted by its degree^(−1/2), and without `keep_own` a
    node is known only by its hyperedges.
    """

    uses_sheaf = False
    uses_roles = True

    def __init__(self, dims: sd.Dims, *, keep_own: bool = True) -> None:
        super().__init__()
        self.dims, self.count = dims, count_kinds(dims)
        c, layers = dims.hidden, range(dims.layers)
        heard, own = max(self.count, 1) * (c + 1), c if keep_own else 0
        self.to_hyperedges = nn.ModuleList(sd.nn.Linear(heard, c) for _ in layers)
        self.to_nodes = nn.ModuleList(sd.nn.Linear(heard + own, c) for _ in layers)
        self.norms = nn.ModuleList(nn.LayerNorm(c) for _ in layers)
        self.keep_own, self.dropout = keep_own, sd.nn.Dropout(dims.dropout)

    def forward(self, x: Tensor, context: sd.Context) -> tuple[Tensor, Tensor]:
        graph, shape, x = context.graph, x.shape[1:], x.flatten(1)
        # Fixed maps of 0 and 1 sum each role's members apart, with no tensor over the incidences.
        by_role = sd.Sheaf(graph, self._indicators(graph, x)).normalized("sym-degree")
        size = by_role.normalized_maps
        members, memberships = graph.sum(size), graph.sum(size * by_role.weights[:, None], "node")

        def for_each_role(rows: Tensor) -> Tensor:
            return rows.unsqueeze(1).expand(-1, by_role.stalk, -1)

        h = x.new_zeros(graph.num_hyperedges, x.shape[1])
        for layer, norm in enumerate(self.norms):
            kept = self.dropout(x)
            heard = mean_and_mass(by_role.restrict(for_each_role(kept)), members)
            h = h + self.to_hyperedges[layer](torch.cat(heard, 1)).relu()
            heard = mean_and_mass(by_role.extend(for_each_role(h)), memberships)
            y = norm(self.to_nodes[layer](torch.cat([*heard, kept] if self.keep_own else heard, 1)))
            x = x + y.relu() if self.keep_own or layer else y.relu()
        return x.unflatten(1, shape), h.unflatten(1, shape)

    def _indicators(self, graph: sd.Hypergraph, x: Tensor) -> Tensor:
        """Return [I,roles]: a one at each incidence's role, or all ones where it has none."""
        if (codes := kinds(self.dims, graph)) is None:
            return x.new_ones(graph.num_incidences, max(self.count, 1))
        codes = codes.unsqueeze(1)
        return ((codes == torch.arange(self.count, device=x.device)) | (codes < 0)).to(x.dtype)
