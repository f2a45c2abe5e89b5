"""Which columns, hyperedges and neighbours moved a prediction, found by taking each away."""

import warnings
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sheafdgl import atomic
from sheafdgl.display.text import one_line, printable, text_table
from sheafdgl.errors import SheafWarning
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io import Table
from sheafdgl.model import SheafModel
from sheafdgl.recipe import BatchSettings
from sheafdgl.tabular.blending import Blend
from sheafdgl.tabular.predictor import Predictor
from sheafdgl.tabular.rows import Rows
from sheafdgl.tabular.stars import Stars
from sheafdgl.tasks.targets import Thresholds

SHORTLIST = 25  # how many of the node's own hyperedges are tried, and how many others
NEIGHBOURS = 10
_FORMATS = {"effect": "+.4g", "probability_without": ".3f", "agreement": "+.2f"}
_NOISE = 1e-4  # in the outputs: what float32 sums in another order can do


@dataclass(frozen=True, eq=False)
class Explanation:
    """A node's prediction, and the columns, hyperedges and neighbours that moved it.

    The strongest come first, and the node's own hyperedges before others. Without that one,
    `probability` would fall by `effect` to `probability_without`, and the prediction would be
    `prediction_without`. So one with a negative effect argued against it. For tags the probability
    is that of the likeliest. A value has none, and `effect` is in its units.
    `agreement` is the cosine between what the node shows to the hyperedge in the first layer's
    sheaf and the mean of what the other members show. It is NaN if the node is not a `member`, is
    the only one, or the model has no sheaf.
    """

    node: str
    prediction: Any
    probability: float | None
    hyperedges: pd.DataFrame
    neighbours: pd.DataFrame = field(default_factory=pd.DataFrame)
    level: str = "node"  # what `node` is the id of
    columns: pd.DataFrame = field(default_factory=pd.DataFrame)  # its own, each made blank

    @property
    def headline(self) -> str:
        subject = f"{self.level.capitalize()} {self.node}"
        if self.probability is not None:
            return f"{subject} is {self.prediction}, with probability {self.probability:.3f}."
        style = ".6g" if isinstance(self.prediction, float) else ""
        return f"{subject} is predicted at {self.prediction:{style}}."

    def __str__(self) -> str:
        parts = [printable(self.headline)]
        if self.hyperedges.empty:
            parts.append("It is in no hyperedge, and no other moved it.")
        parts += [_as_text(table) for table in self._tables.values() if len(table)]
        return "\n\n".join(parts)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            name: table.astype(object).where(table.notna(), None).to_dict("records")
            for name, table in self._tables.items()
        }

    def plot(self, path: str | PathLike[str]) -> Path:
        """Draw the table of hyperedges to a .png, .svg or .pdf file."""
        from sheafdgl.display.charts import Bars, Chart, draw, format_of

        table, path = self.hyperedges, Path(path)
        names = [
            _shortened(name, 32) + ("" if is_member else " (not in it)")
            for name, is_member in zip(table.hyperedge, table.member, strict=True)
        ]
        of = "prediction" if self.probability is None else f"probability of {self.prediction}"
        panels = [Bars(_shortened(f"Effect on the {of}", 60), "", table.effect.tolist(), names)]
        if table.agreement.notna().any():
            label = "Agreement with the other members"
            panels.append(Bars(label, "", table.agreement.tolist(), limits=(-1, 1)))
        chart = Chart("explanation", _shortened(self.headline, 90), "", panels)
        atomic.write_bytes(path, draw(chart, format_of(path), with_title=True))
        return path

    @property
    def _tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in ("columns", "hyperedges", "neighbours")}


def _as_text(table: pd.DataFrame) -> str:
    def cell(column: str, value: Any) -> str:
        if pd.isna(value):
            return ""
        if column == "member":
            return "yes" if value else "no"
        return format(value, _FORMATS.get(column, ".6g") if isinstance(value, float) else "")

    table = table.dropna(axis=1, how="all")
    header = [column.replace("_", " ").capitalize() for column in table]
    rows = (list(map(cell, table.columns, row)) for row in table.itertuples(index=False))
    return text_table([header, *rows])


def _shortened(text: str, longest: int) -> str:
    return one_line(text if len(text) <= longest else f"{text[: longest - 1]}…")


def explain(
    model: Predictor, rows: Rows, item: int, blend: Blend, name: str, top: int
) -> Explanation:
    """Explain the prediction for the node, or the other item, at the place `item`."""
    if not model.has_stars:
        model = replace(model, batching=BatchSettings())
    model.check_memory(rows.graph, blend, with_gradient=True)
    ablation = _Ablation(model, rows, blend, item)
    hyperedges, tried = ablation.hyperedges(max(top, SHORTLIST))
    neighbours = columns = pd.DataFrame()
    if rows.level == "node":
        neighbours = ablation.neighbours(tried, hyperedges.effect.abs().to_numpy("f"))
        neighbours = _strongest(neighbours[neighbours.moved], top)
        columns = _strongest(ablation.columns(max(top, SHORTLIST)), top)
    hyperedges = _strongest(hyperedges[hyperedges.member | hyperedges.moved], top)
    return Explanation(
        name, *ablation.verdict(), hyperedges, neighbours, model.schema.level, columns
    )


