"""Doing the runs of several experiments that are not done yet, and recording each at once."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sheafdgl.errors import ConfigError, SheafError, warn
from sheafdgl.runner import keys
from sheafdgl.runner.dispatch import Dispatcher
from sheafdgl.runner.keys import Key, short_hash
from sheafdgl.runner.planning import Planned
from sheafdgl.runner.preflight import Facts, Preflight
from sheafdgl.runner.provenance import environment
from sheafdgl.runner.remote import Lost
from sheafdgl.runner.results import Result, Run, printed
from sheafdgl.runner.runner import Attempt, Runner
from sheafdgl.runner.store import Store, check_writable
from sheafdgl.runner.wording import count
from sheafdgl.runner.workspace import Workspace
from sheafdgl.tasks.team import Team


@dataclass(eq=False)
class Entry:
    """An experiment, and its runs so far by their number."""

    planned: Planned
    recipes: list[keys.Ingredients]  # ours, then the release's; none if its runs cannot be stored
    runs: dict[int, Run] = field(default_factory=dict)
    saves_models: bool = False

    @property
    def missing(self) -> int:
        return self.planned.config.runs - len(self.runs)


@dataclass(frozen=True, eq=False)
class Job:
    """Run k of an experiment."""

    entry: Entry
    k: int
    facts: Facts | None = None

    @property
    def seed(self) -> int:
        return self.entry.planned.config.seeds[self.k]

    @property
    def label(self) -> str:
        return f"{self.entry.planned.label}, seed {self.seed}"

    @property
    def keys(self) -> list[Key]:
        """It is stored under the first, and looked for under each."""
        data = short_hash(self.facts.checksums) if self.facts else None
        return [Key(short_hash(recipe), self.seed, data) for recipe in self.entry.recipes if data]


class Study:
    """Making one finds which runs are stored, and checks the data and models of the others.

    If `dry`, data is loaded only where a run may be stored, and nothing is written.
    """

    def __init__(
        self, workspace: Workspace, planned: list[Planned], save_models: bool, dry: bool = False
    ) -> None:
        self._workspace, self._save_models = workspace, save_models
        teams = {Team.launched(item.config.batch_size) for item in planned}
        self._team = max(teams, key=lambda team: team.size, default=Team())
        if self._team.size > 1 and (workspace.jobs or workspace.ray or len(teams) > 1):
            raise ConfigError(
                "Under torchrun, give every experiment a batch_size, and use no --jobs or --ray."
            )
        self._store = Store(workspace.out) if workspace.out and self.is_leader else None
        self._preflight = Preflight(workspace.runner)
        self._jobs: list[Job] = []  # the runs to do
        self._ended = 0
        if self._store and not dry:
            check_writable(self._store.out)
        self.entries = [self._add(item, dry) for item in planned]
        done = [run for entry in self.entries for run in entry.runs.values()]
        note = f"{count(len(planned), 'experiment')}: {count(len(self._jobs), 'run')} to do"
        if done:
            note += f", {len(done):,} already done"
        if released := sum(bool(run.release) for run in done):
            note += f" ({released:,} by sheafdgl {keys.RELEASE}; --force does them again)"
        workspace.say(f"{note}.")

    @property
    def is_leader(self) -> bool:
        """Whether this is the one of a team's processes that writes and prints the results."""
        return not self._team.rank

    def run(self, attempt: Callable[..., Attempt] = Runner.attempt) -> list[Result]:
        """Each result is written as its last run ends. `Runner.run` as `attempt` raises faults."""
        results = {entry: self._result(entry) for entry in self.entries if not entry.missing}
        for job in self._do(attempt) if self._jobs else ():
            self._ended += 1
            self._workspace.show(self._ended / len(self._jobs), job.label)
            if error := job.entry.runs[job.k].error:
                self._workspace.say(f"{job.label} failed: {error}")
            if not job.entry.missing:
                results[job.entry] = self._result(job.entry)
        return [results[entry] for entry in self.entries]

    def _add(self, item: Planned, dry: bool) -> Entry:
        config, code, store = item.config, self._workspace.code, self._store
        can_key = not item.is_own and self._team.size == 1  # a team must all do the same runs
        recipe = keys.recipe(config, code) if store and can_key else None
        entry = Entry(item, [recipe, keys.as_released(recipe, config, code)] if recipe else [])
        look = store and (not dry or any(store.knows(short_hash(r)) for r in entry.recipes))
        try:
            entry.saves_models = self._save_models and _can_be_saved(item)
            facts = [self._preflight.facts(config, k) if look else None for k in range(config.runs)]
            jobs = [job for k, f in enumerate(facts) if not self._reuse(job := Job(entry, k, f))]
            if jobs and jobs[0].facts and not (dry or item.is_own or config.floor):
                self._check(item, jobs[0].facts)
        except SheafError as error:
            error.args = (f"{item.label}: {error}",)
            raise
        self._jobs += jobs
        return entry

    def _check(self, item: Planned, facts: Facts) -> None:
        code = self._workspace.code
        if not self._workspace.ray:
            self._preflight.check_memory(item.config, facts)
        # A user's own model is built only inside a run, where a crash costs no more than that.
        if not any(code.from_file(p) for p in code.plugins(item.config) if p.kind != "dataset"):
            self._preflight.check_model(item.config, facts)

    def _do(self, attempt: Callable[..., Attempt]) -> Iterator[Job]:
        """Yield each job as it ends. One that another command is doing is put off, then reused."""
        self._workspace.prepare()
        configs = [entry.planned.config for entry in self.entries]
        work = Dispatcher[tuple[Job, ExitStack], Attempt](self._workspace, configs)
        waiting = deque(self._jobs)
        with ExitStack() as claims:
            while waiting or work.under_way:
                for _ in range(len(waiting)):
                    if not work.has_room:
                        break
                    job, claim = waiting.popleft(), ExitStack()
                    if self._store and job.keys and not self._store.claim(job.keys[0], claim):
                        waiting.append(job)
                        continue
                    claims.push(claim)
                    if self._reuse(job):
                        claim.close()
                        yield job
                    else:
                        watch = None if work.pool else partial(self._show_epoch, job)
                        do = partial(
                            attempt,
                            k=job.k,
                            save_model=job.entry.saves_models,
                            on_epoch=watch,
                            name=job.entry.planned.label,
                        )
                        work.start((job, claim), job.entry.planned.config, do)
                if work.under_way:
                    (job, claim), answer = work.wait()
                    with claim:
                        self._record(job, answer)
                    yield job
                elif waiting:
                    time.sleep(0.2)

    def _show_epoch(self, job: Job, epoch: Any) -> None:
        done = self._ended + epoch.epoch / job.entry.planned.config.epochs
        self._workspace.show(done / len(self._jobs), job.label)

    def _reuse(self, job: Job) -> bool:
        for key in job.keys if not self._workspace.force else []:
            if self._store and (run := self._store.get(key, job.entry.saves_models)):
                run.release = None if key == job.keys[0] else keys.RELEASE
                job.entry.runs[job.k] = run
                return True
        return False

    def _record(self, job: Job, attempt: Attempt | Lost) -> None:
        if isinstance(attempt, Lost):
            attempt = Attempt(Run(seed=job.seed, status="failed", error=attempt.reason))
        if attempt.mistaken:
            raise ConfigError(f"{job.entry.planned.label}: {attempt.run.error}")
        run = job.entry.runs[job.k] = attempt.run
        if self._store is None or run.status == "failed":
            return
        # A dataset that ignores its seed, or a file edited meanwhile, gives other data each time.
        as_keyed = job.facts and job.facts.checksums == (run.data_checksum, run.split_checksum)
        key = job.keys[0] if job.keys and as_keyed else None
        if attempt.model:
            run.saved_model = str(self._store.put_model(str(key or uuid.uuid4()), attempt.model))
        if key:
            self._store.put(key, job.entry.recipes[0], run, list(attempt.model))

    def _result(self, entry: Entry) -> Result:
        planned = entry.planned
        config = planned.settings
        if scored := [run for run in entry.runs.values() if run.metrics]:
            config["select_by"] = scored[0].selected_by  # it may have followed from the data
        named: dict[str, Any] = vars(planned) | {"config": config}
        result = Result(
            **named,
            runs=[entry.runs[k] for k in range(planned.config.runs)],
            code=self._workspace.code.sources(planned.config),
            environment=environment(),
        )
        if self._store:
            measure = result.measure()
            score = printed(result.metrics.get(measure.name), measure)
            score = f"{measure.title} {score}" if score else "no test score"
            path = result.save(self._store.out)
            self._workspace.say(f"{result.label}: {score}, written to {path}")
        return result


def _can_be_saved(item: Planned) -> bool:
    if is_unfit := bool(item.config.floor or item.config.masked_labels):
        warn(f"{item.label} is not saved: run saves only networks, and none with masked_labels.")
    return not is_unfit
