import pytest
import torch
from torch.testing import assert_close

import sheafdgl as sd
from tests import slow

GRAPH = slow.awkward_graph()


def predict(name, stalk=4, **options):
    dims = sd.Dims(stalk=stalk, channels=2)
    predictor = sd.create("maps", name, dims=dims, **options).double()
    return predictor(GRAPH, 3 * slow.random(10, dims.hidden), 3 * slow.random(8, dims.hidden))


@pytest.mark.parametrize("method", ["cayley", "exponential"])
@pytest.mark.parametrize("stalk", [1, 4])
def test_orthogonal_maps_are_rotations(method, stalk):
    maps = predict("orthogonal", stalk, method=method)
    assert_close(maps.mT @ maps, torch.eye(stalk).double().expand_as(maps))
    assert_close(maps.det(), torch.ones(len(maps)).double())


def test_attention_keeps_the_degree():
    x = slow.random(10, 4, 1)
    assert_close(
        sd.Sheaf(GRAPH, predict("attention")).gram(x), GRAPH.weighted_degree[:, None, None] * x
    )


def test_low_rank_maps_have_low_rank_off_the_diagonal():
    assert torch.linalg.matrix_rank(predict("low-rank", 6, rank=2)[:, :3, 3:]).max() == 2


@pytest.mark.parametrize("name", ["general", "low-rank"])
def test_bounded_maps_have_norm_at_most_one(name):
    norms = [
        torch.linalg.matrix_norm(predict(name, bounded=flag), 2).max() for flag in (True, False)
    ]
    assert norms[0] <= 1 < norms[1]


@pytest.mark.parametrize("width", [0, 3])
@pytest.mark.parametrize("name", ["diagonal", "low-rank", "general"])
def test_the_offset_moves_the_diagonal_alone(name, width):
    def maps(offset):
        torch.manual_seed(0)
        return predict(name, activation="none", width=width, offset=offset)

    moved = maps(2.0) - maps(0.0)
    identity = torch.ones(4) if name == "diagonal" else torch.eye(4)
    assert_close(moved, 2 * identity.double().expand_as(moved))


def test_activations_set_the_range():
    sigmoid, tanh, none = (predict("diagonal", activation=a) for a in ("sigmoid", "tanh", "none"))
    assert none.min() < -1 < tanh.min() < 0 < sigmoid.min()
