from pathlib import Path

import numpy as np
import torch

import sheafdgl as sd
from sheafdgl_plugins.datasets.sources import published


def mag_10(seed: int, data_dir: Path | None) -> sd.Dataset:
    """51,889 sets of authors, each labelled with one of 10 conferences."""
    with published("mag-10", data_dir) as (path,):
        lines = map(str.split, path.read_text("utf-8").splitlines())  # as in "4,8,15 2"
        teams, venues = zip(*lines, strict=True)
        authors = np.array(",".join(teams).split(","), dtype=np.int64)
        hyperedge = np.arange(len(teams)).repeat([team.count(",") + 1 for team in teams])
        graph = sd.Hypergraph.from_incidences(np.unique(authors, return_inverse=True)[1], hyperedge)
        labels = torch.from_numpy(np.array(venues, dtype=np.int64) - 1)
        split = sd.random_split(labels, seed, train=0.6, valid=0.2)
        return sd.Dataset(graph, None, labels, split, level="hyperedge")
