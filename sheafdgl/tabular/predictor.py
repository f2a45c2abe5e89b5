"""A fitted model's learners, and how their outputs for new rows become one prediction."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from sheafdgl.data.folds import Fold, out_of_fold
from sheafdgl.data.neighbours import HOPS
from sheafdgl.errors import ConfigError, DataError, warn
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io.cells import places_among
from sheafdgl.model import SheafModel
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.recipe import BatchSettings
from sheafdgl.tabular import identity
from sheafdgl.tabular.blending import Blend
from sheafdgl.tabular.decoder import Decoder
from sheafdgl.tabular.features import Inputs, Summaries, View
from sheafdgl.tabular.positions import Positions
from sheafdgl.tabular.rows import Rows
from sheafdgl.tabular.schema import Arranged, Schema
from sheafdgl.tabular.stars import Stars
from sheafdgl.tasks.batches import Batches
from sheafdgl.training.devices import expect_room, explain_out_of_memory
from sheafdgl.training.floors import Linear, Trees

FEWEST_KNOWN = 0.2  # of the fit's share of labelled nodes; with fewer, the labels are not used
SURPRISING = 15  # known groups to expect among new rows, from which finding none is reported


@dataclass(frozen=True, eq=False)
class Member:
    """One trained learner, and the view of the inputs that it takes."""

    name: str
    view: View
    learner: Linear | Trees | SheafModel

    @property
    def network(self) -> SheafModel | None:
        return self.learner if isinstance(self.learner, SheafModel) else None

    def outputs(self, inputs: Inputs, items: np.ndarray, batching: BatchSettings) -> np.ndarray:
        """The logits or standardised values [items,C]."""
        if not len(items):
            return np.zeros((0, 0), "f")
        if not isinstance(self.learner, SheafModel):
            return self.learner.outputs(inputs.table(self.view, items))
        device, rows = next(self.learner.parameters()).device, inputs.rows
        with explain_out_of_memory(device):
            if inputs.has_stars:
                batches: Batches = Stars(inputs, self.view, batching, device)
            else:
                features, known = inputs.tensors(self.view)
                batches = Batches(rows.graph, features, batching, device, rows.level, known=known)
            return batches.predict(self.learner, torch.from_numpy(items)).numpy()


@dataclass(frozen=True, eq=False)
class Predictor:
    """What a model that was fitted to tables needs, to predict for more of them."""

    schema: Schema
    catalog: Catalog  # for its readers
    decoder: Decoder
    metric: str  # which it was chosen by
    members: tuple[Member, ...]
    blend: Blend
    batching: BatchSettings
    positions: Positions | None = None
    summaries: Summaries | None = None
    rows: Rows | None = None  # the fitted ones, if it is flat or a member sees their labels
    fallback: Blend | None = None  # for a hypergraph in which few labels are known
    errors: tuple[float, ...] = ()  # of a regression on held-out rows, sorted

    def place(self, given: Arranged, together: bool = False) -> tuple[Rows, np.ndarray, Blend]:
        """Put new rows among all that is known. Return that, their places, and the blend to use."""
        new = Rows.encode(given, self.schema, self.positions, len(self.decoder.target.names))
        is_flat = self.rows is not None and bool(self.schema.groups)
        if together and (self.schema.time or not is_flat):
            raise ConfigError("`together=True` is for a model of one table without times.")
        if self.rows and is_flat:
            rows, places = self._join(self.rows, new, given.has_ids, together)
            return rows, places[given.places], self.blend
        new.check_placed()
        if self.rows is None:
            return new, given.places, self.blend
        former = identity.match_nodes(self.rows, new)
        rows = replace(
            new, targets=np.where(former[:, None] < 0, new.targets, self.rows.targets[former])
        )
        if rows.known.mean() >= FEWEST_KNOWN * self.rows.known.mean():
            return rows, given.places, self.blend
        outcome = "predicts with its network alone" if self.fallback else "has little to go on"
        warn(
            f"The model knows the labels of {rows.known.sum():,} of these {len(rows.known):,} "
            f"nodes, and so {outcome}. If they belong with the hypergraph of the fit, keep that "
            "in the files too."
        )
        return rows, given.places, self.fallback or self.blend

    def updated(self, given: Arranged, targets: np.ndarray) -> "Predictor":
        """A predictor that also knows these rows, and their encoded labels that are not blank."""
        fitted = self.rows
        if fitted is None or not self.schema.groups:
            raise ConfigError("update is for a model of one table, with a label on each row.")
        new = replace(Rows.encode(given, self.schema, None, 0), targets=targets)
        places = identity.match_rows(fitted, new, given.has_ids, to_update=True)
        if places is None:
            raise DataError(
                "The rows need ids, or the model could not tell a new one from one that it has. "
                "Name their column with `id_column=`."
            )
        labels, is_labelled = fitted.targets.copy(), (places >= 0) & new.known
        labels[places[is_labelled]] = targets[is_labelled]
        is_replaced = fitted.known & (labels != fitted.targets).any(1)
        if is_replaced.any() and given.has_ids and fitted.times is None:
            reused = places_among(new.node_ids, fitted.node_ids) >= 0
            if 2 * (places >= 0).sum() < reused.sum():
                raise DataError(
                    "Most of these rows reuse the ids of other rows, so a few look like fitted "
                    "ones, and would replace their labels. Give the new rows ids of their own."
                )
        if (places >= 0).all() and np.array_equal(labels, fitted.targets, equal_nan=True):
            return self
        added = new.take(np.flatnonzero(places < 0), np.arange(new.graph.num_hyperedges))
        return replace(self, rows=replace(fitted, targets=labels).append(added))

    def seen_from(self, rows: Rows, item: int) -> tuple[Rows, int]:
        """The rows that one row may see, with itself, and its place among them."""
        if rows.times is None and rows.present is None:
            return rows, item
        is_seen = rows.is_present.copy() if rows.times is None else rows.times < rows.times[item]
        is_seen[item] = True
        seen = rows.take(np.flatnonzero(is_seen), np.arange(rows.graph.num_hyperedges))
        return seen if self.has_stars else replace(seen, present=None), int(is_seen[:item].sum())

    @property
    def has_stars(self) -> bool:
        return bool(self.summaries and self.summaries.stars)

    def outputs(self, rows: Rows, items: np.ndarray, blend: Blend) -> np.ndarray:
        if rows.present is not None and not self.has_stars:  # its rows would hear one another
            alone = (self.seen_from(rows, item) for item in items)
            return np.vstack([self.outputs(seen, np.array([k]), blend) for seen, k in alone])
        inputs, members = self.inputs(rows, items), {k: self.members[k] for k in blend.weights}
        each = {k: member.outputs(inputs, items, self.batching) for k, member in members.items()}
        outputs = blend.combine(each)
        if len(wrong := items[~np.isfinite(outputs).all(1)]):
            which = f"node {rows.node_ids[wrong[0]].as_py()!r}" if rows.level == "node" else "a row"
            raise DataError(
                f"The prediction for {which} is not finite. Look for huge features or weights "
                "there and nearby."
            )
        return outputs

    def inputs(self, rows: Rows, items: np.ndarray) -> Inputs:
        if self.summaries is None:
            return Inputs.plain(rows)
        if rows.times is not None:  # a row's own label is not earlier than itself
            return self.summaries.inputs(rows, [Fold(np.unique(items), rows.known)])
        return self.summaries.inputs(rows, list(out_of_fold(np.unique(items), rows.known)))

    def check_memory(self, graph: Hypergraph, blend: Blend, with_gradient: bool = False) -> None:
        """Refuse a hypergraph for which even a low estimate of the networks' memory is too much."""
        if (
            self.has_stars
            or self.batching.batch_size
            or (self.schema.hypergraph and not with_gradient)
        ):
            return
        remedy = "Give it a smaller part of the hypergraph"
        remedy += "." if with_gradient else ", or use mini-batches with `batch_size=1024`."
        for network in filter(None, (self.members[k].network for k in blend.weights)):
            dims = network.dims
            passes = 1 + dims.layers if with_gradient else 1
            floats = 4 * graph.num_nodes * dims.hidden + 3 * graph.num_incidences * dims.stalk
            expect_room(passes * floats, "The network", remedy, next(network.parameters()).device)

    def _join(
        self, fitted: Rows, new: Rows, has_ids: bool, together: bool
    ) -> tuple[Rows, np.ndarray]:
        """The fitted rows with the new ones of a flat table, and the places of the latter."""
        groups = places_among(new.hyperedge_ids, fitted.hyperedge_ids)
        _warn_of_unknown_groups(fitted.graph, new.graph, groups)
        places = identity.match_rows(fitted, new, has_ids)
        places = np.full(new.graph.num_nodes, -1) if places is None else places
        is_new = places < 0
        assert self.summaries is not None
        is_local = self.has_stars or not any(member.network for member in self.members)
        if is_new.all() and is_local and not self.summaries.history:
            fitted = fitted.take(*_within_reach(fitted.graph, groups[groups >= 0]))
        count = fitted.graph.num_nodes
        places[is_new] = count + np.arange(is_new.sum())
        rows = fitted.append(new.take(np.flatnonzero(is_new), np.arange(len(groups))))
        if together or rows.times is not None:
            return rows, places
        return replace(rows, present=np.arange(rows.graph.num_nodes) < count), places


def _within_reach(graph: Hypergraph, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes and hyperedges from which labels can spread to the hyperedges `start`."""
    node, hyperedge = graph.node.numpy(), graph.hyperedge.numpy()
    nodes = np.zeros(graph.num_nodes, bool)
    hyperedges = np.isin(np.arange(graph.num_hyperedges), start)
    for _ in range(HOPS):
        hyperedges[hyperedge[nodes[node]]] = True
        nodes[node[hyperedges[hyperedge]]] = True
    return np.flatnonzero(nodes), np.flatnonzero(hyperedges)


def _warn_of_unknown_groups(fitted: Hypergraph, new: Hypergraph, groups: np.ndarray) -> None:
    """A spreadsheet may have respelt a whole column, as by dropping its leading zeros."""
    for code, name in enumerate(new.type_names or ()):
        own = groups[np.asarray(new.hyperedge_type) == code]
        sizes = fitted.hyperedge_size[fitted.hyperedge_type == code]
        recurrence = 1 - len(sizes) / max(int(sizes.sum()), 1)  # how often a row met a known group
        if len(own) * recurrence >= SURPRISING and (own < 0).all():
            warn(f"The model knows none of the {len(own):,} groups in {name!r}. Are they respelt?")
