"""A hypergraph with features and labels on its nodes."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sheafdgl.data.splits import Split, as_split
from sheafdgl.errors import DataError
from sheafdgl.hypergraph import AnyHypergraph, as_hypergraph, checks


class Dataset:
    """`features` is [N,F], dense or sparse. `labels` is [N]: classes from 0, or −1 for unlabelled.

    `splits` lists the dataset's own splits, each a train, valid and test set of node indices or
    boolean masks. Without them, a run draws its split from its seed.
    """

    def __init__(
        self,
        graph: AnyHypergraph,
        features: Any,
        labels: Any,
        splits: Sequence[Any] | Split | None = None,
        class_names: Sequence[str] | None = None,
    ) -> None:
        self.graph = graph = as_hypergraph(graph)
        self.features: Tensor = checks.feature_matrix(features, graph.num_nodes, "node")
        self.labels: Tensor = _as_labels(labels, graph.num_nodes)
        listed = [splits] if isinstance(splits, Split | dict) else splits or []
        self.splits: list[Split] | None = [as_split(s, self.labels) for s in listed] or None
        self.class_names = None if class_names is None else tuple(class_names)
        if self.class_names is not None and (self.labels >= len(self.class_names)).any():
            raise DataError(
                f"There is a label {int(self.labels.max())}, but only {len(self.class_names)} "
                "class names."
            )

    @property
    def num_classes(self) -> int:
        if self.class_names is not None:
            return len(self.class_names)
        return int(self.labels.max()) + 1 if len(self.labels) else 0

    @property
    def num_features(self) -> int:
        return self.features.shape[1]

    @property
    def num_hyperedge_features(self) -> int:
        features = self.graph.hyperedge_features
        return 0 if features is None else features.shape[1]

    def checksum(self) -> str:
        """The SHA-256 of everything here that a run depends on."""
        graph, features = self.graph, self.features
        stored = [features.indices(), features.values()] if features.is_sparse else [features]
        parts = [graph.node, graph.hyperedge, graph.hyperedge_weight, graph.hyperedge_features]
        parts += [*stored, self.labels, *(part for split in self.splits or [] for part in split)]
        digest = hashlib.sha256(f"{list(features.shape)} {self.num_classes}".encode())
        for part in parts:
            array = np.zeros(0) if part is None else part.detach().cpu().contiguous().numpy()
            digest.update(f"{array.dtype} {array.shape}".encode())
            digest.update(array.data)
        return digest.hexdigest()

    def __repr__(self) -> str:
        return f"Dataset({self.graph}, features={self.num_features}, classes={self.num_classes})"


def _as_labels(values: Any, nodes: int) -> Tensor:
    labels = values.cpu().numpy() if isinstance(values, Tensor) else np.asarray(values)
    if labels.shape != (nodes,):
        raise DataError(f"Expected labels of shape [{nodes}], got {list(labels.shape)}.")
    if labels.dtype.kind in "biuf":
        with np.errstate(invalid="ignore"):
            wrong = np.flatnonzero(~((labels >= -1) & (labels < 2**31) & (labels % 1 == 0)))
    else:
        wrong = np.arange(nodes)
    if len(wrong):
        raise DataError(
            f"Node {wrong[0]} has the label {labels.tolist()[wrong[0]]!r}. Labels are whole "
            "numbers from 0, or -1 for none."
        )
    return torch.from_numpy(labels.astype(np.int64))
