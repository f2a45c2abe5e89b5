"""Trying candidates within a budget, scoring them honestly, and refitting the chosen ones."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from sheafdgl.errors import LimitError, TrainingError, warn
from sheafdgl.fitting.blending import choose_blend
from sheafdgl.fitting.candidates import Candidate, Learnt, Material
from sheafdgl.fitting.holdout import Parts
from sheafdgl.fitting.problem import Problem
from sheafdgl.fitting.settings import Request
from sheafdgl.saved.batching import Batching
from sheafdgl.saved.predictor import Blend, Predictor
from sheafdgl.saved.summaries import Summaries, plain_inputs

FIRST_SPLIT = 0.5  # of the budget. The rest is for more splits and for refitting


@dataclass(frozen=True)
class Progress:
    """Where a fit says what it found, and how far it has come."""

    say: Callable[[str], None] = lambda message: None
    show: Callable[[float, str], None] = lambda share, label: None


@dataclass(frozen=True, eq=False)
class Round:
    """The candidates on one split. The dicts are by a candidate's place, of those that ran."""

    parts: Parts
    learnt: dict[int, Learnt]
    valid: dict[int, np.ndarray]  # outputs
    test: dict[int, np.ndarray]
    blend: Blend
    without: dict[str, np.ndarray]  # the blend's test outputs, by the group column that was emptied


