"""The learners that a fit can try, each on some of the inputs."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np
import torch

from sheafdgl.data.dataset import Dataset
from sheafdgl.data.splits import Split
from sheafdgl.errors import ConfigError
from sheafdgl.fitting.holdout import Parts
from sheafdgl.fitting.problem import Problem
from sheafdgl.fitting.settings import BASELINE, FLOORS, TWIN, Request
from sheafdgl.registry.config import Config
from sheafdgl.saved.network import WithLabels
from sheafdgl.saved.predictor import Member
from sheafdgl.saved.summaries import Inputs, View
from sheafdgl.tasks.batches import Batches
from sheafdgl.training.building import sheaf_model
from sheafdgl.training.floors import Examples, Linear, Link, Trees
from sheafdgl.training.loop import train
from sheafdgl.training.trained import Epoch

MOST_FOR_LINEAR = 200_000  # rows, past which it learns little more
UNCHOSEN_PENALTY = 0.1
FEWEST_EPOCHS = 20  # a network is not started unless there seems to be time for these
_PER_NODE, _PER_INCIDENCE = 3e-6, 3e-7  # roughly, the seconds of an epoch on one CPU core

Show = Callable[[float], None]  # takes the share of the epochs that is done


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

    def dataset(self, view: View) -> Dataset:
        """Without the test labels."""
        problem, seen = self.problem, np.append(self.parts.train, self.parts.valid)
        labels = np.full_like(problem.labels, -1 if problem.labels.dtype.kind == "i" else np.nan)
        labels[seen] = problem.labels[seen]
        return problem.decoder.dataset(problem.rows.data.graph, self.inputs.tensor(view), labels)


@dataclass(frozen=True, eq=False)
class Learnt:
    member: Member
    seconds: float
    cut_short: bool
    epochs: int = 0
    warm_up: float = 0  # the seconds that do not count, since kernels may have been compiled


@dataclass(frozen=True)
class Floor:
    name: str
    view: View
    link: Link
    competes: bool = True  # or else it is only shown for comparison

    def least_seconds(self, material: Material) -> float:
        return 0

    def learn(self, material: Material, deadline: float, show: Show) -> Learnt:
        start, seed = time.monotonic(), material.request.config().seed
        train, valid = (
            self._examples(material, rows) for rows in (material.parts.train, material.valid)
        )
        kind, link = FLOORS[self.name], self.link
        if kind is Linear and not len(material.parts.valid):  # its own rows would choose no penalty
            zeros = np.zeros((train.inputs.shape[1] + 1, train.targets.shape[1]))
            learner = Linear(zeros, UNCHOSEN_PENALTY).refit(link, train)
        else:
            learner = kind.choose(link, train, valid, deadline, seed)
        end = time.monotonic()
        return Learnt(Member(self.name, self.view, learner), end - start, end > deadline)

    def refit(self, material: Material, before: Sequence[Learnt], show: Show) -> Member:
        """With the penalty or the number of trees of the first split."""
        member, examples = before[0].member, self._examples(material, material.parts.train)
        assert isinstance(member.learner, Linear | Trees)
        return replace(member, learner=member.learner.refit(self.link, examples))

    def _examples(self, material: Material, rows: np.ndarray) -> Examples:
        problem = material.problem
        if FLOORS[self.name] is Linear and len(rows) > MOST_FOR_LINEAR:
            rows = np.sort(np.random.default_rng(0).choice(rows, MOST_FOR_LINEAR, replace=False))
        targets, weights = problem.rows.targets[rows], None
        if problem.is_lopsided:  # halfway to balanced
            weights = targets @ targets.mean(0).clip(1e-9) ** -0.5
            weights = weights / weights.mean()
        return Examples(material.inputs.table(self.view, rows), targets, weights)


@dataclass(frozen=True)
class Network:
    name: str
    view: View
    config: Config
    competes: bool = True

    def least_seconds(self, material: Material) -> float:
        graph, is_cpu = material.problem.rows.data.graph, material.request.device.type == "cpu"
        incidences = graph.num_incidences if self.config.maps else 0
        epoch = _PER_NODE * graph.num_nodes + _PER_INCIDENCE * incidences
        return min(FEWEST_EPOCHS, self.config.epochs) * epoch if is_cpu else 0

    def learn(self, material: Material, deadline: float, show: Show) -> Learnt:
        start, request, data = time.monotonic(), material.request, material.dataset(self.view)
        catalog, device, task = request.catalog, request.device, material.problem.decoder.task
        config = self.config.model_copy(update={"known_labels": False})  # the inputs have them
        train_rows, valid_rows = map(torch.from_numpy, (material.parts.train, material.valid))
        split = Split(train_rows, valid_rows, valid_rows[:0])

        warm_up = 0.0

        def with_labels(data: Dataset) -> WithLabels:
            assert data.features is not None
            sample = next(Batches(data.graph, data.features, config, device).over(valid_rows))
            network = sheaf_model(config, catalog, data, task.outputs(data), sample)
            return WithLabels(network, material.inputs.label_columns, config.group_lasso)

        def is_late(epoch: Epoch) -> bool:
            nonlocal warm_up
            warm_up = warm_up or time.monotonic() - start
            show(epoch.epoch / config.epochs)
            return time.monotonic() - warm_up > deadline

        make = with_labels if self.view == "all" else None
        recipe = config.model_copy(update={"group_lasso": 0.0}) if make else config
        run = train(recipe, catalog, data, split, config.seed, device, is_late, request.debug, make)
        learner: Any = run.model.module if make else run.model
        learner.units = run.model.units
        member, end = Member(self.name, self.view, learner), time.monotonic()
        return Learnt(member, end - start, end - warm_up > deadline, run.best.epoch, warm_up)

    def refit(self, material: Material, before: Sequence[Learnt], show: Show) -> Member:
        """For as many epochs as validated best."""
        epochs = round(fmean(learnt.epochs for learnt in before))
        config = self.config.model_copy(update={"epochs": epochs, "patience": 0})
        return replace(self, config=config).learn(material, np.inf, show).member


Candidate = Floor | Network


def candidates_for(problem: Problem, request: Request) -> list[Candidate]:
    """The quickest come first.

    On a hypergraph in a file of its own, the named network takes no labels unless `known_labels`
    is set. It is then tied to no ids, and runs on any other hypergraph.
    """
    config = request.config(problem)
    name = config.model or request.experiment.name
    link, has_own = problem.link, bool(problem.columns.nodes.width)
    sees_labels = problem.columns.flat or config.known_labels
    richest: View = "all" if problem.rows.data.level == "node" else "plain"
    if config.known_labels and richest == "plain":
        raise ConfigError(f"fit cannot show known_labels to the task {problem.task}.")
    view = richest if sees_labels else "plain"
    named = Network(name, view, config)
    baseline = Network(BASELINE, "own", request.counterpart(BASELINE, config), request.is_search)
    if request.floor:
        if link is None:
            raise ConfigError(
                f"{request.floor} cannot learn the task {problem.task}. Choose a network, such as "
                f"{TWIN}, or leave out --model."
            )
        alone = [Floor(request.floor, "own", link, competes=False)] * has_own
        return [Floor(request.floor, richest, link), *alone]
    if not request.is_search:
        is_baseline = (config.model_settings().backbone.name, view) == (BASELINE, "plain")
        return [named] if is_baseline else [named, baseline]
    floors: list[Candidate] = []
    if link:
        kinds = problem.decoder.linear, "extra-trees", "boosted-trees"
        floors += [Floor(kind, richest, link) for kind in kinds]
        floors += [Floor("boosted-trees", "own", link)] * has_own
    twin = Network(TWIN, richest, request.counterpart(TWIN, config))
    if view == richest:
        return [*(floors or [baseline]), twin, named]
    return [*floors, baseline, named, twin]
