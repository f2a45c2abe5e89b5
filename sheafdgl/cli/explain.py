"""`sheafdgl explain`"""

import json
from pathlib import Path
from typing import Any

import click

from sheafdgl.cli import options, saved_model
from sheafdgl.cli.output import note
from sheafdgl.cli.saved_model import Load, top_option, with_model


@click.command("explain")
@click.option("--node", required=True, metavar="ID", help="The node whose prediction to explain.")
@top_option("columns, hyperedges and neighbours")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also draw the hyperedges' table, to a .png, .svg or .pdf file.",
)
@saved_model.together
@options.as_json
@with_model
def command(
    load: Load,
    structure: Path,
    reading: dict[str, Any],
    node: str,
    top: int,
    plot: Path | None,
    together: bool,
    as_json: bool,
    **_: Any,
) -> None:
    """Rank the columns, groups and neighbours that moved one prediction."""
    if plot:
        from sheafdgl.display.charts import format_of

        format_of(plot)  # which refuses a wrong suffix before the work is done
    with load() as model:
        explanation = model.explain(structure, node=node, top=top, together=together, **reading)
    click.echo(json.dumps(explanation.to_json(), indent=1) if as_json else explanation)
    if plot:
        note(f"Drew {explanation.plot(plot)}.")
