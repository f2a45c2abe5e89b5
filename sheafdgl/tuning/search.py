"""The search itself. It trains and validates, and never looks at a test node."""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState
from pydantic_core import to_jsonable_python

from sheafdgl.errors import SheafError
from sheafdgl.registry.config import Config
from sheafdgl.registry.experiment import Experiment
from sheafdgl.registry.resolve import resolve
from sheafdgl.registry.spaces import Space
from sheafdgl.runner.planning import portable, recipe
from sheafdgl.runner.preflight import Preflight
from sheafdgl.runner.provenance import Code, environment, fingerprint
from sheafdgl.runner.results import file_name, read_record, write_record
from sheafdgl.runner.runner import Runner, explain
from sheafdgl.runner.store import try_lock
from sheafdgl.training.loop import Epoch
from sheafdgl.tuning.drawing import Drawer
from sheafdgl.tuning.record import Trial, Tuning, registry_entry

SEED_OFFSET = 1000  # clear of the reported seeds, even if their number is raised later
CHECKPOINTS = (0.25, 0.5, 0.75, 1.0)  # shares of the epochs, at which a trial may be pruned
HOPELESS = 10  # a study ends if this many trials fail before one finishes

_STATES = {"finished": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


class _OutOfTimeError(Exception):
    pass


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
        self,
        experiment: Experiment,
        space: Space,
        code: Code,
        runner: Runner,
        out: Path,
        runs: int,
        seed: int | None = None,
    ) -> None:
        listed = resolve(experiment, code.catalog)
        first = listed.seed + max(SEED_OFFSET, listed.runs) if seed is None else seed
        self._seeds, self._code, self._runner = {"seed": first, "runs": runs}, code, runner
        self._drawer = Drawer(experiment, space, code.catalog)
        configs, self.left_out = self._drawer.survey()
        config = listed.model_copy(update=self._seeds)
        plugins = {f"{p.kind} {p.name}": p for c in configs for p in code.plugins(c)}
        self.tuning = Tuning(
            name=experiment.name,
            config=config.to_json(),
            space={
                key: to_jsonable_python(space.dimensions[key])
                for key in self._drawer.keys
                if key not in self.left_out
            },
            metric="valid_macro_f1" if config.select_by == "macro-f1" else "valid_accuracy",
            code={"core": code.source()} | {name: code.source(p) for name, p in plugins.items()},
            environment=environment(),
        )
        facts = [Preflight(runner).facts(config, k) for k in range(runs)]
        recipes = [recipe(tried, code) for tried in configs]
        identity = [
            self._seeds,
            self.tuning.space,
            recipes,
            [found and found.checksums for found in facts],
            None if all(recipes) else time.time_ns(),  # then it cannot resume
        ]
        name = file_name(experiment.name, fingerprint(identity)[:12])
        self.path = out / "tuning" / f"{name}.json"

    def run(self, budget: Budget, force: bool = False) -> Iterator[Trial]:
        """Continue the study on disk, or with `force` start again. Yield each new trial."""
        if (lock := try_lock(self.path.with_name(f".{self.path.stem}.lock"))) is None:
            raise SheafError(f"Another command is working on {self.path}. Wait for it to end.")
        try:
            if self.path.is_file() and not force:
                stored = read_record(self.path, Tuning)
                # If every trial failed, the cause may have been mended since.
                self.tuning = stored if stored and stored.best else self.tuning
            optuna.logging.set_verbosity(optuna.logging.WARNING)
            while budget.allows_more(self.tuning):
                began = time.monotonic()
                left = budget.seconds - self.tuning.seconds if self.tuning.best else math.inf
                trial = self._next_trial(began + left)
                self.tuning.seconds += (seconds := time.monotonic() - began)
                if trial:
                    trial.seconds = seconds
                    self.tuning.trials.append(trial)
                write_record(self.path, self.tuning)
                if trial:
                    yield trial
        finally:
            lock.release()

    def entry(self, trial: Trial, taken: Container[str]) -> str:
        """A registry entry with this trial's settings, and the experiment's own seeds.

        Its name is none of those `taken`, since TOML refuses a file that has a table twice.
        """
        experiment, tuned = self._drawer.experiment, {key.split(".")[0] for key in trial.settings}
        names = (f"{experiment.name}-tuned{f'-{n}' if n > 1 else ''}" for n in itertools.count(1))
        settings = portable(self._drawer.config(trial.settings), self._code, keep=trial.settings)
        return registry_entry(next(n for n in names if n not in taken), settings, experiment, tuned)

    def _study(self) -> optuna.Study:
        """Built anew for each trial, so that a resumed study chooses as an unbroken one does."""
        seed = (self._seeds["seed"] * 1_000_003 + len(self.tuning.trials)) % 2**32
        study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(seed=seed),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=5),
        )
        study.add_trials(
            optuna.trial.create_trial(
                state=_STATES[trial.status],
                value=trial.score,
                params={k: self._drawer.to_parameter(k, v) for k, v in trial.settings.items()},
                distributions={key: self._drawer.distribution(key) for key in trial.settings},
                intermediate_values=trial.curve,
            )
            for trial in self.tuning.trials
        )
        return study

    def _next_trial(self, deadline: float) -> Trial | None:
        """None if time ran out in the middle of it."""
        asked = self._study().ask()
        trial = Trial(number=asked.number, status="finished", settings={})
        try:
            config = self._drawer.draw(partial(self._suggest, asked), trial.settings)
            config = config.model_copy(update=self._seeds)
            watchers = [self._pruning(asked, trial, config), *[None] * (config.runs - 1)]
            trial.score = statistics.fmean(
                self._score(config, k, deadline, watcher) for k, watcher in enumerate(watchers)
            )
        except _OutOfTimeError:
            return None
        except optuna.TrialPruned:
            trial.status = "pruned"
        except Exception as error:
            if self._runner.debug:
                raise
            trial.status, trial.error = "failed", explain(error)
        return trial

    def _suggest(self, asked: optuna.Trial, key: str) -> Any:
        match self._drawer.distribution(key):
            case optuna.distributions.IntDistribution(low=low, high=high, step=step, log=log):
                parameter: Any = asked.suggest_int(key, low, high, step=step, log=log)
            case optuna.distributions.FloatDistribution() as real:
                parameter = asked.suggest_float(
                    key, real.low, real.high, step=real.step, log=real.log
                )
            case optuna.distributions.CategoricalDistribution(choices=choices):
                parameter = asked.suggest_categorical(key, choices)
        return self._drawer.to_setting(key, parameter)

    def _score(
        self, config: Config, k: int, deadline: float, watcher: Callable[[Epoch], None] | None
    ) -> float:
        def on_epoch(epoch: Epoch) -> None:
            if time.monotonic() > deadline:
                raise _OutOfTimeError
            if watcher:
                watcher(epoch)

        trained = self._runner.train(config, k, *self._runner.load(config, k), on_epoch)
        return getattr(trained.best, self.tuning.metric)

    def _pruning(
        self, asked: optuna.Trial, trial: Trial, config: Config
    ) -> Callable[[Epoch], None]:
        checkpoints = {math.ceil(share * config.epochs) for share in CHECKPOINTS}
        best = 0.0

        def watch(epoch: Epoch) -> None:
            nonlocal best
            best = max(best, getattr(epoch, self.tuning.metric))
            if epoch.epoch in checkpoints:
                trial.curve[epoch.epoch] = best
                asked.report(best, epoch.epoch)
                if asked.should_prune():
                    raise optuna.TrialPruned

        return watch
