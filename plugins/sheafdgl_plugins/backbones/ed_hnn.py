from typing import Annotated

from pydantic import Field, PositiveInt
from torch import Tensor, nn

import sheafdgl as sd


class EDHNN(nn.Module):
    """Equivariant diffusion (Wang et al. 2023). All layers share the MLPs φ, ρ and ψ.

    m_e = mean F φ(x_v);  a_v = mean Fᵀ ρ(F x_v ‖ m_e);  x ← ReLU(ψ((1 − restart) a + restart x⁰))
    """

    def __init__(
        self,
        dims: sd.Dims,
        *,
        restart: Annotated[float, Field(ge=0, lt=1)] = 0.5,
        phi_layers: PositiveInt = 1,
        rho_layers: PositiveInt = 1,
        psi_layers: PositiveInt = 1,
    ) -> None:
        super().__init__()
        f, p = dims.channels, dims.dropout
        self.layers, self.restart, self.dropout = dims.layers, restart, sd.nn.Dropout(p)
        self.phi = sd.nn.MLP(f, f, phi_layers, dropout=p)
        self.psi = sd.nn.MLP(f, f, psi_layers, dropout=p)
        # ρ's first layer acts on the channels and F on the stalk, so it can run on the nodes.
        self.rho_own, self.rho_shared = sd.nn.Linear(f, f), sd.nn.Linear(f, f, bias=False)
        self.rho_rest = sd.nn.MLP(f, f, rho_layers - 1, dropout=p) if rho_layers > 1 else None

    def forward(self, x: Tensor, context: sd.Context) -> Tensor:
        start = x
        for layer in range(self.layers):
            a = self.messages(context.sheaf(layer, x), self.dropout(x))
            x = self.psi(a.lerp(start.to(a.dtype), self.restart)).relu()
        return x

    def messages(self, sheaf: sd.Sheaf, x: Tensor) -> Tensor:
        own, shared = self.rho_own(x), self.rho_shared(self.phi(x))
        inward, outward = 1 / sheaf.sizes, 1 / sheaf.degrees  # these make the sums means
        if self.rho_rest is None:  # a linear ρ needs no [I,d,f] tensor
            return sheaf.gram(own, outward) + sheaf.relay(shared, inward, outward)
        hidden = sheaf.stalks(own) + sheaf.graph.spread(sheaf.restrict(shared, inward))
        return sheaf.scatter(self.rho_rest(self.dropout(hidden.relu())), outward)
