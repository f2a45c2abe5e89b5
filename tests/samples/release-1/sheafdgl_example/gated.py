import torch
from torch import Tensor, nn

import sheafdgl as sd


class Gated(nn.Module):
    """Each node learns how much of its neighbours' message to let in.

    m_e = act(mean F x_v W);  a_v = mean Fᵀ m_e;  z = σ([x_v ‖ a_v] G);  x_v ← (1 − z) x_v + z a_v

    An isolated node has a_v = 0, and keeps a share of its own signal.
    """

    def __init__(self, dims: sd.Dims, *, activation: sd.nn.Activation = "tanh") -> None:
        super().__init__()
        f, layers = dims.channels, range(dims.layers)
        self.messages = nn.ModuleList(nn.Linear(f, f) for _ in layers)
        self.gates = nn.ModuleList(nn.Linear(2 * f, f) for _ in layers)
        self.activation, self.dropout = sd.nn.activation(activation), sd.nn.Dropout(dims.dropout)

    def forward(self, x: Tensor, context: sd.Context) -> Tensor:
        for layer, (message, gate) in enumerate(zip(self.messages, self.gates, strict=True)):
            sheaf = context.sheaf(layer, x)
            m = self.activation(sheaf.restrict(message(self.dropout(x)), 1 / sheaf.sizes))
            a = sheaf.extend(m, 1 / sheaf.degrees)
            z = gate(torch.cat([x, a], dim=2)).sigmoid()
            x = x + z * (a - x)
        return x
