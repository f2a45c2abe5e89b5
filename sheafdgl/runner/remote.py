"""What a worker is sent, and how it does a run."""

import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from sheafdgl.errors import PluginError, SheafError, SheafWarning
from sheafdgl.registry.config import Config
from sheafdgl.runner.provenance import Code, library_versions
from sheafdgl.runner.runner import Runner, warm_up
from sheafdgl.runner.workers import Outcome
from sheafdgl.settings import Choice
from sheafdgl.training.devices import choose_device


@dataclass(frozen=True)
class Setup:
    """What all the runs of a study share."""

    plugin_files: tuple[Path, ...]
    plugins: tuple[tuple[str, str], ...]  # the kind and name of each one in use
    code: tuple[tuple[str, str | None], ...]  # what `describe` says where the study began
    data_dir: Path | None
    device: str
    save_models: bool


@dataclass(frozen=True)
class Order:
    setup: Setup
    settings: dict[str, Any]
    k: int

    @property
    def seed(self) -> int:
        return self.settings["seed"] + self.k


def describe(
    code: Code, plugins: tuple[tuple[str, str], ...]
) -> tuple[tuple[str, str | None], ...]:
    """What must agree between two processes for them to compute the same numbers."""
    described = {"the code of sheafdgl": code.source().sha256}
    for kind, name in plugins:
        plugin = code.catalog.get(kind, name)
        plugin.load()  # now, so that a later edit cannot come between its hash and its import
        described[f"the code of the {kind} {name!r}"] = code.source(plugin).sha256
    for name, version in library_versions().items():
        described[f"the version of {name}"] = version.partition("+")[0]  # +cpu and +cu126 agree
    return tuple(described.items())


def prepare(workers: int) -> None:
    """Get ready to be one of several processes that share this machine's threads."""
    threads = max(1, torch.get_num_threads() // workers)
    torch.set_num_threads(threads)  # the kernels follow torch
    threadpool_limits(threads, "blas")
    warm_up()


def device_for(name: str, slot: int) -> torch.device:
    """Workers take the GPUs in rotation, unless one is named."""
    device = choose_device(name)
    if device.type == "cuda" and ":" not in name:
        return torch.device("cuda", slot % torch.cuda.device_count())
    return device


def fulfil(order: Order, slot: int = 0) -> Outcome:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SheafWarning)
        outcome = _attempt(order, slot)
    for other in (warning for warning in caught if warning.category is not SheafWarning):
        warnings.showwarning(other.message, other.category, other.filename, other.lineno)
    said = {str(warning.message): None for warning in caught if warning.category is SheafWarning}
    return Outcome(outcome.run, outcome.model, tuple(said), outcome.mistake)


def _attempt(order: Order, slot: int) -> Outcome:
    setup = order.setup
    try:
        code = _load(setup)
        config = Config.parse(order.settings, "The worker's settings")
        whole = {
            p.kind: Choice(name=p.name, **p.validate(getattr(config, p.kind).options))
            for p in code.plugins(config)
        }
        runner = Runner(code.catalog, device_for(setup.device, slot), setup.data_dir)
    except SheafError as error:
        return Outcome.failure(order.seed, str(error))
    return runner.attempt(config.model_copy(update=whole), order.k, setup.save_models)


@cache
def _load(setup: Setup) -> Code:
    code = Code(setup.plugin_files)
    for ours, theirs in zip(describe(code, setup.plugins), setup.code, strict=True):
        if ours != theirs:
            raise PluginError(
                f"In the worker, {ours[0]} is not what the study began with. If you edited it, "
                "run the command again. On a cluster, install the same version on every node."
            )
    return code
