"""A fitted model's learners, and how their outputs become one calibrated prediction."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from sheafdgl.data.dataset import count_of
from sheafdgl.data.neighbours import HOPS
from sheafdgl.errors import DataError, warn
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.model import SheafModel
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.saved.batching import Batching
from sheafdgl.saved.columns import Columns, Given
from sheafdgl.saved.inputs import Prepared, expect_room
from sheafdgl.saved.network import WithLabels
from sheafdgl.saved.positions import Positions
from sheafdgl.saved.rows import Rows
from sheafdgl.saved.summaries import Inputs, Summaries, View, cross_fitted, plain_inputs
from sheafdgl.settings import Strict
from sheafdgl.spectra.features import structural_features
from sheafdgl.tasks.batches import Batches
from sheafdgl.tasks.decoders import Decoder
from sheafdgl.training import devices
from sheafdgl.training.floors import Linear, Trees

FEWEST_KNOWN = 0.2  # of the fit's share of labelled nodes; with fewer, the labels are not used


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    view: View
    learner: Linear | Trees | SheafModel | WithLabels

    @property
    def network(self) -> SheafModel | None:
        inner = self.learner.network if isinstance(self.learner, WithLabels) else self.learner
        return inner if isinstance(inner, SheafModel) else None

    def outputs(self, inputs: Inputs, rows: np.ndarray, batching: Batching) -> np.ndarray:
        """[rows,C]. A network needs the inputs of every node."""
        if not len(rows):
            return np.zeros((0, 0), "f")
        if not isinstance(self.learner, nn.Module):
            return self.learner.outputs(inputs.table(self.view, rows))
        device = next(self.learner.parameters()).device
        with devices.explain_out_of_memory(device):
            data = inputs.data
            batches = Batches(data.graph, inputs.tensor(self.view), batching, device, data.level)
            return batches.predict(self.learner, torch.from_numpy(rows)).numpy()


class Blend(Strict):
    """bias + Σ weight · outputs. The weights' sum is an inverse temperature."""

    weights: dict[int, float]  # by the member's place
    bias: tuple[float, ...]
    thresholds: tuple[float, ...] | None = None

    @classmethod
    def of_one(cls, member: int, width: int) -> "Blend":
        return cls(weights={member: 1.0}, bias=(0.0,) * width)

    def combine(self, outputs: Mapping[int, np.ndarray]) -> np.ndarray:
        terms = (weight * outputs[member] for member, weight in self.weights.items())
        return sum(terms, np.array(self.bias, "f"))


@dataclass(frozen=True, eq=False)
class Predictor:
    """What a model that was fitted to tables needs, to predict for more of them."""

    columns: Columns
    decoder: Decoder
    metric: str  # which it was chosen by
    members: tuple[Member, ...]
    blend: Blend
    batching: Batching
    catalog: Catalog  # for its readers
    positions: Positions | None = None
    summaries: Summaries | None = None
    rows: Rows | None = None  # kept wherever there are summaries
    fallback: Blend | None = None  # for a hypergraph in which few labels are known

    def situate(self, given: Given) -> tuple[Rows, np.ndarray, Blend]:
        """The given rows amid all that is known, their places there, and the blend to use."""
        new = Prepared.of(given, self.columns, self.positions)
        if self.rows and self.columns.flat:
            reach = None if any(member.network for member in self.members) else HOPS
            rows, places = self.rows.joined(new, given.has_ids, reach)
            return rows, places[given.place], self.blend
        new.check_placed()
        if self.rows is None:
            shape = count_of(new.graph, new.level), len(self.decoder.target.names)
            return Rows(new, np.full(shape, np.nan, "f")), given.place, self.blend
        rows = self.rows.lent_to(new)
        if rows.known.mean() >= FEWEST_KNOWN * self.rows.known.mean():
            return rows, given.place, self.blend
        outcome = "predicts with its network alone" if self.fallback else "has little to go on"
        warn(
            f"The model knows the labels of {rows.known.sum():,} of these {len(rows.known):,} "
            f"nodes, and so {outcome}. If they belong with the hypergraph of the fit, keep that "
            "in the files too."
        )
        return rows, given.place, self.fallback or self.blend

    def outputs(self, rows: Rows, wanted: np.ndarray, blend: Blend) -> np.ndarray:
        members = {k: self.members[k] for k in blend.weights}
        inputs = self.inputs(rows, wanted, list(members.values()))
        each = {k: m.outputs(inputs, wanted, self.batching) for k, m in members.items()}
        outputs = blend.combine(each)
        if len(wrong := wanted[~np.isfinite(outputs).all(1)]):
            is_node = rows.data.level == "node"
            which = f"node {rows.data.node_ids[wrong[0]].as_py()!r}" if is_node else "some rows"
            raise DataError(
                f"The prediction for {which} is not finite. Look for huge features or weights "
                "there and nearby."
            )
        return outputs

    def inputs(self, rows: Rows, wanted: np.ndarray, members: list[Member]) -> Inputs:
        everyone = any(member.network for member in members) or rows.data.level != "node"
        wanted = np.sort(wanted)
        if self.summaries is None or all(member.view != "all" for member in members):
            return plain_inputs(rows.data, None if everyone else wanted)
        return self.summaries.inputs(rows, list(cross_fitted(wanted, rows.known)), everyone)

    def check_memory(self, graph: Hypergraph, blend: Blend, with_gradient: bool = False) -> None:
        """A low estimate of what the networks hold at once, before they run."""
        if self.batching.batch_size or (self.columns.hypergraph and not with_gradient):
            return
        remedy = "Give it a smaller part of the hypergraph"
        remedy += "." if with_gradient else ", or use mini-batches with --set batch_size=1024."
        for network in filter(None, (self.members[k].network for k in blend.weights)):
            dims, passes = network.dims, 1 + network.dims.layers * with_gradient
            floats = 4 * graph.num_nodes * dims.hidden + 3 * graph.num_incidences * dims.stalk
            expect_room(passes * floats, "The network", remedy, network.encoder.weight.device)

    def adds_up(self) -> bool:
        """Whether parts that were read from files fit one another."""
        columns, names = self.columns, self.decoder.target.names
        plain = columns.nodes.width + columns.hyperedges.width + columns.incidences.width
        plain += self.positions.width if self.positions else 0
        if columns.hypergraph:
            plain += structural_features(Hypergraph.from_hyperedges([[0]])).shape[1]
        widths = {m.network.classes if m.network else len(names) for m in self.members}
        networks = [m.network for m in self.members if m.network and m.view == "plain"]
        return all(network.dims.in_features == plain for network in networks) and all(
            {*blend.weights} <= {*range(len(self.members))} and {len(blend.bias)} == widths
            for blend in filter(None, [self.blend, self.fallback])
        )
