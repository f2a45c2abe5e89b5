import runpy
import sys
import tomllib
from pathlib import Path

import pytest

from sheafdgl import atomic
from sheafdgl.errors import SheafError
from sheafdgl.plugin_system import discovery
from sheafdgl.plugin_system.hookspecs import KINDS


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def install(monkeypatch):
    """Do what an editable install does, from what pyproject.toml says."""

    def install(folder):
        project = tomllib.loads((folder / "pyproject.toml").read_text())
        ((entry, module),) = project["project"]["entry-points"]["sheafdgl"].items()
        assert project["tool"]["setuptools"]["py-modules"] == [module]
        info = folder / f"{module}-0.1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {project['project']['name']}\nVersion: 0.1.0\n")
        (info / "entry_points.txt").write_text(f"[sheafdgl]\n{entry} = {module}\n")
        monkeypatch.syspath_prepend(folder.resolve())
        discovery.installed_entries.cache_clear()

    yield install
    sys.modules.pop("sheafdgl_my_2nd", None)
    discovery.installed_entries.cache_clear()


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_package_passes_its_own_tests(cli, install, kind):
    done = cli("plugins", "new", kind, "my-2nd")
    assert done.exit_code == 0
    assert all(Path(line).is_file() for line in done.stdout.splitlines())
    assert "cd my-2nd\n  pip install -e ." in done.stderr

    install(Path("my-2nd"))
    tests = runpy.run_path("my-2nd/tests/test_my_2nd.py")
    tests["test_it_passes_the_checks"]()
    tests["test_a_model_learns_with_it"]()


def test_a_new_reader_serves_a_run_without_being_installed(cli):
    cli("plugins", "new", "reader", "mine", "--out", "a/b")
    where = ["--registry", "a/b/registry.toml", "--plugin", "a/b/sheafdgl_mine.py"]
    done = cli("run", "demo/mine", "--set", "epochs=1", *where)
    assert done.exit_code == 0, done.stderr


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("backbones", "mine", "Did you mean 'backbone'"),
        ("backbone", "diffusion", "from sheafdgl exists"),
        ("backbone", "plugins", "sheafdgl_plugins is installed already"),
        *(
            ("maps", name, "cannot name a plugin")
            for name in ("", "../up", "a/b", "My", "2nd", "a b", "a--b", "a-", "é", "a\n", "a" * 41)
        ),
    ],
)
def test_a_bad_or_taken_name_writes_nothing(cli, kind, name, message):
    done = cli("plugins", "new", kind, name)
    assert (done.exit_code, list(Path().iterdir())) == (2, [])
    assert message in done.stderr


def test_nothing_is_overwritten(cli):
    Path("mine").mkdir()
    Path("mine/README.md").write_text("kept")
    done = cli("plugins", "new", "maps", "mine")
    assert (done.exit_code, "mine exists" in done.stderr) == (2, True)
    assert [file.read_text() for file in Path("mine").iterdir()] == ["kept"]


def test_a_full_disk_leaves_no_half_package(cli, monkeypatch):
    def full(path, text):
        raise SheafError(f"Cannot write {path}: No space left on device.")

    monkeypatch.setattr(atomic, "write_text", full)
    assert cli("plugins", "new", "maps", "mine").exit_code == 2
    assert not Path("mine").exists()
