import random
from itertools import combinations

import numpy as np
import pytest
import torch

import sheafdgl as sd
from sheafdgl.recipe import Recipe
from sheafdgl_plugins.tasks.candidates import _cosines, _meetings
from sheafdgl_plugins.tasks.negatives import Negatives
from tests.plugins.tasks.test_composed import trained

GENERATOR = np.random.default_rng(0)
GROUPS = list(
    {
        frozenset((10 * (e % 12) + GENERATOR.choice(10, 2 + e % 5 % 3, replace=False)).tolist()): 0
        for e in range(260)
    }
)
DATA = sd.Dataset(sd.Hypergraph.from_hyperedges(GROUPS), torch.eye(12).repeat_interleave(10, 0))
PAIRS = {frozenset(pair) for members in GROUPS for pair in combinations(members, 2)}


def sets(graph):
    return [
        frozenset(graph.node[graph.hyperedge == e].tolist()) for e in range(graph.num_hyperedges)
    ]


def dealer(data=DATA, **options):
    task = sd.create("task", "hyperedge-prediction", **options)
    split = task.split(data, 0, 0.7, 0.1)
    return split, task.batches(data, split, Recipe(backbone={"name": ""}), 0, torch.device("cpu"))


def test_only_training_hyperedges_carry_messages_and_never_their_own():
    split, deal = dealer(sd.Dataset(DATA.graph, None))
    training = {GROUPS[e] for e in split.train}
    for part in ("train", "train", "valid", "test"):
        (batch,) = deal(part)
        visible, candidates = set(sets(batch.graph)), sets(batch.extras["candidates"])
        real = {members for members, k in zip(candidates, batch.labels, strict=True) if k < 0}
        assert visible < training
        assert torch.equal(batch.features, sd.structural_features(batch.graph))
        if part == "train":
            assert all(any(members <= e for e in training - visible) for members in real)
        else:
            assert real == {GROUPS[e] for e in getattr(split, part)}
            assert len(visible) == int(0.6 * len(GROUPS))
            assert frozenset().union(*visible) == frozenset().union(*GROUPS)


def test_meetings_and_cosines_by_their_definitions():
    graph = sd.Hypergraph.from_hyperedges([[0, 1, 2], [0, 1], [2, 3], [1, 3]], 5)
    asked = sd.Hypergraph.from_hyperedges([[0, 1, 3], [0, 4]], 5)
    degree, neighbours, together, at_once, filling, met, common = _meetings(graph, asked).T
    assert np.expm1(degree) == pytest.approx([2, 3, 2, 2, 0])
    assert np.expm1(neighbours) == pytest.approx([2, 3, 2, 2, 0])
    assert np.expm1(together) == pytest.approx([1, 1.5, 0.5, 0, 0])
    assert at_once.tolist() == [0.5, 0.5, 0.5, 0, 0]
    assert filling.tolist() == [1, 1, 1, 0, 0]
    assert met.tolist() == [0.5, 1, 0.5, 0, 0]
    assert np.expm1(common) == pytest.approx([1.5, 1, 1.5, 0, 0])
    signs = torch.tensor([[1.0], [1], [1], [-2], [-1]])
    assert _cosines(graph, asked, signs)[:, 0].tolist() == pytest.approx(
        [0, 0, -1, -1, -1], abs=1e-6
    )


@pytest.mark.parametrize("matched", [False, True])
def test_each_sampler_keeps_to_its_definition(matched):
    negatives = Negatives(GROUPS, random.Random(0))
    drawn = {name: negatives.draw(name, GROUPS, matched) for name in ("sns", "mns", "cns", "mix")}
    for name, found in drawn.items():
        assert len(found) == len(GROUPS)
        assert not set(found) & set(GROUPS)
        if matched:
            assert list(map(len, found)) == list(map(len, GROUPS))
        elif name in ("sns", "mns"):
            assert set(map(len, found)) == {3, 4}

    def links(members):
        return sum(frozenset(pair) in PAIRS for pair in combinations(members, 2))

    assert np.mean([links(members) > 0 for members in drawn["sns"]]) < 0.4
    assert all(links(members) >= len(members) - 1 for members in drawn["mns"])
    for members in drawn["cns"]:
        assert links(members) == len(members) * (len(members) - 1) // 2
        assert any(len(members & known) + 1 == len(members) == len(known) for known in GROUPS)


def test_a_swap_replaces_one_member_by_any_node():
    drawn = Negatives(GROUPS, random.Random(0)).swaps(GROUPS[:1] * 20, 1000)
    assert {(len(members), len(members - GROUPS[0])) for members in drawn} == {(len(GROUPS[0]), 1)}
    assert frozenset.intersection(*drawn) == set()
    assert max(map(max, drawn)) > 900


def test_a_sampler_with_nothing_to_give_is_left_out():
    apart = [frozenset(range(k, k + 3)) for k in range(0, 30, 3)]
    negatives = Negatives(apart, random.Random(0))
    assert [len(negatives.draw(name, apart, False)) for name in ("sns", "mns", "cns")] == [10, 0, 0]


def test_it_finds_missing_groups():
    split, _ = dealer()
    run = trained(
        DATA, split, task={"name": "hyperedge-prediction", "size_matched": True}, epochs=15
    )
    scores = run.evaluate("test")[1]
    assert scores["auroc-sns"] > 0.85
    assert scores["auroc"] == pytest.approx(
        np.mean([scores[f"auroc-{name}"] for name in ("sns", "mns", "cns", "mix")])
    )


def test_a_copy_of_a_training_hyperedge_is_never_held_out():
    groups = GROUPS + GROUPS[:100]
    split, _ = dealer(sd.Dataset(sd.Hypergraph.from_hyperedges(groups), None))
    held_out = {groups[e] for e in torch.cat([split.valid, split.test])}
    assert len(held_out) > 40
    assert not held_out & {groups[e] for e in split.train}


def test_random_hyperedges_are_not_told_from_random_sets():
    graph = sd.Hypergraph.from_hyperedges([torch.randperm(150)[:3] for _ in range(600)], 150)
    data = sd.Dataset(graph, torch.randn(150, 4))
    run = trained(data, dealer(data)[0], task="hyperedge-prediction", epochs=8)
    assert run.evaluate("test")[1]["auroc-sns"] < 0.6


def test_candidates_in_any_form():
    graph = sd.Hypergraph.from_hyperedges([[0, 1, 2], [2, 3]], 5, None, [[1.0], [2.0]])
    settings = {"hyperedge_in_features": 1, "hyperedge_features": "given"}
    model = sd.build_model("sheaf-hypergnn", 5, 1, task="hyperedge-prediction", **settings).eval()
    asked = [[0, 1], [1, 3]]
    forms = asked, *(sd.Hypergraph.from_hyperedges(asked, nodes) for nodes in (None, 5))
    first, *others = (model(graph, torch.eye(5), candidates=form) for form in forms)
    assert all(map(first.equal, others))
    with pytest.raises(sd.DataError, match="member 7"):
        model(graph, torch.eye(5), candidates=[[0, 7]])
