"""The learners that a fit can try, each on some of the inputs."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
from torch import Tensor

from sheafdgl.data.splits import Split
from sheafdgl.errors import ConfigError
from sheafdgl.model import SheafModel
from sheafdgl.registry.config import Config
from sheafdgl.tabular.features import Inputs, View
from sheafdgl.tabular.options import DEFAULTS, FLOORS
from sheafdgl.tabular.predictor import Member
from sheafdgl.tabular.problem import Problem
from sheafdgl.tabular.stars import MOST_PER_EPOCH, Stars
from sheafdgl.tasks.choosing import choose_task
from sheafdgl.training.floors import LINKS, Budget, Examples, Linear, Trees
from sheafdgl.training.loop import train
from sheafdgl.training.trained import Epoch

MOST_FOR_LINEAR = 200_000  # rows, past which it learns little more
UNCHOSEN_PENALTY = 0.1
KNOWN_HIDDEN = 64  # the width of the MLP through which labels bypass a network's layers
WIDE, WELL_FILLED = 200, 10  # columns, and non-zeros in a row
FEWEST_EPOCHS = 20, 5  # that the budget must allow: of the whole hypergraph, and of stars
_PER_STEP, _PER_NODE, _PER_INCIDENCE = 8e-3, 3e-6, 3e-7  # seconds on one CPU core

Show = Callable[[float], None]  # takes the fraction of the epochs that is done


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate, trained on one split."""

    member: Member
    budget: Budget
    epochs: int = 0


@dataclass(frozen=True)
class Floor:
    """A linear model or trees."""

    problem: Problem
    name: str
    view: View
    competes: bool = True  # or else it is only shown for comparison
    least_seconds = 0.0

    def fit(self, inputs: Inputs, split: Split, budget: Budget, show: Show) -> Trial:
        kind = FLOORS[self.name]
        link = LINKS[self.problem.decoder.target.objective]
        train = self._examples(inputs, split.train)
        if kind is Linear and not len(split.valid):  # its own rows would choose no penalty
            zeros = np.zeros((train.inputs.shape[1] + 1, train.targets.shape[1]))
            learner = Linear(zeros, UNCHOSEN_PENALTY).refit(link, train)
        else:
            valid = self._examples(inputs, split.valid) if len(split.valid) else train
            learner = kind.choose(link, train, valid, budget, self.problem.options.config().seed)
        return Trial(Member(self.name, self.view, learner), budget)

    def refit(self, inputs: Inputs, split: Split, trials: Sequence[Trial], show: Show) -> Member:
        """Fit again with the penalty or the number of trees of the first trial."""
        member, link = trials[0].member, LINKS[self.problem.decoder.target.objective]
        assert isinstance(member.learner, Linear | Trees)
        examples = self._examples(inputs, split.train)
        if isinstance(member.learner, Linear):
            budget = Budget(trials[0].budget.seconds)
            return replace(member, learner=member.learner.refit(link, examples, budget))
        learner = member.learner.refit(link, examples)
        return replace(member, learner=learner)

    def _examples(self, inputs: Inputs, part: Tensor) -> Examples:
        rows = part.numpy()
        if FLOORS[self.name] is Linear and len(rows) > MOST_FOR_LINEAR:
            rows = np.sort(np.random.default_rng(0).choice(rows, MOST_FOR_LINEAR, replace=False))
        targets, weights = self.problem.rows.targets[rows], None
        if self.problem.is_imbalanced:  # halfway to balanced
            weights = targets @ targets.mean(0).clip(1e-9) ** -0.5
            weights = weights / weights.mean()
        return Examples(inputs.table(self.view, rows), targets, weights)


