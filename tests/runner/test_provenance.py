import math
import os
import sys
from pathlib import Path

import pytest
from torch import nn

import sheafdgl as sd
from sheafdgl.plugin_system import discovery
from sheafdgl.registry.config import Config
from sheafdgl.runner import provenance
from sheafdgl.runner.provenance import Code
from sheafdgl.settings import Choice
from tests.runner.studies import log, seeds_run, write_study

PLUGIN = """
import importlib
import sheafdgl as sd

def later():
    from beside_package.inner import VALUE
    importlib.import_module("beside_dynamic")

import beside_direct

@sd.hookimpl
def sheafdgl_laplacians():
    return {"mine": "beside_lazy:Mine"}
"""
BESIDE = {
    "beside_direct.py": "import beside_indirect\n",
    "beside_indirect.py": "",
    "beside_dynamic.py": "",
    "beside_lazy.py": "",
    "beside_package/__init__.py": "",
    "beside_package/inner.py": "VALUE = 1\n",
}


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.startswith("beside_")]:
        del sys.modules[name]


def write(files, folder="."):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


def digest():
    code = Code(["plugin.py"])
    return code.source(code.catalog.get("laplacian", "mine")).sha256


@pytest.mark.parametrize("edited", ["plugin.py", *BESIDE])
def test_the_hash_follows_all_that_a_plugin_imports_and_nothing_else(edited):
    write({"plugin.py": PLUGIN, **BESIDE})
    before = digest()
    write({"unrelated.py": "x = 1\n"})
    assert digest() == before
    write({edited: Path(edited).read_text() + "# edited\n"})
    assert digest() != before


def test_the_hash_of_the_built_ins_covers_their_package():
    code = Code()
    files = code.snapshot(code.catalog.get("maps", "diagonal").origin).texts
    assert {"sheafdgl_plugins/__init__.py", "sheafdgl_plugins/maps/diagonal.py"} <= set(files)


def test_editing_sheafdgl_makes_every_run_new(monkeypatch):
    write_study()
    monkeypatch.setattr(provenance, "CORE", Path("core").resolve())
    monkeypatch.setattr(provenance, "_STARTED", math.inf)  # as if each run were a new process
    for text in ("x = 1", "x = 1", "x = 2"):
        write({"sheaf.py": text}, "core")
        sd.run("spied", runs=1, out="results")
    assert seeds_run() == [0, 0]


def test_sheafdgl_edited_under_a_live_process_is_pointed_out(monkeypatch):
    write_study()
    write({"sheaf.py": ""}, "core")
    monkeypatch.setattr(provenance, "CORE", Path("core").resolve())
    with pytest.warns(sd.SheafWarning, match="sheaf.py changed after this process began"):
        sd.run("spied", runs=1, out="results")
    assert not Path("results/.runs").exists()


@pytest.mark.parametrize("keeps_its_date", [False, True])
def test_a_module_that_python_may_hold_an_old_copy_of_is_not_stored(keeps_its_date):
    write_study()
    write({"beside_direct.py": "", "spy.py": "import beside_direct\n" + Path("spy.py").read_text()})
    if keeps_its_date:  # as after mv, or cp -p
        os.utime("beside_direct.py", (0, 0))
    with pytest.warns(sd.SheafWarning, match="beside_direct.py changed after this process began"):
        sd.run("spied", runs=1, out="results")
    assert not Path("results/.runs").exists()


OUTER = """
import sheafdgl as sd

@sd.hookimpl
def sheafdgl_laplacians():
    return {"outer": lambda dims: sd.create("laplacian", "spy", dims=dims)}
"""
ALIASED = "from sheafdgl import create as make\n" + OUTER.replace("sd.create", "make")


LAYERED = """
import sheafdgl as sd

class Layered(sd.nn.SheafConv):
    uses_sheaf = False

    def __init__(self, dims):
        super().__init__(dims.hidden, dims.hidden, laplacian="spy")

    def forward(self, x, context):
        return super().forward(context.graph, x.flatten(1)).view_as(x)

@sd.hookimpl
def sheafdgl_backbones():
    return {"layered": Layered}
"""


@pytest.mark.parametrize(
    ("outer", "setting"),
    [
        (OUTER, {"laplacian": "outer"}),
        (ALIASED, {"laplacian": "outer"}),
        (LAYERED, {"backbone": "layered"}),
    ],
    ids=["called", "aliased", "SheafConv"],
)
def test_a_plugin_that_creates_another_is_run_again_when_that_one_is_edited(outer, setting):
    write_study()
    write({"outer.py": outer})
    for rate in ("0.5", "0.5", "0.9"):
        write({"spy.py": Path("spy.py").read_text().replace("RATE = 0.5", f"RATE = {rate}")})
        sd.run("plain", **setting, plugins="outer.py", runs=1, out="results")
    assert seeds_run() == [0, 0]


def test_a_plugin_that_is_not_in_use_changes_no_key():
    write_study()
    write({"outer.py": OUTER})
    for plugins in ([], ["outer.py"]):
        sd.run("spied", plugins=plugins, runs=1, out="results")
    assert seeds_run() == [0]


