import math
import os
import sys
from pathlib import Path

import pytest
from torch import nn

import sheafdgl as sd
from sheafdgl.plugin_system import discovery
from sheafdgl.registry.config import Config
from sheafdgl.registry.registry import Registry
from sheafdgl.registry.resolve import resolve
from sheafdgl.runner import keys, provenance
from sheafdgl.runner.provenance import Code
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
    files = code._unit(code.catalog.get("maps", "diagonal").origin).files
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


def test_a_plugin_that_creates_another_is_run_again_when_that_one_is_edited():
    write_study()
    write({"outer.py": OUTER})
    for rate in ("0.5", "0.5", "0.9"):
        write({"spy.py": Path("spy.py").read_text().replace("RATE = 0.5", f"RATE = {rate}")})
        sd.run("plain", laplacian="outer", plugins="outer.py", runs=1, out="results")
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
        assert not code.vouches_for([code.catalog.get("laplacian", "outer")])


def test_a_plugin_file_that_is_installed_too_can_be_sent_to_a_cluster(installed):
    assert Code([installed]).files(installed) == {installed.name: installed}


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
    with pytest.raises(sd.ConfigError, match="Give out="):
        sd.run("spied", save_models=True)


def test_a_users_plugin_keeps_its_own_hash_in_the_key_of_a_released_run():
    write_study()
    code = Code(["spy.py"])
    config = resolve(Registry.find().one("spied"), code.catalog)
    recipe = keys.recipe(config, code)
    released = keys.as_released(recipe, config, code)["code"]
    assert [kind for kind, sha in recipe["code"].items() if released[kind] == sha] == ["laplacian"]


def test_a_new_setting_changes_no_key_while_it_is_at_its_default():
    class Later(Config):
        novelty: int = 3

    code = Code()
    config = resolve(Registry.find().one("demo/mlp"), code.catalog)
    assert keys.recipe(Later(**dict(config)), code) == keys.recipe(config, code)
    assert keys.recipe(Later(**dict(config), novelty=4), code) != keys.recipe(config, code)
