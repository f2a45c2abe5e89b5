"""Doing the runs of several experiments that are not done yet, and recording each at once."""

import os
import time
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from sheafdgl.errors import SheafError, warn
from sheafdgl.runner import remote
from sheafdgl.runner.planning import Planned, portable, recipe
from sheafdgl.runner.preflight import Facts, Preflight
from sheafdgl.runner.provenance import Code, environment, fingerprint
from sheafdgl.runner.results import Result, Run
from sheafdgl.runner.runner import Runner
from sheafdgl.runner.store import Key, Store
from sheafdgl.runner.workers import Outcome, Pool


@dataclass(eq=False)
class Entry:
    """An experiment, and its runs so far by their number."""

    planned: Planned
    recipe: dict[str, Any] | None  # None if its runs cannot be stored
    runs: dict[int, Run] = field(default_factory=dict)

    @property
    def missing(self) -> int:
        return self.planned.config.runs - len(self.runs)


@dataclass(frozen=True, eq=False)
class Task:
    """Run k of an experiment."""

    entry: Entry
    k: int
    facts: Facts | None = None

    @property
    def seed(self) -> int:
        return self.entry.planned.config.seeds[self.k]

    @cached_property
    def key(self) -> Key | None:
        if self.entry.recipe is None or self.facts is None:
            return None
        return Key(_short(self.entry.recipe), self.seed, _short(self.facts.checksums))


@dataclass
class Study:
    code: Code
    runner: Runner
    store: Store | None = None  # without one, nothing is read or written
    force: bool = False
    save_models: bool = False
    device: str = "auto"  # as the user named it, for each worker to choose by
    entries: list[Entry] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)  # the runs to do

    def add(self, planned: Sequence[Planned], dry: bool = False, local: bool = True) -> None:
        """Find which runs are stored, and check the data and models of the others.

        If `dry`, data is loaded only where a run may be stored. `local` runs use our memory.
        """
        preflight = Preflight(self.runner)
        for item in planned:
            entry = Entry(item, recipe(item.config, self.code) if self.store else None)
            known = self.store and entry.recipe and self.store.knows(_short(entry.recipe))
            look = known if dry else self.store
            try:
                tasks = [
                    Task(entry, k, preflight.facts(item.config, k) if look else None)
                    for k in range(item.config.runs)
                ]
                tasks = [task for task in tasks if not self._reuse(task)]
                if tasks and tasks[0].facts and not dry:
                    self._check(preflight, item, tasks[0].facts, local)
            except SheafError as error:
                error.args = (f"{item.label}: {error}",)
                raise
            self.entries.append(entry)
            self.tasks += tasks

    def run(self, pool: Pool) -> Iterator[Task]:
        """Yield each task as it ends. One that another command is doing is put off, then reused."""
        waiting, claims = deque(self.tasks), dict[Task, ExitStack]()
        try:
            while waiting or claims:
                for _ in range(len(waiting)):
                    if len(claims) >= pool.size:
                        break
                    task = waiting.popleft()
                    if (claim := self._claim(task)) is None:
                        waiting.append(task)
                    elif self._reuse(task):
                        claim.close()
                        yield task
                    else:
                        claims[task] = claim
                        pool.start(self, task)
                if claims:
                    task, outcome = pool.wait()
                    with claims.pop(task):
                        self._record(task, outcome)
                    yield task
                elif waiting:
                    time.sleep(0.2)
        finally:
            for claim in claims.values():
                claim.close()

    def result(self, entry: Entry) -> Result:
        planned = entry.planned
        return Result(
            name=planned.name,
            changes=dict(planned.changes),
            grid=dict(planned.grid),
            config=planned.config.to_json(),
            published=planned.published,
            runs=[entry.runs[k] for k in range(planned.config.runs)],
            code=self.code.sources(planned.config),
            environment=environment(),
        )

    def order(self, task: Task) -> remote.Order:
        return remote.Order(self._setup, portable(task.entry.planned.config, self.code), task.k)

    @cached_property
    def _setup(self) -> remote.Setup:
        used = (p for entry in self.entries for p in self.code.plugins(entry.planned.config))
        plugins = tuple(dict.fromkeys((plugin.kind, plugin.name) for plugin in used))
        data_dir = self.runner.data_dir or os.environ.get("SHEAFDGL_DATA")
        return remote.Setup(
            self.code.catalog.files,
            plugins,
            remote.describe(self.code, plugins),
            Path(data_dir).expanduser().resolve() if data_dir else None,
            self.device,
            self.save_models,
        )

    def _check(self, preflight: Preflight, item: Planned, facts: Facts, local: bool) -> None:
        if local:
            preflight.check_memory(item.config, facts)
        # A user's own model is built only inside a run, where a crash costs no more than that.
        parts = (plugin for plugin in self.code.plugins(item.config) if plugin.kind != "dataset")
        if not any(map(self.code.from_file, parts)):
            preflight.check_model(item.config, facts)

    def _claim(self, task: Task) -> ExitStack | None:
        claim = ExitStack()
        if self.store and task.key:
            if (lock := self.store.claim(task.key)) is None:
                return None
            claim.callback(lock.release)
        return claim

    def _reuse(self, task: Task) -> bool:
        if self.force or self.store is None or task.key is None:
            return False
        if run := self.store.get(task.key, self.save_models):
            task.entry.runs[task.k] = run
        return run is not None

    def _record(self, task: Task, outcome: Outcome) -> None:
        for message in outcome.warnings:
            warn(message)
        if outcome.mistake:
            raise type(outcome.mistake)(f"{task.entry.planned.label}: {outcome.mistake}")
        run = task.entry.runs[task.k] = outcome.run
        if self.store is None or run.status == "failed":
            return
        # A dataset that ignores its seed, or a file edited meanwhile, gives other data each time.
        as_keyed = task.facts and task.facts.checksums == (run.data_checksum, run.split_checksum)
        key = task.key if as_keyed else None
        if outcome.model:
            run.saved_model = str(self.store.put_model(str(key or uuid.uuid4()), outcome.model))
        if key and task.entry.recipe:
            self.store.put(key, task.entry.recipe, run, list(outcome.model))


def _short(value: Any) -> str:
    return fingerprint(value)[:20]
