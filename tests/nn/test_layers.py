import numpy as np
import pytest
import torch

import sheafdgl as sd
from tests.slow import assert_same_with_gradients, random


def test_dropout_follows_torchs_seed_and_rests_in_evaluation():
    layer, x = sd.nn.Dropout(np.float32(0.5)), torch.randn(100)
    masks = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        masks.append(layer(x).tolist())
    assert masks[0] == masks[1] != masks[2]
    assert torch.equal(layer.eval()(x), x)


def test_a_large_linear_layer_refuses_what_torchs_does():
    for x in (torch.ones(9000, 31), torch.ones(9000, 32).double()):
        with pytest.raises(RuntimeError, match=r"cannot be multiplied|same dtype"):
            sd.nn.Linear(32, 32)(x)


def test_mix_stalks(fused):
    matrix, x = random(3, 3), random(5, 3, 4)
    assert_same_with_gradients(sd.nn.mix_stalks(matrix, x), matrix @ x, (matrix, x))
    with pytest.raises(ValueError, match=r"got \[4, 4\] and \[5, 3, 4\]"):
        sd.nn.mix_stalks(random(4, 4), x)


@pytest.mark.parametrize("rows", [5, 9000])
@pytest.mark.parametrize(
    "dropout", [sd.nn.Dropout(0.5), sd.nn.Dropout(0.5).eval(), sd.nn.Dropout(1.0)]
)
def test_a_linear_layer_takes_in_the_dropout_before_it(rows, dropout):
    linear, x = sd.nn.Linear(32, 16), torch.randn(rows, 32)
    torch.manual_seed(1)
    expected = linear(dropout(x))
    torch.manual_seed(1)
    torch.testing.assert_close(linear(x, dropout), expected)
