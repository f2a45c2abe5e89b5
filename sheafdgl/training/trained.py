"""A model with the data that it learns from, and how it scored after each epoch."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

import torch
from torch import Tensor, nn

from sheafdgl.errors import DataError, TrainingError
from sheafdgl.recipe import Recipe
from sheafdgl.tasks import team
from sheafdgl.tasks.batches import Batch
from sheafdgl.tasks.choosing import choose_metric
from sheafdgl.tasks.metrics import LOSS, Metric, field_name
from sheafdgl.tasks.task import Deal, Loss, Part, Task
from sheafdgl.training import devices

_NAMES = {"train": "training", "valid": "validation", "test": "test"}


@dataclass(frozen=True)
class Epoch:
    epoch: int  # from 1
    train_loss: float  # with the penalties
    valid_loss: float
    metrics: dict[str, float]  # on the validation part
    score: float  # the one selected by, negated if lower is better

    def merit(self) -> tuple[float, float]:
        """Between epochs that tie, the lower validation loss wins."""
        return self.score, -self.valid_loss

    def row(self) -> dict[str, float]:
        valid = {field_name("valid", name): value for name, value in self.metrics.items()}
        return {
            "epoch": self.epoch,
            "train_loss": self.train_loss,
            "valid_loss": self.valid_loss,
        } | valid


@dataclass
class Trained:
    """After `train`, the model has the weights of the best epoch, and is in evaluation mode."""

    model: nn.Module
    task: Task
    recipe: Recipe
    deal: Deal
    loss: Loss
    history: list[Epoch] = field(default_factory=list)
    _latest: tuple[Batch, Tensor] | None = None

    @property
    def selected_by(self) -> Metric:
        return choose_metric(self.recipe, self.task)

    @property
    def best(self) -> Epoch:
        return max(self.history, key=Epoch.merit)

    def evaluate(
        self, part: Part, metrics: Iterable[Metric] | None = None
    ) -> tuple[float, dict[str, float]]:
        """The loss on a part, and what `Task.score` gives there."""
        batches = (batch for batch in self.deal(part) if batch.weight)
        mine = [(self.guesses(batch)[batch.rows].cpu(), batch.labels.cpu()) for batch in batches]
        outputs, labels = map(torch.cat, zip(*chain(*team.current.get().gather(mine)), strict=True))
        if not outputs.isfinite().all():
            raise TrainingError(f"The {_NAMES[part]} loss became NaN")
        loss, scores = float(self.loss(outputs, labels)), self.task.score(outputs, labels, metrics)
        return loss, scores | ({LOSS.name: loss} if self.selected_by is LOSS else {})

    def end_epoch(self, train_loss: float) -> Epoch:
        """Validate the model as it is now, and add that to the history."""
        selected = self.selected_by
        watched = [m for m in self.task.metrics if m.every_epoch or m is selected]
        valid_loss, metrics = self.evaluate("valid", watched)
        if selected.name not in metrics:
            raise DataError(
                f"{selected.name} is undefined on the validation part, which is too small "
                "or too uniform. Enlarge it, or set select_by."
            )
        score = metrics[selected.name] * (-1 if selected.lower_is_better else 1)
        self.history.append(Epoch(len(self.history) + 1, train_loss, valid_loss, metrics, score))
        return self.history[-1]

    @torch.no_grad()
    def guesses(self, batch: Batch) -> Tensor:
        """The outputs without dropout. Until `forget`, the same inputs are not run again."""
        if self._latest is None or not batch.has_inputs_of(self._latest[0]):
            with devices.explain_out_of_memory(batch.features.device):
                self._latest = batch, batch.outputs(self.model.eval(), self.recipe.precision)
        return self._latest[1]

    def forget(self) -> None:
        """To call once the weights have changed."""
        self._latest = None
