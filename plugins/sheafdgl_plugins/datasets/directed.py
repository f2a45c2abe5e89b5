"""Directed graphs as hypergraphs: a node is the tail of one hyperedge, and its arcs give the head.

That is the rule of Fiorini et al. 2024. Self-loops, repeated arcs and weights are dropped.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse

import sheafdgl as sd
from sheafdgl_plugins.datasets.pickles import read_pickle
from sheafdgl_plugins.datasets.sources import published


def email_eu(seed: int, data_dir: Path | None) -> sd.Dataset:
    """986 researchers in 10 classes. A hyperedge leads from one to all whom they wrote to."""
    return _email("email-eu", seed, data_dir)


def email_enron(seed: int, data_dir: Path | None) -> sd.Dataset:
    """143 employees in 7 classes. A hyperedge leads from one to all whom they wrote to."""
    return _email("email-enron", seed, data_dir)


def telegram(seed: int, data_dir: Path | None) -> sd.Dataset:
    """245 channels in 4 classes. A hyperedge leads from one to all that it links to."""
    with published("telegram", data_dir) as (adjacency, classes):
        labels = torch.from_numpy(np.load(classes))
        graph = _from_arcs(np.transpose(sparse.load_npz(adjacency).nonzero()), len(labels))
        by_class = [
            sd.random_split(labels.where(labels == label, -1), seed, train=0.6, valid=0.2)
            for label in labels.unique()
        ]
        split = [torch.cat(parts).sort().values for parts in zip(*by_class, strict=True)]
        return sd.Dataset(graph, None, labels, [split])


def chameleon(data_dir: Path | None) -> sd.Dataset:
    """2,277 Wikipedia pages in 5 classes, whose duplicates leak across the splits."""
    return _wikipedia("chameleon", data_dir)


def chameleon_filtered(data_dir: Path | None) -> sd.Dataset:
    """890 Wikipedia pages in 5 classes. A hyperedge leads from one to all that it links to."""
    return _wikipedia("chameleon-filtered", data_dir)


def squirrel_filtered(data_dir: Path | None) -> sd.Dataset:
    """2,223 Wikipedia pages in 5 classes. A hyperedge leads from one to all that it links to."""
    return _wikipedia("squirrel-filtered", data_dir)


def _wikipedia(name: str, data_dir: Path | None) -> sd.Dataset:
    with published(name, data_dir) as (path,), np.load(path) as arrays:
        labels = arrays["node_labels"]
        masks = [arrays[f"{part}_masks"] for part in ("train", "val", "test")]
        graph = _from_arcs(arrays["edges"], len(labels))
        return sd.Dataset(graph, arrays["node_features"], labels, list(zip(*masks, strict=True)))


def _email(name: str, seed: int, data_dir: Path | None) -> sd.Dataset:
    with published(name, data_dir) as paths:
        arcs, labels = (torch.from_numpy(np.array(read_pickle(path))) for path in paths)
        graph = _from_arcs(arcs, len(labels))
        return sd.Dataset(graph, None, labels, sd.random_split(labels, seed))


def _from_arcs(arcs: Any, num_nodes: int) -> sd.Hypergraph:
    heads: dict[int, list[int]] = {}
    for tail, head in sorted(arcs.tolist()):
        own = heads.setdefault(tail, [])
        if head != tail:
            own.append(head)
    return sd.Hypergraph.from_directed([[tail] for tail in heads], heads.values(), num_nodes)
