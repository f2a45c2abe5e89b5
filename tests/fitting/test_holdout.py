import numpy as np
import pytest

import sheafdgl as sd
from sheafdgl.fitting.holdout import Holdout
from sheafdgl.registry.config import Shares

SHARES = Shares(train=0.7, valid=0.15)
LABELS = np.array([0] * 160 + [-1] * 50 + [1] * 40)


def first(holdout, seed=0):
    return next(holdout.splits(SHARES, seed))


def test_each_class_is_dealt_in_the_shares_and_blanks_are_left_out():
    parts = first(Holdout(LABELS))
    assert [np.bincount(LABELS[part]).tolist() for part in parts] == [[112, 28], [24, 6], [24, 6]]
    assert len(np.unique(np.concatenate(parts))) == 200
    assert not np.array_equal(parts.test, first(Holdout(LABELS), seed=1).test)


def test_a_small_table_is_tested_on_three_different_parts():
    tests = [parts.test for parts in Holdout(LABELS).splits(SHARES, 0)]
    assert len(np.unique(tests)) == 90
    assert len(list(Holdout(np.arange(1000) % 2).splits(SHARES, 0))) == 1


@pytest.mark.parametrize("seed", range(10))
def test_a_lone_example_trains(seed):
    assert 20 in first(Holdout(np.array([0] * 20 + [1])), seed).train


@pytest.mark.parametrize(
    ("labels", "sizes"),
    [([0, 1], [2, 0, 0]), ([0, 0, 0, 1, 1], [5, 0, 0]), ([0, 1] * 20, [34, 0, 6])],
)
def test_few_labels_go_to_training_first(labels, sizes):
    assert [len(part) for part in first(Holdout(np.array(labels)))] == sizes


@pytest.mark.parametrize("moments", [3, 7, 250])
def test_later_rows_are_held_out_and_see_only_earlier_labels(moments):
    times = np.random.default_rng(0).permutation(250) % moments
    holdout = Holdout(LABELS, times)
    train, valid, test = parts = first(holdout)
    assert times[train].max() < times[valid].min() <= times[valid].max() < times[test].min()
    sights = holdout.sights(parts)
    assert sorted(np.concatenate([sight.rows for sight in sights])) == list(range(250))
    for rows, known in sights:
        assert times[known].max(initial=-1) < times[rows].min()
        assert not known[test].any()
        assert known[valid].any() == (rows[0] in test)
    with pytest.raises(sd.DataError, match="at least 3 different times"):
        first(Holdout(LABELS, times % 2))


def test_no_row_sees_a_label_of_its_own_unit():
    holdout = Holdout(LABELS, units=np.arange(250) // 5)
    parts = first(holdout)
    assert sum(len(set(holdout.units[part])) for part in parts) == 40
    for rows, known in holdout.sights(parts):
        assert not set(holdout.units[rows]) & set(holdout.units[known])


def test_a_given_split_is_kept_and_what_it_lacks_comes_from_its_training_rows():
    given = np.where(np.arange(250) % 5, 0, 2)
    holdout = Holdout(LABELS, given=given)
    train, valid, test = first(holdout)
    assert list(test) == list(np.flatnonzero((given == 2) & (LABELS >= 0)))
    assert (len(train), len(valid)) == (136, 24)
    assert not holdout.usable[test].any()
