"""Which hyperedges and neighbours moved one node's prediction, found by taking each away."""

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sheafdgl.model import SheafModel
from sheafdgl.saved.batching import Batching
from sheafdgl.saved.inputs import Prepared
from sheafdgl.saved.picture import draw
from sheafdgl.saved.predictor import Blend, Predictor
from sheafdgl.saved.rows import Rows

SHORTLIST = 25  # how many of the node's own hyperedges are tried, and how many others
NEIGHBOURS = 10
_NOISE = 1e-4  # in the outputs: what float32 sums in another order can do


@dataclass(frozen=True, eq=False)
class Explanation:
    """A node's prediction, and the hyperedges and neighbours that moved it, strongest first.

    Without that one, `probability` would fall by `effect` to `probability_without`, and the
    prediction would be `prediction_without`. So one with a negative effect argued against it. For
    tags the probability is that of the likeliest. A value has none, and `effect` is in its units.
    `agreement` is the cosine between what the node shows to the hyperedge in the first layer's
    sheaf and the mean of what the other members show. It is NaN if the node is not a `member`, is
    the only one, or the model has no sheaf.
    """

    node: str
    prediction: Any
    probability: float | None
    hyperedges: pd.DataFrame
    neighbours: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def headline(self) -> str:
        if self.probability is None:
            return f"Node {self.node} is predicted at {self.prediction:.6g}."
        return f"Node {self.node} is {self.prediction}, with probability {self.probability:.3f}."

    def __str__(self) -> str:
        tables = (t.to_string(index=False) for t in (self.hyperedges, self.neighbours) if len(t))
        return "\n\n".join([self.headline, *tables])

    def to_json(self) -> dict[str, Any]:
        tables = {"hyperedges": self.hyperedges, "neighbours": self.neighbours}
        return vars(self) | {
            name: table.astype(object).where(table.notna(), None).to_dict("records")
            for name, table in tables.items()
        }

    def plot(self, path: str | PathLike[str]) -> Path:
        """Draw the table of hyperedges to a .png, .svg or .pdf file."""
        of = "prediction" if self.probability is None else f"probability of {self.prediction}"
        draw(self.hyperedges, self.headline, f"Effect on the {of}", Path(path))
        return Path(path)


def explain(model: Predictor, rows: Rows, blend: Blend, node: int, top: int) -> Explanation:
    model, data, graph = replace(model, batching=Batching()), rows.data, rows.data.graph
    model.check_memory(graph, blend, with_gradient=True)
    target, wanted = model.target, np.array([node])
    before = model.outputs(rows, wanted, blend).astype(float)
    estimates, is_value = target.estimates(before), target.objective == "regression"
    decided = target.decide(estimates, blend.thresholds)
    chosen = int((decided + estimates).argmax())

    def effects(removals: list[Tensor]) -> pd.DataFrame:
        graphs = (rows.with_graph(graph.with_incidences(~removed)) for removed in removals)
        after = np.vstack([before[:0], *(model.outputs(less, wanted, blend) for less in graphs)])
        left = target.estimates(after)
        return pd.DataFrame(
            {
                "effect": estimates[0, chosen] - left[:, chosen],
                "probability_without": np.nan if is_value else left[:, chosen],
                "prediction_without": target.cells(target.decide(left, blend.thresholds)),
                "moved": np.abs(after - before).max(1) > _NOISE,
            }
        )

    member = torch.zeros(graph.num_hyperedges, dtype=torch.bool)
    member[graph.hyperedge[graph.node == node]] = True
    surprise = _surprise(rows, node)
    strength = graph.mean(graph.spread(surprise, per="node")).norm(dim=1) * member
    agreement = torch.full([graph.num_hyperedges], torch.nan)
    networks = [k for k in blend.weights if model.members[k].network]
    if networks:
        leader = model.members[max(networks, key=blend.weights.__getitem__)]
        features = model.inputs(rows, wanted, [leader]).tensor(leader.view)
        assert leader.network is not None
        strength = _slopes(leader.network.eval(), data, features, node, chosen)
        agreement = _agreement(leader.network, data, features, node)
    tried = _shortlist(strength, member, max(top, SHORTLIST))
    hyperedges = effects([graph.hyperedge == e for e in tried]).assign(
        member=member[tried].numpy(),
        size=graph.hyperedge_size[tried].numpy(),
        agreement=agreement[tried].numpy(),
    )
    hyperedges.insert(0, "hyperedge", data.hyperedge_ids.take(tried.numpy()).to_pylist())

    pull = torch.zeros(graph.num_hyperedges)
    pull[tried] = torch.tensor(hyperedges.effect.abs().to_numpy("f")) / graph.hyperedge_size[tried]
    closeness = graph.sum(graph.spread(pull * member), per="node") * (0.1 + surprise.norm(dim=1))
    closeness[node] = 0
    near = closeness.argsort(descending=True, stable=True)[:NEIGHBOURS]
    near = near[closeness[near] > 0]
    neighbours = effects([(graph.node == other) & graph.spread(member) for other in near])
    labels = target.cells(target.truth(rows.targets[near.numpy()])).astype(object)
    neighbours.insert(0, "neighbour", data.node_ids.take(near.numpy()).to_pylist())
    neighbours["label"] = pd.Series(labels).where(rows.known[near.numpy()], None)

    one_hot = np.eye(len(target.names))[[chosen]]
    return Explanation(
        data.node_ids[node].as_py(),
        target.cells(estimates if is_value else one_hot).tolist()[0],
        None if is_value else float(estimates[0, chosen]),
        _strongest(hyperedges[hyperedges.member | hyperedges.moved], top),
        _strongest(neighbours[neighbours.moved], top),
    )


