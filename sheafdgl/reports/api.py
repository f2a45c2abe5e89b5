"""`sheafdgl.report`, which the command of that name calls."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from sheafdgl import atomic
from sheafdgl.errors import ConfigError, check_known
from sheafdgl.reports.comparison import Comparison
from sheafdgl.reports.latex import latex
from sheafdgl.reports.page import page
from sheafdgl.reports.text import markdown, spreadsheet
from sheafdgl.runner.loading import read_results
from sheafdgl.runner.results import Result

_WRITERS = {"md": markdown, "csv": spreadsheet, "latex": latex, "html": page}
_SUFFIXES = {".csv": "csv", ".tex": "latex", ".html": "html", ".htm": "html"}
_SUFFIXES |= dict.fromkeys([".md", ".markdown", ".txt", ""], "md")


@dataclass(frozen=True, repr=False)
class Report:
    """A report's text, and the files of its figures. A notebook shows its tables."""

    text: str
    figures: list[Path]
    _comparison: Comparison

    def __repr__(self) -> str:
        return self.text

    def _repr_markdown_(self) -> str:
        return markdown(self._comparison)


def report(
    results: str | PathLike[str] | Result | Iterable[Result] = "results",
    *,
    out: str | PathLike[str] | None = None,
    format: str | None = None,
    only: Sequence[str] = (),
    baseline: str | None = None,
    metric: str | None = None,
    pivot: tuple[str, str] | None = None,
    names: Mapping[str, str] | None = None,
    figures: str | PathLike[str] | None = None,
    figure_format: str | None = None,
) -> Report:
    """Make tables and figures. `str` of the report is its text, in the format that was asked for.

    Args:
        results: What `run` returned, or the folder that it wrote to.
        out: A file to write the text to.
        format: "md", "csv", "latex" or "html". By default `out` decides, or else it is "md".
        only: Names or globs of the experiments to report.
        baseline: The model to compare with. By default, each one's twin.
        metric: The score to show. By default, the one selected by.
        pivot: Two settings to tabulate by, down and across.
        names: What to call some models, datasets, settings or values.
        figures: A folder to write a file for each figure to.
        figure_format: "png", which is the default, "svg" or "pdf".

    Example:
        >>> import sheafdgl as sd
        >>> models = {"model": ["hypergnn", "sheaf-hypergnn"]}
        >>> results = sd.run("mlp", dataset="karate", grid=models, runs=2, epochs=2)
        >>> str(sd.report(results)).splitlines()[0]
        '## Test accuracy (%)'
    """
    if figure_format and not figures:
        raise ConfigError("`figure_format=` needs `figures=`, the folder for them.")
    check_known(figure_format or "png", ("png", "svg", "pdf"), "The figure format")
    if not (kind := format or _SUFFIXES.get(Path(out or "").suffix.lower())):
        raise ConfigError(f"End {out} in .md, .csv, .tex or .html, or give `format=`.")
    check_known(kind, _WRITERS, "The format")
    if isinstance(results, str | PathLike):
        results = read_results(results)
    listed = [results] if isinstance(results, Result) else list(results)
    if not listed or not all(isinstance(result, Result) for result in listed):
        raise ConfigError("report takes a folder, or one or more results of sheafdgl.run.")
    patterns = [only] if isinstance(only, str) else only
    comparison = Comparison(listed, metric, baseline, patterns, pivot, names)
    text, paths = _WRITERS[kind](comparison), []
    if figures:
        from sheafdgl.display.charts import save
        from sheafdgl.reports.charts import charts

        paths = save(charts(comparison), Path(figures), figure_format or "png")
    if out:
        atomic.write_text(Path(out), text)
    return Report(text, paths, comparison)
