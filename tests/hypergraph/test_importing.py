"""Python 3.13 and later have no DGL."""

import sys
from importlib.metadata import PackageNotFoundError, distributions

import pytest

import sheafdgl as sd
from sheafdgl.hypergraph import importing
from sheafdgl.runner import provenance


@pytest.fixture(autouse=True)
def without_dgl(monkeypatch):
    def version(name):
        raise PackageNotFoundError(name)

    def others(name):
        return [] if name == "dgl" else distributions(name=name)

    monkeypatch.delitem(sys.modules, "dgl", raising=False)
    monkeypatch.setattr(importing, "version", version)
    monkeypatch.setattr(provenance, "distributions", others)
    provenance.library_versions.cache_clear()
    yield
    provenance.library_versions.cache_clear()


def test_asking_for_a_heterograph_says_what_is_missing():
    with pytest.raises(sd.SheafError, match="needs DGL, which is not installed"):
        _ = sd.Hypergraph.from_hyperedges([[0, 1]]).dgl


def test_a_run_in_mini_batches_does_not_need_it():
    result = sd.run("karate/sheaf-hypergnn", runs=1, epochs=2, batch_size=8)
    assert len(result.runs[0].history) == 2
    assert {"torch", "dgl"} & result.environment.keys() == {"torch"}
