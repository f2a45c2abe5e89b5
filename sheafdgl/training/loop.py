"""Training one model on any task. Nothing here asks for the test part."""

import math
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import chain

import torch
from torch import Tensor, nn

from sheafdgl.data.dataset import Dataset
from sheafdgl.data.splits import Split
from sheafdgl.errors import DataError, TrainingError, warn
from sheafdgl.model import SheafModel
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.recipe import Recipe
from sheafdgl.tasks import team
from sheafdgl.tasks.batches import Batch
from sheafdgl.tasks.choosing import choose_metric, choose_task
from sheafdgl.tasks.metrics import LOSS, Metric
from sheafdgl.tasks.task import Deal, Loss, Part, Task
from sheafdgl.training import devices
from sheafdgl.training.averaging import WeightAverage
from sheafdgl.training.building import MakeModule, OwnModule, sheaf_model
from sheafdgl.training.debugging import watch_for_non_finite
from sheafdgl.training.seeding import repeatable
from sheafdgl.training.steps import make_optimizer, make_schedule, step
from sheafdgl.training.tabular import Fitted, floor_outputs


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
        valid = {f"valid_{name.replace('-', '_')}": value for name, value in self.metrics.items()}
        return {
            "epoch": self.epoch,
            "train_loss": self.train_loss,
            "valid_loss": self.valid_loss,
        } | valid


OnEpoch = Callable[[Epoch], object] | None  # training stops when it returns True


@dataclass
class Trained:
    """After `train`, the model has the weights of the best epoch, and is in evaluation mode."""

    model: nn.Module
    task: Task
    recipe: Recipe
    deal: Deal
    loss: Loss
    selected_by: Metric
    history: list[Epoch] = field(default_factory=list)
    _latest: tuple[Batch, Tensor] | None = None  # the last pass without dropout

    @property
    def best(self) -> Epoch:
        return max(self.history, key=Epoch.merit)

    def evaluate(
        self, part: Part, metrics: Iterable[Metric] | None = None
    ) -> tuple[float, dict[str, float]]:
        """The loss on a part, and what `Task.score` gives there."""
        batches = (batch for batch in self.deal(part) if batch.weight)
        mine = [
            (self._without_dropout(batch)[batch.rows].cpu(), batch.labels.cpu())
            for batch in batches
        ]
        outputs, labels = map(torch.cat, zip(*chain(*team.current.get().gather(mine)), strict=True))
        if not outputs.isfinite().all():
            raise TrainingError(f"The {_NAMES[part]} loss became NaN")
        loss, scores = float(self.loss(outputs, labels)), self.task.score(outputs, labels, metrics)
        return loss, scores | ({LOSS.name: loss} if self.selected_by is LOSS else {})

    @torch.no_grad()
    def _without_dropout(self, batch: Batch) -> Tensor:
        """The outputs without dropout. Until the next step, the same inputs are not run again."""
        if self._latest is None or not batch.has_inputs_of(self._latest[0]):
            with devices.explain_out_of_memory(batch.features.device):
                self._latest = batch, batch.outputs(self.model.eval(), self.recipe.precision)
        return self._latest[1]

    def _epochs(self) -> Generator[Epoch, None, None]:
        """While an epoch is yielded, the model holds the weights that it was validated with."""
        recipe = self.recipe
        shared = team.current.get().share(self.model)
        optimizer = make_optimizer(self.model, recipe)
        schedule = make_schedule(optimizer, recipe)
        average = WeightAverage(self.model, recipe.weight_averaging)
        strength = recipe.consistency if "consistency" in self.task.settings else 0

        def consistency(batch: Batch, weight: float) -> Callable[[Tensor], Tensor]:
            with average.applied():
                guesses = self._without_dropout(batch)
            return lambda outputs: weight * self.task.disagreement(outputs, guesses)

        for number in range(1, recipe.epochs + 1):
            weight = strength * min(1, 2 * (number - 1) / recipe.epochs)  # early guesses are poor
            total, count = 0.0, 0
            for batch in self.deal("train"):
                extra = consistency(batch, weight) if weight else None
                mean = step(shared.train(), optimizer, batch, self.loss, recipe, extra)
                total, count = total + len(batch.rows) * mean, count + len(batch.rows)  # type: ignore[assignment]
                average.update()
                self._latest = None
            totals, counts = zip(*team.current.get().gather((float(total), count)), strict=True)
            if not math.isfinite(loss := sum(totals) / max(sum(counts), 1)):
                raise TrainingError(f"The loss became {'NaN' if math.isnan(loss) else loss}")
            with average.applied():
                yield (epoch := self._validate(number, loss))
            schedule(epoch.valid_loss)

    def _validate(self, number: int, train_loss: float) -> Epoch:
        selected = self.selected_by
        watched = [m for m in self.task.metrics if m.every_epoch or m is selected]
        valid_loss, metrics = self.evaluate("valid", watched)
        if selected.name not in metrics:
            raise DataError(
                f"{selected.name} is undefined on the validation part, which is too small "
                "or too uniform. Enlarge it, or set select_by."
            )
        score = metrics[selected.name] * (-1 if selected.lower_is_better else 1)
        return Epoch(number, train_loss, valid_loss, metrics, score)


