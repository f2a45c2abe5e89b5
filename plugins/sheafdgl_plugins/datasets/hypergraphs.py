"""The collections of Feng et al. 2024, with a label on each whole hypergraph."""

from itertools import islice
from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold

import sheafdgl as sd
from sheafdgl_plugins.datasets.sources import published

VALID_SHARE = 0.1  # of each fold's training part, since the authors keep none for validation


def rhg_10(seed: int, data_dir: Path | None) -> sd.Dataset:
    """2,000 generated hypergraphs in 10 families."""
    return _load("rhg-10", seed, data_dir)


def imdb_dir_form(seed: int, data_dir: Path | None) -> sd.Dataset:
    """1,869 hypergraphs from the film database IMDB, in 3 classes."""
    return _load("imdb-dir-form", seed, data_dir)


def _load(name: str, seed: int, data_dir: Path | None) -> sd.Dataset:
    """A hypergraph is a line "nodes hyperedges label", a line of tags, and its hyperedges."""
    with published(name, data_dir) as (path,):
        count, *rest = path.read_bytes().rstrip().splitlines()
        lines, graphs, labels = (list(map(int, line.split())) for line in rest), [], []
        for num_nodes, num_hyperedges, label in lines:
            hyperedges = islice(lines, 1, 1 + num_hyperedges)
            graphs.append(sd.Hypergraph.from_hyperedges(hyperedges, num_nodes))
            labels.append(label)
        if len(graphs) != int(count):
            raise ValueError(f"{len(graphs)} of {int(count)} hypergraphs are there")
        return sd.Dataset(graphs, None, labels, _folds(len(labels), seed), level="hypergraph")


def _folds(count: int, seed: int) -> list[list[np.ndarray]]:
    """The authors' five test parts. The seed draws the validation parts."""
    random, splits = np.random.default_rng(seed), []
    for rest, test in KFold(5, shuffle=True, random_state=2023).split(range(count)):
        valid, train = np.split(random.permutation(rest), [round(VALID_SHARE * len(rest))])
        splits.append([np.sort(train), np.sort(valid), test])
    return splits
