import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import sheafdgl as sd

SAMPLE = Path(__file__).parents[1] / "samples" / "model-v1"
SAMPLE_2 = SAMPLE.with_name("model-v2")
GRAPH = sd.Hypergraph.from_hyperedges([[0, 1, 2], [2, 3]], num_nodes=5)
FEATURES = torch.linspace(-1, 1, 15).view(5, 3)

PLUGIN = """
from collections.abc import Callable
import torch
import sheafdgl as sd

class Tied(torch.nn.Module):
    def __init__(self, dims, *, act: Callable = torch.tanh, sizes: tuple[int, int] = (1, 2)):
        super().__init__()
        self.first = self.second = torch.nn.Linear(dims.channels, dims.channels)
        self.act, self.sizes = act, sizes
    def forward(self, x, context):
        return self.second(self.act(self.first(x)))

@sd.hookimpl
def sheafdgl_backbones():
    return {"tied": Tied}
"""


def new(**settings):
    return sd.TrainedModel.from_network(sd.build_model("sheaf-hypergnn", 3, 2, **settings))


def same(one, other):
    return torch.equal(one(GRAPH, FEATURES), other(GRAPH, FEATURES))


def listing():
    return sorted(str(path) for path in Path().rglob("*"))


def edit(**changes):
    path = Path("model/model.json")
    document = json.loads(path.read_text())
    network = document["members"][0]["learner"]
    for key, value in changes.items():
        (network if key in network else document)[key] = value
    path.write_text(json.dumps(document))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_network_comes_back_exactly(dtype):
    network = sd.build_model("sheaf-hypergcn", 3, 2, maps={"name": "low-rank", "rank": 1})
    model = sd.TrainedModel.from_network(network.to(dtype), ["no", "sí"])
    model.save("deep/model")
    state = torch.get_rng_state()
    loaded = sd.load_model("deep/model")
    assert torch.equal(state, torch.get_rng_state())
    assert same(loaded, model)
    assert loaded.class_names == ("no", "sí")
    assert listing()[2:] == ["deep/model/model.json", "deep/model/weights.safetensors"]
    with pytest.raises(sd.ConfigError, match="trained on tensors"):
        loaded.predict(GRAPH)


