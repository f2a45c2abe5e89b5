import pytest
import torch

import sheafdgl as sd
from tests.kernels.dense_matrices import FORMS, assert_same_with_gradients, random

GRAPH = sd.Hypergraph.from_hyperedges([[0, 1, 2], [2, 3], [1]], 5, weights=[1.0, 2.0, 0.5])


class Scaled(sd.nn.RelayLaplacian):
    def __init__(self, **given):
        super().__init__()
        self.given = given

    def scales(self, sheaf, x):
        return self.given


class Doubled(Scaled):
    def forward(self, sheaf, x):
        return 2 * super().forward(sheaf, x)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("relu", [False, True])
def test_diffuse_subtracts_any_laplacian(form, relu, fused):
    maps, x, scale = random(6, *FORMS[form](4)), random(5, 4, 5), random(6)
    sheaf = sd.Sheaf(GRAPH, maps).normalized("asym-degree")
    for laplacian in (Scaled(), Scaled(inward=scale, outward=scale > 0, own=2), Doubled(own=1)):
        expected = x - laplacian(sheaf, x)
        actual = sd.nn.diffuse(laplacian, sheaf, x, relu)
        assert_same_with_gradients(actual, expected.relu() if relu else expected, (maps, x, scale))


def test_diffuse_calls_a_laplacians_hooks():
    laplacian, x = Scaled(), torch.ones(5, 1, 4)
    laplacian.register_forward_hook(lambda module, inputs, output: 0 * output)
    assert torch.equal(sd.nn.diffuse(laplacian, sd.Sheaf.trivial(GRAPH), x), x)
