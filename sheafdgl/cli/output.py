"""Tables on standard output, and notes on standard error."""

import sys
from collections.abc import Iterable, Sequence

import click


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells are never read as markup. Through a pipe, each row stays whole on one line."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        click.secho(line, bold=number == 0, file=sys.stdout)


def note(message: str) -> None:
    click.echo(message, err=True)
