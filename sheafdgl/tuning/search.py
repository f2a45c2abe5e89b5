"""The search: which trial comes next, and when to stop."""

import bisect
import itertools
import math
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from sheafdgl.errors import ConfigError, DataError, PluginError, SheafError
from sheafdgl.formats import NewerFormatError
from sheafdgl.registry.experiment import Experiment
from sheafdgl.registry.resolve import resolve
from sheafdgl.runner import keys
from sheafdgl.runner.dispatch import Dispatcher
from sheafdgl.runner.planning import portable
from sheafdgl.runner.preflight import Preflight
from sheafdgl.runner.provenance import environment, fingerprint
from sheafdgl.runner.records import file_name
from sheafdgl.runner.remote import Lost
from sheafdgl.runner.runner import explain
from sheafdgl.runner.store import check_writable, try_lock
from sheafdgl.runner.wording import count
from sheafdgl.runner.workspace import Workspace
from sheafdgl.tuning.record import Trial, Tuning, registry_entry
from sheafdgl.tuning.sampling import SAMPLERS
from sheafdgl.tuning.space import SearchSpace
from sheafdgl.tuning.trials import attempt

SEED_OFFSET = 1000  # clear of the reported seeds, even if their number is raised later
UNPRUNED = 5  # the trials that must finish before any is pruned
HOPELESS = 10  # a study ends if this many trials fail before one finishes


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


def tune(workspace: Workspace, experiments: Sequence[Experiment], method: Method) -> list["Search"]:
    """Check a study of each experiment, then do them in turn."""
    searches = [Search(workspace, experiment, method) for experiment in experiments]
    check_writable(searches[0].path.parent)
    workspace.prepare()
    for search in searches:
        search.run()
    return searches


class Search:
    """A study of one experiment over one space, kept in a file whose name holds all it rests on."""

    def __init__(self, workspace: Workspace, experiment: Experiment, method: Method) -> None:
        code, self._workspace = workspace.code, workspace
        listed = resolve(experiment, code.catalog)
        past = listed.seed + max(SEED_OFFSET, listed.runs)
        self._seeds = {"seed": past if method.seed is None else method.seed, "runs": method.runs}
        self._space = SearchSpace(experiment, workspace.listed.space(method.space), code.catalog)
        configs, self._left_out = self._space.survey()
        config = listed.model_copy(update=self._seeds)
        plugins = {f"{p.kind} {p.name}": p for c in configs for p in code.plugins(c)}
        searched = [key for key in self._space.keys if key not in self._left_out]
        try:
            measure = workspace.runner.measure(config)
        except Exception as error:  # it loads the data, and a dataset's plugin may crash
            if workspace.debug or isinstance(error, SheafError):
                raise
            raise PluginError(f"{experiment.name}: {explain(error)}") from None
        self.tuning = Tuning(
            name=experiment.name,
            config=config.to_json(),
            space={key: to_jsonable_python(self._space.space.dimensions[key]) for key in searched},
            measure=measure,
            sampler=method.sampler,
            pruning=method.pruning,
            code={"core": code.source()} | {name: code.source(p) for name, p in plugins.items()},
            environment=environment(),
        )
        self._sampler = SAMPLERS[method.sampler](self._space, config.seed, measure.lower_is_better)
        self._trials = min(method.trials or math.inf, self._sampler.size)
        self._seconds = 60 * (method.minutes or math.inf)
        self._work = Dispatcher[Trial, Trial | None](workspace, configs)
        facts = [Preflight(workspace.runner).facts(config, k) for k in range(config.runs)]
        unusual = (
            [] if method.sampler == "tpe" and method.pruning else [method.sampler, method.pruning]
        )

        def path(recipes: list[keys.Ingredients | None]) -> Path:
            checksums = [found and found.checksums for found in facts]
            unique = None if all(recipes) else time.time_ns()  # then it cannot resume
            identity = [self._seeds, self.tuning.space, recipes, checksums, unique, *unusual]
            name = file_name(experiment.name, fingerprint(identity)[:12])
            return Path(workspace.out or "", "tuning", f"{name}.json")

        recipes = [keys.recipe(tried, code) for tried in configs]
        self.path = path(recipes)
        self._released = path(
            [r and keys.as_released(r, c, code) for r, c in zip(recipes, configs, strict=True)]
        )

    def run(self) -> None:
        """Continue the study on disk, unless the workspace says to start again."""
        say, tuning = self._workspace.say, self.tuning
        if self._left_out:
            say(f"Left out, as they do not apply to {tuning.name}: {', '.join(self._left_out)}.")
        with ExitStack() as held:
            if not try_lock(self.path.with_name(f".{self.path.stem}.lock"), held):
                raise SheafError(f"Another command is working on {self.path}. Wait for it to end.")
            if not self._workspace.force:
                self._resume()
            began = time.monotonic() - tuning.seconds
            for trial in self._try():
                tuning.seconds = time.monotonic() - began
                if trial:
                    bisect.insort(tuning.trials, trial, key=lambda trial: trial.number)
                    say(trial.describe(tuning.measure))
                tuning.write(self.path)
        say(f"{count(len(tuning.trials), 'trial')} in {self.path}")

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
        try:
            stored = Tuning.read(path) if path else None
        except NewerFormatError:
            raise
        except DataError as error:
            raise DataError(f"{error} Start the study again with --force.") from None
        if stored and stored.best:  # if every trial failed, the cause may have been mended since
            self.tuning.trials, self.tuning.seconds = stored.trials, stored.seconds
            if path != self.path:
                self._workspace.say(f"Continuing {path}, from sheafdgl {keys.RELEASE}.")
                self.tuning.write(self.path)

    def _try(self) -> Iterator[Trial | None]:
        """Yield each trial as it ends, or None for one that ran out of time."""
        tuning, work = self.tuning, self._work
        while work.under_way or self._may_start():
            spent = max(len(tuning.trials) / self._trials, tuning.seconds / self._seconds)
            self._workspace.show(spent, tuning.name)
            if not (work.has_room and self._may_start()):
                trial, answer = work.wait()
                yield _failed(trial, answer.reason) if isinstance(answer, Lost) else answer
                continue
            others = [*tuning.trials, *work.under_way.values()]
            number = min(set(range(len(others) + 1)) - {other.number for other in others})
            trial = Trial(number=number, status="running", settings={})
            try:
                self._sampler.fill(trial, others)
                config = self._space.config(trial.settings).model_copy(update=self._seeds)
            except ConfigError as error:  # settings that are right alone, and wrong together
                yield _failed(trial, str(error))
            else:
                left = self._seconds - tuning.seconds if tuning.best else math.inf
                limits: dict[str, Any] = {
                    "sign": tuning.measure.sign,
                    "bars": self._bars(),
                    "seconds": left,
                }
                work.start(trial, config, partial(attempt, trial=trial, **limits))

    def _may_start(self) -> bool:
        begun = len(self.tuning.trials) + len(self._work.under_way)
        if self.tuning.best is None:  # there is nothing yet to show for the time
            return begun < self._trials and len(self.tuning.trials) < HOPELESS
        return begun < self._trials and self.tuning.seconds < self._seconds

    def _bars(self) -> dict[int, float]:
        """The median score of the finished trials at each checkpoint."""
        curves = [trial.curve for trial in self.tuning.finished if self.tuning.pruning]
        epochs = {epoch for curve in curves for epoch in curve if len(curves) >= UNPRUNED}
        return {e: statistics.median(curve[e] for curve in curves if e in curve) for e in epochs}


def _failed(trial: Trial, error: str) -> Trial:
    return trial.model_copy(update={"status": "failed", "error": error})
