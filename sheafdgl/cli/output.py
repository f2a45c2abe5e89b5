"""Tables on standard output, and notes on standard error."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from sheafdgl.registry.experiment import Published
    from sheafdgl.runner.results import Summary


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells are never read as markup. Through a pipe, each row stays whole on one line."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        click.secho(line, bold=number == 0, file=sys.stdout)


def note(message: str) -> None:
    click.echo(message, err=True)


def percent(figure: "Summary | Published | None") -> str:
    if figure is None:
        return ""
    return f"{100 * figure.mean:.2f}" + ("" if figure.std is None else f" ± {100 * figure.std:.2f}")
