"""What a worker is sent, and how it does the work."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from sheafdgl.errors import PluginError, SheafError, SheafWarning
from sheafdgl.registry.config import Config
from sheafdgl.runner.provenance import Code
from sheafdgl.runner.runner import Runner, warm_up
from sheafdgl.settings import Choice
from sheafdgl.training.devices import choose_device


@dataclass(frozen=True)
class Lost:
    """Why a worker gave no answer."""

    reason: str


@dataclass(frozen=True)
class Setup:
    """What all the orders of a study share."""

    plugin_files: tuple[Path, ...]
    plugins: tuple[tuple[str, str], ...]  # the kind and name of each one in use
    code: tuple[tuple[str, str | None], ...]  # what `Code.describe` says where the study began
    data_dir: Path | None
    device: str


@dataclass(frozen=True)
class Order:
    setup: Setup
    settings: dict[str, Any]
    work: Callable[[Runner, Config], Any]

    def __call__(self, slot: int = 0) -> tuple[Any, list[str]]:
        """What the work returns, or `Lost`, and our warnings."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", SheafWarning)
            answer = self._answer(slot)
        for other in (warning for warning in caught if warning.category is not SheafWarning):
            warnings.showwarning(other.message, other.category, other.filename, other.lineno)
        return answer, list({str(w.message): 0 for w in caught if w.category is SheafWarning})

    def _answer(self, slot: int) -> Any:
        try:
            code = _load(self.setup)
            config = Config.parse(self.settings, "The worker's settings")
            whole = {
                p.kind: Choice(name=p.name, **p.validate(getattr(config, p.kind).options))
                for p in code.plugins(config)
            }
            runner = Runner(code.catalog, device_for(self.setup.device, slot), self.setup.data_dir)
        except SheafError as error:
            return Lost(str(error))
        return self.work(runner, config.model_copy(update=whole))


def share_threads(workers: int) -> None:
    """Get ready to be one of several processes on this machine."""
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


@cache
def _load(setup: Setup) -> Code:
    code = Code(setup.plugin_files)
    for ours, theirs in zip(code.describe(setup.plugins), setup.code, strict=True):
        if ours != theirs:
            raise PluginError(
                f"In the worker, {ours[0]} is not what the study began with. If you edited it, "
                "run the command again. On a cluster, install the same version on every node."
            )
    return code
