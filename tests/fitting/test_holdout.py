import pytest
import torch

from sheafdgl.fitting.holdout import hold_out
from sheafdgl.registry.config import Shares

SHARES = Shares(train=0.7, valid=0.15)


def test_each_class_is_dealt_in_the_shares_and_blanks_are_left_out():
    labels = torch.tensor([0] * 160 + [-1] * 50 + [1] * 40)
    split = hold_out(labels, SHARES, seed=0)
    assert [labels[part].bincount().tolist() for part in split] == [[112, 28], [24, 6], [24, 6]]
    assert len(torch.cat(list(split)).unique()) == 200
    assert not torch.equal(split.test, hold_out(labels, SHARES, seed=1).test)


@pytest.mark.parametrize("seed", range(10))
def test_a_lone_example_trains(seed):
    assert 20 in hold_out(torch.tensor([0] * 20 + [1]), SHARES, seed).train


@pytest.mark.parametrize(
    ("labels", "sizes"),
    [([0, 1], [2, 0, 0]), ([0, 0, 0, 1, 1], [5, 0, 0]), ([0, 1] * 20, [34, 0, 6])],
)
def test_few_labels_go_to_training_first(labels, sizes):
    assert [len(part) for part in hold_out(torch.tensor(labels), SHARES, 0)] == sizes
