"""Trying candidates within a budget, and refitting the chosen ones on every label."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from sheafdgl.data.splits import Split
from sheafdgl.errors import LimitError, TrainingError, warn
from sheafdgl.recipe import BatchSettings
from sheafdgl.tabular.blending import Blend, choose_blend
from sheafdgl.tabular.candidates import Candidate, Network, Trial, candidates_for
from sheafdgl.tabular.evaluation import MANY_CLASSES
from sheafdgl.tabular.features import Inputs, Summaries
from sheafdgl.tabular.holdout import as_split
from sheafdgl.tabular.intervals import sample_errors
from sheafdgl.tabular.predictor import Member, Predictor
from sheafdgl.tabular.problem import Problem
from sheafdgl.tabular.rows import Rows
from sheafdgl.training.floors import Budget

FIRST_SPLIT = 0.65  # of the budget. The rest is for more splits and for refitting
PER_OUTPUT = 2e-6  # seconds of blending and scoring, which count where the classes are many

Progress = Callable[[float, str], None]  # takes the fraction that is done, and what is going on


@dataclass(frozen=True, eq=False)
class Round:
    """One split, and by their numbers the candidates that ran on it, and their outputs."""

    split: Split
    trials: dict[int, Trial] = field(default_factory=dict)
    valid: dict[int, np.ndarray] = field(default_factory=dict)
    test: dict[int, np.ndarray] = field(default_factory=dict)


class Search:
    """One search for the best model of a problem."""

    def __init__(self, problem: Problem, progress: Progress) -> None:
        self.problem, self.progress = problem, progress
        self.config, self.budget = problem.options.config(), problem.options.seconds
        self.candidates = candidates_for(problem)
        config = next((c.config for c in self.candidates if isinstance(c, Network)), self.config)
        self.batching = BatchSettings(**{k: getattr(config, k) for k in BatchSettings.model_fields})
        self.rounds: list[Round] = []
        self.summaries: Summaries | None = None
        rows, classes = problem.rows.targets.shape
        self.spent = PER_OUTPUT * rows * classes if classes > MANY_CLASSES else 0.0
        if self.spent > FIRST_SPLIT * self.budget:
            raise LimitError(
                f"Blending and scoring {classes:,} classes on {rows:,} rows would use up the "
                f"budget. Give `budget={math.ceil(3 * self.spent)}` or more, or merge the rarer "
                "classes."
            )

    def run(self) -> Predictor:
        self._show("Summarising the groups", 0)
        for split in self.problem.holdout.splits(self.config.split, self.config.seed):
            self.rounds.append(self._round(split))
            was_cut = any(trial.budget.is_spent for trial in self.rounds[-1].trials.values())
            has_time = self.spent * (1 + 2 / len(self.rounds)) <= self.budget  # and for the refit
            if math.isinf(self.budget) or was_cut or not has_time:
                break
        plain = [k for k in self.rivals if self.candidates[k].view == "plain"]
        fallback = self.choose(plain, self.rounds, True) if plain and self.summaries else None
        return self._predictor(self._refit(), fallback)

    @cached_property
    def rivals(self) -> list[int]:
        """The candidates that compete, and ran on every split."""
        ran = set.intersection(*({*one.trials} for one in self.rounds))
        return [k for k in sorted(ran) if self.candidates[k].competes]

    @cached_property
    def blend(self) -> Blend:
        """The blend to save. It is never scored, so it may learn from the test rows too."""
        return self.choose(self.rivals, self.rounds, with_test=True)

    def choose(self, among: list[int], rounds: list[Round], with_test: bool = False) -> Blend:
        """Blend some candidates on the rounds' validation rows. With none, take the safest one."""
        if not any(len(one.split.valid) for one in rounds):
            safest = min(among, key=lambda k: self.candidates[k].view != "plain")
            network = rounds[0].trials[safest].member.network
            width = network.classes if network else len(self.problem.decoder.target.names)
            return Blend.of_one(safest, width)
        parts = [(one.split.valid, one.valid) for one in rounds]
        if with_test:
            parts += [(one.split.test, one.test) for one in rounds]
        rows = np.concatenate([part for part, _ in parts])
        usable = self.problem.holdout.usable[rows]
        outputs = {k: np.vstack([each[k] for _, each in parts])[usable] for k in among}
        return choose_blend(self.problem, outputs, rows[usable])

    def _round(self, split: Split) -> Round:
        inputs, result = self.inputs(self.problem.rows, split), Round(split)
        allowed = self.budget if self.rounds else FIRST_SPLIT * self.budget
        waiting = list(self.rounds[0].trials if self.rounds else range(len(self.candidates)))
        for done, k in enumerate(waiting):
            fraction = _next_fraction([self.candidates[j] for j in waiting[done:]])
            seconds = (allowed - self.spent) * fraction
            if trial := self._try(self.candidates[k], inputs, split, seconds, is_first=not done):
                held = np.append(split.valid, split.test)
                outputs = trial.member.outputs(inputs, held, self.batching)
                result.trials[k] = trial
                result.valid[k], result.test[k] = np.split(outputs, [len(split.valid)])
                self.spent += trial.budget.spent
        return result

    def _try(
        self, candidate: Candidate, inputs: Inputs, split: Split, seconds: float, is_first: bool
    ) -> Trial | None:
        # A plain network always runs, since a hypergraph with no known labels will need it.
        is_needed = is_first or (candidate.view == "plain" and bool(self.summaries))
        is_useful = candidate.competes or len(split.test)
        if not is_needed and (seconds < candidate.least_seconds or not is_useful):
            return None
        show = partial(self._show, candidate.name)
        show(0)
        try:
            return candidate.fit(inputs, split, Budget(seconds), show)
        except (LimitError, TrainingError) as error:
            if not self.problem.options.is_search:
                raise
            warn(f"Left out {candidate.name}: {error}")
            return None

    def inputs(self, rows: Rows, split: Split) -> Inputs:
        """Make the inputs of one split. The first split chooses the summaries."""
        problem, train = self.problem, split.train.numpy()
        if not problem.has_stars and all(candidate.view != "all" for candidate in self.candidates):
            return Inputs.plain(rows)
        rows, folds = problem.holdout.view(rows, split, bool(problem.schema.groups))
        if self.summaries:
            return self.summaries.inputs(rows, folds)
        prior = problem.decoder.target.prior(rows.targets[train])
        clock = problem.schema.nodes.place_of(problem.schema.time)
        inputs = Summaries.learn(rows, folds, train, prior, problem.has_stars, clock)
        self.summaries = inputs.summaries
        return inputs

    def _refit(self) -> dict[int, Member]:
        first, usable = self.rounds[0], np.flatnonzero(self.problem.holdout.usable)
        members = {k: first.trials[k].member for k in self.blend.weights}
        if len(usable) > len(first.split.train):
            split = as_split(usable, usable[:0], usable[:0])
            inputs = self.inputs(self.problem.rows, split)
            for k in members:
                show = partial(self._show, f"Refitting {self.candidates[k].name}")
                show(0)
                trials = [one.trials[k] for one in self.rounds]
                members[k] = self.candidates[k].refit(inputs, split, trials, show)
        return members

    def _predictor(self, members: dict[int, Member], fallback: Blend | None) -> Predictor:
        problem, rows = self.problem, self.problem.rows
        if fallback:
            for k in fallback.weights:
                members.setdefault(k, self.rounds[0].trials[k].member)

        def renumbered(blend: Blend) -> Blend:
            weights = {list(members).index(k): weight for k, weight in blend.weights.items()}
            return blend.model_copy(update={"weights": weights})

        sees_labels = any(member.view == "all" for member in members.values())
        keeps_rows = self.summaries and (problem.schema.groups or sees_labels)
        usable = np.where(problem.holdout.usable[:, None], rows.targets, np.float32("nan"))
        return Predictor(
            schema=problem.schema,
            catalog=problem.options.catalog,
            decoder=problem.decoder,
            metric=problem.metric,
            members=tuple(members.values()),
            blend=renumbered(self.blend),
            batching=self.batching,
            positions=rows.positions,
            summaries=self.summaries if keeps_rows or problem.has_stars else None,
            rows=replace(rows, targets=usable) if keeps_rows else None,
            fallback=fallback and renumbered(fallback),
            errors=self._errors() if problem.decoder.objective == "regression" else (),
        )

    def _errors(self) -> tuple[float, ...]:
        """The errors on the first split's test rows, or if those must stay out, on validation."""
        one, problem = self.rounds[0], self.problem
        part = "test" if problem.holdout.usable[one.split.test.numpy()].all() else "valid"
        if not len(rows := getattr(one.split, part).numpy()):
            return ()
        outputs = self.choose(self.rivals, [one]).combine(getattr(one, part))
        return sample_errors(problem.labels[rows], problem.decoder.predict(outputs))

    def _show(self, label: str, of_epochs: float) -> None:
        """Show the fraction of the budget that is spent, or with no budget that of the epochs."""
        self.progress(min(self.spent / self.budget, 1) or of_epochs, label)


def _next_fraction(waiting: list[Candidate]) -> float:
    """The fraction of the remaining budget for the next candidate.

    Floors mostly finish early, and networks must leave time for each other.
    """
    if not isinstance(waiting[0], Network):
        return min(1, 2 / len(waiting))
    costs = [candidate.least_seconds + 1e-9 for candidate in waiting]
    return costs[0] / sum(costs)
