"""Where runs are done: in this process, or in several. Importing this does not import torch."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING, Any, Protocol

from sheafdgl.runner.results import Run

if TYPE_CHECKING:
    from sheafdgl.runner.remote import Order
    from sheafdgl.runner.study import Study, Task


@dataclass(frozen=True)
class Outcome:
    run: Run
    model: dict[str, bytes] = field(default_factory=dict)  # the files of the saved model
    warnings: tuple[str, ...] = ()
    mistake: Exception | None = None  # the user's, which would stop the other runs too

    @classmethod
    def failure(cls, seed: int, error: str) -> "Outcome":
        return cls(Run(seed=seed, status="failed", error=error))


class Pool(Protocol):
    @property
    def size(self) -> int:
        """How many runs may be under way at once."""

    def start(self, study: "Study", task: "Task") -> None: ...

    def wait(self) -> tuple["Task", Outcome]:
        """The next run to end."""


@dataclass
class Here:
    """One run at a time, in this process."""

    do: Callable[["Task"], Outcome]
    size: int = 1

    def start(self, study: "Study", task: "Task") -> None:
        self._task = task

    def wait(self) -> tuple["Task", Outcome]:
        return self._task, self.do(self._task)


@dataclass
class _Worker:
    process: BaseProcess
    pipe: Connection
    task: "Task | None" = None


class Processes:
    """Spawned workers. The standard library's pool would lose every run when one worker dies."""

    def __init__(self, size: int) -> None:
        self.size = size
        # Begun now, they import torch while this process does.
        self._workers = {slot: self._spawn(slot) for slot in range(min(size, os.cpu_count() or 1))}

    def start(self, study: "Study", task: "Task") -> None:
        busy = {slot for slot, worker in self._workers.items() if worker.task}
        slot = min(set(range(self.size)) - busy)
        if slot not in self._workers or not self._workers[slot].process.is_alive():
            self._workers[slot] = self._spawn(slot)
        self._workers[slot].task = task
        with suppress(OSError):  # `wait` reports a worker that has died
            self._workers[slot].pipe.send(study.order(task))

    def wait(self) -> tuple["Task", Outcome]:
        busy = {worker.pipe: worker for worker in self._workers.values() if worker.task}
        worker = busy[wait(list(busy))[0]]  # type: ignore[index]
        task, worker.task = worker.task, None
        assert task is not None
        try:
            return task, worker.pipe.recv()
        except (EOFError, OSError):
            worker.process.join()
            return task, Outcome.failure(task.seed, _obituary(worker.process.exitcode or 0))

    def close(self) -> None:
        for worker in self._workers.values():
            worker.process.kill()
            worker.process.join()
            worker.pipe.close()

    def _spawn(self, slot: int) -> _Worker:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, slot, self.size))
        # A terminal sends Ctrl-C to every process. The worker inherits our ignoring it.
        in_main = threading.current_thread() is threading.main_thread()
        handler: Any = signal.signal(signal.SIGINT, signal.SIG_IGN) if in_main else None
        try:
            process.start()
        finally:
            if in_main:
                signal.signal(signal.SIGINT, handler)
        theirs.close()
        return _Worker(process, ours)


def _obituary(status: int) -> str:
    if status >= 0:
        return f"The worker exited with status {status}."
    hint = " If memory ran out, lower --jobs." if status == -9 else ""
    return f"The worker was killed by signal {-status}.{hint}"


def _serve(pipe: Connection, slot: int, workers: int) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    os.dup2(2, 1)  # standard output is for results, whatever a plugin prints
    sys.stdout = sys.stderr
    from sheafdgl.runner import remote

    remote.prepare(workers)
    with suppress(EOFError, ConnectionError):
        while True:
            order: Order = pipe.recv()
            pipe.send(remote.fulfil(order, slot))


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