_NAMES = {"train": "training", "valid": "validation", "test": "test"}


def train(
    recipe: Recipe,
    catalog: Catalog,
    data: Dataset,
    split: Split,
    seed: int,
    device: torch.device,
    on_epoch: OnEpoch = None,
    debug: bool = False,
    make_module: MakeModule | None = None,
) -> Trained:
    """Train a new model, or what `make_module` gives, and keep the epoch that validates best."""
    task = choose_task(recipe, catalog, data)
    if not len(split.train) or not len(split.valid):
        raise task.too_few(data, split)
    if recipe.floor:
        return _floor(recipe, task, data, split, seed, on_epoch)
    with repeatable(seed, device), devices.explain_out_of_memory(device):
        deal = task.batches(data, split, recipe, seed, device)
        labels = data.labels[split.train] if task.uses_labels else data.labels[:0]
        sizes = data, task.outputs(data), next(iter(deal("valid")))
        model = (
            OwnModule(make_module, *sizes) if make_module else sheaf_model(recipe, catalog, *sizes)
        )
        model.units = task.units(sizes[1], labels)
        loss, selected = task.loss(labels, recipe), choose_metric(recipe, task)
        run = Trained(model.to(device), task, recipe, deal, loss, selected)
        try:
            with watch_for_non_finite(model) if debug else nullcontext():
                weights = _best_weights(run, on_epoch)
        except TrainingError as error:
            number = len(run.history) + 1
            hint = "" if debug else " Lower lr, or find the cause with --debug."
            raise TrainingError(f"{error} at epoch {number}.{hint}", number) from error
        model.eval().load_state_dict(weights)
        run._latest = None
    if isinstance(model, SheafModel) and model.has_idle_maps:
        warn("maps has no effect, since the backbone never asks for a sheaf.")
    return run


def _floor(
    recipe: Recipe, task: Task, data: Dataset, split: Split, seed: int, on_epoch: OnEpoch
) -> Trained:
    """A classical learner, on the CPU. Its whole fit counts as one epoch."""
    outputs, labels = floor_outputs(recipe, task, data, split, seed), data.labels[split.train]

    def deal(part: Part) -> list[Batch]:
        return [Batch(data.graph, outputs, items := getattr(split, part), data.labels[items])]

    model = Fitted(task.units(task.outputs(data), labels))
    run = Trained(model, task, recipe, deal, task.loss(labels, recipe), choose_metric(recipe, task))
    run.history.append(run._validate(1, run.evaluate("train", [run.selected_by])[0]))
    if on_epoch:
        on_epoch(run.best)
    return run


def _best_weights(run: Trained, on_epoch: OnEpoch) -> dict[str, Tensor]:
    with closing(run._epochs()) as epochs:
        best = next(epochs)
        for epoch in chain([best], epochs):
            run.history.append(epoch)
            if epoch is best or epoch.merit() > best.merit():
                best, weights = epoch, deepcopy(run.model.state_dict())
            is_stale = 0 < run.recipe.patience <= epoch.epoch - best.epoch
            if (on_epoch and on_epoch(epoch) is True) or is_stale:
                break
    return weights
