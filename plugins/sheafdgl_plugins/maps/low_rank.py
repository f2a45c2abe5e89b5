import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor

import sheafdgl as sd
from sheafdgl_plugins.maps.general import bound


class LowRank(sd.nn.MapPredictor):
    """A Bᵀ + diag(c), with A and B of size d×rank.

    `bounded` keeps ‖F‖ ≤ 1, without which degree normalisation does not bound the spectrum.
    `offset` is added to c before the activation.
    """

    full_maps = True

    def __init__(
        self,
        dims: sd.Dims,
        *,
        rank: PositiveInt = 2,
        activation: sd.nn.MapActivation = "tanh",
        width: NonNegativeInt = 0,
        bounded: bool = False,
        offset: float = 0.0,
    ) -> None:
        is_c = torch.tensor([0.0] * 2 * rank + [1.0]).repeat(dims.stalk)
        super().__init__(dims, len(is_c), activation, width, offset * is_c)
        self.rank, self.bounded = rank, bounded

    def assemble(self, graph: sd.Hypergraph, numbers: Tensor) -> Tensor:
        a, b, c = numbers.unflatten(1, (self.stalk, -1)).split([self.rank, self.rank, 1], dim=2)
        maps = a @ b.mT + torch.diag_embed(c.squeeze(2))
        return bound(maps) if self.bounded else maps
