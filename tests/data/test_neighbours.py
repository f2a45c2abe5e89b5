import numpy as np
import pytest

import sheafdgl as sd
from sheafdgl.data.neighbours import HOPS, Neighbours, common_kinds

RANDOM = np.random.default_rng(0)
N, E = 25, 12
GRAPH = sd.Hypergraph.from_incidences(
    RANDOM.integers(N - 1, size=60),
    RANDOM.integers(E, size=60),
    N,
    E,
    RANDOM.integers(3, size=E),
    roles=RANDOM.choice(["asks", "answers", None], 60),
    hyperedge_types=RANDOM.choice(["card", "device"], E),
)
TARGETS = np.eye(3, dtype="f")[RANDOM.integers(3, size=N)]
KNOWN, EVERYONE = RANDOM.random(N) < 0.6, np.arange(N)
PRIOR = TARGETS[KNOWN].mean(0)
WEIGHTS = GRAPH.hyperedge_weight.numpy()
MEMBERS = [set(GRAPH.node[GRAPH.hyperedge == e].tolist()) for e in range(E)]


def around(v, kind, counted):
    """The weight and the other counted members of each of v's hyperedges of that kind."""
    for u, e, role in zip(GRAPH.node, GRAPH.hyperedge.tolist(), GRAPH.role, strict=True):
        own = GRAPH.type_names[GRAPH.hyperedge_type[e]], (*GRAPH.role_names, "")[role]
        if u == v and own == kind and WEIGHTS[e]:
            yield WEIGHTS[e], [other for other in MEMBERS[e] - {v} if counted[other]]


def mean(pairs, width):
    weights, values = zip(*pairs, strict=True) if pairs else ([1], [np.zeros(width)])
    return np.average(values, 0, weights)


def slow_shares(v, kind):
    found = [(w, len(n), TARGETS[n].sum(0)) for w, n in around(v, kind, KNOWN) if n]
    shares = [(w, n, (counts + PRIOR / 2) / (n + 1 / 2)) for w, n, counts in found]
    yield [np.log1p(sum(w * n for w, n, _ in shares))]
    yield mean([(w, share - PRIOR) for w, _, share in shares], 3)
    yield mean([(w / n, share - PRIOR) for w, n, share in shares], 3)
    yield mean([(w, np.log(share / PRIOR)) for w, _, share in shares], 3)


def slow_means(v, kind):
    yield mean([(w, TARGETS[n].mean(0)) for w, n in around(v, kind, KNOWN) if n], 3)


def slow_sizes(v, kind):
    sizes = [(w, len(others)) for w, others in around(v, kind, KNOWN)]
    yield np.log1p([sum(w for w, _ in sizes), sum(w * n for w, n in sizes)])
    yield mean([(w, np.log1p([n])) for w, n in sizes], 1)


@pytest.mark.parametrize(
    ("method", "arguments", "slow"),
    [
        ("shares", (TARGETS, PRIOR), slow_shares),
        ("means", (TARGETS,), slow_means),
        ("sizes", (), slow_sizes),
    ],
)
def test_summaries_follow_their_definitions(method, arguments, slow):
    rows, kinds = EVERYONE[::-2], common_kinds(GRAPH)
    expected = [np.hstack([part for kind in kinds for part in slow(v, kind)]) for v in rows]
    assert len(kinds) == 6
    got = getattr(Neighbours.of(GRAPH), method)(rows, KNOWN, *arguments)
    assert np.allclose(got, expected, atol=1e-5)


def test_propagation_follows_its_definition():
    step = np.zeros((N, N))
    for weight, members in zip(WEIGHTS, map(list, MEMBERS), strict=True):
        step[np.ix_(members, members)] += weight / max(len(members), 1) ** 1.5
    np.fill_diagonal(step, 0)
    step /= step.sum(1, keepdims=True).clip(1e-12)
    centered, spread = TARGETS - PRIOR, np.zeros((N, 3))
    for _ in range(HOPS):
        spread = step @ np.where(KNOWN[:, None], centered, spread)
    got = Neighbours.of(GRAPH).propagated(EVERYONE, np.ones(N, bool), KNOWN, centered)
    assert np.allclose(got, spread, atol=1e-5)


def test_a_new_node_weighs_its_hyperedges_as_a_fitted_one_does():
    graph = sd.Hypergraph.from_hyperedges([[0, 1], [0, 2, 3, 4]])
    known, labels = np.arange(5) > 0, np.array([[0], [1], [-1], [-1], [-1]], "f")
    small, large = 1 / 2**1.5, 3 / 4**1.5
    for present in (known, np.ones(5, bool)):
        got = Neighbours.of(graph).propagated(np.array([0]), present, known, labels)
        assert got.item() == pytest.approx((small - large) / (small + large), abs=1e-6)


def test_neither_its_own_label_nor_an_unknown_one_reaches_a_node():
    v = np.flatnonzero(KNOWN)[:1]
    changed = np.where(KNOWN[:, None], TARGETS, np.float32("nan"))
    changed[v] = np.roll(changed[v], 1)
    shares = Neighbours.of(GRAPH).shares
    assert np.array_equal(shares(v, KNOWN, changed, PRIOR), shares(v, KNOWN, TARGETS, PRIOR))


def test_kinds_are_matched_by_name():
    kinds = [("phone", "asks"), ("device", "asks")]
    sizes = Neighbours.of(GRAPH, kinds).sizes(EVERYONE, KNOWN)
    assert not sizes[:, :3].any()
    assert np.array_equal(sizes[:, 3:], Neighbours.of(GRAPH, kinds[1:]).sizes(EVERYONE, KNOWN))
