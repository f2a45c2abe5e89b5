"""`sheafdgl predict`"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sheafdgl.cli import options
from sheafdgl.cli.output import note
from sheafdgl.cli.saved_model import with_model
from sheafdgl.errors import ConfigError


@click.command("predict")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="A .csv, .tsv, .xlsx or .parquet file. [default: CSV on standard output]",
)
@options.settings
@with_model
def command(
    ask: Callable[..., Any],
    structure: Path,
    reading: dict[str, Any],
    out: Path | None,
    settings: dict[str, Any],
) -> None:
    """Give each row's prediction and probabilities.

    --set takes batch_size, sampling and precision, which default to those of the fit.
    """
    from sheafdgl.io.wording import count
    from sheafdgl.io.writing import check_suffix, write_table
    from sheafdgl.saved.batching import Batching

    Batching.check_keys(settings, "--set")
    if out:
        check_suffix(out)
    for source in (structure, reading.get("nodes"), reading.get("hyperedges")):
        if out and source and out.exists() and source.exists() and out.samefile(source):
            raise ConfigError(f"--out would overwrite the input {source}. Name another file.")
    predictions = ask("predict", **settings)
    write_table(predictions, out or sys.stdout)
    if out:
        note(f"Wrote {count(len(predictions), 'prediction')} to {out}.")