@dataclass(eq=False)
class Search:
    problem: Problem
    request: Request
    candidates: list[Candidate]
    progress: Progress
    rounds: list[Round] = field(default_factory=list)
    summaries: Summaries | None = None
    blend: Blend = field(init=False)
    started: float = field(default_factory=time.monotonic)

    def run(self) -> Predictor:
        config, budget = self.request.config(), self.request.budget
        self.progress.show(0, "Summarising the groups")
        for parts in self.problem.holdout.splits(config.split, config.seed):
            self.rounds.append(self._round(parts))
            each = self._spent / len(self.rounds)
            was_cut = any(learnt.cut_short for learnt in self.rounds[-1].learnt.values())
            if math.isinf(budget) or was_cut or self._spent + 2 * each > budget:
                break  # one more round, and then the refit, would not fit
        ran = [k for k in self.rounds[0].learnt if all(k in r.learnt for r in self.rounds)]
        self.blend = self.choose(ran, self.rounds)
        plain = [
            k for k in ran if self.candidates[k].view == "plain" and self.candidates[k].competes
        ]
        fallback = self.choose(plain, self.rounds) if plain and self.summaries else None
        return self._refitted(self.blend, fallback)

    def choose(self, among: list[int], rounds: list[Round]) -> Blend:
        """On the validation rows of all the `rounds`."""
        outputs = {k: np.vstack([r.valid[k] for r in rounds]) for k in among}
        return self._blend(outputs, np.concatenate([r.parts.valid for r in rounds]))

    def _blend(self, outputs: dict[int, np.ndarray], valid: np.ndarray) -> Blend:
        outputs = {
            k: x for k, x in outputs.items() if self.candidates[k].competes or len(outputs) == 1
        }
        if len(valid):
            return choose_blend(self.problem, outputs, self.problem.rows.targets[valid])
        safest = min(outputs, key=lambda k: self.candidates[k].view != "plain")
        return Blend.of_one(safest, len(self.problem.target.names))

    def _round(self, parts: Parts) -> Round:
        material = self._material(parts)
        deadline = self.started + self.request.budget * (1 if self.rounds else FIRST_SPLIT)
        waiting = list(self.rounds[0].learnt) if self.rounds else list(range(len(self.candidates)))
        learnt: dict[int, Learnt] = {}
        for done, k in enumerate(waiting):
            candidate, left = self.candidates[k], deadline - time.monotonic()
            allowed = left * min(1, 2 / (len(waiting) - done))
            is_needed = not learnt or (candidate.view == "plain" and candidate.competes)
            if not is_needed and (
                allowed < candidate.least_seconds(material)
                or not len(parts.test) + candidate.competes
            ):
                continue
            try:
                learnt[k] = candidate.learn(
                    material,
                    time.monotonic() + allowed,
                    self._shower(k, done / len(waiting), 1 / len(waiting)),
                )
            except (LimitError, TrainingError) as error:
                if not self.request.is_search:
                    raise
                warn(f"Left out {candidate.name}: {error}")
        graph, inputs, batching = self.problem.rows.data.graph, material.inputs, self._batching
        held, empty = (
            np.append(parts.valid, parts.test),
            np.zeros((0, len(self.problem.target.names)), "f"),
        )
        outputs = {
            k: x.member.outputs(graph, inputs, held, batching) if len(held) else empty
            for k, x in learnt.items()
        }
        valid = {k: x[: len(parts.valid)] for k, x in outputs.items()}
        test = {k: x[len(parts.valid) :] for k, x in outputs.items()}
        blend = self._blend(valid, parts.valid)
        return Round(parts, learnt, valid, test, blend, self._without_each(parts, learnt, blend))

    def _material(self, parts: Parts) -> Material:
        rows, everyone = self.problem.rows, np.arange(len(self.problem.rows.targets))
        if all(candidate.view != "all" for candidate in self.candidates):
            inputs = plain_inputs(rows, everyone)
        elif self.summaries:
            inputs = self.summaries.inputs(rows, self.problem.holdout.sights(parts))
        else:
            raw = Summaries.learn(
                rows, parts.train, self.problem.target.prior(rows.targets[parts.train])
            )
            inputs = raw.inputs(rows, self.problem.holdout.sights(parts))
            self.summaries = raw.standardising(inputs, parts.train)
        return Material(self.problem, self.request, inputs, parts)

    def _without_each(
        self, parts: Parts, learnt: dict[int, Learnt], blend: Blend
    ) -> dict[str, np.ndarray]:
        rows, graph = self.problem.rows, self.problem.rows.data.graph
        if not self.problem.columns.flat or not len(parts.test):
            return {}
        members, outputs = [learnt[k].member for k in blend.weights], {}
        sights = [
            s for s in self.problem.holdout.sights(parts) if np.isin(s.rows[:1], parts.test).any()
        ]
        if any(member.network for member in members):
            sights.append(
                sights[-1]._replace(rows=np.setdiff1d(np.arange(graph.num_nodes), parts.test))
            )
        assert self.summaries is not None
        for code, name in enumerate(graph.type_names or ()):
            less = graph.with_incidences(graph.spread(graph.hyperedge_type != code))
            inputs = self.summaries.inputs(rows.with_graph(less), sights)
            outputs[name] = blend.combine(
                m.outputs(less, inputs, parts.test, self._batching) for m in members
            )
        return outputs

    def _refitted(self, blend: Blend, fallback: Blend | None) -> Predictor:
        """The blend's members learn again from every label. A fallback alone stays as it is."""
        problem, learnt = self.problem, self.rounds[0].learnt
        usable = np.flatnonzero(problem.holdout.usable)
        members = {
            k: learnt[k].member for k in (*blend.weights, *(fallback.weights if fallback else ()))
        }
        if len(usable) > len(self.rounds[0].parts.train):
            material = self._material(Parts(usable, usable[:0], usable[:0]))
            for done, k in enumerate(blend.weights):
                self.progress.show(
                    self._share(1 - 0.2 * (1 - done / len(blend.weights))),
                    f"Refitting {members[k].name}",
                )
                members[k] = self.candidates[k].refit(material, [r.learnt[k] for r in self.rounds])

        def renumbered(blend: Blend) -> Blend:
            weights = {list(members).index(k): weight for k, weight in blend.weights.items()}
            return blend.model_copy(update={"weights": weights})

        keeps_rows = problem.columns.flat or any(m.view == "all" for m in members.values())
        known = np.where(problem.holdout.usable[:, None], problem.rows.targets, np.float32("nan"))
        return Predictor(
            problem.columns,
            problem.target,
            tuple(members.values()),
            renumbered(blend),
            self._batching,
            self.request.catalog,
            problem.rows.data.positions,
            self.summaries if keeps_rows else None,
            replace(problem.rows, targets=known) if keeps_rows else None,
            fallback and renumbered(fallback),
        )

    @property
    def _batching(self) -> Batching:
        return Batching.of(self.request.config())

    @property
    def _spent(self) -> float:
        return time.monotonic() - self.started

    def _shower(self, k: int, start: float, span: float) -> Callable[[float], None]:
        name = self.candidates[k].name
        self.progress.show(self._share(0.8 * start), name)
        return lambda done: self.progress.show(self._share(0.8 * (start + done * span)), name)

    def _share(self, of_work: float) -> float:
        """For the progress bar: of the budget if there is one, and otherwise of the work."""
        return (
            of_work
            if math.isinf(self.request.budget)
            else min(self._spent / self.request.budget, 1)
        )
