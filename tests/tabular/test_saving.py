import errno
import json
import re
import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest
import torch

import sheafdgl as sd
from tests.tabular.clubs import NEW, fit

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
    """Every path, without the tag that each save gives its files."""
    return sorted(re.sub(r"\.[0-9a-f]{12}", "", str(path)) for path in Path().rglob("*"))


def edit(**changes):
    path = Path("model/model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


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


def test_version_1_is_saved_again_whole_and_can_be_evaluated():
    tables = [SAMPLE / f"{name}.csv" for name in ("groups", "nodes", "hyperedges")]
    shutil.copytree(SAMPLE / "model", "model")
    document = json.loads(Path("model/model.json").read_text())
    document["report"] |= {"test_nodes": 8} | {
        row: {"accuracy": 0.625, "macro_f1": 0.5} for row in ("model", "mlp", "majority")
    }
    Path("model/model.json").write_text(json.dumps(document))
    old = sd.load_model("model")
    new = sd.load_model(old.save("again"))
    assert new.predict(*tables).equals(old.predict(*tables))
    assert new.report == old.report
    assert str(new.report).count("62.5") == 4  # the model, its one member, the MLP and the floor
    with pytest.raises(sd.ConfigError, match="label="):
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
    with pytest.raises(sd.SheafError, match="force=True"):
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


@pytest.mark.parametrize(("method", "call"), [("write_bytes", 2), ("replace", 1), ("replace", 2)])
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
    with pytest.raises(sd.SheafError, match=r"Cannot write model.*: No space left"):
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
        ({"version": 99, "novelty": 1}, "has version 99.*Upgrade sheafdgl"),
        ({"version": "one"}, "damaged: its version"),
        ({"format": "other"}, "not a saved model"),
        ({"in_features": 10**12}, "damaged: its sizes"),
        ({"class_names": "ab"}, "damaged: class_names"),
        ({"class_names": ["a", "b", "c"]}, "do not fit.*readout"),
        ({"checksums": {"../secret": "0"}}, "damaged: it lists the file"),
        ({"checksums": {}}, "damaged: it does not fit"),
    ],
)
def test_a_wrong_manifest_from_before_its_checksum_gets_a_clear_error(changes, message):
    shutil.copytree(SAMPLE / "model", "model")
    edit(**changes)
    with pytest.raises(sd.SheafError, match=message):
        sd.load_model("model")


@pytest.mark.parametrize("harm", ["cut", "emptied", "edited", "unsigned", "reformatted"])
@pytest.mark.parametrize("age", ["new", "old"])
def test_a_harmed_manifest_is_noticed_and_the_advised_remedy_works(harm, age):
    new().save("model") if age == "new" else shutil.copytree(SAMPLE_2 / "model", "model")
    path = Path("model/model.json")
    if harm in ("cut", "emptied"):
        path.write_bytes(path.read_bytes()[: 200 if harm == "cut" else 0])
    else:
        edit(
            **{"edited": {"class_names": ["1", "0"]}, "unsigned": {"checksum": None}}.get(harm, {})
        )
    if harm in ("cut", "emptied") or (age == "new" and harm != "reformatted"):
        with pytest.raises(sd.DataError, match=r"model\.json is damaged.*force=True"):
            sd.load_model("model")
    else:
        assert sd.load_model("model").class_names
    (second := new()).save("model", force=True)
    assert same(sd.load_model("model"), second)


@pytest.mark.parametrize("step", range(1, 5))
def test_after_a_kill_during_a_forced_save_the_old_or_the_new_model_loads(step, monkeypatch):
    old, second, steps = new(), new(), []
    old.save("model")

    def copying(real):
        def copy_and_go_on(*arguments, **keywords):
            steps.append(real)
            if len(steps) == step:  # the folder as a kill at this moment would leave it
                shutil.copytree("model", "killed")
            return real(*arguments, **keywords)

        return copy_and_go_on

    for method in ("replace", "rename", "unlink"):
        monkeypatch.setattr(Path, method, copying(getattr(Path, method)))
    second.save("model", force=True)
    assert same(sd.load_model("killed"), old if step < 4 else second)


def test_of_two_saves_into_one_new_folder_one_is_refused(monkeypatch):
    models, barrier, rename = [new(), new()], Barrier(2), Path.rename
    monkeypatch.setattr(Path, "rename", lambda *paths: [barrier.wait(20), rename(*paths)])
    with ThreadPoolExecutor(2) as pool:
        errors = [job.exception() for job in [pool.submit(m.save, "model") for m in models]]
    assert sorted(isinstance(error, sd.SheafError) for error in errors) == [False, True]
    assert same(sd.load_model("model"), models[errors.index(None)])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits")
def test_what_holds_the_users_rows_is_private():
    for force in (False, True):
        model = fit(out="model", force=force)
        sd.io.write_table(model.predict(NEW), "model/predictions.csv")
        assert {stat.S_IMODE(path.stat().st_mode) for path in Path("model").iterdir()} == {0o600}


def test_a_missing_plugin_is_named_and_never_taken_from_the_folder():
    Path("tied.py").write_text(PLUGIN)
    model = new(backbone="tied", plugins=["tied.py"])
    model.save("model")
    shutil.copy("tied.py", "model")
    with pytest.raises(sd.PluginError, match=r"needs the backbone 'tied'.*plugins="):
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


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes.")
@pytest.mark.filterwarnings("ignore:.* encoded ")
def test_a_shared_model_stays_shared_when_it_is_updated():
    model = fit(out="model")
    for path in Path("model").iterdir():
        path.chmod(0o644)
    model.update(NEW)
    model.save("model", force=True)
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path("model").iterdir()} == {0o644}
