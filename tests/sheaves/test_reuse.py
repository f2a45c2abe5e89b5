import pytest
import torch
from torch.testing import assert_close

import sheafdgl as sd
from tests.kernels.dense_matrices import assert_same_with_gradients, random


@pytest.fixture
def parts():
    graph = sd.Hypergraph.from_hyperedges([[0, 1, 2], [2, 3]], weights=[1.0, 2.0])
    maps = random(5, 2)
    return sd.Sheaf(graph, maps).normalized("sym-degree"), maps, random(4, 2, 5)


def in_parts(sheaf, x, scale):
    return sheaf.extend(sheaf.restrict(x), scale)


def test_layers_share_a_relay_and_its_gradient(parts):
    sheaf, maps, x = parts
    first = sheaf.relay(x, outward=1 / sheaf.sizes)
    built = sheaf._last_relay
    twice = sheaf.relay(first, outward=1 / sheaf.sizes)
    assert sheaf._last_relay is built
    expected = in_parts(sheaf, in_parts(sheaf, x, 1 / sheaf.sizes), 1 / sheaf.sizes)
    assert_same_with_gradients(twice, expected, (maps, x))


def test_no_change_goes_unseen(parts):
    sheaf, maps, x = parts
    scale = sheaf.sizes
    for changed in (scale, sheaf.normalized_maps, sheaf.graph.hyperedge_weight):
        with torch.no_grad():
            sheaf.relay(x, outward=scale)
            changed *= 2
            assert_close(sheaf.relay(x, outward=scale), in_parts(sheaf, x, scale))
    for outward in (scale, scale.clone().requires_grad_()):
        inputs = [maps, outward][: 1 + outward.requires_grad]
        actual = sheaf.relay(x, outward=outward)
        assert_same_with_gradients(actual, in_parts(sheaf, x, outward), inputs)
    assert_close(sheaf.relay_difference(x, outward=scale), x - sheaf.relay(x, outward=scale))


def test_a_sheaf_of_raw_parameters_serves_many_steps(parts):
    sheaf, maps, x = parts
    raw = sd.Sheaf(sheaf.graph, maps)
    first, second = (torch.autograd.grad(raw.relay(x, own=1).sum(), maps) for _ in range(2))
    assert_close(first, second)