class _Ablation:
    """One prediction, and what becomes of it when memberships are taken away."""

    def __init__(self, model: Predictor, rows: Rows, blend: Blend, item: int) -> None:
        self.model, self.rows, self.blend, self.item = model, rows, blend, item
        self.graph, self.target = rows.graph, model.decoder.target
        self.outputs = model.outputs(rows, np.array([item]), blend)
        self.predictions = model.decoder.predict(self.outputs)
        self.is_probability = self.target.are_probabilities(self.predictions)
        self.column = 0  # of the predictions: the one that is followed
        if self.is_probability:
            decided = self.target.encode(self.target.decide(self.predictions, blend.thresholds))
            self.column = int((decided + self.predictions).argmax())
        self.member = self.graph.sum(_incidences_of(rows, item).float()) > 0  # [E]

    def verdict(self) -> tuple[Any, float | None]:
        """The prediction, which of several tags is the likeliest, and its probability."""
        if not self.is_probability:
            return self._cells(self.predictions).tolist()[0], None
        certain = np.eye(len(self.target.names))[[self.column]]
        return self._cells(certain).tolist()[0], float(self.predictions[0, self.column])

    def hyperedges(self, count: int) -> tuple[pd.DataFrame, Tensor]:
        """The effects of the hyperedges that look strongest, and their places."""
        graph, rows, weights = self.graph, self.rows, self.blend.weights
        strength, agreement = self.member.float(), torch.full([graph.num_hyperedges], torch.nan)
        if rows.level == "node":
            strength *= 1e-6 + graph.mean(graph.spread(self._surprise(), per="node")).norm(dim=1)
        if networks := [k for k in weights if self.model.members[k].network]:
            leader = self.model.members[max(networks, key=weights.__getitem__)]
            assert leader.network is not None
            inputs = self.model.inputs(rows, np.array([self.item]))
            if inputs.has_stars:
                stars = Stars(inputs, leader.view, self.model.batching, torch.device("cpu"))
                star, groups = stars.batch(torch.tensor([self.item]))
                agreement[groups] = _agreement(leader.network, star.graph, star.features, 0)
            else:
                features, known = inputs.tensors(leader.view)
                strength = _slopes(
                    leader.network.eval(), rows, features, known, self.item, self.column
                )
                if rows.level == "node":
                    agreement = _agreement(leader.network, graph, features, self.item)
        tried = _shortlist(strength, self.member, count)
        # With stars the row alone leaves the group, as if its cell were blank.
        leaves = graph.node == self.item if self.model.has_stars else True
        outputs = [self._without((graph.hyperedge == e) & leaves) for e in tried]
        table = self._effects(outputs).assign(
            member=self.member[tried].numpy(),
            size=graph.hyperedge_size[tried].numpy(),
            agreement=agreement[tried].numpy(),
        )
        table.insert(0, "hyperedge", rows.hyperedge_ids.take(tried.numpy()).to_pylist())
        return table, tried

    def neighbours(self, tried: Tensor, effects: np.ndarray) -> pd.DataFrame:
        """The effects of the most telling fellow members in the hyperedges with most effect."""
        graph, rows, target = self.graph, self.rows, self.target
        pull = torch.zeros(graph.num_hyperedges)
        pull[tried] = torch.tensor(effects) / graph.hyperedge_size[tried]
        closeness = graph.sum(graph.spread(pull * self.member), per="node")
        closeness *= 0.1 + self._surprise().norm(dim=1)
        closeness[self.item] = 0
        nearest = closeness.argsort(descending=True, stable=True)[:NEIGHBOURS]
        near = nearest[closeness[nearest] > 0].numpy()
        table = self._effects(
            [self._without((graph.node == v) & graph.spread(self.member)) for v in near.tolist()]
        )
        labels = target.cells(target.decode(np.nan_to_num(rows.targets[near]))).astype(object)
        table.insert(0, "neighbour", rows.node_ids.take(near).to_pylist())
        return table.assign(label=pd.Series(labels).where(rows.known[near], None))

    def columns(self, count: int) -> pd.DataFrame:
        """The effects of the node's own columns that are furthest from a blank."""
        encoding, own, item = self.model.schema.nodes, self.rows.own, torch.tensor([self.item])
        names = [column.name for column in encoding.columns]
        with warnings.catch_warnings(action="ignore", category=SheafWarning):
            blank = encoding.apply(Table.of(dict.fromkeys(names, (None,)), "", [0])).to_dense()
        gaps = (blank - own.index_select(0, item).to_dense())[0]
        places = torch.arange(len(gaps)).split([column.width for column in encoding.columns])
        tried = sorted(range(len(names)), key=lambda k: -float(gaps[places[k]].abs().sum()))[:count]
        outputs = []
        for k in tried:
            at = torch.cartesian_prod(item, places[k]).T
            changed = own + torch.sparse_coo_tensor(
                at, gaps[at[1]], own.shape, check_invariants=False
            )
            outputs.append(
                self.model.outputs(replace(self.rows, own=changed), item.numpy(), self.blend)
            )
        table = self._effects(outputs)
        table.insert(0, "column", [names[k] for k in tried])
        return table

    def _effects(self, changed: list[np.ndarray]) -> pd.DataFrame:
        outputs = np.vstack([self.outputs, *changed])
        predictions = self.model.decoder.predict(outputs)
        followed = predictions.reshape(len(outputs), -1)[:, self.column]
        table = {
            "effect": followed[0] - followed,
            "probability_without": followed if self.is_probability else np.nan,
            "prediction_without": self._cells(predictions, self.blend.thresholds),
            "moved": np.abs(outputs - outputs[0]).max(1) > _NOISE,
        }
        return pd.DataFrame(table)[1:].reset_index(drop=True)

    def _without(self, removed: Tensor) -> np.ndarray:
        """The outputs without some incidences."""
        item, kept = self.item, ~removed
        if self.rows.level == "incidence":  # it must stay, and its place changes
            kept[item] = True
            item = int(kept[:item].sum())
        rows = replace(self.rows, graph=self.graph.with_incidences(kept))
        return self.model.outputs(rows, np.array([item]), self.blend)

    def _cells(self, predictions: np.ndarray, thresholds: Thresholds = None) -> np.ndarray:
        return self.target.cells(self.target.decide(predictions, thresholds))

    def _surprise(self) -> Tensor:
        """[N,C]: how the other nodes' known labels differ from the mean label."""
        targets, known = self.rows.targets, self.rows.known
        surprise = torch.from_numpy(targets - targets[known].sum(0) / max(known.sum(), 1))
        return surprise.nan_to_num().float().index_fill(0, torch.tensor(self.item), 0)


