"""What a label is. Each objective works at every level."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

import sheafdgl as sd

Loss = Callable[[Tensor, Tensor], Tensor]
TEMPERATURE = 0.5  # below 1, it makes the guesses of `consistency` surer than the model is


class Objective(sd.Task):
    usual_outputs = True

    def outputs(self, data: sd.Dataset) -> int:
        return data.num_classes

    def columns(self, labels: Tensor, count: int) -> Tensor:
        """[n,count]: known labels as numbers whose mean says something."""
        return labels.reshape(len(labels), count)


class Classification(Objective):
    """One class for each target, learnt by cross-entropy."""

    objective = "classification"
    metrics = tuple(
        map(sd.METRICS.__getitem__, ("accuracy", "macro-f1", "auroc", "average-precision"))
    )
    settings: ClassVar[tuple[str, ...]] = ("class_weight", "label_smoothing", "consistency")

    def loss(self, labels: Tensor, settings: Any) -> Loss:
        if not settings.class_weight:
            return partial(functional.cross_entropy, label_smoothing=settings.label_smoothing)
        counts = labels.bincount()

        def weighted(outputs: Tensor, labels: Tensor) -> Tensor:
            balanced = 1 / functional.pad(counts, (0, outputs.shape[1] - len(counts))).clamp(min=1)
            weight = _weights(settings.class_weight, balanced).to(outputs)
            total = functional.cross_entropy(
                outputs, labels, weight, reduction="sum", label_smoothing=settings.label_smoothing
            )
            return total / weight[labels].sum().clamp(min=1e-12)  # a batch may weigh nothing

        return weighted

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs.double().softmax(1)

    def disagreement(self, outputs: Tensor, guesses: Tensor) -> Tensor:
        sharpened = (guesses / TEMPERATURE).softmax(1)
        return functional.cross_entropy(outputs, sharpened, reduction="none")

    def columns(self, labels: Tensor, count: int) -> Tensor:
        return functional.one_hot(labels, count).float()


class Multilabel(Objective):
    """Any number of tags for each target, each learnt by binary cross-entropy."""

    objective = "multilabel"
    metrics = tuple(map(sd.METRICS.__getitem__, ("average-precision", "auroc", "macro-f1")))
    settings: ClassVar[tuple[str, ...]] = ("class_weight", "label_smoothing", "consistency")

    def loss(self, labels: Tensor, settings: Any) -> Loss:
        balanced = (1 - labels).sum(0).clamp(min=1) / labels.sum(0).clamp(min=1)
        weight = _weights(settings.class_weight, balanced) if settings.class_weight else None

        def loss(outputs: Tensor, labels: Tensor) -> Tensor:
            smoothed = labels + settings.label_smoothing * (0.5 - labels)
            return functional.binary_cross_entropy_with_logits(
                outputs, smoothed, pos_weight=None if weight is None else weight.to(outputs)
            )

        return loss

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs.double().sigmoid()

    def disagreement(self, outputs: Tensor, guesses: Tensor) -> Tensor:
        sharpened = (guesses / TEMPERATURE).sigmoid()
        each = functional.binary_cross_entropy_with_logits(outputs, sharpened, reduction="none")
        return each.mean(1)


class Regression(Objective):
    """Numbers for each target, learnt by squared error in units of their standard deviation."""

    objective = "regression"
    metrics = tuple(map(sd.METRICS.__getitem__, ("rmse", "mae", "r2")))

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs.double()

    def units(self, outputs: int, labels: Tensor | None) -> "Units":
        return Units(torch.zeros(1, outputs) if labels is None else self.columns(labels, outputs))

    def loss(self, labels: Tensor, settings: Any) -> Loss:
        scale = Units(labels.reshape(len(labels), -1)).scale
        return lambda outputs, y: ((outputs - y.view_as(outputs)) / scale.to(y)).square().mean()


class Units(nn.Module):
    """Takes outputs of about unit size to the mean and spread of the training labels [n,C]."""

    def __init__(self, labels: Tensor) -> None:
        super().__init__()
        spread, mean = torch.std_mean(labels.double(), dim=0, correction=0)
        self.mean = nn.Buffer(mean.to(labels.dtype))
        self.scale = nn.Buffer(spread.masked_fill(spread == 0, 1).to(labels.dtype))

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs.to(self.scale.dtype) * self.scale + self.mean


def _weights(setting: str | list[float], balanced: Tensor) -> Tensor:
    if setting == "balanced":
        return balanced
    if len(setting) != len(balanced):
        raise sd.ConfigError(
            f"class_weight has {len(setting)} weights for {len(balanced)} classes."
        )
    return torch.tensor(setting)
