"""Work under way, in this process or in workers."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, as_completed
from pathlib import Path
from typing import Any, Generic, TypeVar

from sheafdgl.errors import warn
from sheafdgl.registry.config import Config
from sheafdgl.runner.planning import portable
from sheafdgl.runner.remote import Lost, Order, Setup
from sheafdgl.runner.runner import Runner
from sheafdgl.runner.workspace import Workspace

Ticket = TypeVar("Ticket")
Answer = TypeVar("Answer")


class Dispatcher(Generic[Ticket, Answer]):
    """`configs` name every plugin that the work will use."""

    def __init__(self, workspace: Workspace, configs: Iterable[Config]) -> None:
        self.pool, self._workspace, code = workspace.pool, workspace, workspace.code
        self.under_way: dict[Future[tuple[Answer | Lost, Any]], Ticket] = {}
        if self.pool:
            used = tuple({(p.kind, p.name): 0 for config in configs for p in code.plugins(config)})
            folder = workspace.data_dir or os.environ.get("SHEAFDGL_DATA")
            folder = Path(folder).expanduser().resolve() if folder else None
            described = code.describe(used)
            self._setup = Setup(code.catalog.files, used, described, folder, workspace.device)

    @property
    def has_room(self) -> bool:
        return len(self.under_way) < (self.pool.size if self.pool else 1)

    def start(
        self, ticket: Ticket, config: Config, work: Callable[[Runner, Config], Answer]
    ) -> None:
        """Without workers, it is done at once."""
        if self.pool:
            order = Order(
                self._setup, portable(config, self._workspace.code, exclude_defaults=True), work
            )
            future = self.pool.submit(order)
        else:
            future = Future()
            future.set_result((work(self._workspace.runner, config), []))
        self.under_way[future] = ticket

    def wait(self) -> tuple[Ticket, Answer | Lost]:
        """The next work to end."""
        future = next(as_completed(self.under_way))
        ticket = self.under_way.pop(future)
        if self.pool and (error := future.exception()):
            return ticket, Lost(self.pool.explain_loss(error))
        answer, messages = future.result()
        for message in messages:
            warn(message)
        return ticket, answer