def test_the_sample_of_version_1_gives_its_probabilities():
    tables = [SAMPLE / f"{name}.csv" for name in ("groups", "nodes", "hyperedges")]
    predictions = sd.load_model(SAMPLE / "model").predict(*tables)
    expected = pd.read_csv(SAMPLE / "expected.csv")
    assert list(predictions.prediction) == list(expected.prediction)
    assert np.allclose(predictions.iloc[:, 2:], expected.iloc[:, 2:], atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*imputed")
def test_the_sample_of_version_2_gives_its_probabilities():
    predictions = sd.load_model(SAMPLE_2 / "model").predict(SAMPLE_2 / "new.csv")
    expected = pd.read_csv(SAMPLE_2 / "expected.csv")
    assert list(predictions.prediction) == list(expected.prediction)
    assert np.allclose(predictions.iloc[:, 2:], expected.iloc[:, 2:], atol=1e-5)


def test_the_sample_of_version_3_gives_its_values():
    sample = SAMPLE.with_name("model-v3")
    predictions = sd.load_model(sample / "model").predict(sample / "new.csv")
    assert np.allclose(predictions.prediction, pd.read_csv(sample / "expected.csv").prediction)


def test_version_1_is_saved_again_whole_and_can_be_evaluated():
    tables = [SAMPLE / f"{name}.csv" for name in ("groups", "nodes", "hyperedges")]
    shutil.copytree(SAMPLE / "model", "model")
    document = json.loads(Path("model/model.json").read_text())
    document["report"] |= {
        row: {"accuracy": 0.625, "macro_f1": 0.5} for row in ("model", "mlp", "majority")
    }
    Path("model/model.json").write_text(json.dumps(document))
    old = sd.load_model("model")
    new = sd.load_model(old.save("again"))
    assert new.predict(*tables).equals(old.predict(*tables))
    assert new.report == old.report
    assert str(new.report).count("62.5") == 3
    with pytest.raises(sd.ConfigError, match="--label"):
        new.evaluate(*tables)
    assert new.evaluate(*tables, label="side").model.accuracy > 0.5


def test_a_network_keeps_its_roles_and_its_task():
    graph = sd.Hypergraph.from_directed([[0], [1, 2]], [[1], [3]], num_nodes=5)
    network = sd.build_model(
        "sheaf-hypergnn", 3, 2, roles=graph.role_names, task="hyperedge-regression"
    )
    model = sd.TrainedModel.from_network(network)
    assert torch.equal(sd.load_model(model.save("model"))(graph, FEATURES), model(graph, FEATURES))


def test_force_removes_the_files_of_the_old_model():
    shutil.copytree(SAMPLE_2 / "model", "model")
    new().save("model", force=True)
    assert listing() == ["model", "model/model.json", "model/weights.safetensors"]


def test_only_force_replaces_a_model_and_it_keeps_the_users_files():
    first, second = new(), new()
    Path("model").mkdir()
    first.save("model")
    Path("model/notes.txt").write_text("mine")
    before = listing()
    with pytest.raises(sd.SheafError, match="--force"):
        second.save("model")
    assert same(sd.load_model("model"), first)
    second.save("model", force=True)
    assert same(sd.load_model("model"), second)
    assert listing() == before


@pytest.mark.parametrize("target", ["other", "other/model.json", "other/model.json/below", "."])
def test_force_never_replaces_anything_else(target):
    Path("other").mkdir()
    Path("other/model.json").write_text('{"format": "layers-model"}')
    with pytest.raises(sd.SheafError, match=r"not a saved model|not a folder"):
        new().save(target, force=True)
    assert listing() == ["other", "other/model.json"]


@pytest.mark.parametrize(("method", "call"), [("write_bytes", 2), ("rename", 1), ("rename", 2)])
def test_a_failed_write_leaves_the_old_model_and_no_litter(method, call, monkeypatch):
    old, real, calls = new(), getattr(Path, method), []
    old.save("model")
    before = listing()

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == call:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(Path, method, failing)
    with pytest.raises(sd.SheafError, match="Cannot write model: No space left"):
        new().save("model", force=True)
    assert same(sd.load_model("model"), old)
    assert listing() == before


@pytest.mark.parametrize("name", sorted(path.name for path in (SAMPLE / "model").iterdir()))
@pytest.mark.parametrize("harm", ["cut", "removed"])
def test_a_damaged_file_is_named(name, harm):
    path = shutil.copytree(SAMPLE / "model", Path("model")) / name
    if harm == "cut":
        path.write_bytes(path.read_bytes()[:-9])
    else:
        path.unlink()
    with pytest.raises(sd.DataError, match=name):
        sd.load_model("model")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 4, "novelty": 1}, "has version 4.*Upgrade sheafdgl"),
        ({"version": "one"}, "damaged: its version"),
        ({"format": "other"}, "not a saved model"),
        ({"in_features": 10**12}, "damaged: its sizes"),
        ({"class_names": "ab"}, "damaged: class_names"),
        ({"class_names": ["a", "b", "c"]}, "do not fit.*readout"),
    ],
)
def test_a_wrong_manifest_gets_a_clear_error(changes, message):
    new().save("model")
    edit(**changes)
    with pytest.raises(sd.SheafError, match=message):
        sd.load_model("model")


def test_a_missing_plugin_is_named_and_never_taken_from_the_folder():
    Path("tied.py").write_text(PLUGIN)
    model = new(backbone="tied", plugins=["tied.py"])
    model.save("model")
    shutil.copy("tied.py", "model")
    with pytest.raises(sd.PluginError, match=r"needs the backbone 'tied'.*--plugin"):
        sd.load_model("model")
    loaded = sd.load_model("model", plugins=["tied.py"])
    assert same(loaded, model)
    assert loaded.network.backbone.sizes == (1, 2)

    Path("tied.py").write_text(PLUGIN.replace("sizes", "widths"))
    with pytest.raises(sd.PluginError, match=r"another version of a plugin.*'sizes'"):
        sd.load_model("model", plugins=["tied.py"])


def test_an_option_that_json_cannot_hold_is_refused():
    Path("tied.py").write_text(PLUGIN)
    with pytest.raises(sd.ConfigError, match=r"cannot hold backbone\.act"):
        new(backbone={"name": "tied", "act": torch.sin}, plugins=["tied.py"]).save("model")
    assert not Path("model").exists()
