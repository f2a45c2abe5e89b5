import torch

import sheafdgl as sd
from sheafdgl.hypergraph.sampling import entries
from sheafdgl.hypergraph.sampling import sample_around as sample


def sample_around(*arguments, **keywords):
    part, ids = sample(*arguments, **keywords)
    return part, ids["node"]


def members(graph, names):
    return [names[graph.node[graph.hyperedge == e]].tolist() for e in range(graph.num_hyperedges)]


def test_each_hop_reaches_one_hyperedge_further():
    graph = sd.Hypergraph.from_hyperedges(
        [[5, 6], [0, 1, 2], [2, 3], [3, 4]], 8, [9, 1, 2, 3], [[9], [4], [5], [6]]
    )
    part, nodes = sample_around(graph, torch.tensor([7, 0]), 2, 9, 9, seed=0)
    assert nodes.tolist() == [0, 1, 2, 3, 7]
    assert members(part, nodes) == [[0, 1, 2], [2, 3], [3]]  # and [3] stands for [3, 4]
    assert part.hyperedge_weight.tolist() == [1, 2, 3]
    assert part.hyperedge_features.tolist() == [[4], [5], [0]]


def test_fanouts_bound_a_hub_and_a_huge_hyperedge():
    graph = sd.Hypergraph.from_hyperedges([[0, *range(k, k + 500)] for k in range(1, 40)])
    draws = [sample_around(graph, torch.tensor([0]), 1, 3, 10, seed) for seed in (1, 1, 2)]
    part, nodes = draws[0]
    assert (part.hyperedge_size > 1).sum() == part.node_degree[0] == 3  # the target stays in each
    assert set(part.hyperedge_size[:3].tolist()) <= {10, 11}
    assert torch.equal(part.weighted_degree[1:], graph.weighted_degree[nodes[1:]])
    assert members(part, nodes) == members(*draws[1]) != members(*draws[2])


def test_an_isolated_target():
    part, nodes = sample_around(sd.Hypergraph.from_hyperedges([], 3), torch.tensor([1]), 2, 3, 3, 0)
    assert (nodes.tolist(), part.num_hyperedges) == ([1], 0)


def test_every_member_is_drawn_equally_often():
    graph = sd.Hypergraph.from_hyperedges([range(7)] * 4000)
    drawn = entries(graph.pattern.rows, torch.arange(4000), 5, torch.Generator().manual_seed(0))
    assert len(drawn.unique()) == 5 * 4000
    assert (graph.node[drawn].bincount() / 4000 - 5 / 7).abs().max() < 0.03
