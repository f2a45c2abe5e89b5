"""Which back end serves a tensor."""

import os

import torch
from torch import Tensor

from sheafdgl.errors import ConfigError
from sheafdgl.kernels import cpu, portable
from sheafdgl.kernels.backend import Backend


def backend(x: Tensor) -> Backend:
    """The kernels for x. `SHEAFDGL_KERNELS=portable` makes the CPU run those of the GPU."""
    choice = os.environ.get("SHEAFDGL_KERNELS") or "auto"
    if choice not in ("auto", "portable"):
        raise ConfigError(f"SHEAFDGL_KERNELS must be 'auto' or 'portable', not {choice!r}.")
    compiled = choice == "auto" and x.is_cpu and x.dtype in (torch.float32, torch.float64)
    return cpu if compiled else portable
