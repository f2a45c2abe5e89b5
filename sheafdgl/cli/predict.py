"""`sheafdgl predict`"""

import re
import warnings
from pathlib import Path
from typing import Any

import click

from sheafdgl.cli import options, saved_model
from sheafdgl.cli.output import note
from sheafdgl.cli.saved_model import Load, check_settings, print_csv, with_model
from sheafdgl.display.text import count
from sheafdgl.errors import ConfigError, DataError

_USUAL_HEADER = re.compile(
    r"((node|hyperedge|role|hypergraph)\0)+prediction(\0(p_[^\0]*|lower|upper))*"
)


@click.command("predict")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="A .csv, .tsv, .xlsx or .parquet file. [default: CSV on standard output]",
)
@click.option("--force", is_flag=True, help="Replace --out even if it is not earlier predictions.")
@click.option("--interval", type=float, metavar="0.9", help="For a regression, add these bounds.")
@saved_model.together
@options.settings
@with_model
def command(
    load: Load,
    structure: Path,
    reading: dict[str, Any],
    out: Path | None,
    force: bool,
    together: bool,
    interval: float | None,
    settings: dict[str, Any],
    **_: Any,
) -> None:
    """Give each row's prediction and probabilities.

    --set takes batch_size, sampling and precision, which default to those of the fit.
    """
    from sheafdgl.io.writing import check_suffix, write_table

    check_settings(settings)
    if out:
        check_suffix(out)
    for source in (structure, reading.get("nodes"), reading.get("hyperedges")):
        if out and source and out.exists() and source.exists() and out.samefile(source):
            raise ConfigError(f"--out would overwrite the input {source}. Name another file.")
    with load() as model:
        predictions = model.predict(
            structure, together=together, interval=interval, **reading | settings
        )
    if out is None:
        print_csv(predictions)
        return
    if not force and out.exists() and not _holds_predictions(out, list(predictions)):
        raise ConfigError(
            f"{out} exists, and does not hold earlier predictions. Name another file, or replace "
            "it with --force."
        )
    write_table(predictions, out)
    note(f"Wrote {count(len(predictions), 'prediction')} to {out}.")


def _holds_predictions(path: Path, columns: list[str]) -> bool:
    """Whether the file is empty, or has just the columns that this or any built-in task writes."""
    from sheafdgl.io.options import ReadOptions
    from sheafdgl.io.reading import read_table

    if not path.stat().st_size:
        return True
    try:
        with warnings.catch_warnings(action="ignore"):
            found = read_table(path, ReadOptions())[0].columns
    except DataError:
        return False
    return found == columns or bool(_USUAL_HEADER.fullmatch("\0".join(found)))
