"""The learners that a fit can try, each on some of the inputs."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import torch

from sheafdgl.data.dataset import Dataset
from sheafdgl.data.splits import Split
from sheafdgl.fitting.holdout import Parts
from sheafdgl.fitting.problem import Problem
from sheafdgl.fitting.settings import BASELINE, FLOORS, TWIN, Request
from sheafdgl.registry.config import Config
from sheafdgl.saved.network import WithLabels
from sheafdgl.saved.predictor import Member
from sheafdgl.saved.summaries import Inputs, View
from sheafdgl.tasks.batches import Batches
from sheafdgl.training.building import sheaf_model
from sheafdgl.training.floors import Examples, Linear, Trees
from sheafdgl.training.loop import Epoch, train

MOST_FOR_LINEAR = 200_000  # rows, past which it learns little more
FEWEST_EPOCHS = 20  # a network is not started unless there seems to be time for these
_PER_NODE, _PER_INCIDENCE = 3e-6, 3e-7  # roughly, the seconds of an epoch on one CPU core


@dataclass(frozen=True, eq=False)
class Material:
    """What every candidate learns from, in one split."""

    problem: Problem
    request: Request
    inputs: Inputs
    parts: Parts

    @property
    def valid(self) -> np.ndarray:
        return self.parts.valid if len(self.parts.valid) else self.parts.train


@dataclass(frozen=True, eq=False)
class Learnt:
    member: Member
    seconds: float
    cut_short: bool
    epochs: int = 0


@dataclass(frozen=True)
class Floor:
    name: str
    view: View
    competes: bool = True  # or else it is only shown for comparison

    def least_seconds(self, material: Material) -> float:
        return 0

    def learn(self, material: Material, deadline: float, show: Callable[[float], None]) -> Learnt:
        start, seed = time.monotonic(), material.request.config().seed
        train, valid = (
            self._examples(material, rows) for rows in (material.parts.train, material.valid)
        )
        learner = FLOORS[self.name].choose(
            material.problem.target.link, train, valid, deadline, seed
        )
        end = time.monotonic()
        return Learnt(Member(self.name, self.view, learner), end - start, end > deadline)

    def refit(self, material: Material, before: Sequence[Learnt]) -> Member:
        """With the penalty or the number of trees of the first split."""
        member, examples = before[0].member, self._examples(material, material.parts.train)
        assert isinstance(member.learner, Linear | Trees)
        return replace(member, learner=member.learner.refit(material.problem.target.link, examples))

    def _examples(self, material: Material, rows: np.ndarray) -> Examples:
        problem = material.problem
        if FLOORS[self.name] is Linear and len(rows) > MOST_FOR_LINEAR:
            rows = np.sort(np.random.default_rng(0).choice(rows, MOST_FOR_LINEAR, replace=False))
        targets, weights = problem.rows.targets[rows], None
        if problem.is_lopsided:  # halfway to balanced
            weights = targets @ targets.mean(0).clip(1e-9) ** -0.5
            weights = weights / weights.mean()
        return Examples(material.inputs.matrix(self.view, rows), targets, weights)


@dataclass(frozen=True)
class Network:
    name: str
    view: View
    config: Config
    competes: bool = True

    def least_seconds(self, material: Material) -> float:
        graph = material.problem.rows.data.graph
        epoch = _PER_NODE * graph.num_nodes + _PER_INCIDENCE * graph.num_incidences * bool(
            self.config.maps
        )
        return (
            min(FEWEST_EPOCHS, self.config.epochs) * epoch * (material.request.device.type == "cpu")
        )

    def learn(self, material: Material, deadline: float, show: Callable[[float], None]) -> Learnt:
        start, problem, request = time.monotonic(), material.problem, material.request
        config = self.config.model_copy(update={"known_labels": False})
        if len(np.unique(problem.rows.targets[material.valid], axis=0)) < 2 and problem.is_lopsided:
            config = config.model_copy(update={"select_by": "accuracy"})  # ranking is undefined
        features, graph = material.inputs.tensor(self.view), problem.rows.data.graph
        seen = np.full_like(problem.rows.targets, np.nan)
        for rows in (material.parts.train, material.valid):
            seen[rows] = problem.rows.targets[rows]
        data = problem.target.dataset(graph, features, seen)
        split = Split(
            *map(torch.from_numpy, (material.parts.train, material.valid, material.valid[:0]))
        )

        def with_labels(data: Dataset) -> WithLabels:
            sample = next(Batches(graph, features, config, request.device).over(split.valid))
            network = sheaf_model(config, request.catalog, data, seen.shape[1], sample)
            return WithLabels(network, material.inputs.label_columns, config.group_lasso)

        def is_late(epoch: Epoch) -> bool:
            show(epoch.epoch / config.epochs)
            return time.monotonic() > deadline

        make = with_labels if self.view == "all" else None
        recipe = config.model_copy(update={"group_lasso": 0.0}) if make else config
        run = train(
            recipe,
            request.catalog,
            data,
            split,
            config.seed,
            request.device,
            is_late,
            request.debug,
            make,
        )
        learner = run.model
        if make:
            learner = run.model.module
            learner.units = run.model.units
        end = time.monotonic()
        return Learnt(
            Member(self.name, self.view, learner), end - start, end > deadline, run.best.epoch
        )

    def refit(self, material: Material, before: Sequence[Learnt]) -> Member:
        """For as many epochs as validated best."""
        epochs = round(fmean(learnt.epochs for learnt in before))
        config = self.config.model_copy(update={"epochs": epochs, "patience": 0})
        return replace(self, config=config).learn(material, np.inf, lambda share: None).member


Candidate = Floor | Network


def candidates_for(problem: Problem, request: Request) -> list[Candidate]:
    """The quickest come first.

    On a hypergraph in a file of its own, the named network takes no labels unless `known_labels`
    is set. It is then tied to no ids, and runs on any other hypergraph.
    """
    config = request.config(problem)
    name = config.model or request.experiment.name
    view: View = "all" if problem.columns.flat or config.known_labels else "plain"
    named = Network(name, view, config)
    baseline = Network(BASELINE, "own", request.counterpart(BASELINE, config), request.is_search)
    if request.floor:
        alone = [Floor(request.floor, "own", competes=False)] if problem.columns.nodes.width else []
        return [Floor(request.floor, "all"), *alone]
    if not request.is_search:
        is_baseline = (config.model_settings().backbone.name, view) == (BASELINE, "plain")
        return [named] if is_baseline else [named, baseline]
    linear = "linear" if problem.target.objective == "regression" else "logistic"
    floors: list[Candidate] = [Floor(linear, "all"), Floor("boosted-trees", "all")]
    floors += [Floor("boosted-trees", "own")] if problem.columns.nodes.width else []
    twin = Network(TWIN, "all", request.counterpart(TWIN, config))
    if view == "all":
        return [*floors, twin, named]
    return [*floors, baseline, named, twin]
