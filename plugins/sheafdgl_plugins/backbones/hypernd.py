from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

import sheafdgl as sd


class HyperND(nn.Module):
    """Diffusion by power means, with no parameters (Prokopchik, Benson and Tudisco 2022).

    m_e = (mean (x_v / √deg_v)^power)^(1 / power);  x_v ← (1 − restart) Σ_e m_e / √deg_v + restart u

    It starts from u = softplus(x⁰) and takes one step for each layer. A power mean needs positive
    values, which restriction maps do not preserve, so it uses no learnt sheaf.

    With `raw`, u is the input features, as in the paper. They are diffused before the
    encoder, and their positive and negative parts apart.
    """

    uses_sheaf = False
    fixed_encoder_input = True

    def __init__(
        self,
        dims: sd.Dims,
        *,
        power: Annotated[float, Field(ge=1, le=10)] = 2.0,  # higher ones leave float32's range
        restart: Annotated[float, Field(ge=0, lt=1)] = 0.3,
        raw: bool = False,
    ) -> None:
        super().__init__()
        self.layers, self.power, self.restart, self.raw = dims.layers, power, restart, raw

    def encoder_input(self, graph: sd.Hypergraph, features: Tensor) -> Tensor:
        if not self.raw:
            return features
        is_dense = features.layout == torch.strided
        x = _precise(features if is_dense else features.to_dense()).unsqueeze(1)
        above, below = (self.diffuse(graph, part.relu(), keep_zeros=True) for part in (x, -x))
        return (above - below).squeeze(1)

    def forward(self, x: Tensor, context: sd.Context) -> Tensor:
        return x if self.raw else self.diffuse(context.graph, nn.functional.softplus(_precise(x)))

    def diffuse(self, graph: sd.Hypergraph, start: Tensor, keep_zeros: bool = False) -> Tensor:
        x, sheaf = start, sd.Sheaf.trivial(graph, start.shape[1], start.dtype)
        outward = sheaf.degrees.rsqrt()
        inward = outward**self.power / sheaf.sizes
        tiny = torch.finfo(x.dtype).tiny  # a root has no gradient at zero
        for _ in range(self.layers):
            means = sheaf.restrict(x**self.power, inward)
            m = means.clamp(min=tiny) ** (1 / self.power)
            if keep_zeros:
                m = m * (means > 0)
            x = sheaf.extend(m, outward).lerp(start, self.restart)
        return x


def _precise(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))
