"""What a report says, apart from the format in which it is written."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from sheafdgl.errors import ConfigError, suggest
from sheafdgl.reports.layout import Cell, arrange
from sheafdgl.reports.pairs import Difference, compare
from sheafdgl.runner.loading import natural
from sheafdgl.runner.results import Result, percent

METRICS = {"accuracy": "accuracy", "macro-f1": "macro-F1"}
MISSING = "–"


@dataclass(frozen=True)
class Text:
    """A table's cell. It is plain text in every format."""

    text: str
    bold: bool = False
    aside: str = ""


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[Text]]
    caption: str
    labels: int = 1  # the columns of names, before those of numbers


@dataclass(frozen=True)
class Comparison:
    cells: list[Cell]
    metric: str  # a key of METRICS
    differences: dict[Cell, Difference]

    @classmethod
    def of(
        cls,
        results: Sequence[Result],
        metric: str = "accuracy",
        baseline: str | None = None,
        only: Sequence[str] = (),
    ) -> "Comparison":
        for pattern in only:
            if not any(_matches(result, pattern) for result in results):
                names = {result.name for result in results}
                raise ConfigError(f"No result matches {pattern!r}. {suggest(pattern, names)}")
        cells = arrange([r for r in results if not only or any(_matches(r, p) for p in only)])
        return cls(cells, metric, compare(cells, field_name("test", metric), baseline))

    @cached_property
    def columns(self) -> list[str]:
        return sorted({cell.column for cell in self.cells}, key=natural)

    @property
    def tables(self) -> list[TextTable]:
        return [self._scores(), *([self._paired()] if self.differences else []), self._times()]

    def _scores(self) -> TextTable:
        metric = field_name("test", self.metric)
        summaries = {cell: cell.result.summary(metric) for cell in self.cells}
        best: dict[str, float] = {}
        for cell, summary in summaries.items():
            best[cell.column] = max(best.get(cell.column, 0), summary.mean if summary else 0)
        counts = {len(cell.result.runs) for cell in self.cells}

        def score(cell: Cell) -> Text:
            result, summary = cell.result, summaries[cell]
            if summary is None:
                return Text("failed")
            text = percent(summary) if len(result.finished) > 1 else f"{100 * summary.mean:.2f}"
            asides = []
            if result.published and self.metric == "accuracy":
                asides.append(f"published {percent(result.published)}")
            if result.failed:
                asides.append(f"{len(result.failed)} of {len(result.runs)} runs failed")
            elif len(counts) > 1:
                asides.append(f"n = {len(result.runs)}")
            return Text(text, summary.mean == best[cell.column], "; ".join(asides))

        runs = "n runs" if len(counts) > 1 else f"{max(counts)} run{'s' * (max(counts) > 1)}"
        caption = (
            f"Mean ± standard deviation over {runs}, each at its best epoch on the validation "
            "nodes. The highest mean in each column is bold."
        )
        title = f"Test {METRICS[self.metric]} (%)"
        return self._grid(title, score, " ".join([caption, *self._remarks()]))

    def _remarks(self) -> list[str]:
        results, remarks = [cell.result for cell in self.cells], []
        sources = sorted({r.published.source for r in results if r.published} - {""})
        if sources and self.metric == "accuracy":
            remarks.append(f"Published figures: {'; '.join(sources)}.")
        if any(result.changes for result in results):
            remarks.append("Square brackets hold settings changed from the registry's.")
        code = {(s.origin, kind, s.sha256) for r in results for kind, s in r.code.items()}
        if len(code) > len({(origin, kind) for origin, kind, _ in code}):
            remarks.append("These results come from different versions of the code.")
        return remarks

    def _times(self) -> TextTable:
        def seconds(cell: Cell) -> Text:
            value = seconds_per_run(cell.result)
            return Text(MISSING if value is None else f"{value:,.{2 if value < 10 else 1}f}")

        devices = {
            "a GPU" if run.device != "cpu" else f"{run.threads} CPU thread{'s' * (run.threads > 1)}"
            for cell in self.cells
            for run in cell.result.finished
        }
        where = f", on {' or '.join(sorted(devices))}" if devices else ""
        caption = f"The median time to train and test one model{where}."
        return self._grid("Time per run (s)", seconds, caption)

    def _grid(self, title: str, show: Callable[[Cell], Text], caption: str) -> TextTable:
        shown = {(cell.row, cell.column): show(cell) for cell in self.cells}
        rows = [
            [Text(row), *(shown.get((row, column), Text(MISSING)) for column in self.columns)]
            for row in dict.fromkeys(cell.row for cell in self.cells)
        ]
        return TextTable(title, ["Model", *self.columns], rows, caption)

    def _paired(self) -> TextTable:
        rows = []
        for cell, gap in sorted(self.differences.items(), key=lambda item: natural(item[0].column)):
            clear = gap.interval is not None and gap.interval[0] * gap.interval[1] > 0
            rows.append(
                [
                    *map(Text, (cell.column, cell.row, gap.baseline.row)),
                    Text("no shared split" if gap.mean is None else _points(gap.mean), clear),
                    Text(" to ".join(map(_points, gap.interval)) if gap.interval else MISSING),
                    Text(f"{gap.wins} of {gap.pairs}"),
                ]
            )
        return TextTable(
            "Paired differences (points)",
            ["Dataset", "Model", "Baseline", "Difference", "95% interval", "Wins"],
            rows,
            f"The model's test {METRICS[self.metric]} minus the baseline's, on the same data and "
            "splits, with Student's t interval. Bold means that the interval excludes zero. The "
            "intervals are not corrected for overlap between splits, or for multiple comparisons.",
            labels=3,
        )


def field_name(part: str, metric: str) -> str:
    """The field of a run, or of an epoch, that holds a metric."""
    return f"{part}_{metric.replace('-', '_')}"


def seconds_per_run(result: Result) -> float | None:
    """The median, since a process's first run also pays for loading its kernels."""
    return statistics.median(run.seconds for run in result.finished) if result.finished else None


def _matches(result: Result, pattern: str) -> bool:
    name = result.name
    return (
        pattern in (name, result.label)
        or fnmatchcase(name, pattern)
        or name.startswith(f"{pattern}/")
    )


def _points(fraction: float) -> str:
    return f"{100 * fraction:+z.2f}".replace("-", "−")
