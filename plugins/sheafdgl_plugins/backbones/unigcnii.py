import math
from typing import Annotated

from pydantic import Field, PositiveFloat
from torch import Tensor, nn

import sheafdgl as sd


class UniGCNII(nn.Module):
    """GCNII for hypergraphs (Huang and Yang 2021): a restart, and weights close to the identity.

    m_e = mean F x_v;  z = (1 − restart) Σ_e Fᵀ m_e / √(deg_v deg_e) + restart x⁰;
    x ← ReLU((1 − β) z + β z W)

    deg_e is the members' mean degree, and β = log(lam / l + 1) in layer l = 1, 2, …
    """

    def __init__(
        self,
        dims: sd.Dims,
        *,
        restart: Annotated[float, Field(ge=0, lt=1)] = 0.1,
        lam: PositiveFloat = 0.5,
    ) -> None:
        super().__init__()
        f = dims.channels
        self.linears = nn.ModuleList(sd.nn.Linear(f, f, bias=False) for _ in range(dims.layers))
        self.restart, self.lam, self.dropout = restart, lam, sd.nn.Dropout(dims.dropout)

    def forward(self, x: Tensor, context: sd.Context) -> Tensor:
        graph, start = context.graph, x
        for layer, linear in enumerate(self.linears):
            sheaf = context.sheaf(layer, x)
            degrees = sheaf.degrees
            outward = (degrees * graph.spread(graph.mean(degrees))).rsqrt()
            z = sheaf.relay(self.dropout(x), 1 / sheaf.sizes, outward)
            z = z.lerp(start.to(z.dtype), self.restart)
            x = z.lerp(linear(z).to(z.dtype), math.log(self.lam / (layer + 1) + 1)).relu()
        return x
