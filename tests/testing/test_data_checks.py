"""The checks of datasets and readers."""

import json
import socket
from pathlib import Path
from urllib.request import urlopen

import pytest
import torch

import sheafdgl as sd
from sheafdgl.plugin_system.catalog import Catalog

GRAPH = sd.Hypergraph.from_hyperedges([[0, 1, 2], [2, 3]])


@pytest.fixture
def server(monkeypatch):
    """The address of a local listener that stands in for every host. Nothing may connect to it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        monkeypatch.setenv("SHEAFDGL_MIRROR", url)
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.delenv("SHEAFDGL_DATA", raising=False)
        yield url
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_built_in_datasets_pass_or_are_skipped_and_none_is_downloaded(cli, server):
    done = cli("plugins", "check", "--kind", "dataset")
    assert (done.exit_code, done.stderr) == (0, "")
    assert "passed   dataset synthetic" in done.stdout
    assert "skipped  dataset cora\n  contract skipped: Its files are not here" in done.stdout


def test_a_dataset_cannot_download_by_its_own_means_either(server):
    (outcome,) = sd.testing.run_checks("dataset", lambda: urlopen(server, timeout=1))
    assert outcome.status == "skipped"


def test_a_dataset_whose_file_is_missing_is_skipped():
    (outcome,) = sd.testing.run_checks("dataset", lambda: Path("nope.csv").read_text())
    assert (outcome.status, "nope.csv" in outcome.message) == ("skipped", True)


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (lambda: GRAPH, "returned Hypergraph, not a sheafdgl.Dataset"),
        (lambda: sd.Dataset(GRAPH, torch.eye(4), [0, 0, 0, -1]), "needs two classes"),
        (lambda: sd.Dataset(GRAPH, torch.eye(3), [0, 0, 1, 1]), "Expected node features"),
        (lambda seed: sd.Dataset(GRAPH, torch.rand(4, 2), [0, 0, 1, 1]), "two different datasets"),
    ],
)
def test_a_broken_dataset_fails(dataset, message):
    with pytest.raises(AssertionError, match=message):
        sd.testing.check("dataset", dataset)


@pytest.mark.parametrize("name", Catalog().names("reader"))
def test_a_built_in_reader_passes(name):
    sd.testing.check("reader", name)


def read(self, path):
    return sd.io.Tables.of(sd.Hypergraph.from_hyperedges(json.loads(path.read_text())))


def write(self, tables, path):
    members = tables.graph.node.split(tables.graph.hyperedge_size.tolist())
    path.write_text(json.dumps([nodes.tolist() for nodes in members]))


def reader(**changes):
    return type("Lists", (), {"suffixes": (".lists",), "read": read, "write": write} | changes)


def test_a_reader_need_not_write_or_keep_ids():
    assert [o.status for o in sd.testing.run_checks("reader", reader())] == ["passed", "passed"]
    only_reads = type("Lists", (), {"suffixes": ".lists", "read": read})
    assert [o.status for o in sd.testing.run_checks("reader", only_reads)] == ["passed"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"suffixes": None}, "needs `suffixes`"),
        ({"suffixes": ("lists",)}, "needs `suffixes`"),
        ({"read": None}, "no method read"),
        ({"read": lambda self, path: GRAPH}, "read returned Hypergraph"),
        ({"read": lambda self, path: sd.io.Tables.of(GRAPH)}, "read back the members"),
        ({"holds": ("weights",)}, "read back the members and weights"),
        ({"holds": ("node ids",)}, "read back the members"),
    ],
)
def test_a_broken_reader_fails(changes, message):
    with pytest.raises(AssertionError, match=message):
        sd.testing.check("reader", reader(**changes))


def broken_task(**methods):
    return type("Broken", (type(sd.create("task", "node-classification")),), methods)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"metrics": ()}, "has `metrics`"),
        ({"split": lambda *_: sd.Split(*[torch.arange(9)] * 3)}, "must be disjoint"),
        ({"loss": lambda *_: lambda outputs, labels: outputs}, "one finite number"),
        ({"features": lambda self, data, *_: data.labels[:, None].float()}, "held-out labels"),
    ],
)
def test_a_broken_task_is_caught(methods, message):
    with pytest.raises(AssertionError, match=message):
        sd.testing.check("task", broken_task(**methods))
