"""The dataset as training, validation and testing each see it: cut down, damaged, or whole."""

from copy import copy
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sheafdgl.data.damage import swap_members, wrong_labels, zero_entries
from sheafdgl.data.dataset import Dataset, Level
from sheafdgl.data.neighbours import common_kinds
from sheafdgl.data.splits import Split, item_times
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.hypergraph.node_types import own_columns
from sheafdgl.hypergraph.sampling import Sample, pick_graphs
from sheafdgl.recipe import Recipe
from sheafdgl.tasks.task import Part, Task, visible_graph

_LABELS, _FEATURES, _INCIDENCES = 2, 3, 4  # streams of random numbers, beside the split's


@dataclass(frozen=True, eq=False)
class View:
    """A dataset, and the split in its own numbering. A part that it hides is empty."""

    data: Dataset
    split: Split

    def changed(self, split: Split | None = None, **attributes: Any) -> "View":
        data = copy(self.data)
        # The names keep the number of classes, even if one no longer occurs.
        names = data.class_names or tuple(map(str, range(data.num_classes)))
        vars(data).update(attributes, class_names=names, splits=None)
        return View(data, split or self.split)


def make_views(
    recipe: Recipe, task: Task, data: Dataset, split: Split, seed: int
) -> dict[Part, View]:
    """Return each part's view. Parts that see the same data get the same object."""
    if recipe.is_inductive and task.uses_labels and (relearn := data.relearn):
        anew, data = relearn(_sample(data, split, 1, recipe.split.by).ids), copy(data)
        data.graph, data.features = anew.graph, anew.features
    train = valid = test = View(data, split)
    if recipe.perturb.labels:
        test = _mislabelled(test, task, recipe.perturb.labels, seed)
    if recipe.perturb.at == "train":
        train = valid = test
    if recipe.is_inductive and task.uses_labels:  # a task that makes its targets hides them itself
        train, valid = (_first_parts(train, count, recipe.split.by) for count in (1, 2))
    damaged = cache(partial(_damaged, recipe, task, seed))  # after hiding, or it would leak
    if recipe.perturb.at == "train":
        train, valid = damaged(train), damaged(valid)
    views: dict[Part, View] = {"train": train, "valid": valid, "test": damaged(test)}
    if views["test"] is train:
        return views
    kinds = common_kinds(visible_graph(task, train.data, train.split, recipe))
    with_kinds = cache(lambda view: view.changed(kinds=kinds))
    return {part: with_kinds(view) for part, view in views.items()}


def _sample(data: Dataset, split: Split, count: int, by: str) -> Sample:
    """Take the first `count` parts of the split, and by time nothing later than they are."""
    graph, level, shown = data.graph.to("cpu"), data.level, torch.cat(split[:count])
    if level == "hypergraph":
        return pick_graphs(graph, shown)
    if by == "time":
        latest = item_times(graph, level)[shown].max()
        return _around(graph, level, shown, item_times(graph, "incidence") <= latest)
    hidden = torch.cat(split[count:])
    return _around(graph, level, shown, ~_incidences_of(graph, level, hidden, shown))


def _first_parts(view: View, count: int, by: str) -> View:
    data, sample = view.data, _sample(view.data, view.split, count, by)
    ids = sample.ids[data.level]
    places = [torch.searchsorted(ids, part) for part in view.split[:count]]
    features = None if data.features is None else sample.features(data.features)
    return view.changed(
        Split(*places, *[ids[:0]] * (3 - count)),
        graph=sample.graph,
        features=features.coalesce() if features is not None and features.is_sparse else features,
        labels=data.labels[ids],
    )


def _incidences_of(graph: Hypergraph, level: Level, items: Tensor, others: Tensor) -> Tensor:
    """Mark the incidences of some items. An incidence takes a hyperedge that has no `others`."""
    if level != "incidence":
        return torch.isin(getattr(graph, level), items)
    owner = graph.hyperedge
    taken = torch.isin(owner, owner[items]) & ~torch.isin(owner, owner[others])
    return taken.index_fill(0, items, True)


def _around(graph: Hypergraph, level: Level, targets: Tensor, keep: Tensor) -> Sample:
    """Take the targets, and the incidences that `keep` marks with their nodes and hyperedges."""
    ids = {
        "node": graph.node[keep],
        "hyperedge": graph.hyperedge[keep],
        "incidence": keep.nonzero().flatten(),
    }
    ids[level] = torch.cat([ids[level], targets])
    ids = {owner: rows.unique() for owner, rows in ids.items()}
    return Sample(graph._part(**ids), ids)


def _mislabelled(view: View, task: Task, share: float, seed: int) -> View:
    data, random = view.data, np.random.default_rng([seed, _LABELS])
    graph, labels = data.graph, data.labels.clone()
    for part in view.split[:2]:
        labels[part] = wrong_labels(labels[part], data.num_classes, share, random)
    if task.graph(data, view.split).role is None:  # wrong labels could not show why to hide them
        graph = graph._replace(role=None, role_names=None)
    return view.changed(graph=graph, labels=labels)


def _damaged(recipe: Recipe, task: Task, seed: int, view: View) -> View:
    if share := recipe.perturb.features:
        assert view.data.features is not None
        random = np.random.default_rng([seed, _FEATURES])
        shares = np.full(view.data.num_features, share)
        shares[[own.stop for own in own_columns(view.data.type_widths).values()]] = 0  # the biases
        view = view.changed(features=zero_entries(view.data.features, shares, random))
    if share := recipe.perturb.incidences:
        graph, labels, split = view.data.graph.to("cpu"), view.data.labels, view.split
        free = torch.ones(graph.num_incidences, dtype=torch.bool)
        if not task.uses_labels and task.level in ("hyperedge", "incidence"):
            held = torch.cat(split[1:])  # these are the answers
            free = ~_incidences_of(graph, task.level, held, split.train)
        graph = swap_members(graph, free, share, np.random.default_rng([seed, _INCIDENCES]))
        order = graph.align(torch.arange(graph.num_incidences))
        if task.level == "incidence":
            split = Split(*(order.argsort()[part] for part in split))
        if view.data.level == "incidence":
            labels = labels[order]
        view = view.changed(split, graph=graph, labels=labels, undamaged=view.data.graph)
    return view