def _incidences_of(rows: Rows, item: int) -> Tensor:
    """bool [I]: the incidences that belong to the item."""
    graph = rows.graph
    if rows.level == "hypergraph":
        return graph.node_batch[graph.node] == item
    if rows.level == "incidence":
        return torch.arange(graph.num_incidences) == item
    return getattr(graph, rows.level) == item


def _strongest(table: pd.DataFrame, top: int) -> pd.DataFrame:
    table = table.sort_values("effect", key=abs, ascending=False, kind="stable")
    if "member" in table:
        table = table.sort_values("member", ascending=False, kind="stable")
    return table.drop(columns="moved").head(top).reset_index(drop=True)


@torch.enable_grad()
def _slopes(
    network: SheafModel, rows: Rows, features: Tensor, known: Tensor | None, node: int, chosen: int
) -> Tensor:
    """[E]: the size of each hyperedge's effect on the network, to first order."""
    device = network.encoder.weight.device
    weights = rows.graph.hyperedge_weight.clone().requires_grad_()
    graph = rows.graph.with_weights(weights)
    # Sparse features would turn dense if they needed gradients. So the columns that depend on the
    # weights reach the encoder's output on their own, in a term whose value is zero.
    encoder = network.encoder.weight[rows.own.shape[1] :]
    derived = replace(rows, graph=graph).derived().to(device)[:, : len(encoder)]
    zero = (derived - derived.detach()) @ encoder[: derived.shape[1]]
    extras = {} if known is None else {"known": known.to(device)}
    with network.encoder.register_forward_hook(lambda module, inputs, output: output + zero):
        outputs = network(graph.to(device), features.to(device), **extras)[node]
    chosen = min(chosen, len(outputs) - 1)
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
def _agreement(network: SheafModel, graph: Hypergraph, features: Tensor, node: int) -> Tensor:
    """[E]: the `agreement` of an `Explanation`, for every hyperedge."""
    device, count = network.encoder.weight.device, graph.num_hyperedges
    _, sheaf, x = network.trace(graph.to(device), features.to(device))[0]
    if sheaf is None:
        return torch.full((count,), torch.nan)
    is_node = sheaf.graph.node == node
    own, others = (sheaf.restrict(x, who).flatten(1)[:count] for who in (is_node, ~is_node))
    cosine = (own * others).sum(1) / (own.norm(dim=1) * others.norm(dim=1))  # 0/0 is NaN
    return cosine.clamp(-1, 1).cpu()
