"""Which hyperedges moved one node's prediction, found by taking each away."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sheafdgl.model import SheafModel
from sheafdgl.saved.inputs import Prepared
from sheafdgl.saved.picture import draw

SHORTLIST = 25  # how many of the node's own hyperedges are tried, and how many others
_NOISE = 1e-4  # in log-odds: what float32 sums in another order can do


@dataclass(frozen=True, eq=False)
class Explanation:
    """A node's prediction, and in `hyperedges` one row for each that moved it, strongest first.

    Without the hyperedge, `probability` would fall by `effect` to `probability_without`, and
    `prediction_without` would win. So one with a negative effect argued against the prediction.
    `agreement` is the cosine between what the node shows to the hyperedge in the first layer's
    sheaf and the mean of what the other members show. It is NaN if the node is not a `member`, is
    the only one, or the model has no sheaf.
    """

    node: str
    prediction: str
    probability: float
    hyperedges: pd.DataFrame

    @property
    def headline(self) -> str:
        return f"Node {self.node} is {self.prediction}, with probability {self.probability:.3f}."

    def __str__(self) -> str:
        return f"{self.headline}\n\n{self.hyperedges.to_string(index=False)}"

    def to_json(self) -> dict[str, Any]:
        table = self.hyperedges.astype(object).where(self.hyperedges.notna(), None)
        return vars(self) | {"hyperedges": table.to_dict("records")}

    def plot(self, path: str | PathLike[str]) -> Path:
        """Draw the table to a .png, .svg or .pdf file."""
        draw(self.hyperedges, self.node, self.prediction, self.probability, Path(path))
        return Path(path)


def explain(
    network: SheafModel, class_names: tuple[str, ...], data: Prepared, node: int, top: int
) -> Explanation:
    graph, device = data.graph, network.encoder.weight.device

    @torch.no_grad()
    def logits(weights: Tensor) -> Tensor:
        weighted = graph.with_weights(weights)
        return network(weighted.to(device), data.features(weighted).to(device))[node].cpu().double()

    before = logits(graph.hyperedge_weight)
    chosen = int(before.argmax())
    member = torch.zeros(graph.num_hyperedges, dtype=torch.bool)
    member[graph.hyperedge[graph.node == node]] = True
    tried = _shortlist(_slopes(network, data, node, chosen), member, max(top, SHORTLIST))
    after = before.new_empty(len(tried), len(before))
    for row, hyperedge in enumerate(tried):
        after[row] = logits(graph.hyperedge_weight.index_fill(0, hyperedge, 0))

    probability, without = before.softmax(0)[chosen].item(), after.softmax(1)[:, chosen]
    table = pd.DataFrame(
        {
            "hyperedge": np.array(data.hyperedge_ids, object)[tried.numpy()],
            "effect": probability - without,
            "probability_without": without,
            "prediction_without": np.array(class_names, object)[after.argmax(1).numpy()],
            "member": member[tried],
            "size": graph.hyperedge_size[tried],
            "agreement": _agreement(network, data, node)[tried],
        }
    )
    moved = (_log_odds(before, chosen) - _log_odds(after, chosen)).abs() > _NOISE
    table = table[(member[tried] | moved).numpy()]
    table = table.sort_values("effect", key=abs, ascending=False, kind="stable", ignore_index=True)
    return Explanation(data.node_ids[node], class_names[chosen], probability, table.head(top))


def _log_odds(logits: Tensor, chosen: int) -> Tensor:
    """Unlike a probability, these still move when the model is nearly certain."""
    others = torch.cat([logits[..., :chosen], logits[..., chosen + 1 :]], dim=-1)
    return logits[..., chosen] - others.logsumexp(-1)


@torch.enable_grad()
def _slopes(network: SheafModel, data: Prepared, node: int, chosen: int) -> Tensor:
    """[E]: the size of each hyperedge's effect, to first order."""
    device = network.encoder.weight.device
    weights = data.graph.hyperedge_weight.clone().requires_grad_()
    graph = data.graph.with_weights(weights)
    # Sparse features would turn dense if they needed gradients. So the columns that depend on the
    # weights reach the encoder's output on their own, in a term whose value is zero.
    derived = data.derived(graph).to(device)
    rows = network.encoder.weight[data.own.shape[1] :]
    zero = (derived - derived.detach()) @ rows
    with network.encoder.register_forward_hook(lambda module, inputs, output: output + zero):
        logits = network(graph.to(device), data.features(data.graph).to(device))[node]
    (slopes,) = torch.autograd.grad(_log_odds(logits, chosen), weights, materialize_grads=True)
    return (slopes * weights.detach()).abs().nan_to_num(torch.inf)


def _shortlist(slopes: Tensor, member: Tensor, count: int) -> Tensor:
    """The steepest of the node's own hyperedges, and apart from them, of the others.

    A node's only hyperedge can decide everything and have no slope, since normalising undoes a
    small change of weight.
    """
    order = slopes.argsort(descending=True, stable=True)
    own = member[order]
    return torch.cat([order[own][:count], order[~own & (slopes[order] > 0)][:count]])


@torch.no_grad()
def _agreement(network: SheafModel, data: Prepared, node: int) -> Tensor:
    """[E]: see `Explanation`."""
    device, count = network.encoder.weight.device, data.graph.num_hyperedges
    _, sheaf, x = network.trace(data.graph.to(device), data.features(data.graph).to(device))[0]
    if sheaf is None:
        return torch.full((count,), torch.nan)
    is_node = sheaf.graph.node == node
    own, others = (sheaf.restrict(x, who).flatten(1)[:count] for who in (is_node, ~is_node))
    cosine = (own * others).sum(1) / (own.norm(dim=1) * others.norm(dim=1))  # 0/0 is NaN
    return cosine.clamp(-1, 1).cpu()
