"""What known labels tell a hyperedge, and batches too small to be standardised."""

import numpy as np
import pytest
import torch

import sheafdgl as sd


def known(hyperedges, labels, train):
    graph = sd.Hypergraph.from_hyperedges(hyperedges)
    data = sd.Dataset(graph, None, labels, level="hyperedge")
    return graph.mean(sd.create("task", data.task).known(graph, data, torch.tensor(train)))


def test_a_label_reaches_hyperedges_that_share_no_member_with_its_own():
    paths = [[0, 1], [1, 2], [2, 3], [4, 5], [5, 6], [6, 7]]
    told, swapped = (known(paths, [a, -1, -1, 1 - a, -1, -1], [0, 3]) for a in (0, 1))
    assert (told[2] - told[5]).abs().max() > 0.5
    torch.testing.assert_close(told[2], swapped[5])


@pytest.mark.parametrize("count", [3, 25])
def test_a_label_never_comes_back_to_its_own_hyperedge(count):
    """Two copies of a tangle swap one label, so the overall mean stays as it is."""
    random = np.random.default_rng(0)
    tangle = np.array([random.choice(6, 3, replace=False) for _ in range(count)])
    hyperedges, everything = [*tangle, *tangle + 6], range(2 * count)
    labels = np.r_[0, random.integers(2, size=count - 1), 1, random.integers(2, size=count - 1)]
    before = known(hyperedges, labels, everything)
    labels[[0, count]] = 1, 0
    changed = (known(hyperedges, labels, everything) - before).abs().amax(1) > 1e-6
    assert (~changed).nonzero().flatten().tolist() == [0, count]


def test_a_collection_trains_one_hypergraph_at_a_time():
    star, path = [[0, 1], [0, 2], [0, 3]], [[0, 1], [1, 2], [2, 3]]
    shapes = [sd.Hypergraph.from_hyperedges(shape) for shape in (star, path)] * 10
    data = sd.Dataset(shapes, None, [0, 1] * 10, level="hypergraph")
    result = sd.run("hypergnn", dataset=data, runs=1, epochs=8, batch_size=1, dropout=0.0)
    assert result.metrics["accuracy"].mean == 1
