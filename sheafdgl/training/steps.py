"""One update of a model's weights, and the optimiser that makes it."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim import lr_scheduler

from sheafdgl.model import SheafModel, total_penalty
from sheafdgl.recipe import TrainingSettings
from sheafdgl.tasks.batches import Batch
from sheafdgl.tasks.task import Loss

_OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": partial(torch.optim.Adam, fused=True),
    "adamw": partial(torch.optim.AdamW, fused=True),
    "sgd": partial(torch.optim.SGD, momentum=0.9),
    "rmsprop": torch.optim.RMSprop,
}


def make_optimizer(model: nn.Module, settings: TrainingSettings) -> torch.optim.Optimizer:
    kind = _OPTIMIZERS[settings.optimizer]
    return kind(model.parameters(), settings.lr, weight_decay=settings.weight_decay)


def make_schedule(
    optimizer: torch.optim.Optimizer, settings: TrainingSettings
) -> Callable[[float], None]:
    """What to call after each epoch, with its validation loss."""
    if settings.scheduler == "none":
        return lambda _: None
    if settings.scheduler == "plateau":
        return lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=10).step
    if settings.scheduler == "cosine":
        schedule: lr_scheduler.LRScheduler = lr_scheduler.CosineAnnealingLR(
            optimizer, settings.epochs
        )
    else:
        schedule = lr_scheduler.StepLR(optimizer, max(1, settings.epochs // 4), gamma=0.5)
    return lambda _: schedule.step()


def step(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    batch: Batch,
    loss: Loss,
    settings: TrainingSettings,
    consistency: Callable[[Tensor], Tensor] | None = None,
) -> Tensor:
    """It returns the loss on the device, and never waits for the device itself.

    `consistency` gives a loss for each row of the outputs, which counts where there is no target.
    """
    optimizer.zero_grad()
    outputs = batch.outputs(model, settings.precision)
    total = loss(outputs.index_select(0, batch.rows), batch.labels)
    total = (total if batch.weight == 1 else batch.weight * total) + total_penalty(model)
    if consistency:
        each = consistency(outputs)
        counts = torch.ones_like(each).index_fill(0, batch.rows, 0)
        total = total + (each * counts).sum() / counts.sum().clamp(min=1)
    if settings.group_lasso:
        encoder = next(part for part in model.modules() if isinstance(part, SheafModel)).encoder
        total = total + settings.group_lasso * encoder.group_lasso()
    total.backward()
    if settings.clip_norm:
        nn.utils.clip_grad_norm_(model.parameters(), settings.clip_norm)
    optimizer.step()
    return total.detach()
