from copy import deepcopy

import pytest
import torch

import sheafdgl as sd


@pytest.mark.parametrize("maps", ["diagonal", "general", "directional"])
def test_the_penalty_is_the_maps_mean_distance_from_the_identity(maps):
    graph, x = sd.Hypergraph.from_directed([[0], [1, 2]], [[1, 3], [4]]), torch.randn(5, 3)
    settings = {"maps": maps, "normalization": "none", "dropout": 0.0, "sheaf_per_layer": True}
    model = sd.build_model(
        "sheaf-hypergnn", 3, 2, roles=graph.role_names, identity_penalty=3.0, **settings
    )
    expected = 0
    for sheaf in model.sheaves(graph, x):
        matrices = sheaf.stalks(torch.eye(4).expand(5, 4, 4))
        expected += 3 * (matrices - torch.eye(4)).square().sum((1, 2)).mean() / 4
    model(graph, x)
    assert torch.allclose(model.penalty(), expected)
    assert model.penalty().requires_grad
    assert deepcopy(model).penalty() == 0


def test_fixed_maps_have_no_use_for_it():
    with pytest.warns(sd.SheafWarning, match="identity_penalty has no effect"):
        assert sd.build_model("hypergnn", 3, 2, identity_penalty=1.0).penalty() == 0
