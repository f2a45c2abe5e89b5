"""Making a run repeat, whatever else its process does."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.utils import deterministic

_turn = threading.RLock()  # plugins draw from torch's one generator, so threads take turns


@contextmanager
def repeatable(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for the block, and leave the caller's random numbers and modes as they were."""
    gpus = [device] if device.type == "cuda" else []
    with _turn, torch.random.fork_rng(gpus), torch.inference_mode(False), torch.enable_grad():
        was_on = torch.are_deterministic_algorithms_enabled()
        warned = torch.is_deterministic_algorithms_warn_only_enabled()
        filled = deterministic.fill_uninitialized_memory  # type: ignore[attr-defined]
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.default_generators[device.index].manual_seed(seed)
        elif not was_on:  # the gradient of a plugin's plain `x[graph.node]` sums in any order
            torch.use_deterministic_algorithms(True, warn_only=True)
            deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        try:
            yield
        finally:
            torch.use_deterministic_algorithms(was_on, warn_only=warned)
            deterministic.fill_uninitialized_memory = filled  # type: ignore[attr-defined]