def _strongest(table: pd.DataFrame, top: int) -> pd.DataFrame:
    table = table.sort_values("effect", key=abs, ascending=False, kind="stable", ignore_index=True)
    return table.drop(columns="moved").head(top)


def _surprise(rows: Rows, node: int) -> Tensor:
    """[N,C]: how the other nodes' known labels differ from the mean label."""
    mean = rows.targets[rows.known].sum(0) / max(rows.known.sum(), 1)
    surprise = torch.from_numpy(rows.targets - mean)
    return surprise.nan_to_num().float().index_fill(0, torch.tensor(node), 0)


@torch.enable_grad()
def _slopes(
    network: SheafModel, data: Prepared, features: Tensor, node: int, chosen: int
) -> Tensor:
    """[E]: the size of each hyperedge's effect on the network, to first order."""
    device = network.encoder.weight.device
    weights = data.graph.hyperedge_weight.clone().requires_grad_()
    graph = data.graph.with_weights(weights)
    # Sparse features would turn dense if they needed gradients. So the columns that depend on the
    # weights reach the encoder's output on their own, in a term whose value is zero.
    rows = network.encoder.weight[data.own.shape[1] :]
    derived = replace(data, graph=graph).derived().to(device)[:, : len(rows)]
    zero = (derived - derived.detach()) @ rows[: derived.shape[1]]
    with network.encoder.register_forward_hook(lambda module, inputs, output: output + zero):
        outputs = network(graph.to(device), features.to(device))[node]
    others = torch.cat([outputs[:chosen], outputs[chosen + 1 :]])
    odds = outputs[chosen] - (others.logsumexp(0) if len(others) else 0)  # they never saturate
    (slopes,) = torch.autograd.grad(odds, weights, materialize_grads=True)
    return (slopes * weights.detach()).abs().nan_to_num(torch.inf)


def _shortlist(strength: Tensor, member: Tensor, count: int) -> Tensor:
    """The strongest of the node's own hyperedges, and apart from them, of the others.

    A node's only hyperedge can decide everything and have no slope, since normalising undoes a
    small change of weight.
    """
    order = strength.argsort(descending=True, stable=True)
    own = member[order]
    return torch.cat([order[own][:count], order[~own & (strength[order] > 0)][:count]])


@torch.no_grad()
def _agreement(network: SheafModel, data: Prepared, features: Tensor, node: int) -> Tensor:
    """[E]: see `Explanation`."""
    device, count = network.encoder.weight.device, data.graph.num_hyperedges
    _, sheaf, x = network.trace(data.graph.to(device), features.to(device))[0]
    if sheaf is None:
        return torch.full((count,), torch.nan)
    is_node = sheaf.graph.node == node
    own, others = (sheaf.restrict(x, who).flatten(1)[:count] for who in (is_node, ~is_node))
    cosine = (own * others).sum(1) / (own.norm(dim=1) * others.norm(dim=1))  # 0/0 is NaN
    return cosine.clamp(-1, 1).cpu()
