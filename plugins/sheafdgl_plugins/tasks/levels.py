"""Where a label sits, and what the known labels tell there. Each level takes every objective."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

import sheafdgl as sd
from sheafdgl_plugins.tasks.masking import masked, with_labels
from sheafdgl_plugins.tasks.objectives import Objective

PRIOR_WEIGHT = 0.5  # the overall mean counts as this many known labels
FOLDS, ROUNDS = 10, 8  # of spreading labels to nearby hyperedges
RESTART = 0.3  # the share of its own label that a known hyperedge takes back in each round
NEARBY_WEIGHT = 20  # a neighbourhood that is all known counts as this many labels


class Level(Objective):
    settings: ClassVar[tuple[str, ...]] = ("known_labels",)
    lacks: tuple[str, ...] = ()  # settings that no objective can obey here


class Node(Level):
    level = "node"
    settings: ClassVar[tuple[str, ...]] = ("known_labels", "masked_labels")

    def batches(
        self, data: sd.Dataset, split: sd.Split, settings: Any, seed: int, device: torch.device
    ) -> Callable[[Any], Iterable[sd.Batch]]:
        if not (share := settings.masked_labels):
            return super().batches(data, split, settings, seed, device)
        if settings.similar_nodes:
            raise sd.ConfigError("similar_nodes would pair nodes by masked_labels. Use only one.")
        columns = self.columns(data.labels[split.train], data.num_classes)
        graph = data.graph if settings.use_roles else data.graph.without_roles()
        shown = copy(data)
        shown.features = with_labels(self.features(data, graph, settings), split.train, columns)
        deal = super().batches(shown, split, settings, seed, device)
        hide = partial(masked, share=share, width=columns.shape[1], known=len(columns))
        return lambda part: map(hide, deal(part)) if part == "train" else deal(part)

    def known(self, graph: sd.Hypergraph, data: sd.Dataset, train: Tensor) -> Tensor:
        return sd.label_shares(graph, train, self.columns(data.labels[train], data.num_classes))


class Hyperedge(Level):
    level = "hyperedge"

    def known(self, graph: sd.Hypergraph, data: sd.Dataset, train: Tensor) -> Tensor:
        at = torch.isin(graph.hyperedge, train).nonzero().flatten()
        columns = partial(self.columns, count=data.num_classes)
        elsewhere = _elsewhere(graph, at, columns(data.labels[graph.hyperedge[at]]))
        nearby = _nearby(graph, train, columns(data.labels[train]))
        return torch.cat([elsewhere, graph.spread(nearby)], dim=1)


class Incidence(Level):
    level = "incidence"

    def graph(self, data: sd.Dataset, split: sd.Split) -> sd.Hypergraph:
        """Roles from which the labels follow are hidden."""
        if data.graph.role is None:
            return data.graph
        role = data.graph.role.cpu()[split.train]
        label = data.labels[split.train].unique(dim=0, return_inverse=True)[1]
        pairs = torch.stack([role, label]).unique(dim=1).shape[1]
        if not (len(label.unique()) > 1 and pairs == len(role.unique()) <= len(role) // 2):
            return data.graph
        sd.warn("Each incidence's role gives its label away, so the model does not see the roles.")
        return replace(data.graph, role=None, role_names=None)

    def known(self, graph: sd.Hypergraph, data: sd.Dataset, train: Tensor) -> Tensor:
        return _elsewhere(graph, train, self.columns(data.labels[train], data.num_classes))


class Hypergraph(Level):
    level = "hypergraph"
    lacks = ("known_labels", "consistency")


def _elsewhere(graph: sd.Hypergraph, at: Tensor, columns: Tensor) -> Tensor:
    """[I,K]: what the labels at the incidences `at` say of each node's *other* hyperedges."""
    rows = _counted(columns, at, graph.num_incidences).double()
    pair = (graph.hyperedge * graph.num_nodes + graph.node).unique(return_inverse=True)[1]
    here = torch.zeros_like(rows).index_add(0, pair, rows)[pair]  # a node may have two roles here
    return _summary(graph.spread(graph.sum(rows, "node"), "node") - here, columns)


def _nearby(graph: sd.Hypergraph, train: Tensor, columns: Tensor) -> Tensor:
    """[E,K]: what reaches each hyperedge when the labels of `train` spread through shared members.

    A label would come back to its own hyperedge, so each fold of `train` hears only the others.
    """

    def reaching(rows: Tensor) -> Tensor:
        state, restart = rows, RESTART * rows[:, -1:]
        for _ in range(ROUNDS):
            heard = graph.member_mean(graph.mean(graph.spread(state), "node"))
            state = heard.lerp(rows, restart)
        return heard

    rows = _counted(columns, train, graph.num_hyperedges)
    sums = reaching(rows)
    for fold in (train[k::FOLDS] for k in range(FOLDS)):
        sums[fold] = reaching(rows.index_fill(0, fold, 0))[fold]
    return _summary(NEARBY_WEIGHT * sums, columns)


def _counted(columns: Tensor, at: Tensor, length: int) -> Tensor:
    """[length,C+1]: the known labels [n,C] and a one in the rows `at`, and zeros elsewhere."""
    rows = columns.new_zeros(length, columns.shape[1] + 1)
    rows[at] = torch.nn.functional.pad(columns, (0, 1), value=1)
    return rows


def _summary(sums: Tensor, columns: Tensor) -> Tensor:
    """Of sums of `_counted` rows: their mean, shrunk towards that of all the known labels.

    The columns are its distance from that, for shares the logarithm of its ratio to that, and the
    count.
    """
    is_share = bool(((columns == 0) | (columns == 1)).all())
    spread, overall = torch.std_mean(columns.double(), dim=0, correction=0)
    total, count = sums.tensor_split([-1], dim=1)
    mean = (total + PRIOR_WEIGHT * overall) / (count + PRIOR_WEIGHT)
    ratio = [(mean.clamp(min=1e-9) / overall.clamp(min=1e-9)).log()] if is_share else []
    shift = (mean - overall) / spread.clamp(min=1e-9)
    return torch.cat([shift, *ratio, count.log1p(), count == 0], dim=1).float()
