import os
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

from sheafdgl.cli import main
from sheafdgl.plugin_system import catalog

if os.environ.get("SHEAFDGL_DATA"):  # tests change directory
    os.environ["SHEAFDGL_DATA"] = str(Path(os.environ["SHEAFDGL_DATA"]).resolve())


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    """Each test has an empty folder and cache, a seed, and its own `sd.register`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHEAFDGL_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr(catalog, "_registered", {})
    torch.manual_seed(0)


@pytest.fixture
def data_dir():
    """The real benchmarks."""
    if not os.environ.get("SHEAFDGL_DATA"):
        pytest.skip("SHEAFDGL_DATA is not set")
    return Path(os.environ["SHEAFDGL_DATA"])


@pytest.fixture
def cli():
    """Run the command line in this process. The result has exit_code, stdout and stderr."""

    def invoke(*arguments):
        return CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)

    return invoke


@pytest.fixture(params=["cpu", "portable", "plain"])
def fused(request, monkeypatch):
    """Run a test on each set of kernels. The value is the `fused` argument that goes with it."""
    monkeypatch.setenv("SHEAFDGL_KERNELS", "auto" if request.param == "cpu" else "portable")
    return request.param != "plain"
