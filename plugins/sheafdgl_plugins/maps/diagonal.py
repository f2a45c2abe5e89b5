import torch
from pydantic import NonNegativeInt
from torch import Tensor

import sheafdgl as sd


class Diagonal(sd.nn.MapPredictor):
    """diag(a), from d numbers.

    Untrained tanh maps are near zero, and pass little. `offset` is added to the diagonal before
    the activation, so that at about 2 they start near the trivial sheaf.
    """

    def __init__(
        self,
        dims: sd.Dims,
        *,
        activation: sd.nn.MapActivation = "tanh",
        width: NonNegativeInt = 0,
        offset: float = 0.0,
    ) -> None:
        super().__init__(dims, dims.stalk, activation, width, offset * torch.ones(dims.stalk))

    def assemble(self, graph: sd.Hypergraph, numbers: Tensor) -> Tensor:
        return numbers
