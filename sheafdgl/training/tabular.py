"""A floor as a model of the registry: a row of columns for each target, and a classical learner."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from sheafdgl.data.dataset import Dataset
from sheafdgl.data.neighbours import Neighbours
from sheafdgl.data.splits import Split
from sheafdgl.errors import ConfigError
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.recipe import Recipe
from sheafdgl.tasks.batches import Batch
from sheafdgl.tasks.task import Part, Task, visible_graph
from sheafdgl.training.floors import LINKS, Examples, Linear, Link, Matrix, Trees
from sheafdgl.training.trained import Trained

FOLDS = 5
ROWS_PER_COLUMN = 20  # with fewer, a linear model may do better on some of the columns
SHORTLISTS = 2, 4, 8, 16, 32
MOSTLY_ZEROS = 0.1  # features with a smaller share of non-zeros are kept sparse


class Fitted(nn.Module):
    """Stands in for a network. What it gets as features are the floor's outputs already."""

    def __init__(self, units: nn.Module) -> None:
        super().__init__()
        self.units = units

    def forward(self, graph: Hypergraph, outputs: Tensor) -> Tensor:
        return self.units(outputs)


def train_floor(recipe: Recipe, task: Task, data: Dataset, split: Split, seed: int) -> Trained:
    """On the CPU. Its whole fit counts as one epoch."""
    outputs, labels = _outputs(recipe, task, data, split, seed), data.labels[split.train]

    def deal(part: Part) -> list[Batch]:
        return [Batch(data.graph, outputs, items := getattr(split, part), data.labels[items])]

    model = Fitted(task.units(task.outputs(data), labels))
    run = Trained(model, task, recipe, deal, task.loss(labels, recipe))
    run.end_epoch(run.evaluate("train", [])[0])
    return run


def _outputs(recipe: Recipe, task: Task, data: Dataset, split: Split, seed: int) -> Tensor:
    """[items,C]: logits, or values less the training labels' mean and over their spread."""
    if recipe.task and recipe.task.name != data.task:
        raise ConfigError(
            f"{recipe.floor} learns a dataset's own labels ({data.task}), and cannot do the task "
            f"{recipe.task.name!r}. Choose a network, such as hypergnn."
        )
    inputs, link = _columns(recipe, task, data, split, seed), LINKS[data.objective]
    train, valid = (
        Examples(inputs[part.numpy()], _targets(data, part, split.train))
        for part in (split.train, split.valid)
    )
    if recipe.floor == "logistic":
        return torch.from_numpy(_linear_outputs(link, train, valid, inputs))
    return torch.from_numpy(Trees.choose(link, train, valid, seed=seed).outputs(inputs))


def _linear_outputs(link: Link, train: Examples, valid: Examples, inputs: Matrix) -> np.ndarray:
    """On all the columns, or on the few that correlate best with the labels if that validates."""
    rows, width = train.inputs.shape
    choices: list[Any] = [slice(None)]
    if rows < ROWS_PER_COLUMN * width:
        covariance = train.inputs.T @ (train.targets - train.targets.mean(0))
        mean, square = (np.ravel(m.mean(0)) for m in (train.inputs, _squared(train.inputs)))
        strength = np.square(covariance).sum(1) / (square - mean**2).clip(1e-6)
        choices += [np.argsort(-strength, kind="stable")[:k] for k in SHORTLISTS if k < width]

    def attempt(columns: Any) -> tuple[float, Linear, Any]:
        seen, held = (part._replace(inputs=part.inputs[:, columns]) for part in (train, valid))
        model = Linear.choose(link, seen, held)
        return held.loss(link, model.outputs(held.inputs)), model, columns

    _, model, columns = min(map(attempt, choices), key=lambda found: found[0])
    return model.outputs(inputs[:, columns])


def _targets(data: Dataset, items: Tensor, train: Tensor) -> np.ndarray:
    if data.objective == "classification":
        return nn.functional.one_hot(data.labels[items], data.num_classes).float().numpy()
    values, seen = (data.labels[part].reshape(len(part), -1).numpy() for part in (items, train))
    return _standardised(values, seen) if data.objective == "regression" else values.astype("f")


