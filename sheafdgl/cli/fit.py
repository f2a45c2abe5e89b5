"""`sheafdgl fit`"""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from sheafdgl.cli import options
from sheafdgl.cli.output import note
from sheafdgl.cli.progress import above_bar, announce, progress_bar
from sheafdgl.cli.reading import reading_options


@click.command("fit")
@click.argument("structure", type=click.Path(path_type=Path))
@click.option("--label", required=True, metavar="COLUMN", help="The nodes' column to predict.")
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    metavar="MODEL_DIR",
    help="The folder to save the model in.",
)
@click.option("--force", is_flag=True, help="Replace the model that is already there.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="A column that is not a feature.")
@click.option(
    "--positions",
    is_flag=True,
    help="Learn from positions in the structure, even though the nodes have feature columns.",
)
@click.option(
    "--model",
    default="sheaf-hypergnn",
    show_default=True,
    metavar="NAME",
    help="A model of the registry, or an experiment whose settings to take.",
)
@options.settings
@reading_options
@options.registry
@options.plugins
@options.device
@options.as_json
@options.debug
def command(
    structure: Path, reading: dict[str, Any], settings: dict[str, Any], as_json: bool, **flags: Any
) -> None:
    """Train a model on your own files, and save it."""
    from sheafdgl.fitting.fit import fit_files
    from sheafdgl.fitting.learning import Progress
    from sheafdgl.registry.experiment import Level
    from sheafdgl.training.devices import choose_device

    announce(flags["device"], choose_device(flags["device"]))
    with redirect_stdout(sys.stderr), progress_bar() as bar:  # plugins may print
        line = bar.add_task("Reading", total=1)
        progress = Progress(
            above_bar, lambda name, share: bar.update(line, description=name, completed=share)
        )
        report = fit_files(structure, reading, Level(settings, "--set"), progress, **flags).report
    assert report is not None
    click.echo(report.model_dump_json(indent=1) if as_json else report)
    note(f"Saved the model to {flags['out']}.")