@dataclass(frozen=True)
class Network:
    """A model of the registry, trained by the loop that `run` uses."""

    problem: Problem
    name: str
    view: View
    config: Config
    competes: bool = True

    @cached_property
    def epoch_seconds(self) -> float:
        """An estimate of the work in one epoch."""
        graph, sampling = self.problem.rows.graph, self.config.sampling
        nodes, incidences, steps = float(graph.num_nodes), float(graph.num_incidences), 1.0
        if self.problem.has_stars:
            fellows = (graph.hyperedge_size[graph.hyperedge] - 1).clamp(max=sampling.members)
            per_row = min(int(fellows.sum()) / nodes, sampling.members * sampling.hyperedges)
            rows = min(nodes, MOST_PER_EPOCH)
            nodes = incidences = rows * (1 if self.view == "own" else 1 + per_row)
            steps = rows / self.config.batch_size
        work = _PER_NODE * nodes + (_PER_INCIDENCE * incidences if self.config.maps else 0)
        return _PER_STEP * steps + work / (1 if self.problem.options.device.type == "cpu" else 20)

    @property
    def least_seconds(self) -> float:
        return min(FEWEST_EPOCHS[self.problem.has_stars], self.config.epochs) * self.epoch_seconds

    def fit(self, inputs: Inputs, split: Split, budget: Budget, show: Show) -> Trial:
        problem, options, task = self.problem, self.problem.options, copy(self.problem.decoder.task)
        labels = problem.labels.copy()
        is_hidden = ~np.isin(np.arange(len(labels)), np.append(split.train, split.valid))
        labels[is_hidden] = -1 if labels.dtype.kind == "i" else np.nan
        bypass = {"known_labels": False, "known_hidden": KNOWN_HIDDEN if self.view == "all" else 0}
        config = self.config.model_copy(update=bypass)
        split = Split(split.train, split.valid if len(split.valid) else split.train, split.test[:0])
        features, known = inputs.tensors("plain" if inputs.has_stars else self.view)
        data = problem.decoder.dataset(problem.rows.graph, features, labels)
        data.known = known
        if inputs.has_stars:
            stars = Stars(inputs, self.view, config, options.device, data.labels)
            task.batches = stars.loader(split)  # type: ignore[method-assign]

        def is_late(epoch: Epoch) -> bool:
            show(epoch.epoch / config.epochs)
            budget.spent += self.epoch_seconds
            return budget.is_spent

        choose_task(config, options.catalog, data)  # which warns of settings that have no effect
        device, debug = options.device, options.debug
        run = train(
            config, options.catalog, data, split, config.seed, device, is_late, debug, task=task
        )
        assert isinstance(run.model, SheafModel)
        return Trial(Member(self.name, self.view, run.model), budget, run.best.epoch)

    def refit(self, inputs: Inputs, split: Split, trials: Sequence[Trial], show: Show) -> Member:
        """Fit again for as many epochs as validated best."""
        epochs = round(fmean(trial.epochs for trial in trials))
        config = self.config.model_copy(update={"epochs": epochs, "patience": 0})
        return replace(self, config=config).fit(inputs, split, Budget(), show).member


Candidate = Floor | Network


def candidates_for(problem: Problem) -> list[Candidate]:
    """The candidates to try, the quickest first.

    On a hypergraph in a file of its own, the named network takes no labels unless `known_labels`
    is set. It is then tied to no ids, and runs on any other hypergraph.
    """
    options, decoder = problem.options, problem.decoder
    config = options.config(*_suited_defaults(problem), task=decoder.choice.model_dump())
    richest: View = "all" if problem.rows.level == "node" else "plain"
    if config.known_labels and richest == "plain":
        raise ConfigError(f"fit cannot show known_labels to the task {problem.task}.")
    view = richest if problem.schema.groups or config.known_labels else "plain"
    has_floors = decoder.objective and problem.rows.level in ("node", "hypergraph")
    linear = "linear" if decoder.objective == "regression" else "logistic"

    def counterpart(role: str, view: View, competes: bool = True) -> Network:
        name = DEFAULTS["networks"][role]
        return Network(problem, name, view, options.counterpart(name, config), competes)

    def on_own_columns(name: str, competes: bool) -> list[Candidate]:
        return [Floor(problem, name, "own", competes)] if problem.schema.nodes.width else []

    if options.model in FLOORS:
        if not has_floors:
            raise ConfigError(
                f"{options.model} cannot learn the task {problem.task}. Choose a network, such as "
                f"{DEFAULTS['networks']['twin']}, or leave out `model=`."
            )
        name = linear if FLOORS[options.model] is Linear else options.model
        return [Floor(problem, name, richest), *on_own_columns(name, competes=False)]
    named = Network(problem, config.model or options.experiment.name, view, config)
    baseline = counterpart("baseline", "own", competes=options.is_search)
    if not options.is_search:
        is_baseline = config.backbone == baseline.config.backbone and view == "plain"
        return [named] if is_baseline else [named, baseline]
    floors: list[Candidate] = []
    if has_floors:
        floors += [Floor(problem, k, richest) for k in (linear, "extra-trees", "boosted-trees")]
        floors += on_own_columns("boosted-trees", competes=True)
    if view == richest:
        return [*(floors or [baseline]), counterpart("twin", richest), named]
    return [*floors, baseline, named, counterpart("twin", richest)]


def _suited_defaults(problem: Problem) -> list[dict[str, Any]]:
    """The tables of `defaults.toml` that apply to the data, and what to choose an epoch by."""
    own, graph = problem.rows.own, problem.rows.graph
    filled = (own.values() if own.is_sparse else own).count_nonzero()
    traits = {
        "wide_features": own.shape[1] >= WIDE and filled >= WELL_FILLED * len(own),
        "hyperedge_features": graph.hyperedge_features is not None,
        "stars": problem.has_stars,
        "many_stars": problem.has_stars and graph.num_nodes > 2000,
        "rare_classes": problem.is_imbalanced and "class_weight" in problem.decoder.task.settings,
    }
    # The other metrics are too noisy or too slow to choose an epoch by.
    scoring = {"select_by": "accuracy" if problem.metric == "accuracy" else "loss"}
    of_objective = DEFAULTS["objectives"].get(problem.decoder.target.objective, {})
    return [scoring, of_objective, *(DEFAULTS[name] for name, holds in traits.items() if holds)]
