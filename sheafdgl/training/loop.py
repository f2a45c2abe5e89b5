"""Training one model. Nothing here sees a test label."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils import deterministic

from sheafdgl.data.dataset import Dataset
from sheafdgl.errors import DataError, TrainingError
from sheafdgl.model import SheafModel
from sheafdgl.nn.memberships import Memberships
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.training import consistency, devices
from sheafdgl.training.averaging import WeightAverage
from sheafdgl.training.batches import Batch, Batches
from sheafdgl.training.debugging import watch_for_non_finite
from sheafdgl.training.metrics import score
from sheafdgl.training.settings import Recipe


@dataclass(frozen=True)
class Epoch:
    epoch: int  # from 1
    train_loss: float  # with the penalties
    valid_loss: float
    valid_accuracy: float
    valid_macro_f1: float


@dataclass(frozen=True)
class Trained:
    model: SheafModel  # with the weights of the best epoch, in evaluation mode
    batches: Batches
    history: list[Epoch]
    best: Epoch

    def logits(self, nodes: Tensor) -> Tensor:
        with devices.explain_out_of_memory(self.batches.device):
            return self.batches.predict(self.model, nodes)


def train(
    recipe: Recipe,
    catalog: Catalog,
    data: Dataset,
    train_nodes: Tensor,
    valid_nodes: Tensor,
    seed: int,
    device: torch.device,
    on_epoch: Callable[[Epoch], None] | None = None,
    debug: bool = False,
) -> Trained:
    """Train a new model with Adam, and keep the epoch that validates best.

    Between epochs that tie, the lower validation loss wins.
    """
    if not len(train_nodes) or not len(valid_nodes):
        raise DataError(
            f"Training needs labelled nodes. The hypergraph has {data.graph.num_nodes} nodes, of "
            f"which {len(train_nodes)} are for training and {len(valid_nodes)} for validation."
        )

    def merit(epoch: Epoch) -> tuple[float, float]:
        by_f1 = recipe.select_by == "macro-f1"
        return epoch.valid_macro_f1 if by_f1 else epoch.valid_accuracy, -epoch.valid_loss

    history: list[Epoch] = []
    with repeatable(seed, device), devices.explain_out_of_memory(device):
        batches = Batches(data.graph, data.features, recipe, device)
        seen = next(batches.over(train_nodes)).graph
        maps = catalog.get("maps", recipe.maps.name).load() if recipe.maps else None
        sizes = data.num_features, seen.num_nodes, seen.num_incidences
        devices.check_memory(recipe, *sizes, device, getattr(maps, "full_maps", False))
        widths = data.num_features, data.num_classes, data.num_hyperedge_features
        model = SheafModel(recipe.model_settings(), catalog, *widths, Memberships.of(seen)).to(
            device
        )
        epochs = _epochs(model, recipe, batches, data.labels, train_nodes, valid_nodes)
        try:
            with closing(epochs), watch_for_non_finite(model) if debug else nullcontext():
                best = next(epochs)
                for epoch in chain([best], epochs):
                    history.append(epoch)
                    if epoch is best or merit(epoch) > merit(best):
                        best, weights = epoch, deepcopy(model.state_dict())
                    if on_epoch:
                        on_epoch(epoch)
                    if recipe.patience and epoch.epoch - best.epoch >= recipe.patience:
                        break
        except TrainingError as error:
            number = len(history) + 1
            hint = "" if debug else " Lower lr, or find the cause with --debug."
            raise TrainingError(f"{error} at epoch {number}.{hint}", number) from error
        model.load_state_dict(weights)
        return Trained(model.eval(), batches, history, best)


def _epochs(
    model: SheafModel,
    recipe: Recipe,
    batches: Batches,
    labels: Tensor,
    train_nodes: Tensor,
    valid_nodes: Tensor,
) -> Generator[Epoch, None, None]:
    """While an epoch is yielded, the model holds the weights that it was validated with."""
    optimizer = torch.optim.Adam(
        model.parameters(), recipe.lr, weight_decay=recipe.weight_decay, fused=True
    )
    average = WeightAverage(model, recipe.weight_averaging)
    optimizer.register_step_post_hook(lambda *_: average.update())
    on_device, everyone = labels.to(batches.device), torch.arange(len(labels))
    latest: Tensor | None = None  # every node's logits, where validation gives them for free

    def guess(batch: Batch) -> Tensor:
        if latest is not None:
            return latest.to(batches.device)
        with average.applied(), torch.no_grad():
            return batches.logits(model.eval(), batch)

    for number in range(1, recipe.epochs + 1):
        weight, total = consistency.strength(recipe.consistency, number, recipe.epochs), []
        for batch in batches.over(train_nodes, shuffle=True):
            pull = (weight, guess(batch)) if weight else None
            mean = step(
                model.train(), optimizer, batches, batch, on_device, recipe.group_lasso, pull
            )
            total.append(len(batch.targets) * mean)
        loss = float(sum(total)) / len(train_nodes)
        with average.applied():
            if recipe.consistency and not recipe.batch_size:
                latest = batches.predict(model, everyone)
            logits = batches.predict(model, valid_nodes) if latest is None else latest[valid_nodes]
            valid = score(logits, labels[valid_nodes])
            _expect_finite("loss", loss)
            _expect_finite("validation loss", valid.loss)
            yield Epoch(number, loss, valid.loss, valid.accuracy, valid.macro_f1)


def _expect_finite(name: str, value: float) -> None:
    if not math.isfinite(value):
        raise TrainingError(f"The {name} became {'NaN' if math.isnan(value) else value}")


def step(
    model: SheafModel,
    optimizer: torch.optim.Optimizer,
    batches: Batches,
    batch: Batch,
    labels: Tensor,
    group_lasso: float,
    pull: tuple[float, Tensor] | None = None,
) -> Tensor:
    """One update. It returns the loss on the device, and never waits for the device itself.

    `pull` is the weight of the consistency loss, and the guessed logits of the batch's nodes.
    """
    optimizer.zero_grad()
    logits = batches.logits(model, batch)
    loss = (
        cross_entropy(logits.index_select(0, batch.rows), labels[batch.targets]) + model.penalty()
    )
    if pull:
        weight, guesses = pull
        loss = loss + weight * consistency.disagreement(logits, guesses, batch.rows)
    if group_lasso:
        loss = loss + group_lasso * model.encoder.group_lasso()
    loss.backward()
    optimizer.step()
    return loss.detach()


@contextmanager
def repeatable(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for the block, and leave the caller's random numbers and modes as they were."""
    was_on = torch.are_deterministic_algorithms_enabled()
    warned = torch.is_deterministic_algorithms_warn_only_enabled()
    filled = deterministic.fill_uninitialized_memory  # type: ignore[attr-defined]
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(seed)
        elif not was_on:  # the gradient of a plugin's plain `x[graph.node]` sums in any order
            torch.use_deterministic_algorithms(True, warn_only=True)
            deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        try:
            yield
        finally:
            torch.use_deterministic_algorithms(was_on, warn_only=warned)
            deterministic.fill_uninitialized_memory = filled  # type: ignore[attr-defined]
