"""A loss on nodes without a training label: under dropout, agree with the model's calm guess."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

TEMPERATURE = 0.5  # below 1, it makes the guesses surer than the model is


def strength(weight: float, epoch: int, epochs: int) -> float:
    """It grows from 0 over the first half of the epochs, since early guesses are poor."""
    return weight * min(1, 2 * (epoch - 1) / epochs)


def disagreement(logits: Tensor, guesses: Tensor, labelled: Tensor) -> Tensor:
    """The mean cross-entropy between two [N,classes] logits, over the rows not in `labelled`."""
    each = cross_entropy(logits, (guesses / TEMPERATURE).softmax(1), reduction="none")
    counts = torch.ones_like(each).index_fill(0, labelled, 0)
    return (each * counts).sum() / counts.sum().clamp(min=1)
