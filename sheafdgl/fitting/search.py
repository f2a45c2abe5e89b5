"""Trying candidates within a budget, and refitting the chosen ones on every label."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from sheafdgl.errors import LimitError, TrainingError, warn
from sheafdgl.fitting.blending import choose_blend, shares_of
from sheafdgl.fitting.candidates import Candidate, Learnt, Material, Network
from sheafdgl.fitting.holdout import Parts
from sheafdgl.fitting.problem import Problem
from sheafdgl.fitting.settings import Request
from sheafdgl.saved.batching import Batching
from sheafdgl.saved.predictor import Blend, Member, Predictor
from sheafdgl.saved.summaries import Summaries, plain_inputs

FIRST_SPLIT = 0.65  # of the budget. The rest is for more splits and for refitting


@dataclass(frozen=True)
class Progress:
    """Where a fit says what it found, and how far it has come."""

    say: Callable[[str], None] = lambda message: None
    show: Callable[[float, str], None] = lambda share, label: None


@dataclass(frozen=True, eq=False)
class Round:
    """One split, and by their places the candidates that ran on it, and their outputs."""

    parts: Parts
    learnt: dict[int, Learnt]
    valid: dict[int, np.ndarray]
    test: dict[int, np.ndarray]


@dataclass(eq=False)
class Search:
    problem: Problem
    request: Request
    candidates: list[Candidate]
    progress: Progress
    rounds: list[Round] = field(default_factory=list)
    summaries: Summaries | None = None
    started: float = field(default_factory=time.monotonic)

    def run(self) -> Predictor:
        config, budget = self.request.config(), self.request.budget
        self._show("Summarising the groups", 0)
        for parts in self.problem.holdout.splits(config.split, config.seed):
            self.rounds.append(self._round(parts))
            spent = time.monotonic() - self.started
            was_cut = any(learnt.cut_short for learnt in self.rounds[-1].learnt.values())
            if math.isinf(budget) or was_cut or spent + 2 * spent / len(self.rounds) > budget:
                break  # one more round, and then the refit, would not fit
        plain = [k for k in self.rivals if self.candidates[k].view == "plain"]
        fallback = self.choose(plain, self.rounds, True) if plain and self.summaries else None
        return self._predictor(self._refitted(), fallback)

    @cached_property
    def rivals(self) -> list[int]:
        """The candidates that compete, and ran on every split."""
        ran = set.intersection(*({*round_.learnt} for round_ in self.rounds))
        return [k for k in sorted(ran) if self.candidates[k].competes]

    @cached_property
    def blend(self) -> Blend:
        """The saved one. It is never scored, so it also learns from the test rows that it may."""
        return self.choose(self.rivals, self.rounds, with_test=True)

    @cached_property
    def shares(self) -> dict[int, float]:
        return shares_of(self.blend, self.rounds[0].valid)

    @cached_property
    def batching(self) -> Batching:
        return Batching.of(self.request.config())

    def choose(self, among: list[int], rounds: list[Round], with_test: bool = False) -> Blend:
        """On the validation rows of all the `rounds`. With none, the named network is taken."""
        if not any(len(round_.parts.valid) for round_ in rounds):
            safest = min(among, key=lambda k: self.candidates[k].view != "plain")
            network = rounds[0].learnt[safest].member.network
            width = network.classes if network else len(self.problem.decoder.target.names)
            return Blend.of_one(safest, width)
        parts = [(round_.parts.valid, round_.valid) for round_ in rounds]
        parts += [(round_.parts.test, round_.test) for round_ in rounds] * with_test
        rows = np.concatenate([part for part, _ in parts])
        usable = self.problem.holdout.usable[rows]
        outputs = {k: np.vstack([each[k] for _, each in parts])[usable] for k in among}
        return choose_blend(self.problem, outputs, rows[usable])

    def _round(self, parts: Parts) -> Round:
        material = self._material(parts)
        if not self.rounds:  # or on a large table, making the inputs would leave no time to learn
            self.started = time.monotonic()
        allowed = self.request.budget * (1 if self.rounds else FIRST_SPLIT)
        waiting = list(self.rounds[0].learnt if self.rounds else range(len(self.candidates)))
        held, round_ = np.append(parts.valid, parts.test), Round(parts, {}, {}, {})
        for done, k in enumerate(waiting):
            rest = [self.candidates[j] for j in waiting[done:]]
            seconds = (self.started + allowed - time.monotonic()) * _part_of_time(rest, material)
            if learnt := self._try(self.candidates[k], material, seconds, is_first=not done):
                outputs = learnt.member.outputs(material.inputs, held, self.batching)
                round_.learnt[k], self.started = learnt, self.started + learnt.warm_up
                round_.valid[k], round_.test[k] = np.split(outputs, [len(parts.valid)])
        return round_

    def _try(
        self, candidate: Candidate, material: Material, seconds: float, is_first: bool
    ) -> Learnt | None:
        """A plain network always runs, since a hypergraph with no known labels will need it."""
        is_needed = is_first or (candidate.view == "plain" and bool(self.summaries))
        is_useful = candidate.competes or len(material.parts.test)
        if not is_needed and (seconds < candidate.least_seconds(material) or not is_useful):
            return None
        show = partial(self._show, candidate.name)
        show(0)
        try:
            return candidate.learn(material, time.monotonic() + seconds, show)
        except (LimitError, TrainingError) as error:
            if not self.request.is_search:
                raise
            warn(f"Left out {candidate.name}: {error}")
            return None

    def _material(self, parts: Parts) -> Material:
        rows, sights = self.problem.rows, self.problem.holdout.sights(parts)
        if all(candidate.view != "all" for candidate in self.candidates):
            inputs = plain_inputs(rows.data)
        elif self.summaries:
            inputs = self.summaries.inputs(rows, sights)
        else:
            prior = self.problem.decoder.target.prior(rows.targets[parts.train])
            unscaled = Summaries.learn(rows, parts.train, prior)
            inputs = unscaled.inputs(rows, sights)
            self.summaries = unscaled.standardising(inputs, parts.train)
        return Material(self.problem, self.request, inputs, parts)

    def _refitted(self) -> dict[int, Member]:
        first, usable = self.rounds[0], np.flatnonzero(self.problem.holdout.usable)
        members = {k: first.learnt[k].member for k in self.blend.weights}
        if len(usable) > len(first.parts.train):
            material = self._material(Parts(usable, usable[:0], usable[:0]))
            for k, candidate in ((k, self.candidates[k]) for k in members):
                show = partial(self._show, f"Refitting {candidate.name}")
                show(0)
                members[k] = candidate.refit(material, [r.learnt[k] for r in self.rounds], show)
        return members

    def _predictor(self, members: dict[int, Member], fallback: Blend | None) -> Predictor:
        problem, rows = self.problem, self.problem.rows
        for k in fallback.weights if fallback else ():
            members.setdefault(k, self.rounds[0].learnt[k].member)

        def renumbered(blend: Blend) -> Blend:
            weights = {list(members).index(k): weight for k, weight in blend.weights.items()}
            return blend.model_copy(update={"weights": weights})

        sees_labels = any(member.view == "all" for member in members.values())
        keeps_rows = self.summaries and (problem.columns.flat or sees_labels)
        usable = np.where(problem.holdout.usable[:, None], rows.targets, np.float32("nan"))
        return Predictor(
            columns=problem.columns,
            decoder=problem.decoder,
            metric=problem.metric,
            members=tuple(members.values()),
            blend=renumbered(self.blend),
            batching=self.batching,
            catalog=self.request.catalog,
            positions=rows.data.positions,
            summaries=self.summaries if keeps_rows else None,
            rows=replace(rows, targets=usable) if keeps_rows else None,
            fallback=fallback and renumbered(fallback),
        )

    def _show(self, label: str, of_epochs: float) -> None:
        """The share of the budget, if there is one."""
        of_budget = (time.monotonic() - self.started) / self.request.budget
        self.progress.show(min(of_budget, 1) or of_epochs, label)


def _part_of_time(waiting: list[Candidate], material: Material) -> float:
    """The first one's. Floors mostly finish early, and networks must leave time for each other."""
    if not isinstance(waiting[0], Network):
        return min(1, 2 / len(waiting))
    costs = [candidate.least_seconds(material) + 1e-9 for candidate in waiting]
    return costs[0] / sum(costs)
