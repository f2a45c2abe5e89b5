import torch
from pydantic import NonNegativeInt
from torch import Tensor

import sheafdgl as sd


class General(sd.nn.MapPredictor):
    """Any d×d matrix, from d² numbers.

    `bounded` keeps ‖F‖ ≤ 1, without which degree normalisation does not bound the spectrum.
    `offset` is added to the diagonal before the activation.
    """

    full_maps = True

    def __init__(
        self,
        dims: sd.Dims,
        *,
        activation: sd.nn.MapActivation = "tanh",
        width: NonNegativeInt = 0,
        bounded: bool = False,
        offset: float = 0.0,
    ) -> None:
        diagonal = torch.eye(dims.stalk).flatten()
        super().__init__(dims, len(diagonal), activation, width, offset * diagonal)
        self.bounded = bounded

    def assemble(self, graph: sd.Hypergraph, numbers: Tensor) -> Tensor:
        maps = numbers.unflatten(1, (self.stalk, self.stalk))
        return bound(maps) if self.bounded else maps


def bound(maps: Tensor) -> Tensor:
    """Shrink maps to a spectral norm of at most 1, by ‖F‖² ≤ ‖F‖₁‖F‖∞.

    That leaves a diagonal map with entries in [−1, 1] as it is.
    """
    size = maps.abs()
    squared_norm = size.sum(1).amax(1) * size.sum(2).amax(1)
    return maps * squared_norm.clamp(min=1).rsqrt()[:, None, None]
