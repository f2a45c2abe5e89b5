"""The hypergraphs of Benson's collection at Cornell, which have labels and no features.

As in the literature, a node's features are its one-hot class, padded to `features` columns, plus
Gaussian noise. They are drawn again for each seed.
"""

from pathlib import Path

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

import sheafdgl as sd
from sheafdgl_plugins.datasets.features import noisy_classes
from sheafdgl_plugins.datasets.sources import published


def senate(
    seed: int, data_dir: Path | None, *, features: PositiveInt = 100, noise: NonNegativeFloat = 1.0
) -> sd.Dataset:
    """282 US senators by party. A hyperedge is a committee."""
    return _load("senate", seed, data_dir, features, noise)


def house(
    seed: int, data_dir: Path | None, *, features: PositiveInt = 100, noise: NonNegativeFloat = 1.0
) -> sd.Dataset:
    """1,290 US representatives by party. A hyperedge is a committee."""
    return _load("house", seed, data_dir, features, noise)


def congress(
    seed: int, data_dir: Path | None, *, features: PositiveInt = 100, noise: NonNegativeFloat = 1.0
) -> sd.Dataset:
    """1,718 members of the US Congress by party. A hyperedge holds a bill's sponsors."""
    return _load("congress", seed, data_dir, features, noise)


def walmart(
    seed: int, data_dir: Path | None, *, features: PositiveInt = 100, noise: NonNegativeFloat = 1.0
) -> sd.Dataset:
    """88,860 products in 11 departments. A hyperedge is a shopping trip."""
    return _load("walmart", seed, data_dir, features, noise)


def _load(name: str, seed: int, data_dir: Path | None, width: int, noise: float) -> sd.Dataset:
    with published(name, data_dir) as (hyperedges, label_names, node_labels):
        labels = np.array([n for line in _numbers(node_labels) for n in line])
        graph = sd.Hypergraph.from_hyperedges(_numbers(hyperedges), num_nodes=len(labels))
        names = label_names.read_text(encoding="utf-8-sig").splitlines()
    return sd.Dataset(
        graph,
        noisy_classes(labels, width, noise, np.random.default_rng(seed)),
        labels,
        # Congress numbers its names, as in "1 democrat".
        class_names=[text.removeprefix(f"{k} ") for k, text in enumerate(names, 1) if text],
    )


def _numbers(path: Path) -> list[list[int]]:
    """Each line's numbers, which count from 1 in the file and from 0 here."""
    lines = []
    for number, line in enumerate(path.read_bytes().rstrip().splitlines(), 1):
        try:
            lines.append([int(word) - 1 for word in line.split(b",")])
        except ValueError:
            raise ValueError(f"{path.name}, line {number} is not numbers and commas") from None
    return lines
