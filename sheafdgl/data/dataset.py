"""A hypergraph with features on its nodes, and labels on its nodes or on anything else in it."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np
import torch
from torch import Tensor

from sheafdgl.data.dgl_dataset import as_dgl_dataset
from sheafdgl.data.labels import READERS, Objective, blank, is_labelled
from sheafdgl.data.splits import Split, as_split
from sheafdgl.errors import DataError, check_known
from sheafdgl.hypergraph import AnyHypergraph, Hypergraph, as_hypergraph, checks, from_edge_order
from sheafdgl.hypergraph.node_types import joined_features, nodes_of

Level = Literal["node", "hyperedge", "incidence", "hypergraph"]

Relearn = Callable[[Mapping[str, Tensor]], "Dataset"]


class Dataset:
    """A hypergraph with its features, labels and splits, to train and test a model on.

    Args:
        graph: A hypergraph. For a collection, a batch or a list of them.
        features: [N,F], dense, sparse or a NumPy memory map, or a list with one for each
            hypergraph. With None, the model learns from the structure. A dict has a matrix or None
            for each node type, and each type then has an encoder of its own.
        labels: A row for each item of `level`, or None. Classes count from 0, and −1 is unknown.
            Regression takes [n] or [n,C] numbers, and multilabel [n,C] of 0 and 1; there, a row
            with a NaN is unknown. Incidences' labels follow `graph.node`, or a heterograph's edges,
            and are by default the hypergraph's `incidence_labels`. Those of nodes may be a dict by
            type, and a type that it leaves out is unlabelled.
        splits: The dataset's own, each a train, valid and test set of indices or boolean masks.
            Without them, a run draws its split from its seed.
        class_names: Of the classes, the tags or the regression's columns.
        level: "node", "hyperedge", "incidence" or "hypergraph".
        objective: "classification", "regression" or "multilabel".
        aligned: Confirms that the labels and splits of incidences follow `graph.node`. It is needed
            if the hypergraph was built from incidences in another order, unless the labels come
            from `graph.align`.
        name: What results and reports call it. By default, they use its checksum.

    Example:
        >>> import sheafdgl as sd
        >>> graph = sd.Hypergraph.from_hyperedges([[0, 1, 2], [2, 3]])
        >>> sd.Dataset(graph, None, [0.5, 7.0], level="hyperedge", objective="regression").task
        'hyperedge-regression'
    """

    @torch.inference_mode(False)
    def __init__(
        self,
        graph: "AnyHypergraph | Sequence[AnyHypergraph]",
        features: Any,
        labels: Any = None,
        splits: Sequence[Any] | Split | None = None,
        class_names: Sequence[str] | None = None,
        *,
        level: Level = "node",
        objective: Objective = "classification",
        aligned: bool = False,
        name: str | None = None,
    ) -> None:
        check_known(level, get_args(Level), "The level", DataError)
        check_known(objective, READERS, "The objective", DataError)
        parts = list(graph) if isinstance(graph, list | tuple) else [graph]
        if isinstance(graph, list | tuple):
            graph, features = Hypergraph.batch(parts), _stacked(features, parts)
        self.graph: Hypergraph = as_hypergraph(graph)
        self.name = name
        self.level: Level = level
        self.objective: Objective = objective
        if level == "incidence":
            if not aligned and (labels is not None or splits):
                _refuse_unknown_order(parts, labels)
            if labels is None and (own := self.graph.incidence_labels) is not None:
                labels = own.nan_to_num(-1) if objective == "classification" else own
        if self.graph.incidence_labels is not None:  # a model must not see them
            self.graph = self.graph._replace(incidence_labels=None)
        nodes, count = self.graph.num_nodes, count_of(self.graph, level)
        self.type_widths: dict[str, int] = {}  # of the features that each node type was given
        if isinstance(features, Mapping):
            features, self.type_widths = joined_features(self.graph, features)
        if isinstance(labels, Mapping) and level == "node":
            labels = _joined_labels(self.graph, labels, objective)
        self.features: Tensor | None = (
            None if features is None else checks.feature_matrix(features, nodes, "node")
        )
        has_labels = labels is not None  # without them, a split is for a task that needs none
        labels = READERS[objective](
            blank(objective, count) if labels is None else labels, count, level
        )
        listed = [splits] if isinstance(splits, Split | dict) else splits or []
        allowed = is_labelled(labels) if has_labels else torch.ones(count, dtype=torch.bool)
        checked = [as_split(split, allowed, level) for split in listed]
        if level == "incidence" and not all(isinstance(part, Hypergraph) for part in parts):
            rows = torch.arange(count).split([as_hypergraph(part).num_incidences for part in parts])
            order = torch.cat(list(map(from_edge_order, parts, rows)))
            labels, place = labels[order], order.argsort()
            checked = [Split(*(place[part] for part in split)) for split in checked]
        self.labels: Tensor = checks.mark_aligned(labels) if level == "incidence" else labels
        self.splits: list[Split] | None = checked or None
        self.known: Tensor | None = None  # [N,K] label columns for `known=`, as `fit` makes them
        self.kinds: list[tuple[str, str]] | None = None  # those in training, if it sees less
        self.undamaged: Hypergraph | None = None  # if `perturb` has changed the memberships
        self._encoded: tuple[str, Relearn] | None = None
        self.class_names = None if class_names is None else tuple(class_names)
        self._check_names()

    @property
    def task(self) -> str:
        """The name of the task that its labels are for."""
        return f"{self.level}-{self.objective}"

    @property
    def labelled(self) -> Tensor:
        """A mask of the items that have a label."""
        return is_labelled(self.labels)

    @property
    def num_classes(self) -> int:
        """The number of classes, of tags, or of values in a label."""
        return self._classes_seen if self.class_names is None else len(self.class_names)

    @property
    def num_features(self) -> int:
        return 0 if self.features is None else self.features.shape[1]

    @property
    def num_hyperedge_features(self) -> int:
        features = self.graph.hyperedge_features
        return 0 if features is None else features.shape[1]

    def to_dgl(self) -> Any:
        """Return a `dgl.data.DGLDataset` of one heterograph, or of (heterograph, label) pairs.

        Its data have DGL's usual names: "feat", "label", and "train_mask", "val_mask" and
        "test_mask", which have a column for each split if there are several.
        """
        return as_dgl_dataset(self)

    def encoded_by(self, relearn: Relearn) -> None:
        """Say that the features are scaled columns, so that an inductive run can scale them anew.

        `relearn` gets the nodes, hyperedges and incidences that training sees, by level. It returns
        the same dataset, with scales and categories that come from those rows alone.
        """
        self._encoded = Dataset(self.graph, self.features).checksum(), relearn

    @property
    def relearn(self) -> Relearn | None:
        """What `encoded_by` was given, unless the hypergraph or the features have changed since."""
        if self._encoded and self._encoded[0] == Dataset(self.graph, self.features).checksum():
            return self._encoded[1]
        return None

    def checksum(self) -> str:
        """Return the SHA-256 of everything here that a run depends on."""
        graph, features = self.graph, self.features
        is_sparse = features is not None and features.is_sparse
        stored = [features.indices(), features.values()] if is_sparse else [features]  # type: ignore[union-attr]
        parts = [graph.node, graph.hyperedge, graph.hyperedge_weight, graph.hyperedge_features]
        parts += [*stored, self.labels, *(part for split in self.splits or [] for part in split)]
        about = f"{[graph.num_nodes, self.num_features]} {self.num_classes}"
        needs_parts = graph.num_graphs > 1 and (self.level == "hypergraph" or features is None)
        batch = [graph.node_batch, graph.hyperedge_batch] if needs_parts else []
        more = [graph.role, graph.hyperedge_type, graph.incidence_features, *batch]
        if not self._classifies_nodes or any(part is not None for part in more):
            about += f" {self.task} {graph.role_names} {graph.type_names}"
            parts += more
        if graph.hyperedge_time is not None:
            parts.append(graph.hyperedge_time)
        if graph.node_type is not None:
            about, parts = f"{about} {graph.node_type_names}", [*parts, graph.node_type]
        digest = hashlib.sha256(about.encode())
        for part in parts:
            array = np.zeros(0) if part is None else part.detach().cpu().contiguous().numpy()
            digest.update(f"{array.dtype} {array.shape}".encode())
            digest.update(array.data)
        return digest.hexdigest()

    @property
    def _classifies_nodes(self) -> bool:
        return self.level == "node" and self.objective == "classification"

    @property
    def _classes_seen(self) -> int:
        if self.objective != "classification":
            return self.labels.shape[1:].numel()
        return int(self.labels.max()) + 1 if len(self.labels) else 0

    def _check_names(self) -> None:
        seen, named = self._classes_seen, self.num_classes
        if self.objective != "classification" and seen != named:
            raise DataError(f"The labels have {seen} columns, but there are {named} class names.")
        if seen > named:
            raise DataError(f"There is a label {seen - 1}, but only {named} class names.")

    def __repr__(self) -> str:
        task = "" if self._classifies_nodes else f", {self.task}"
        return (
            f"Dataset({self.graph}, features={self.num_features}, classes={self.num_classes}{task})"
        )


def count_of(graph: Hypergraph, level: Level) -> int:
    return graph.num_graphs if level == "hypergraph" else getattr(graph, f"num_{level}s")


def _refuse_unknown_order(graphs: list[AnyHypergraph], labels: Any) -> None:
    if any(map(_is_reordered, graphs)) and not getattr(labels, "follows_incidences", False):
        raise DataError(
            "The hypergraph has sorted its incidences, so labels and splits could follow either "
            "order. If the labels are in the order that it was built from, pass "
            "graph.align(labels), or give them to its constructor as `incidence_labels=`. If the "
            "labels and splits follow graph.node, pass `aligned=True`."
        )


def _is_reordered(graph: AnyHypergraph) -> bool:
    """Whether a `Hypergraph` has as many incidences as it was given, in another order."""
    if not isinstance(graph, Hypergraph) or (given_at := graph._given_at) is None:
        return False
    return graph._num_given == len(given_at) and bool((given_at.diff() < 0).any())


def _joined_labels(graph: Hypergraph, by_type: Mapping[str, Any], objective: Objective) -> Tensor:
    nodes = {name: nodes_of(graph, name) for name in by_type}
    parts = [READERS[objective](by_type[name], len(nodes[name]), "node") for name in by_type]
    if len({part.shape[1:] for part in parts}) != 1:
        raise DataError("Labels by node type need one type or more, and one width on all.")
    unknown = torch.nan if parts[0].is_floating_point() else -1
    labels = parts[0].new_full((graph.num_nodes, *parts[0].shape[1:]), unknown)
    return labels.index_copy(0, torch.cat(list(nodes.values())).cpu(), torch.cat(parts))


def _stacked(features: Any, graphs: list[AnyHypergraph]) -> Any:
    if isinstance(features, list | tuple) and features and isinstance(features[0], Mapping):
        if any(part.keys() != features[0].keys() for part in features):
            raise DataError("The hypergraphs of a collection need features for the same types.")
        columns = {name: [part[name] for part in features] for name in features[0]}
        return {
            name: None if own[0] is None else torch.cat([checks.floats(x, name) for x in own])
            for name, own in columns.items()
        }
    if isinstance(features, list | tuple) and features and np.ndim(features[0]) == 2:
        if len(features) != len(graphs):
            raise DataError(f"Got features for {len(features)} of {len(graphs)} hypergraphs.")
        sizes = (as_hypergraph(graph).num_nodes for graph in graphs)
        parts = [checks.feature_matrix(*pair, "node") for pair in zip(features, sizes, strict=True)]
        if len({part.shape[1] for part in parts}) > 1:
            raise DataError("The hypergraphs of a collection need features of one width.")
        return torch.cat(parts)
    return features
