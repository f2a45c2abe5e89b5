"""The sets of Choe et al. 2023, with a label on each member of each hyperedge."""

from pathlib import Path

import numpy as np
import pandas as pd

import sheafdgl as sd
from sheafdgl_plugins.datasets.sources import published

_POSTERS = "asker", "other answerer", "accepted answerer"
_AUTHORS = "first", "middle", "last"


def stack_biology(data_dir: Path | None) -> sd.Dataset:
    """26,823 questions on biology. Who asked, who answered, and whose answer was accepted?"""
    return _load("stack-biology", data_dir, _POSTERS)


def stack_physics(data_dir: Path | None) -> sd.Dataset:
    """200,811 questions on physics. Who asked, who answered, and whose answer was accepted?"""
    return _load("stack-physics", data_dir, _POSTERS)


def dblp_author_order(data_dir: Path | None) -> sd.Dataset:
    """91,266 papers. Who is the first author, and who the last?"""
    return _load("dblp-author-order", data_dir, _AUTHORS, is_keyed=True)


def _load(
    name: str, data_dir: Path | None, classes: tuple[str, ...], is_keyed: bool = False
) -> sd.Dataset:
    with published(name, data_dir) as (members, positions, test, valid):
        keys, sizes, node = _lines(members, is_keyed)
        _, label_counts, labels = _lines(positions, is_keyed)
        if sizes != label_counts:
            raise ValueError("a hyperedge lacks a label for each member")
        part = np.zeros(len(keys), dtype=np.int64)
        for number, path in enumerate((valid, test), 1):
            part[[keys[key] for key in path.read_text("utf-8").splitlines()]] = number

        # The order of the members gives their labels away, and so do ids, which follow it.
        random = np.random.default_rng(0)
        ids, node = np.unique(node, return_inverse=True)
        node, hyperedge = random.permutation(len(ids))[node], np.arange(len(keys)).repeat(sizes)
        order = random.permutation(len(node))
        graph = _with_repeats(node[order], hyperedge[order])
        split = [part[graph.hyperedge] == number for number in range(3)]
        return sd.Dataset(
            graph, None, graph.align(labels[order]), [split], classes, level="incidence"
        )


def _lines(path: Path, is_keyed: bool) -> tuple[dict[str, int], list[int], np.ndarray]:
    """Each key's line, how many numbers each line has, and all of the numbers."""
    lines = path.read_text("utf-8").splitlines()
    keys = [str(number) for number in range(len(lines))]
    if is_keyed:
        keys = [line.partition("\t")[0].strip("'") for line in lines]
        lines = [line.partition("\t")[2] for line in lines]
    numbers = np.array("\t".join(lines).split("\t"), dtype=np.int64)
    return {key: k for k, key in enumerate(keys)}, [line.count("\t") + 1 for line in lines], numbers


def _with_repeats(node: np.ndarray, hyperedge: np.ndarray) -> sd.Hypergraph:
    """Someone who answers their own question is listed twice, and is scored twice."""
    occurrence = pd.Series(node).groupby([hyperedge, node]).cumcount()
    roles = pd.Categorical(occurrence)
    return sd.Hypergraph.from_incidences(node, hyperedge, roles=roles).without_roles()