@pytest.fixture
def installed(monkeypatch):
    """The file of a plugin that is installed as editable."""
    write_study()
    files = {
        "beside_installed.py": OUTER.replace('sd.create("laplacian", "spy", dims=dims)', "None"),
        "beside-1.dist-info/METADATA": "Name: beside\nVersion: 1\n",
        "beside-1.dist-info/entry_points.txt": "[sheafdgl]\nbeside = beside_installed\n",
    }
    write(files, "site")
    monkeypatch.syspath_prepend(Path("site").resolve())
    discovery.installed_entries.cache_clear()
    yield Path("site/beside_installed.py").resolve()
    discovery.installed_entries.cache_clear()


def test_a_plugin_file_that_is_installed_too_is_not_taken_for_freshly_read(installed):
    code = Code([installed])
    with pytest.warns(sd.SheafWarning, match="beside_installed.py changed after"):
        assert not code.recipe(Config(backbone=Choice(name="mlp"), laplacian=Choice(name="outer")))


def test_a_plugin_file_that_is_installed_too_can_be_sent_to_a_cluster(installed):
    assert list(Code([installed]).snapshot(str(installed)).texts) == [installed.name]


class Scaled(nn.Module):
    def __init__(self, *, by: object = abs):
        super().__init__()

    def forward(self, sheaf, x):
        return sheaf.gram(x)


def test_code_from_a_notebook_is_not_stored():
    write_study()
    sd.register("laplacian", "scaled", Scaled)
    result = sd.run("plain", laplacian="scaled", runs=1, out="results")
    assert result.code["laplacian"].sha256 is None
    assert not Path("results/.runs").exists()
    assert len(sd.load_results("results")) == 1


def test_an_option_is_keyed_by_its_content_or_not_at_all():
    write_study()
    options = "def __init__(self, dims, *, then: object = abs, table: Path = Path('none')):"
    write({"spy.py": Path("spy.py").read_text().replace("def __init__(self, dims):", options)})

    def runs_after_twice(**laplacian):
        for _ in range(2):
            sd.run("spied", runs=1, out="results", laplacian=laplacian)
        return len(log())

    assert runs_after_twice() == 1
    assert runs_after_twice(then=lambda x: x) == 3
    for text, expected in (("a", 4), ("b", 5)):
        write({"table.txt": text})
        assert runs_after_twice(table="table.txt") == expected


def test_python_writes_and_reuses_nothing_unless_given_a_folder():
    write_study()
    for _ in range(2):
        sd.run("spied", runs=1)
    assert not Path("results").exists()
    data = sd.load_dataset("karate")
    for force in (False, False, True):
        result = sd.run("spied", runs=1, dataset=data, out="results", force=force)
    assert len(log()) == 4
    assert result.label.startswith("spied [")
    assert result.changes["dataset"] == f"data-{data.checksum()[:8]}"
    with pytest.raises(sd.ConfigError, match="Give `out=`"):
        sd.run("spied", save_models=True)


def test_a_result_that_its_name_does_not_identify_replaces_no_other():
    class Net(nn.Linear):
        def forward(self, graph, x):
            return super().forward(x)

    quick = {"dataset": "karate", "runs": 1, "epochs": 1, "out": "results"}
    results = [sd.run(lambda data: Net(34, 2, bias=bias), **quick) for bias in (True, False)]  # noqa: B023
    assert [result.name for result in results] == ["lambda", "lambda-2"]
    assert sorted(sd.load_results("results").parameters) == [68, 70]


COUNTED = """
import sheafdgl as sd

def load(mark):
    with open("loads", "a") as loads:
        loads.write(mark)
    return sd.load_dataset("karate")

@sd.hookimpl
def sheafdgl_datasets():
    return {"fixed": lambda: load("f"), "seeded": lambda seed: load(str(seed))}
"""


def test_a_dataset_is_loaded_once_for_each_seed_that_it_depends_on():
    write({"counted.py": COUNTED})
    for name in ("fixed", "seeded"):
        sd.run("mlp", dataset=name, plugins="counted.py", runs=3, epochs=1, out="results")
    assert Path("loads").read_text() == "f012"


def test_data_that_a_run_changes_in_place_does_not_reach_the_next():
    class Spoiling(nn.Linear):
        def forward(self, graph, x):
            seen.append(x.max().item())
            return super().forward(x.mul_(0).clone())

    seen = []
    sd.run(lambda data: Spoiling(34, 2), dataset="karate", runs=2, epochs=1)
    assert seen.count(1) == 2


WRAPPER = """
import sheafdgl as sd

@sd.hookimpl(wrapper=True)
def sheafdgl_laplacians():
    tables = yield
    return [{name: type(name, (x,), {}) if name == "spy" else x for name, x in table.items()}
            for table in tables]
"""


def test_a_wrapped_plugin_is_run_again_when_it_or_its_wrapper_is_edited():
    write_study()
    write({"wrapper.py": WRAPPER, "other.txt": ""})
    for edited in ("other.txt", "other.txt", "spy.py", "wrapper.py"):
        write({edited: Path(edited).read_text() + "# edited\n"})
        sd.run("spied", plugins="wrapper.py", runs=1, out="results")
    assert seeds_run() == [0, 0, 0]


def test_a_registrys_default_task_wins_over_that_of_a_given_dataset():
    write({"registry.toml": '[defaults]\ntask = "hyperedge-prediction"\n'})
    data = sd.load_dataset("synthetic", nodes=60, hyperedges=40, size=4, alpha=1)
    result = sd.run("hypergnn", dataset=data, runs=1, epochs=1)
    assert result.config["task"]["name"] == "hyperedge-prediction"
