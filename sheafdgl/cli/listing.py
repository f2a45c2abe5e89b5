"""`sheafdgl list`"""

from pathlib import Path

import click

from sheafdgl.cli import options
from sheafdgl.cli.output import print_table


@click.command("list")
@click.argument("glob", default="*")
@options.registry
def command(glob: str, registry: Path | None) -> None:
    """List the registry's experiments."""
    from sheafdgl.registry.registry import Registry
    from sheafdgl.runner.results import percent

    print_table(
        ["Experiment", "Model", "Dataset", "Published"],
        (
            [e.name, e.last("model") or "", e.last("dataset") or "", percent(e.published)]
            for e in Registry.find(registry).select([glob])
        ),
    )
