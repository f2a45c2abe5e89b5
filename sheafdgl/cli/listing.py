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
    from sheafdgl.runner.results import quoted

    found = Registry.find(registry).select([glob])
    rows = ([e.name, e.last("model"), e.last("dataset"), quoted(e.published)] for e in found)
    print_table(["Experiment", "Model", "Dataset", "Published"], rows)
