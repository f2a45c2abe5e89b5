"""A moving average of a model's weights, which stands in for them outside the training steps."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class WeightAverage:
    """The plain mean over the first 1 / (1 − decay) steps, and then an exponential one.

    torch's `AveragedModel` copies the model, which a plugin need not allow. With a decay of 0 this
    does nothing.
    """

    def __init__(self, model: nn.Module, decay: float) -> None:
        self._weights: list[Tensor] = [p for p in model.parameters() if p.requires_grad and decay]
        self._means = [weight.detach().clone() for weight in self._weights]
        self._decay, self._steps = decay, 0

    @torch.no_grad()
    def update(self) -> None:
        self._steps += 1
        for mean, weight in zip(self._means, self._weights, strict=True):
            mean.lerp_(weight, max(1 - self._decay, 1 / self._steps))

    @contextmanager
    def applied(self) -> Iterator[None]:
        """The model holds the average inside the block, and its own weights again after it."""
        own = [weight.detach().clone() for weight in self._weights]
        self._load(self._means)
        try:
            yield
        finally:
            self._load(own)

    @torch.no_grad()
    def _load(self, values: list[Tensor]) -> None:
        for weight, value in zip(self._weights, values, strict=True):
            weight.copy_(value)
