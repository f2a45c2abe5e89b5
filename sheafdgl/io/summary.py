"""What a hypergraph looks like, in figures."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sheafdgl import limits
from sheafdgl.data.dataset import Dataset
from sheafdgl.errors import ConfigError
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io.labels import read_labels
from sheafdgl.io.table import Table
from sheafdgl.io.tables import Tables
from sheafdgl.io.wording import count


@dataclass(frozen=True)
class Distribution:
    min: int
    median: float
    mean: float
    max: int
    histogram: dict[str, int]  # by 0, 1, 2, 3-4, 5-8, …

    @classmethod
    def of(cls, values: np.ndarray) -> "Distribution":
        if not len(values):
            return cls(0, 0, 0, 0, {})
        tops = [0, *(2**k for k in range(int(values.max()).bit_length() + 1))]
        names = ["0", "1", "2", *(f"{top // 2 + 1}-{top}" for top in tops[3:])]
        counts = np.bincount(np.searchsorted(tops, values)).tolist()
        histogram = {name: number for name, number in zip(names, counts, strict=False) if number}
        middle = float(np.median(values)), float(values.mean())
        return cls(int(values.min()), *middle, int(values.max()), histogram)


@dataclass(frozen=True)
class Labelling:
    """`homophily` is the chance that two labelled members of a hyperedge share their class.

    It is averaged over the hyperedges that have two. `homophily_by_chance` is that of any two
    labelled nodes.
    """

    classes: dict[str, int]
    unlabelled: int
    homophily: float | None
    homophily_by_chance: float | None

    @classmethod
    def of(cls, graph: Hypergraph, labels: np.ndarray, names: tuple[str, ...]) -> "Labelling":
        sizes = np.bincount(labels[labels >= 0], minlength=len(names))
        label = labels[graph.node.numpy()]
        where = graph.hyperedge.numpy()[label >= 0], label[label >= 0]
        shape = graph.num_hyperedges, len(names)
        members = coo_array((np.ones(len(where[0])), where), shape).tocsr()  # of each class
        total = members.sum(1)
        alike, pairs = (members * members).sum(1) - total, total * (total - 1)
        labelled = int(sizes.sum())
        return cls(
            dict(zip(names, sizes.tolist(), strict=True)),
            len(labels) - labelled,
            float(np.mean(alike[pairs > 0] / pairs[pairs > 0])) if pairs.any() else None,
            float(sizes @ (sizes - 1) / (labelled * (labelled - 1))) if labelled > 1 else None,
        )


@dataclass(frozen=True)
class Summary:
    nodes: int
    hyperedges: int
    incidences: int
    isolated_nodes: int
    empty_hyperedges: int
    singleton_hyperedges: int
    duplicate_hyperedges: int  # those with the same members as an earlier one
    zero_weight_hyperedges: int
    components: int  # of the nodes that are not isolated
    node_attributes: int
    hyperedge_attributes: int
    incidence_attributes: int
    roles: dict[str, int]  # the number of incidences in each
    hyperedge_size: Distribution
    node_degree: Distribution
    labels: Labelling | None

    @property
    def oddities(self) -> list[str]:
        counts = {
            "isolated node": self.isolated_nodes,
            "empty hyperedge": self.empty_hyperedges,
            "singleton hyperedge": self.singleton_hyperedges,
            "duplicate hyperedge": self.duplicate_hyperedges,
            "zero-weight hyperedge": self.zero_weight_hyperedges,
            "separate component": self.components if self.components > 1 else 0,
        }
        return [count(number, noun) for noun, number in counts.items() if number]


def summarize(data: Tables | Dataset, label: str | None = None) -> Summary:
    """`label` is the column of classes, by default the one called so if there is one."""
    graph, labelling = data.graph, None
    if isinstance(data, Dataset):
        if label is not None:
            raise ConfigError("--label is for files. A dataset has its own labels.")
        widths = data.num_features, data.num_hyperedge_features
        on_incidences = 0 if graph.incidence_features is None else graph.incidence_features.shape[1]
        names = data.class_names or tuple(map(str, range(data.num_classes)))
        labelling = Labelling.of(graph, data.labels.numpy(), names)
    else:
        if label is not None or _has_classes(data.nodes):
            labels, names = read_labels(data.nodes, label or "label")
            labelling = Labelling.of(graph, labels.numpy(), names)
        widths = len(data.nodes.columns) - (labelling is not None), len(data.hyperedges.columns)
        on_incidences = len(data.incidences.columns)
    size, degree = graph.hyperedge_size.numpy(), graph.node_degree.numpy()
    isolated, empty = int((degree == 0).sum()), int((size == 0).sum())
    return Summary(
        graph.num_nodes,
        graph.num_hyperedges,
        graph.num_incidences,
        isolated,
        empty,
        int((size == 1).sum()),
        _duplicates(graph),
        int((graph.hyperedge_weight == 0).sum()),
        _components(graph) - isolated - empty,
        *widths,
        on_incidences,
        {name: int((graph.role == k).sum()) for k, name in enumerate(graph.role_names or ())},
        Distribution.of(size),
        Distribution.of(degree),
        labelling,
    )


def _has_classes(nodes: Table) -> bool:
    """In many files, `label` is a caption for each node."""
    if "label" not in nodes:
        return False
    labels = nodes.text("label").drop_null()
    return len(labels.unique()) <= min(max(len(labels) / 2, 10), limits.CATEGORIES.value)


def _duplicates(graph: Hypergraph) -> int:
    """By a 64-bit sum of random numbers, one for each member."""
    tokens = np.random.default_rng(0).integers(2**64, size=graph.num_nodes, dtype=np.uint64)
    sums = np.zeros(graph.num_hyperedges, np.uint64)
    np.add.at(sums, graph.hyperedge.numpy(), tokens[graph.node.numpy()])
    sums = sums[graph.hyperedge_size.numpy() > 0]
    return len(sums) - len(np.unique(sums))


def _components(graph: Hypergraph) -> int:
    """Of the bipartite graph of nodes and hyperedges."""
    order = graph.num_nodes + graph.num_hyperedges
    ends = graph.node.numpy(), graph.num_nodes + graph.hyperedge.numpy()
    links = coo_array((np.ones(graph.num_incidences), ends), (order, order))
    return int(connected_components(links, directed=False)[0])
