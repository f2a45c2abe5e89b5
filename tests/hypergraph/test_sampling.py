import pytest
import torch

import sheafdgl as sd
from sheafdgl.hypergraph.sampling import entries
from sheafdgl.hypergraph.sampling import sample_around as sample


def sample_around(*arguments, **keywords):
    part, ids, _ = sample(*arguments, **keywords)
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


def weighted(seed):
    """Sparse enough that one hop leaves much out. Some weights are zero, and one node is alone."""
    random = torch.Generator().manual_seed(seed)
    hyperedges = [torch.randperm(59, generator=random)[: 1 + k % 4].tolist() for k in range(90)]
    weights = torch.randint(4, (90,), generator=random).double()
    graph = sd.Hypergraph.from_hyperedges(hyperedges, 60, weights)
    return graph, torch.randn(60, 3, generator=random, dtype=torch.float64)


def diffused_twice(graph, x):
    """From the definition: D^-½ H W δ⁻¹ Hᵀ D^-½, twice."""
    h = torch.zeros(graph.num_nodes, graph.num_hyperedges, dtype=x.dtype)
    h[graph.node, graph.hyperedge] = 1
    scaled = h * (h @ graph.hyperedge_weight).rsqrt().nan_to_num(posinf=0)[:, None]
    step = scaled * (graph.hyperedge_weight / h.sum(0)) @ scaled.T
    return step @ step @ x


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("layout", [torch.clone, torch.Tensor.to_sparse], ids=["dense", "sparse"])
def test_stand_ins_for_everything_make_one_hop_enough_for_two_steps(seed, layout):
    (graph, x), targets = weighted(seed), torch.tensor([3, 20, 41, 59])

    def error(beyond):
        drawn = sample(graph, targets, 1, 99, 99, seed, beyond=beyond)
        found = diffused_twice(drawn.graph, drawn.features(layout(x)).to_dense())
        rows = torch.searchsorted(drawn.ids["node"], targets)
        return (found[rows] - diffused_twice(graph, x)[targets]).abs().max()

    assert error(beyond=99) < 1e-12
    assert error(beyond=0) > 0.01


def test_a_stand_in_is_right_on_average():
    graph = sd.Hypergraph.from_hyperedges([[0, 1], *([1, *range(k, k + 5)] for k in range(2, 9))])
    x, target = torch.arange(13.0)[:, None], torch.tensor([0])
    draws = [sample(graph, target, 1, 9, 9, seed, beyond=2).features(x)[2] for seed in range(400)]
    exact = sample(graph, target, 1, 9, 9, 0, beyond=9).features(x)[2]
    assert torch.cat(draws).std() > 1
    assert torch.cat(draws).mean() == pytest.approx(float(exact), rel=0.05)


def test_a_stand_in_is_drawn_from_the_hyperedges_left_out_however_few_they_are():
    graph = sd.Hypergraph.from_hyperedges([[0, 1]] * 6 + [[1, 2]] * 2)
    x = torch.tensor([[0.0], [0.0], [1.0]])
    for seed in range(20):
        drawn = sample(graph, torch.tensor([0]), 1, 9, 9, seed, beyond=2)
        assert drawn.features(x)[2].item() == pytest.approx(1.0)


def test_stand_ins_hold_nothing_of_the_targets():
    """The hub leaves out most of its hyperedges, where the nodes that it reached meet it again."""
    graph = sd.Hypergraph.from_hyperedges([[0, 1, 2, 3]] * 20)
    drawn = sample(graph, torch.tensor([0]), 1, 2, 9, seed=0, beyond=9)
    marks = drawn.features(torch.eye(4))
    assert marks[:, 0].tolist() == [1, 0, 0, 0, 0, 0, 0]
    assert (marks[4:, 1:] != 0).all()
