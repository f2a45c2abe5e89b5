"""The search: which trial comes next, and when to stop."""

import bisect
import itertools
import math
import os
import random
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import optuna
from pydantic_core import to_jsonable_python

from sheafdgl.display.text import count
from sheafdgl.errors import ConfigError, DataError, PluginError, SheafError, check_known
from sheafdgl.registry.experiment import Experiment
from sheafdgl.registry.registry import bundled
from sheafdgl.registry.resolve import resolve
from sheafdgl.runner.executor import Executor, WorkerError
from sheafdgl.runner.provenance import environment, fingerprint
from sheafdgl.runner.records import file_name
from sheafdgl.runner.runner import explain
from sheafdgl.runner.store import try_lock
from sheafdgl.runner.workspace import Workspace
from sheafdgl.tuning.record import Trial, Tuning, registry_entry
from sheafdgl.tuning.space import SearchSpace
from sheafdgl.tuning.trials import run_trial

SEED_OFFSET = 1000  # clear of the reported seeds, even if their number is raised later
MAX_FAILURES = 10  # a study ends if this many trials fail before one finishes


@dataclass(frozen=True)
class Method:
    """How to search. The budget is for a whole study, with what earlier commands have spent."""

    space: str
    runs: int
    seed: int | None
    sampler: str
    pruning: bool
    trials: int | None
    minutes: float | None


class Search:
    """A study of one experiment over one space, kept in a file whose name holds all it rests on."""

    def __init__(self, workspace: Workspace, experiment: Experiment, method: Method) -> None:
        code, listed, self._workspace = workspace.code, workspace.listed, workspace
        own = resolve(experiment, code.catalog)
        past = own.seed + max(SEED_OFFSET, own.runs)
        self._seeds = {"seed": past if method.seed is None else method.seed, "runs": method.runs}
        config = own.model_copy(update=self._seeds)
        check_known(method.space, listed.spaces, f"In {listed.path}, the space")
        space = self._space = SearchSpace(experiment, listed.spaces[method.space], code.catalog)
        checksums = []
        try:
            for seed in config.seeds:
                checksums.append((problem := workspace.runner.problem(config, seed)).checksums)
        except Exception as error:  # it loads the data, and a dataset's plugin may crash
            if workspace.debug or isinstance(error, SheafError):
                raise
            raise PluginError(f"{experiment.name}: {explain(error)}") from None
        sources = {"core": code.sources(config)["core"]}
        for tried in space.configs:
            sources |= {f"{p.kind} {p.name}": code.source(p) for p in code.plugins(tried)}
        self.tuning = Tuning(
            name=experiment.name,
            config=config.to_json(),
            space=to_jsonable_python(space.axes),
            measure=problem.measure,
            sampler=method.sampler,
            pruning=method.pruning,
            code=sources,
            environment=environment(),
        )
        self._grid = space.grid() if method.sampler == "grid" else []
        random.Random(config.seed).shuffle(self._grid)  # so that the first few are a fair sample
        self._trials = min(method.trials or math.inf, len(self._grid) or math.inf)
        self._seconds = 60 * (method.minutes or math.inf)
        self._executor = Executor[Trial](workspace)
        recipes = [code.recipe(tried) or time.time_ns() for tried in space.configs]  # or it is new
        identity = self._seeds, self.tuning.space, method.sampler, method.pruning
        name = file_name(experiment.name, fingerprint([identity, recipes, checksums])[:12])
        self._path = Path(workspace.out or "", "tuning", f"{name}.json")

    def run(self) -> None:
        """Continue the study on disk, unless the workspace says to start again."""
        workspace, tuning, path = self._workspace, self.tuning, self._path
        if left_out := ", ".join(self._space.left_out):
            workspace.say(f"Left out, as they do not apply to {tuning.name}: {left_out}.")
        with ExitStack() as held:
            if not try_lock(path.with_name(f".{path.stem}.lock"), held):
                raise SheafError(f"Another command is working on {path}. Wait for it to end.")
            try:
                stored = Tuning.read(path) if path.is_file() and not workspace.force else None
            except DataError as error:
                raise DataError(f"{error} Start the study again with `force=True`.") from None
            if stored and stored.best:  # if every trial failed, the cause may have been mended
                tuning.trials, tuning.seconds = stored.trials, stored.seconds
            began = time.monotonic() - tuning.seconds
            while self._executor.running or self._may_start():
                spent = max(len(tuning.trials) / self._trials, tuning.seconds / self._seconds)
                workspace.show(spent, tuning.name)
                ended, tuning.seconds = self._step(), time.monotonic() - began
                if ended:
                    bisect.insort(tuning.trials, ended, key=lambda trial: trial.number)
                    workspace.say(ended.describe(tuning.measure))
                if ended or not self._executor.running:
                    tuning.write(path)
        workspace.say(f"{count(len(tuning.trials), 'trial')} in {path}")

    def entry(self, trial: Trial) -> str:
        """Return a registry entry under a new name, with a trial's settings but not its seeds."""
        names = (f"{self.tuning.name}-tuned{f'-{n}' if n > 1 else ''}" for n in itertools.count(1))
        name = next(name for name in names if name not in self._workspace.listed.entries)
        config, listed = self._space.config(trial.settings), self._workspace.listed
        settings = self._workspace.code.portable(config, trial.settings)
        folder = Path.cwd() if listed is bundled() else listed.path.resolve().parent
        for plugin in self._workspace.code.plugins(config):
            for key, value in getattr(config, plugin.kind).options.items():
                if isinstance(value, Path) and key in settings[plugin.kind]:
                    with suppress(ValueError):  # on Windows it may be on another drive
                        settings[plugin.kind][key] = Path(os.path.relpath(value, folder)).as_posix()
        return registry_entry(name, settings, self._space.experiment, trial)

    def _may_start(self) -> bool:
        begun = len(self.tuning.trials) + len(self._executor.running)
        if self.tuning.best is None:  # there is nothing yet to show for the time
            return begun < self._trials and len(self.tuning.trials) < MAX_FAILURES
        return begun < self._trials and self.tuning.seconds < self._seconds

    def _step(self) -> Trial | None:
        """Start a trial, or else wait for one. Return the one that has ended in time, if any."""
        try:
            if self._executor.has_room and self._may_start():
                trial, study = self._next_trial()
                self._submit(trial, study)
                return None
            trial, results = self._executor.wait()
            return next(results, None)
        except (ConfigError, WorkerError) as error:  # settings may be wrong only together
            if self._workspace.debug:
                raise
            return trial.model_copy(update={"status": "failed", "error": str(error)})

    def _next_trial(self) -> tuple[Trial, optuna.Study]:
        others = [*self.tuning.trials, *self._executor.running.values()]
        number = min(set(range(len(others) + 1)) - {other.number for other in others})
        seed = (self._seeds["seed"] * 1_000_003 + number) % 2**32
        study = self._space.study(others, seed, self.tuning.measure, self.tuning.pruning)
        drawn = self._grid[number] if self._grid else self._space.sample(study)
        return Trial(number=number, status="running", settings=drawn), study

    def _submit(self, trial: Trial, study: optuna.Study) -> None:
        left = self._seconds - self.tuning.seconds if self.tuning.best else math.inf
        work = partial(run_trial, trial=trial, study=study, seconds=left)
        config = self._space.config(trial.settings).model_copy(update=self._seeds)
        self._executor.submit(trial, config, work)
