"""`sheafdgl fit`"""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from sheafdgl.cli import options
from sheafdgl.cli.output import note
from sheafdgl.cli.progress import announce, progress_bar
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
    structure: Path,
    label: str,
    out: Path,
    force: bool,
    ignore: tuple[str, ...],
    positions: bool,
    model: str,
    settings: dict[str, Any],
    reading: dict[str, Any],
    registry: Path | None,
    plugins: tuple[Path, ...],
    device: str,
    as_json: bool,
    debug: bool,
) -> None:
    """Train a model on your own files, and save it."""
    from sheafdgl.fitting.learning import learn
    from sheafdgl.fitting.problem import pose
    from sheafdgl.fitting.settings import Request
    from sheafdgl.plugin_system.catalog import Catalog
    from sheafdgl.registry.experiment import Level
    from sheafdgl.registry.registry import Registry
    from sheafdgl.saved.folder import check_target
    from sheafdgl.training.devices import choose_device

    with redirect_stdout(sys.stderr):  # plugins may print
        listed = Registry.find(registry)
        catalog = Catalog([*listed.plugin_files, *plugins])
        request = Request.of(listed.model(model), Level(settings, "--set"), catalog)
        chosen = choose_device(device)
        check_target(out, force)
        problem = pose(structure, reading, catalog, label, ignore, positions)
        note(str(problem))
        announce(device, chosen)
        with progress_bar() as bar:
            task = bar.add_task(model, total=None)
            trained = learn(
                problem,
                request,
                chosen,
                lambda config, epoch: bar.update(
                    task, description=config.model, total=config.epochs, completed=epoch.epoch
                ),
                debug,
            )
    trained.save(out, force)
    assert trained.report is not None
    click.echo(trained.report.model_dump_json(indent=1) if as_json else trained.report)
    note(f"Saved the model to {out}.")
