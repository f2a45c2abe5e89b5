from pathlib import Path

import numpy as np
import torch

import sheafdgl as sd
from sheafdgl_plugins.datasets.sources import published


def ntu2012(seed: int, data_dir: Path | None) -> sd.Dataset:
    """2,012 shapes in 67 classes. A hyperedge holds five that look alike."""
    with published("ntu2012", data_dir) as (content, edges):
        table = torch.from_numpy(np.loadtxt(content, np.float32, ndmin=2))  # id, features, class
        node, hyperedge = np.loadtxt(edges, np.int64, ndmin=2, unpack=True)
        graph = sd.Hypergraph.from_incidences(node, hyperedge - len(table), len(table))
        labels = table[:, -1]
        return sd.Dataset(graph, table[:, 1:-1].contiguous(), labels, sd.random_split(labels, seed))
