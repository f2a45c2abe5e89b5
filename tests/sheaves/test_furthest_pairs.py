import pytest
import torch

import sheafdgl as sd
from tests import slow


def pairs_of(graph, marks):
    return [
        tuple(graph.node[marks & (graph.hyperedge == e)].tolist())
        for e in range(graph.num_hyperedges)
    ]


@pytest.mark.parametrize("full", [False, True])
def test_it_matches_the_search_over_all_pairs(full, fused):
    graph = slow.awkward_graph()
    maps, x = slow.random_maps(graph, 2, full), slow.random(graph.num_nodes, 2, 3)
    marks = sd.Sheaf(graph, maps, fused).normalized("sym-sheaf").furthest_pairs(x)
    exact = slow.SlowSheaf(graph, maps, "sym-sheaf")
    assert pairs_of(graph, marks) == [exact.furthest(x, e) for e in range(graph.num_hyperedges)]


def test_exact_up_to_128_members_and_within_half_above(fused):
    graph = sd.Hypergraph.from_hyperedges([range(128), [], range(100, 229), [7], range(300)])
    sheaf, x = sd.Sheaf.trivial(graph), torch.randn(300, 1, 8)
    far = torch.cdist(x[:, 0].double(), x[:, 0].double())
    quick, exact = (pairs_of(graph, sheaf.furthest_pairs(x, e)) for e in (False, True))
    assert quick[:2] + quick[3:4] == [exact[0], (), ()]
    for e in (0, 2, 4):
        members = graph.node[graph.hyperedge == e]
        assert far[exact[e]] == far[members][:, members].max()
        assert far[quick[e]] >= far[exact[e]] / 2
