"""What is installed, and whether the kernels work on each device."""

import platform
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version
from typing import NamedTuple

import torch

from sheafdgl import __version__
from sheafdgl.kernels import choice
from sheafdgl.kernels.self_check import self_check

_PACKAGES = ("torch", "dgl", "numba", "triton", "numpy")


class Finding(NamedTuple):
    subject: str
    state: str
    fault: str | None = None


def diagnose() -> Iterator[Finding]:
    """Yield the versions, then each device with its back end and the result of its self-check."""
    yield Finding("sheafdgl", __version__)
    yield Finding("python", f"{platform.python_version()} on {platform.platform()}")
    for package in _PACKAGES:
        try:
            yield Finding(package, version(package))
        except PackageNotFoundError:
            yield Finding(package, "not installed")
    vectors = torch.backends.cpu.get_cpu_capability()
    yield _examine(torch.device("cpu"), f"{vectors}, threads: {torch.get_num_threads()}", "numba")
    if not torch.cuda.is_available():
        build = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
        yield Finding("cuda", f"no GPU found; torch is built {build}")
        return
    for index in range(torch.cuda.device_count()):
        card = torch.cuda.get_device_properties(index)
        name = f"{card.name}, {card.total_memory / 1e9:.0f} GB, CUDA {torch.version.cuda}"
        yield _examine(torch.device("cuda", index), name, "triton")


def _examine(device: torch.device, description: str, usual: str) -> Finding:
    if choice.chosen() == "portable":
        return Finding(str(device), f"{description}; portable kernels, as SHEAFDGL_KERNELS asks")
    try:
        self_check(choice.triton() if usual == "triton" else choice.cpu, device)
    except Exception as error:
        state = f"{description}; {usual} kernels; self-check FAILED"
        return Finding(str(device), state, f"{type(error).__name__}: {error}")
    return Finding(str(device), f"{description}; {usual} kernels; self-check passed")
