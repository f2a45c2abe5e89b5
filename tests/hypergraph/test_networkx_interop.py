import networkx as nx
import pytest

import sheafdgl as sd


def described(graph):
    features = graph.hyperedge_features
    tensors = graph.node, graph.hyperedge, graph.hyperedge_weight
    return (
        graph.num_nodes,
        *(t.tolist() for t in tensors),
        None if features is None else features.tolist(),
    )


@pytest.fixture(params=["ordinary", "no hyperedges", "nothing"])
def graph(request):
    if request.param == "ordinary":
        return sd.Hypergraph.from_hyperedges([[2, 0], [], [1, 2]], 5, [1, 2, 0.5], [[1], [2], [3]])
    return sd.Hypergraph.from_hyperedges([], 3 if request.param == "no hyperedges" else 0)


def test_round_trips(graph):
    assert described(sd.Hypergraph.from_networkx(graph.to_networkx())) == described(graph)
    assert described(sd.Hypergraph.from_dgl(graph.dgl)) == described(graph)


def test_the_heterograph_has_both_directions_in_the_order_of_the_incidences(graph):
    assert graph.dgl.num_nodes("node") == graph.num_nodes
    assert graph.dgl.num_nodes("hyperedge") == graph.num_hyperedges
    ends = [graph.node.tolist(), graph.hyperedge.tolist()]
    assert [end.tolist() for end in graph.dgl.edges(etype="in")] == ends
    assert [end.tolist() for end in graph.dgl.edges(etype="has")] == ends[::-1]


def test_a_graphs_edges_or_cliques():
    graph = nx.Graph([("a", "b", {"weight": 3}), ("b", "c"), ("a", "c"), ("c", "d")])
    graph.add_node("alone")
    edges = sd.Hypergraph.from_networkx(graph)
    assert described(edges)[:2] == (5, [0, 1, 0, 2, 1, 2, 2, 3])
    assert edges.hyperedge_weight.tolist() == [3, 1, 1, 1]
    cliques = sd.Hypergraph.from_networkx(graph, hyperedges="cliques")
    assert described(cliques)[:3] == (5, [0, 1, 2, 2, 3], [0, 0, 0, 1, 1])


def test_a_graph_that_is_not_bipartite_is_refused():
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, {0: 0, 1: 1}, "bipartite")
    with pytest.raises(sd.DataError, match="2 has bipartite=None"):
        sd.Hypergraph.from_networkx(graph)
    graph.nodes[2]["bipartite"] = 1
    with pytest.raises(sd.DataError, match=r"edge \(1, 2\)"):
        sd.Hypergraph.from_networkx(graph)


def test_numbered_nodes_keep_their_rows():
    assert described(sd.Hypergraph.from_networkx(nx.Graph([(2, 0), (0, 1)])))[1] == [0, 2, 0, 1]


def test_the_side_of_the_nodes_is_never_taken_in_silence():
    graph = nx.Graph([("e", "a"), ("e", "b")])
    nx.set_node_attributes(graph, {"e": 0, "a": 1, "b": 1}, "bipartite")
    with pytest.warns(sd.SheafWarning, match="1 vertices with bipartite=0 as nodes.*node_side=1"):
        assert sd.Hypergraph.from_networkx(graph).num_nodes == 1
    assert described(sd.Hypergraph.from_networkx(graph, node_side=1))[:3] == (2, [0, 1], [0, 0])
