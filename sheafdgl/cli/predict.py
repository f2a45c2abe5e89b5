"""`sheafdgl predict`"""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sheafdgl.cli import options
from sheafdgl.cli.output import note
from sheafdgl.cli.progress import count
from sheafdgl.cli.reading import reading_options
from sheafdgl.errors import ConfigError

if TYPE_CHECKING:
    from sheafdgl.saved.trained import TrainedModel


@click.command("predict")
@click.argument("folder", type=click.Path(path_type=Path), metavar="MODEL_DIR")
@click.argument("structure", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="A .csv, .tsv, .xlsx or .parquet file. [default: CSV on standard output]",
)
@options.settings
@reading_options
@options.registry
@options.plugins
@options.device
@options.debug
def command(
    folder: Path,
    structure: Path,
    out: Path | None,
    settings: dict[str, Any],
    reading: dict[str, Any],
    registry: Path | None,
    plugins: tuple[Path, ...],
    device: str,
    debug: bool,
) -> None:
    """Give each node's class and probabilities.

    --set takes batch_size, sampling and precision, which default to those of the fit.
    """
    from sheafdgl.io.writing import check_suffix, write_table
    from sheafdgl.saved.batching import Batching

    Batching.check_keys(settings, "--set")
    if out:
        check_suffix(out)
    for source in (structure, reading.get("nodes"), reading.get("hyperedges")):
        if out and source and out.exists() and source.exists() and out.samefile(source):
            raise ConfigError(f"--out would overwrite the input {source}. Name another file.")
    with redirect_stdout(sys.stderr):  # plugins may print
        model = open_model(folder, registry, plugins, device)
        predictions = model.predict(structure, **reading | settings)
    write_table(predictions, out or sys.stdout)
    if out:
        note(f"Wrote {count(len(predictions), 'prediction')} to {out}.")


def open_model(
    folder: Path, registry: Path | None, plugins: tuple[Path, ...], device: str
) -> "TrainedModel":
    """With the registry's plugins, unless that registry merely lies in the model's folder."""
    from sheafdgl.registry.registry import Registry
    from sheafdgl.saved.trained import load_model

    inside = registry is None and Path.cwd().is_relative_to(folder.resolve())
    listed = [] if inside else Registry.find(registry).plugin_files
    return load_model(folder, [*listed, *plugins], device)
