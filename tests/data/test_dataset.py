import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix

import sheafdgl as sd

GRAPH = sd.Hypergraph.from_hyperedges([[0, 1], [2, 3]])
GOOD = {"graph": GRAPH, "features": np.eye(4), "labels": [0, 1, 1, -1]}


def test_arrays_masks_and_sparse_matrices_are_converted():
    split = {"train": [True, False, False, False], "valid": [2], "test": np.array([1])}
    data = sd.Dataset(GRAPH, csr_matrix(np.eye(4)), np.array([0.0, 1, 1, -1]), [split])
    assert torch.equal(data.features.to_dense(), torch.eye(4))
    assert [part.tolist() for part in data.splits[0]] == [[0], [2], [1]]
    assert data.num_classes == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": np.eye(3)}, r"\[4, any\], got \[3, 3\]"),
        ({"features": np.diag([1, np.inf, 1, 1])}, "Feature 1 of node 1 is not finite"),
        ({"features": csr_matrix(np.diag([1, 1, np.nan, 1]))}, "Feature 2 of node 2"),
        ({"labels": [0, 1]}, r"shape \[4\]"),
        ({"labels": [0, 1, 0.5, 0]}, "Node 2 has the label 0.5"),
        ({"labels": [0, -2, 0, 0]}, "Node 1 has the label -2"),
        ({"labels": list("abab")}, "Node 0 has the label 'a'"),
        ({"splits": [([0], [1], [1])]}, "Node 1 appears twice"),
        ({"splits": [([0], [1], [3])]}, "node 3, which has no label"),
        ({"splits": [([0], [1], [4])]}, "4, which is not a node"),
        ({"splits": [([0], [1])]}, "three parts"),
    ],
)
def test_bad_data(change, message):
    with pytest.raises(sd.DataError, match=message):
        sd.Dataset(**GOOD | change)


@pytest.mark.parametrize(
    "change",
    [
        {"graph": GRAPH.with_weights([1, 2])},
        {"graph": sd.Hypergraph.from_hyperedges([[0, 2], [1, 3]])},
        {"features": 2 * np.eye(4)},
        {"labels": [1, 1, 0, -1]},
        {"splits": [([0], [1], [2])]},
    ],
)
def test_the_checksum_sees_every_part(change):
    assert sd.Dataset(**GOOD).checksum() == sd.Dataset(**GOOD).checksum()
    assert sd.Dataset(**GOOD).checksum() != sd.Dataset(**GOOD | change).checksum()


def test_a_random_split_deals_the_labelled_nodes_by_the_seed_alone():
    labels = torch.tensor([0, 1, -1] * 50)
    split = sd.random_split(labels, seed=3)
    assert [len(part) for part in split] == [50, 25, 25]
    assert torch.cat(split).sort().values.tolist() == (labels >= 0).nonzero().flatten().tolist()
    torch.manual_seed(99)
    assert torch.equal(sd.random_split(labels, seed=3).train, split.train)
    assert not torch.equal(sd.random_split(labels, seed=4).train, split.train)


@pytest.mark.parametrize("objective", ["classification", "regression", "multilabel"])
def test_without_labels_none_is_known(objective):
    assert not sd.Dataset(GRAPH, None, objective=objective).labelled.any()


def test_each_hypergraph_of_a_collection_needs_its_own_rows():
    graphs = [sd.Hypergraph.from_hyperedges([range(n)]) for n in (4, 2)]
    with pytest.raises(sd.DataError, match=r"\[4, any\], got \[2, 1\]"):
        sd.Dataset(graphs, [torch.ones(2, 1), torch.ones(4, 1)], [0, 1], level="hypergraph")


def test_a_batchs_boundaries_count_only_where_they_matter():
    pair = sd.Hypergraph.from_hyperedges([[0, 1]])
    graphs = sd.Hypergraph.batch([pair, pair]), sd.Hypergraph.from_hyperedges([[0, 1], [2, 3]])
    for features, count in ((torch.eye(4), 1), (None, 2)):
        assert len({sd.Dataset(g, features, [0, 1, 0, 1]).checksum() for g in graphs}) == count


def test_data_made_in_inference_mode_trains():
    with torch.inference_mode():
        graph = sd.Hypergraph.from_hyperedges([range(8)])
        data = sd.Dataset(graph, torch.randn(8, 2), torch.arange(8) % 2)
        assert sd.run("sheaf-hypergnn", dataset=data, runs=1, epochs=1).finished
