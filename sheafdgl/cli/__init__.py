"""The command line. Each command is the `command` of one module."""

import errno
import importlib
import io
import sys
import warnings
from functools import cache
from typing import Any

import click

from sheafdgl import __version__, errors
from sheafdgl.cli.output import note
from sheafdgl.errors import SheafError, SheafWarning

COMMANDS = {
    "list": "listing",
    "run": "run",
    "tune": "tune",
    "report": "report",
    "plugins": "plugins",
    "fit": "fit",
    "predict": "predict",
    "update": "update",
    "evaluate": "evaluate",
    "explain": "explain",
    "suggest": "suggest",
    "data": "data",
    "doctor": "doctor",
}


class _Commands(click.Group):
    """Imports a command when it is asked for, and turns a user's mistake into exit status 2."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            if ctx.resilient_parsing:  # completing a word in the shell
                return None
            ctx.fail(f"The command {name!r} is unknown. {errors.suggest(name, COMMANDS)}")
        return importlib.import_module(f"{__name__}.{COMMANDS[name]}").command

    def resolve_command(self, ctx: click.Context, arguments: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, arguments)
        ctx.meta["sheafdgl.command"] = command  # whose flags the messages will name
        return name, command, rest

    def main(self, *arguments: Any, **options: Any) -> Any:
        sys.stdout = sys.stdout or io.StringIO()  # it is None if the shell has closed it
        if isinstance(sys.stdout, io.TextIOWrapper):  # a locale's own may lack ±, or a user's ids
            sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
        try:
            try:
                return super().main(*arguments, windows_expand_args=False, **options)
            finally:
                sys.stdout.flush()
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            if not (is_full or _is_closed_pipe(error)):
                raise
            sys.stdout = io.StringIO()  # or Python would try to write the rest again as it exits
            if is_full:
                note(f"Error: Cannot write the output: {error.strerror}. Make room.")
            sys.exit(2 if is_full else 1)

    def invoke(self, ctx: click.Context) -> Any:
        note_once = cache(note)

        def show(message: Warning | str, category: type[Warning], *rest: Any, **more: Any) -> None:
            if issubclass(category, SheafWarning):
                note_once(f"Warning: {message}")
            else:
                show_as_usual(message, category, *rest, **more)

        with warnings.catch_warnings(action="always", category=SheafWarning):
            show_as_usual, warnings.showwarning = warnings.showwarning, show
            try:
                return super().invoke(ctx)
            except KeyboardInterrupt:
                click.echo("Interrupted.", err=True)
                ctx.exit(130)
            except (SheafError, PermissionError) as error:
                if ctx.meta.get("sheafdgl.debug"):
                    raise
                note(f"Error: {error}")
                ctx.exit(2)


def _is_closed_pipe(error: OSError) -> bool:
    """Return whether our output's reader has gone, as with `| head`. Windows reports EINVAL."""
    on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return error.errno == errno.EPIPE or on_windows


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="sheafdgl")
def main() -> None:
    """Sheaf hypergraph networks: run listed experiments, or fit a model to your own files."""