def _columns(recipe: Recipe, task: Task, data: Dataset, split: Split, seed: int) -> Matrix:
    """What a network would be given, and counts for each role, averaged up to the task's level."""
    graph = visible_graph(task, data, split, recipe)
    nodes = graph.num_nodes
    counts = Neighbours.of(graph).sizes(np.arange(nodes), np.ones(nodes, bool))
    blocks = [_matrix(task.features(data, graph, recipe)), counts]
    if task.level != "node":
        blocks = _at_level(task.level, graph, blocks)
    if recipe.known_labels and "known_labels" in task.settings:
        blocks.append(_known(task, graph, data, split.train, seed, recipe.floor != "logistic"))
    blocks = [block if sparse.issparse(block) else _standardised(block, block) for block in blocks]
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack([sparse.csr_matrix(block) for block in blocks], "csr", "f")
    return np.hstack(blocks)


def _at_level(level: str, graph: Hypergraph, of_nodes: list[Any]) -> list[Any]:
    if level == "hypergraph":
        means = _averaging(graph.node_batch, graph.num_graphs)
        owners = graph.node_batch, graph.hyperedge_batch
        counts = torch.stack([owner.bincount(minlength=graph.num_graphs) for owner in owners], 1)
        return [*(means @ block for block in of_nodes), counts.log1p().numpy()]
    own = [block[graph.node.numpy()] for block in of_nodes]
    own += _given(graph.role, graph.incidence_features)
    means = _averaging(graph.hyperedge, graph.num_hyperedges)
    shared = [*(means @ block for block in own), graph.hyperedge_size[:, None].log1p().numpy()]
    shared += _given(graph.hyperedge_type, graph.hyperedge_features)
    if level == "hyperedge":
        return shared
    return own + [block[graph.hyperedge.numpy()] for block in shared]


def _known(
    task: Task, graph: Hypergraph, data: Dataset, train: Tensor, seed: int, by_folds: bool
) -> np.ndarray:
    """Trees can read a label off the gap that leaving it out makes, but not off a fold's."""

    def shares(labelled: Tensor) -> Tensor:
        known = task.known(graph, data, labelled)
        return graph.mean(known) if task.level == "hyperedge" else known

    known = shares(train)
    if by_folds and len(train) >= FOLDS:
        fold = torch.randperm(len(train), generator=torch.Generator().manual_seed(seed)) % FOLDS
        for k in range(FOLDS):
            known[train[fold == k]] = shares(train[fold != k])[train[fold == k]]
    return known.numpy()


def _given(codes: Tensor | None, features: Tensor | None) -> list[Matrix]:
    kinds = None if codes is None else nn.functional.one_hot(codes + 1)
    return [_matrix(values) for values in (kinds, features) if values is not None]


def _matrix(values: Tensor) -> Matrix:
    """Sparse columns are scaled here, since centring would fill them."""
    values = values.detach().float()
    if values.layout == torch.strided and values.count_nonzero() >= MOSTLY_ZEROS * values.numel():
        return values.numpy()
    entries = values.to_sparse_coo().coalesce()
    (row, column), numbers = entries.indices().numpy(), entries.values().numpy()
    largest = np.full(values.shape[1], 1e-30, "f")
    np.maximum.at(largest, column, np.abs(numbers))
    return sparse.csr_matrix((numbers / largest[column], (row, column)), values.shape)


def _averaging(owner: Tensor, count: int) -> sparse.csr_matrix:
    shares = (1 / owner.bincount()[owner]).numpy()
    return sparse.csr_matrix((shares, (owner.numpy(), np.arange(len(owner)))), (count, len(owner)))


def _standardised(values: np.ndarray, by: np.ndarray) -> np.ndarray:
    mean, spread = by.mean(0, dtype=float), by.std(0, dtype=float)
    return ((values - mean) / np.where(spread > 1e-6 * np.abs(mean), spread, 1)).astype("f")


def _squared(values: Any) -> Any:
    return values.power(2) if sparse.issparse(values) else values**2
