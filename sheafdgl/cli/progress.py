"""Notes and a progress bar on standard error, and a clean exit on Ctrl-C."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

from sheafdgl.cli.output import note
from sheafdgl.runner.progress import Progress, device_note
from sheafdgl.runner.progress import count as count

if TYPE_CHECKING:
    import rich.progress
    import torch


def progress_bar() -> "rich.progress.Progress":
    """Start it once the data is loaded, since a download draws a bar of its own."""
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )


def above_bar(message: str) -> None:
    """`note` writes past the stream that the bar has put in place, and so onto the bar's line."""
    print(message, file=sys.stderr)


class Screen(Progress):
    def __init__(self) -> None:
        self.bar = progress_bar()
        self._task = self.bar.add_task("", total=1)

    def say(self, message: str) -> None:
        above_bar(message)

    def show(self, share: float, label: str) -> None:
        self.bar.start()
        self.bar.update(self._task, completed=share, description=label)


@contextmanager
def working(kept: str) -> Iterator[Screen]:
    """Keep what plugins print off standard output, and on Ctrl-C say what is `kept`."""
    screen = Screen()
    try:
        with redirect_stdout(sys.stderr):
            try:
                yield screen
            finally:
                screen.bar.stop()
    except KeyboardInterrupt:
        note(f"Interrupted. Finished {kept} are kept: give the same command to continue.")
        raise SystemExit(130) from None


def announce(asked: str, device: "torch.device") -> None:
    if asked == "auto":
        note(device_note(device.type))
