"""Giving each result its place in a table of models × datasets."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any, TypeVar

from sheafdgl.registry import grids
from sheafdgl.runner.loading import natural
from sheafdgl.runner.results import Result, Summary, flatten, with_changes
from sheafdgl.tasks.measures import Measure

Key = TypeVar("Key")


@dataclass(frozen=True, eq=False)
class Cell:
    """A result, and its place in the table."""

    result: Result
    title: str  # the model, or the experiment's own name for it
    variant: str  # its place in a grid, and its changed settings
    column: str  # the dataset, with the task and the metric if it has several
    measure: Measure

    @property
    def row(self) -> str:
        return self.title + self.variant

    @property
    def twin(self) -> str:
        """The title that a sheaf model and its classical self share."""
        return self.title.replace("sheaf-", "")

    @cached_property
    def settings(self) -> dict[str, str]:
        """Its settings under their flat keys, as a table shows them."""
        flat = {k: grids.label(v) for k, v in flatten(self.result.config).items() if v is not None}
        flat |= {key: value for key, value in self.result.grid.items() if key == "extends"}
        return flat | {"dataset": self.column, "experiment": self.result.label}

    def merit(self, part: str) -> float | None:
        """The mean score on a part, negated if lower is better."""
        score = self.summary(part)
        return self.measure.sign * score.mean if score else None

    def summary(self, part: str) -> Summary | None:
        return self.result.summary(self.measure.field(part))

    def median(self, field: str) -> float | None:
        values = self.result.values(field)
        return statistics.median(values) if values else None


def arrange(results: Sequence[Result], metric: str | None) -> list[Cell]:
    """Give each result a cell, in the table's order. No two share both row and column."""
    results = list(map(_in_its_grid, results))
    implied = {key for r in results if not r.config.get("task") for key in _scored_on(r)}
    problems = [_problem(result, implied) for result in results]
    cells = [
        Cell(r, _title(r), _variant(r), _column(problem, problems), r.measure(metric))
        for r, problem in zip(results, problems, strict=True)
    ]
    columns = grouped(cells, lambda cell: cell.column)
    cells = [cell for column in columns.values() for cell in _split(column)]
    for rename in (_by_entry, _by_label):
        places = Counter((cell.row, cell.column) for cell in cells)
        cells = [rename(cell) if places[cell.row, cell.column] > 1 else cell for cell in cells]
    return sorted(cells, key=_order)


def _in_its_grid(result: Result) -> Result:
    """Give the entry that `tune` wrote for a grid's cell that cell's place, in a tuned grid."""
    match = re.fullmatch(r"([^=]+)/([^/=]+=.+?)(-tuned(?:-\d+)?)", result.name)
    if result.grid or not match:
        return result
    point = dict(label.partition("=")[::2] for label in match[2].split(","))
    return result.model_copy(update={"name": f"{match[1]}{match[3]}/{match[2]}", "grid": point})


def grouped(cells: Iterable[Cell], key: Callable[[Cell], Key]) -> dict[Key, list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return dict(groups)


def _split(column: list[Cell]) -> list[Cell]:
    """Split a column by metric. A result with no finished run joins the others."""
    known = {cell.measure.name: cell.measure for cell in column if cell.summary("test")}
    usual = next(iter(known.values()), column[0].measure)
    column = [
        replace(c, measure=known.get(c.measure.name, c.measure if c.result.finished else usual))
        for c in column
    ]
    if len({cell.measure for cell in column}) == 1:
        return column
    return [replace(cell, column=f"{cell.column}, {cell.measure.title}") for cell in column]


def entry_name(result: Result) -> str:
    """The name in the registry, which the cells of a grid share."""
    return result.name.removesuffix("/" + ",".join(grids.labels(result.grid)))


def _by_entry(cell: Cell) -> Cell:
    entry = entry_name(cell.result)
    return replace(cell, title=entry if entry.endswith(cell.title) else f"{entry}/{cell.title}")


def _by_label(cell: Cell) -> Cell:
    return replace(cell, title=cell.result.label, variant="")


def _order(cell: Cell) -> tuple[object, ...]:
    """A sort key that puts each sheafified model right after its classical twin."""
    return natural(cell.twin), cell.title != cell.twin, natural(cell.variant)


def _title(result: Result) -> str:
    if "model" in result.grid:
        return result.grid["model"]
    name = result.grid.get("extends", entry_name(result))
    group, _, rest = name.partition("/")
    dataset = (result.config.get("dataset") or {}).get("name")
    is_dataset = dataset and (group == dataset or group.startswith(f"{dataset}-"))
    return rest if rest and (is_dataset or rest == result.config.get("model")) else name


def _variant(result: Result) -> str:
    shown = ("model", "extends", "dataset", "task")  # by the title or the column
    axes = {key: value for key, value in result.grid.items() if key.split(".")[0] not in shown}
    changes = dict(result.changes)
    is_bare = result.name == result.config.get("model")  # so it had to be given its data
    if is_bare or (result.grid and "dataset" in changes):
        changes = {k: v for k, v in changes.items() if k.split(".")[0] not in ("dataset", "task")}
    return with_changes(f" ({', '.join(grids.labels(axes))})" if axes else "", changes)


def _column(own: dict[str, Any], problems: list[dict[str, Any]]) -> str:
    """A column's name: the dataset, with the options and task in which its results differ."""
    others = [other for other in problems if other["dataset"] == own["dataset"]]
    differing = {
        key.removeprefix("dataset."): value
        for key, value in own.items()
        if any(other.get(key) != value for other in others if _same_plugin(key, own, other))
    }
    return own["dataset"] + (f" ({', '.join(grids.labels(differing))})" if differing else "")


def _problem(result: Result, implied: set[object]) -> dict[str, Any]:
    """The settings that say what a result's scores are scores of.

    Results that name no task did their dataset's own, and `implied` is what they were scored on.
    A task that is scored on the same is taken for that one, and left out.
    """
    task = result.config.get("task") if implied.isdisjoint(_scored_on(result)) else None
    task = task and {key: task[key] for key in task if key not in result.training_options}
    flat = flatten({"dataset": result.config.get("dataset")} | ({"task": task} if task else {}))
    flat["dataset"] = flat["dataset"] or str(result.changes.get("dataset", "data"))
    if isinstance(path := flat.get("dataset.structure"), str):  # which may use either slash
        flat["dataset"] = PureWindowsPath(path).name.partition(".")[0] or flat["dataset"]
    return flat


def _scored_on(result: Result) -> set[object]:
    """The data and split of each run, with the name of each of its test metrics."""
    return {
        (run.data_checksum, run.split_checksum, metric)
        for run in result.finished
        if run.data_checksum
        for metric in run.metrics.get("test", ())
    }


def _same_plugin(key: str, own: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether a key compares the two. A task's options do not, beside another task."""
    return not key.startswith("task.") or own.get("task") == other.get("task")
