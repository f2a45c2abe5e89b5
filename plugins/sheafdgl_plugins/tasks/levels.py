"""Where a label sits, and what the known labels tell there. Each level takes every objective."""

from dataclasses import replace

import torch
from torch import Tensor

import sheafdgl as sd
from sheafdgl_plugins.tasks.objectives import Objective

PRIOR_WEIGHT = 0.5  # the overall mean counts as this many known labels


class Level(Objective):
    settings: tuple[str, ...] = ("known_labels",)  # type: ignore[misc]
    lacks: tuple[str, ...] = ()  # settings that no objective can obey here


class Node(Level):
    level = "node"

    def known(self, graph: sd.Hypergraph, data: sd.Dataset, train: Tensor) -> Tensor:
        return sd.label_shares(graph, train, self.columns(data.labels[train], data.num_classes))


class Hyperedge(Level):
    level = "hyperedge"

    def known(self, graph: sd.Hypergraph, data: sd.Dataset, train: Tensor) -> Tensor:
        at = torch.isin(graph.hyperedge, train).nonzero().flatten()
        return _elsewhere(
            graph, at, self.columns(data.labels[graph.hyperedge[at]], data.num_classes)
        )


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
    """[I,2C+2]: what is known of each incidence's node in its *other* hyperedges.

    `columns` [n,C] are the labels at the incidences `at`. The answer has their mean, shrunk towards
    the overall one, both less that and as a logarithm of the ratio; and how many there are.
    """
    is_share = bool(((columns == 0) | (columns == 1)).all())
    spread, overall = torch.std_mean(columns.double(), dim=0, correction=0)
    rows = torch.zeros(graph.num_incidences, columns.shape[1] + 1, dtype=torch.float64)
    rows[at] = torch.cat([columns, torch.ones(len(at), 1)], dim=1).double()
    pair = (graph.hyperedge * graph.num_nodes + graph.node).unique(return_inverse=True)[1]
    here = torch.zeros_like(rows).index_add(0, pair, rows)[pair]  # a node may have two roles here
    total, count = (graph.spread(graph.sum(rows, "node"), "node") - here).tensor_split([-1], dim=1)
    mean = (total + PRIOR_WEIGHT * overall) / (count + PRIOR_WEIGHT)
    ratio = [(mean.clamp(min=1e-9) / overall.clamp(min=1e-9)).log()] if is_share else []
    shift = (mean - overall) / spread.clamp(min=1e-9)
    return torch.cat([shift, *ratio, count.log1p(), count == 0], dim=1).float()
