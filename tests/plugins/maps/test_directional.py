"""`directional` maps against DSHN's operator, written with complex numbers."""

import math

import pytest
import torch
from torch.testing import assert_close

import sheafdgl as sd
from tests import slow

TAILS, HEADS = [[0], [1, 2], [3, 4], [2]], [[1, 2, 3], [0, 4], [], [5]]
GRAPH = sd.Hypergraph.from_directed(TAILS, HEADS, num_nodes=6)
LINEAR = sd.create("laplacian", "linear")


def directional(stalk=4, roles=2, **options):
    dims = sd.Dims(stalk=stalk, channels=1, roles=roles)
    return sd.create("maps", "directional", dims=dims, **options).double()


def dshn(numbers, q, is_normalised):
    """D − Bᴴ δ⁻¹ B, with B[e,v] = phase × diag(a). It is [N·d/2,N·d/2]."""
    k = numbers.shape[1]
    b = torch.zeros(len(TAILS), k, 6, k, dtype=torch.complex128)
    for a, v, e in zip(numbers, GRAPH.node.tolist(), GRAPH.hyperedge.tolist(), strict=True):
        b[e, :, v] = a.diag() * (math.e ** (-2j * math.pi * q) if v in TAILS[e] else 1 + 0j)
    b = b.reshape(len(TAILS) * k, 6 * k)
    sizes = torch.tensor([len(t + h) for t, h in zip(TAILS, HEADS, strict=True)])
    degree = b.abs().square().sum(0)
    laplacian = degree.diag() - b.mH @ (b / sizes.repeat_interleave(k)[:, None])
    scale = (degree + 1e-6).rsqrt()
    return scale[:, None] * laplacian * scale if is_normalised else laplacian


@pytest.mark.parametrize("q", [0.0, 0.1, 0.25])
@pytest.mark.parametrize("normalization", ["none", "sym-sheaf"])
def test_it_is_the_complex_operator(q, normalization, fused):
    numbers, x = slow.random(GRAPH.num_incidences, 2), slow.random(6, 4, 3)
    sheaf = sd.Sheaf(GRAPH, directional(q=q).assemble(GRAPH, numbers), fused)
    z = dshn(numbers, q, normalization != "none") @ torch.complex(x[:, ::2], x[:, 1::2]).view(12, 3)
    expected = torch.stack([z.real, z.imag], dim=1).view_as(x)
    actual = LINEAR(sheaf.normalized(normalization), x)
    slow.assert_same_with_gradients(actual, expected, [numbers, x], 1e-6)


def test_a_quarter_turn_on_one_arc():
    arc, x = sd.Hypergraph.from_directed([[0]], [[1]]), torch.tensor([[1.0, 0], [0, 0]])[..., None]
    sheaf = sd.Sheaf(arc, directional(stalk=2).assemble(arc, torch.ones(2, 1)))
    assert_close(sheaf.stalks(x)[0, :, 0], torch.tensor([0.0, -1]))
    assert_close(LINEAR(sheaf, x)[..., 0], torch.tensor([[0.5, 0], [0, 0.5]]))


def test_other_roles_are_spread_up_to_q_and_no_role_is_not_turned():
    graph = sd.Hypergraph.from_incidences([0, 1, 2], [0, 0, 0], roles=["a", "b", "c"])
    graph = graph.with_self_loops()
    turns = directional(roles=3, q=0.5).turns(graph, torch.ones(1).double())[graph.role + 1]
    assert turns.tolist() == [0, 0.25, 0.5, 0, 0, 0]


@pytest.mark.parametrize("learn_q", [False, True])
def test_the_model_sees_direction_and_may_learn_its_phases(learn_q):
    settings = {"roles": GRAPH.role_names, "maps.learn_q": learn_q}
    model, x = sd.build_model("directional-sheaf-hypergnn", 3, 2, **settings), torch.randn(6, 3)
    torch.nn.init.zeros_(model.maps[0].from_role.weight)  # only the phase is left to tell
    logits = model.eval()(GRAPH, x)
    assert not torch.allclose(logits, model(sd.Hypergraph.from_directed(HEADS, TAILS, 6), x))
    logits.square().sum().backward()
    assert model.maps[0].shifts.grad.all() if learn_q else model.maps[0].shifts is None


def test_what_it_cannot_obey_is_reported():
    with pytest.raises(sd.ConfigError, match="even stalk, not 3"):
        directional(stalk=3)
    with pytest.warns(sd.SheafWarning, match="see no roles"):
        directional(roles=0, q=0.1)
