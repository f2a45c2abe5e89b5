"""Training the chosen model, and scoring it beside two that ignore the hypergraph."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from sheafdgl.data.dataset import Dataset
from sheafdgl.fitting.holdout import hold_out
from sheafdgl.fitting.problem import Problem
from sheafdgl.fitting.settings import Request
from sheafdgl.registry.config import Config
from sheafdgl.saved.batching import Batching
from sheafdgl.saved.inputs import Prepared
from sheafdgl.saved.report import Figures, Report
from sheafdgl.saved.trained import Fitted, TrainedModel
from sheafdgl.training.loop import Epoch, Trained, train

WIDE = 200  # columns
WELL_FILLED = 10  # non-zeros in a row


class Progress(NamedTuple):
    """Where a fit says what it found, and what share of which model it has trained."""

    note: Callable[[str], None] = lambda message: None
    advance: Callable[[str, float], None] = lambda name, share: None


def learn(
    problem: Problem,
    request: Request,
    device: torch.device,
    progress: Progress,
    debug: bool,
) -> TrainedModel:
    data, labels, names = problem.data, problem.labels, problem.class_names
    config = request.config(_traits(data))
    split = hold_out(labels, config.split, config.seed)
    valid = split.valid if len(split.valid) else split.train

    def run(config: Config, features: Tensor) -> Trained:
        dataset = Dataset(data.graph, features, labels, class_names=names)

        def advance(epoch: Epoch) -> None:
            progress.advance(config.model or "", epoch.epoch / config.epochs)

        parts = split._replace(valid=valid)
        return train(config, request.catalog, dataset, parts, config.seed, device, advance, debug)

    def figures(scores: dict[str, float]) -> Figures:
        return Figures(accuracy=scores["accuracy"], macro_f1=scores["macro-f1"])

    features = data.features(data.graph)
    trained = run(config, features)
    model = mlp = majority = None
    if len(split.test):
        model = figures(trained.evaluate("test")[1])
        sizes = torch.bincount(labels[split.train], minlength=len(names))
        majority = figures(
            trained.task.score(sizes.expand(len(split.test), -1), labels[split.test])
        )
        if config.backbone.name != (baseline := request.baseline(config)).backbone.name:
            mlp = figures(
                run(baseline, data.own if data.own.shape[1] else features).evaluate("test")[1]
            )
    report = Report(
        name=config.model or request.experiment.name,
        train_nodes=len(split.train),
        valid_nodes=len(split.valid),
        test_nodes=len(split.test),
        best_epoch=trained.best.epoch,
        model=model,
        mlp=mlp,
        majority=majority,
        mlp_sees_structure=not data.own.shape[1],
    )
    fitted = Fitted(problem.columns, data.positions, Batching.of(config), request.catalog)
    return TrainedModel(trained.model, names, report, fitted)


def _traits(data: Prepared) -> list[str]:
    """The tables of `defaults.toml` that apply."""
    rows, width = data.own.shape
    filled = (data.own.coalesce().values() if data.own.is_sparse else data.own).count_nonzero()
    traits = {
        "wide_features": width >= WIDE and filled >= WELL_FILLED * rows,
        "hyperedge_features": data.graph.hyperedge_features is not None,
    }
    return [name for name, holds in traits.items() if holds]
