"""The base class of tasks: everything that differs from one kind of problem to another."""

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from sheafdgl.data.dataset import Dataset, Level
from sheafdgl.data.splits import Split, deal
from sheafdgl.errors import DataError
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.nn.heads import HEADS
from sheafdgl.protocols import Dims
from sheafdgl.recipe import Recipe
from sheafdgl.spectra.features import structural_features
from sheafdgl.tasks import team
from sheafdgl.tasks.batches import Batch, Batches
from sheafdgl.tasks.metrics import Metric

if TYPE_CHECKING:  # it imports pandas, which a run does not need
    from sheafdgl.tasks.targets import Target

Part = Literal["train", "valid", "test"]
Deal = Callable[[Part], Iterable[Batch]]
Loss = Callable[[Tensor, Tensor], Tensor]


class Task:
    """What is predicted, how it is learnt, and how it is scored.

    A new task needs `metrics`, `outputs` and `loss`. The rest works for a label on each item of
    `level`, and can be overridden.

    Attributes:
        level: "node", "hyperedge", "incidence" or "hypergraph".
        objective: The `Dataset.objective` whose labels it reads, or None for any.
        uses_labels: False if it makes its own targets. A dataset's own splits then do not apply.
        metrics: The first is selected by, unless `select_by` names another.
        shares: Of the targets, those for training and for validation, unless `split` is set.
        settings: Those that it obeys, of the ones that only some tasks can: "class_weight",
            "label_smoothing", "consistency", "known_labels" and "masked_labels".
        target: How `fit` reads a label column: a subclass of `Classes`, `Numbers` or `Tags`. By
            default, the one for its objective.
        usual_outputs: True if they are a logit for each class or tag, or the value itself. `fit`
            then tries its floors too, and averages and calibrates the candidates.

    Example:
        >>> import sheafdgl as sd
        >>> class Counts(sd.Task):
        ...     metrics = (sd.METRICS["mae"],)
        ...     def outputs(self, data):
        ...         return 1
        ...     def loss(self, labels, settings):
        ...         return lambda outputs, y: (outputs[:, 0].exp() - y * outputs[:, 0]).mean()
        ...     def predict(self, outputs):
        ...         return outputs[:, 0].exp()
        >>> sd.register("task", "counts", Counts)
        >>> list(sd.run("hypergnn", dataset="karate", task="counts", runs=1, epochs=2).metrics)
        ['mae']
    """

    level: ClassVar[Level] = "node"
    objective: ClassVar[str | None] = None
    uses_labels: ClassVar[bool] = True
    metrics: ClassVar[tuple[Metric, ...]] = ()
    shares: ClassVar[tuple[float, float]] = 0.5, 0.25
    settings: ClassVar[tuple[str, ...]] = ()
    target: ClassVar["type[Target] | None"] = None
    usual_outputs: ClassVar[bool] = False

    def outputs(self, data: Dataset) -> int:
        """How many numbers the model gives for each target."""
        raise NotImplementedError

    def loss(self, labels: Tensor, settings: Recipe) -> Loss:
        """(outputs, labels) → the mean loss of a batch. `labels` are all those for training."""
        raise NotImplementedError

    def predict(self, outputs: Tensor) -> Tensor:
        """What the metrics see, such as probabilities."""
        return outputs

    def tabulate(self, predictions: np.ndarray, target: "Target") -> dict[str, Any]:
        """The columns that a fitted model writes for what `predict` gave, by their headers."""
        are_probabilities = target.are_probabilities(predictions)
        if predictions.size > len(predictions) and not are_probabilities:
            return {f"prediction_{k}": column for k, column in enumerate(predictions.T)}
        columns = {"prediction": target.cells(target.decide(predictions))}
        if are_probabilities:
            headers = (f"p_{name}" for name in target.names)
            columns |= zip(headers, predictions.astype("f").T, strict=True)
        return columns

    def score(
        self, outputs: Tensor, labels: Tensor, metrics: Iterable[Metric] | None = None
    ) -> dict[str, float]:
        """Its metrics, or `metrics`, less those that are undefined for these labels."""
        arrays = labels.cpu().numpy(), self.predict(outputs.detach()).cpu().numpy()
        chosen = self.metrics if metrics is None else metrics
        values = {metric.name: float(metric.compute(*arrays)) for metric in chosen}
        return {name: value for name, value in values.items() if math.isfinite(value)}

    def head(self, dims: Dims) -> nn.Module:
        """A module: `(embedding, **batch.extras)` → [items, dims.outputs]."""
        return HEADS[self.level](dims)

    def units(self, outputs: int, labels: Tensor | None) -> nn.Module:
        """The model's last step, made from the training labels, or from none to load weights."""
        return nn.Identity()

    def disagreement(self, outputs: Tensor, guesses: Tensor) -> Tensor:
        """[items]: the loss of `consistency`, towards the outputs without dropout."""
        raise NotImplementedError

    def check(self, data: Dataset) -> None:
        """Refuse a dataset that does not fit."""
        fits = data.level == self.level and self.objective in (None, data.objective)
        if self.uses_labels and not fits:
            raise DataError(
                f"The task needs {self.objective or 'its'} labels on each {self.level}, and the "
                f"dataset's are for {data.task}. Change the task, or the dataset's level and "
                "objective."
            )

    def split(self, data: Dataset, seed: int, train: float, valid: float) -> Split:
        """The targets of one run, if the dataset has no splits of its own for them."""
        labelled = data.labelled.nonzero().flatten()
        if self.level != "incidence":
            return deal(labelled, seed, train, valid)
        owner = data.graph.hyperedge.cpu()[labelled]  # fellow members' labels give each other away
        parts = deal(owner.unique(), seed, train, valid)
        return Split(*(labelled[torch.isin(owner, part)] for part in parts))

    def too_few(self, data: Dataset, split: Split) -> DataError:
        """The error for a split with an empty part."""
        train, valid, test = map(len, split)
        return DataError(
            f"Training needs labelled {self.level}s. The hypergraph has {data.graph.num_nodes} "
            f"nodes, and {train} {self.level}s are for training, {valid} for validation and {test} "
            "for testing. Change `split`, or label more."
        )

    def batches(
        self, data: Dataset, split: Split, settings: Recipe, seed: int, device: torch.device
    ) -> Deal:
        """A function that deals a part into batches on `device`, anew for each epoch."""
        graph = visible_graph(self, data, split, settings)
        knows = settings.known_labels and "known_labels" in self.settings
        known = self.known(graph, data, split.train) if knows else None
        features = self.features(data, graph, settings)
        batches = Batches(graph, features, settings, device, self.level, data.labels, known)
        return lambda part: batches.over(getattr(split, part), part == "train", team.current.get())

    def graph(self, data: Dataset, split: Split) -> Hypergraph:
        """The hypergraph that the model may see."""
        return data.graph

    def features(self, data: Dataset, graph: Hypergraph, settings: Recipe) -> Tensor:
        """The dataset's, or else those of `graph`, the part of its structure that may be seen."""
        if data.features is not None:
            return data.features
        return structural_features(
            graph, settings.position_features if graph.num_graphs == 1 else 0
        )

    def known(self, graph: Hypergraph, data: Dataset, train: Tensor) -> Tensor:
        """For `known_labels`: what the labels of `train` tell each node, or else each incidence."""
        raise NotImplementedError


def visible_graph(task: Task, data: Dataset, split: Split, settings: Recipe) -> Hypergraph:
    graph = task.graph(data, split)
    return graph if settings.use_roles else graph.without_roles()
