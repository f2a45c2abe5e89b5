"""The search: which trial comes next, and when to stop."""

import itertools
import math
import statistics
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState
from pydantic_core import to_jsonable_python

from sheafdgl.errors import SheafError
from sheafdgl.registry.experiment import Experiment
from sheafdgl.registry.resolve import resolve
from sheafdgl.runner import keys
from sheafdgl.runner.planning import portable
from sheafdgl.runner.preflight import Preflight
from sheafdgl.runner.provenance import environment, fingerprint
from sheafdgl.runner.records import file_name
from sheafdgl.runner.store import check_writable, try_lock
from sheafdgl.runner.wording import count
from sheafdgl.runner.workspace import Workspace
from sheafdgl.tuning.record import Trial, Tuning, registry_entry
from sheafdgl.tuning.space import SearchSpace
from sheafdgl.tuning.trials import attempt

SEED_OFFSET = 1000  # clear of the reported seeds, even if their number is raised later
UNPRUNED = 5  # the trials that must finish before any is pruned
HOPELESS = 10  # a study ends if this many trials fail before one finishes

_STATES = {"finished": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


@dataclass(frozen=True)
class Budget:
    """For the whole study, with what earlier commands have spent of it."""

    trials: float = math.inf
    seconds: float = math.inf

    def share_spent(self, tuning: Tuning) -> float:
        return max(len(tuning.trials) / self.trials, tuning.seconds / self.seconds)

    def allows_more(self, tuning: Tuning) -> bool:
        if tuning.best is None:  # there is nothing yet to show for the time
            return len(tuning.trials) < min(self.trials, HOPELESS)
        return self.share_spent(tuning) < 1


class Search:
    """A study of one experiment over one space, kept in a file whose name holds all it rests on."""

    def __init__(
        self, workspace: Workspace, experiment: Experiment, space: str, runs: int, seed: int | None
    ) -> None:
        code, self._workspace = workspace.code, workspace
        listed = resolve(experiment, code.catalog)
        first = listed.seed + max(SEED_OFFSET, listed.runs) if seed is None else seed
        self._seeds = {"seed": first, "runs": runs}
        self._space = SearchSpace(experiment, workspace.listed.space(space), code.catalog)
        configs, self._left_out = self._space.survey()
        config = listed.model_copy(update=self._seeds)
        plugins = {f"{p.kind} {p.name}": p for c in configs for p in code.plugins(c)}
        searched = [key for key in self._space.keys if key not in self._left_out]
        self.tuning = Tuning(
            name=experiment.name,
            config=config.to_json(),
            space={key: to_jsonable_python(self._space.space.dimensions[key]) for key in searched},
            metric="valid_macro_f1" if config.select_by == "macro-f1" else "valid_accuracy",
            code={"core": code.source()} | {name: code.source(p) for name, p in plugins.items()},
            environment=environment(),
        )
        facts = [Preflight(workspace.runner).facts(config, k) for k in range(runs)]

        def path(recipes: list[keys.Recipe | None]) -> Path:
            checksums = [found and found.checksums for found in facts]
            unique = None if all(recipes) else time.time_ns()  # then it cannot resume
            digest = fingerprint([self._seeds, self.tuning.space, recipes, checksums, unique])
            name = file_name(experiment.name, digest[:12])
            return Path(workspace.out or "", "tuning", f"{name}.json")

        recipes = [keys.recipe(tried, code) for tried in configs]
        self.path = path(recipes)
        self._released = path(
            [r and keys.as_released(r, c, code) for r, c in zip(recipes, configs, strict=True)]
        )

    def run(self, budget: Budget) -> Tuning:
        """Continue the study on disk, unless the workspace says to start again."""
        workspace, tuning = self._workspace, self.tuning
        check_writable(self.path.parent)
        self._workspace.prepare()
        if self._left_out:
            workspace.say(
                f"Left out, as they do not apply to this model: {', '.join(self._left_out)}."
            )
        with ExitStack() as held:
            if not try_lock(self.path.with_name(f".{self.path.stem}.lock"), held):
                raise SheafError(f"Another command is working on {self.path}. Wait for it to end.")
            if not self._workspace.force:
                self._resume()
            while budget.allows_more(tuning):
                workspace.show(budget.share_spent(tuning), tuning.name)
                began = time.monotonic()
                trial = self._next(budget.seconds - tuning.seconds if tuning.best else math.inf)
                tuning.seconds += time.monotonic() - began
                if trial:
                    tuning.trials.append(trial)
                    workspace.say(str(trial))
                tuning.write(self.path)
        workspace.say(f"{count(len(tuning.trials), 'trial')} in {self.path}")
        return tuning

    def entry(self, trial: Trial) -> str:
        """A registry entry with this trial's settings, and the experiment's own seeds.

        Its name is a new one, since TOML refuses a file that has a table twice.
        """
        experiment, tuned = self._space.experiment, {key.split(".")[0] for key in trial.settings}
        names = (f"{experiment.name}-tuned{f'-{n}' if n > 1 else ''}" for n in itertools.count(1))
        name = next(name for name in names if name not in self._workspace.listed.names)
        config = self._space.config(trial.settings)
        settings = portable(config, self._workspace.code, keep=trial.settings)
        return registry_entry(name, settings, experiment, tuned)

    def _resume(self) -> None:
        path = next(filter(Path.is_file, (self.path, self._released)), None)
        stored = Tuning.read(path) if path else None
        if stored and stored.best:  # if every trial failed, the cause may have been mended since
            self.tuning.trials, self.tuning.seconds = stored.trials, stored.seconds
            if path != self.path:
                self._workspace.say(f"Continuing {path}, from sheafdgl {keys.RELEASE}.")
                self.tuning.write(self.path)

    def _next(self, seconds: float) -> Trial | None:
        trial = Trial(number=len(self.tuning.trials), status="finished", settings={})
        try:
            config = self._space.draw(partial(self._suggest, self._ask()), trial.settings)
        except SheafError as error:  # settings that are right alone, and wrong together
            return trial.model_copy(update={"status": "failed", "error": str(error)})
        config = config.model_copy(update=self._seeds)
        return attempt(self._workspace.runner, config, trial, self._bars(), seconds)

    def _bars(self) -> dict[int, float]:
        """The median score of the finished trials at each checkpoint."""
        curves = [trial.curve for trial in self.tuning.trials if trial.status == "finished"]
        epochs = {epoch for curve in curves for epoch in curve if len(curves) >= UNPRUNED}
        return {e: statistics.median(curve[e] for curve in curves if e in curve) for e in epochs}

    def _ask(self) -> optuna.Trial:
        """From a study built anew, so that a resumed one chooses as an unbroken one does."""
        seed = (self._seeds["seed"] * 1_000_003 + len(self.tuning.trials)) % 2**32
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=seed)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.add_trials(
            optuna.trial.create_trial(
                state=_STATES[trial.status],
                value=trial.score,
                params={k: self._space.to_parameter(k, v) for k, v in trial.settings.items()},
                distributions={key: self._space.distribution(key) for key in trial.settings},
                intermediate_values=trial.curve,
            )
            for trial in self.tuning.trials
        )
        return study.ask()

    def _suggest(self, asked: optuna.Trial, key: str) -> Any:
        match self._space.distribution(key):
            case optuna.distributions.IntDistribution(low=low, high=high, step=step, log=log):
                parameter: Any = asked.suggest_int(key, low, high, step=step, log=log)
            case optuna.distributions.FloatDistribution(low=least, high=most) as real:
                parameter = asked.suggest_float(key, least, most, step=real.step, log=real.log)
            case optuna.distributions.CategoricalDistribution(choices=choices):
                parameter = asked.suggest_categorical(key, choices)
        return self._space.to_setting(key, parameter)
