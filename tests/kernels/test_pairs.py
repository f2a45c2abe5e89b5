import pytest
import torch

from sheafdgl.kernels import fused, pairs, plain
from sheafdgl.kernels.gram import gram
from tests.kernels import dense_matrices as dense
from tests.kernels.dense_matrices import FORMS, assert_same_with_gradients, pattern_of, random

# An empty row, a column twice in a row, two columns that never meet, and an unused one.
ROWS = [[0, 1], [2], [], [0, 1, 1], [1, 2], [0]] * 2


@pytest.fixture(autouse=True)
def pairs_for_any_size(monkeypatch):
    monkeypatch.setattr(pairs, "ENTRIES", range(2**31))
    monkeypatch.setattr(pairs, "PAIR_COST", 1)


def inputs_of(form, rows=ROWS, columns=4):
    pattern = pattern_of(rows, columns)
    counts = len(pattern.rows.index), len(pattern.rows.index), columns
    return pattern, [*(random(n, *FORMS[form](4)) for n in counts), random(columns, 4, 5)]


@pytest.mark.parametrize("form", ["diagonal", "pairs"])
def test_the_square_matrix_is_the_relay_to_the_second_derivative(form):
    pattern, inputs = inputs_of(form)
    relay = pairs.fastest_relay(pattern, *inputs)
    assert relay.func is not fused.relay
    outputs = relay(inputs[3], True), dense.relay(pattern, *inputs).relu()
    assert_same_with_gradients(*outputs, inputs)
    gradients = [torch.autograd.grad(out.sin().sum(), inputs, create_graph=True) for out in outputs]
    assert_same_with_gradients(*(sum(g.square().sum() for g in each) for each in gradients), inputs)


def test_gram(monkeypatch):
    monkeypatch.setattr("sheafdgl.kernels.cpu.kernels.SMALL", 0)
    pattern, (left, right, _, _) = inputs_of("pairs")
    sums = [function(pattern.columns, left, right) for function in (gram, plain.gram)]
    assert_same_with_gradients(*sums, (left, right))
    assert torch.autograd.gradgradcheck(
        lambda *blocks: gram(pattern.columns, *blocks), (left, right), fast_mode=True
    )


def test_constant_blocks_need_no_gradient():
    pattern, (*blocks, x) = inputs_of("diagonal")
    blocks = [block.detach() for block in blocks]
    actual = pairs.fastest_relay(pattern, *blocks, x)(x, False)
    assert_same_with_gradients(actual, dense.relay(pattern, *blocks, x), [x])


def test_pairs_that_do_not_recur_are_left_to_the_relay():
    pattern, inputs = inputs_of("diagonal", [[0, 1, 2, 3]])
    assert pairs.fastest_relay(pattern, *inputs).func is fused.relay
