"""The backbone that keeps a hyperedge state and declares its normalisation, and its maps."""

import pytest
import torch
from torch.testing import assert_close

import sheafdgl as sd
from tests import slow


def by_definition(backbone, graph, maps, x):
    """With full maps [I,d,d], and one incidence at a time."""
    degree = graph.weighted_degree[graph.node, None, None]
    maps = maps / degree.where(degree > 0, 1).sqrt()
    incidences = list(zip(maps, graph.node.tolist(), graph.hyperedge.tolist(), strict=True))

    def heard(terms):
        total = sum((f @ signal for f, signal in terms), torch.zeros_like(x[0]))
        mass = sum((f.abs().sum(1) for f, _ in terms), x.new_zeros(x.shape[1]))
        return torch.cat([(total / (mass[:, None] + 0.01)).flatten(), mass.log1p()])

    h, w = x.new_zeros(graph.num_hyperedges, *x.shape[1:]), graph.hyperedge_weight
    for a, b, norm in zip(backbone.to_hyperedges, backbone.to_nodes, backbone.norms, strict=True):
        rows = [heard([(f, x[v]) for f, v, e in incidences if e == k]) for k in range(len(h))]
        h = h + a(torch.stack(rows)).relu().view_as(h)
        rows = [
            heard([(w[e] * f.T, h[e]) for f, v, e in incidences if v == k]) for k in range(len(x))
        ]
        x = x + norm(b(torch.cat([torch.stack(rows), x.flatten(1)], 1))).relu().view_as(x)
    return x, h


def embedding(model, graph, features):
    seen = []
    model.readout.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0]))
    model(graph, features)
    return seen[0]


@pytest.mark.parametrize("maps", ["diagonal", "general"])
def test_both_states_follow_the_formula_and_reach_the_head(maps):
    graph, features = slow.awkward_graph(), slow.random(10, 5)
    settings = {"channels": 3, "maps": maps, "task": "hyperedge-classification"}
    model = sd.build_model("sheaf-bipartite", 5, 3, **settings).double().eval()
    start = model.encoder(features).view(10, 2, 3)
    raw = model.sheaves(graph, features)[0].maps
    x, h = by_definition(model.backbone, graph, raw.diag_embed() if raw.ndim == 2 else raw, start)
    got = embedding(model, graph, features)
    assert_close((got.x, got.hyperedges), (x, h))


def test_a_hyperedges_head_reads_its_state_and_not_those_of_self_loops():
    graph, x = sd.Hypergraph.from_hyperedges([[0, 1, 2], [2, 3]]), torch.randn(4, 5)
    task = "hyperedge-classification"
    model = sd.build_model("sheaf-bipartite", 5, 3, task=task, self_loops=True).eval()
    logits = model(graph, x)
    assert embedding(model, graph, x).hyperedges.shape == (2, 2, 32)
    hook = model.backbone.register_forward_hook(lambda _, __, out: out[0])
    assert not torch.allclose(model(graph, x), logits)
    hook.remove()
    model.backbone.register_forward_hook(lambda _, __, out: (out[0], out[1][:1]))
    with pytest.raises(sd.PluginError, match=r"Bipartite returned shape \[1, 2, 32\]"):
        model(graph, x)


@pytest.mark.parametrize(
    ("model", "settings", "expected"),
    [
        ("hcha", {"backbone": "bipartite"}, "sym-degree"),
        ("ed-hnn", {"backbone": "bipartite"}, "sym-degree"),
        ("bipartite", {"normalization": "none"}, "none"),
        ("bipartite", {"backbone": "hnhn"}, "none"),
    ],
)
def test_a_declared_normalisation_beats_an_inherited_one_but_not_a_given_one(
    model, settings, expected
):
    assert sd.build_model(model, 5, 3, **settings).settings.normalization == expected


@pytest.mark.parametrize(
    ("stalk", "expected"),
    [(4, [[1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0]]), (2, [[1, 0], [0, 1], [1, 0]])],
)
@pytest.mark.parametrize("kind", ["roles", "hyperedge_types"])
def test_roles_or_types_start_with_coordinates_of_their_own(stalk, expected, kind):
    graph = sd.Hypergraph.from_incidences([0, 1, 2], [0, 1, 2], **{kind: ["a", "b", "c"]})
    predictor = sd.create("maps", "by-role", dims=sd.Dims(stalk, **{kind: 3}))
    maps = predictor(graph.with_self_loops(), torch.ones(3, 1), None)
    assert_close(maps[:3], torch.tensor(expected).float(), atol=1e-3, rtol=0)
    assert (maps[3:] == 1).all()
    maps.sum().backward()
    assert predictor.gates.grad.all()


def test_only_a_sheaf_that_sees_roles_tells_a_sender_from_its_crowd():
    """Each node is in one hyperedge, and its class is the sign of that hyperedge's tail."""
    members = torch.arange(1200).view(100, 12)
    graph = sd.Hypergraph.from_directed(members[:, :1].tolist(), members[:, 1:].tolist())
    x = torch.randn(1200, 1, generator=torch.Generator().manual_seed(0))
    split = [part.flatten() for part in members.split([50, 25, 25])]
    data = sd.Dataset(graph, x, (x[::12, 0] > 0).repeat_interleave(12), sd.Split(*split))
    quick = {"dataset": data, "runs": 1, "epochs": 25, "layers": 1, "channels": 8, "dropout": 0.0}
    seeing, blind = (sd.run("sheaf-bipartite", use_roles=u, **quick) for u in (True, False))
    assert blind.test_accuracy.mean < 0.75 < 0.9 < seeing.test_accuracy.mean
