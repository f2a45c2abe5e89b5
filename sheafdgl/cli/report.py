"""`sheafdgl report`"""

from pathlib import Path

import click

from sheafdgl import atomic
from sheafdgl.cli.output import note

_SUFFIXES = {".csv": "csv", ".tex": "latex", ".html": "html", ".htm": "html"}
_SUFFIXES |= dict.fromkeys([".md", ".markdown", ".txt", ""], "md")


@click.command("report")
@click.argument("folder", type=click.Path(path_type=Path), default="results", metavar="[DIR]")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["md", "csv", "latex", "html"]),
    help="[default: by the suffix of --out, else md]",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the report here, instead of printing it.",
)
@click.option("--only", multiple=True, metavar="NAME_OR_GLOB", help="Report these experiments.")
@click.option(
    "--baseline",
    metavar="NAME",
    help="The model or experiment to compare with. [default: each model's classical twin]",
)
@click.option(
    "--metric", type=click.Choice(["accuracy", "macro-f1"]), default="accuracy", show_default=True
)
@click.option(
    "--figures",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write each figure to a file in this folder.",
)
@click.option("--figure-format", type=click.Choice(["png", "svg"]), help="[default: png]")
def command(
    folder: Path,
    kind: str | None,
    out: Path | None,
    only: tuple[str, ...],
    baseline: str | None,
    metric: str,
    figures: Path | None,
    figure_format: str | None,
) -> None:
    """Make tables and figures from the results in DIR, which defaults to ./results."""
    if figure_format and not figures:
        raise click.UsageError("--figure-format needs --figures DIR.")
    if not (kind := kind or _SUFFIXES.get(out.suffix.lower() if out else "")):
        raise click.UsageError(f"End {out} in .md, .csv, .tex or .html, or give --format.")
    from sheafdgl.reports.comparison import Comparison
    from sheafdgl.reports.writing import render
    from sheafdgl.runner.loading import read_results

    comparison = Comparison.of(read_results(folder), metric, baseline, only)
    text, drawn = render(comparison, kind, figures, figure_format or "png")
    for path in drawn:
        note(f"Wrote {path}")
    if out:
        atomic.write_text(out, text)
        note(f"The report is in {out}")
    else:
        click.echo(text, nl=False)
