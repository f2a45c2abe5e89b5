"""The processes that `torchrun` starts to train one model. A lone process is a team of one."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import distributed, nn

from sheafdgl.errors import ConfigError

T = TypeVar("T")


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @classmethod
    def launched(cls, batch_size: int) -> "Team":
        """That of `torchrun`. Only mini-batches can be shared out, so others are on their own."""
        if not (batch_size and "TORCHELASTIC_RUN_ID" in os.environ):
            return cls()
        return cls(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))

    @contextmanager
    def training(self, device: torch.device) -> Iterator[torch.device]:
        """Be the `current` team, and yield this member's device."""
        if self.size > 1 and device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            if device.index >= torch.cuda.device_count():
                raise ConfigError("Each process needs a GPU. Lower torchrun's --nproc-per-node.")
            torch.cuda.set_device(device)
        if self.size > 1 and not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            atexit.register(distributed.destroy_process_group)
        token = current.set(self)
        try:
            yield device
        finally:
            current.reset(token)

    def gather(self, value: T) -> list[T]:
        """Every member's value, in the order of their ranks."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def share(self, model: nn.Module) -> nn.Module:
        """The model whose gradients are averaged over the team."""
        if self.size == 1:
            return model
        return nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)


ALONE = Team()
current: ContextVar[Team] = ContextVar("team", default=ALONE)
