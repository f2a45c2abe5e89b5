"""Giving each result its place in a table of models × datasets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sheafdgl.registry import grids
from sheafdgl.runner.loading import natural
from sheafdgl.runner.results import Result, with_changes


@dataclass(frozen=True, eq=False)
class Cell:
    result: Result
    title: str  # the model, or the experiment's own name for it
    variant: str  # its place in a grid, and what --set changed
    column: str

    @property
    def row(self) -> str:
        return self.title + self.variant


def arrange(results: Sequence[Result]) -> list[Cell]:
    """In the order of the table. No two share both a row and a column."""
    cells = [Cell(r, _title(r), _variant(r), _column(r, results)) for r in results]
    for rename in (_by_entry, _by_label):
        places = Counter((cell.row, cell.column) for cell in cells)
        cells = [rename(cell) if places[cell.row, cell.column] > 1 else cell for cell in cells]
    return sorted(cells, key=_order)


def entry_name(result: Result) -> str:
    """The name in the registry, which the cells of a grid share."""
    return result.name.removesuffix("/" + ",".join(grids.labels(result.grid)))


def _by_entry(cell: Cell) -> Cell:
    entry = entry_name(cell.result)
    return replace(cell, title=entry if entry.endswith(cell.title) else f"{entry}/{cell.title}")


def _by_label(cell: Cell) -> Cell:
    return replace(cell, title=cell.result.label, variant="")


def _order(cell: Cell) -> tuple[object, ...]:
    """Each sheafified model comes right after its classical twin."""
    twin = cell.title.replace("sheaf-", "")
    return natural(twin), cell.title != twin, natural(cell.variant)


def _title(result: Result) -> str:
    if "model" in result.grid:
        return result.grid["model"]
    name = result.grid.get("extends", entry_name(result))
    group, _, rest = name.partition("/")
    dataset = (result.config.get("dataset") or {}).get("name")
    is_dataset = dataset and (group == dataset or group.startswith(f"{dataset}-"))
    return rest if rest and (is_dataset or rest == result.config.get("model")) else name


def _variant(result: Result) -> str:
    shown = ("model", "extends", "dataset")  # by the title or the column
    axes = {key: value for key, value in result.grid.items() if key.split(".")[0] not in shown}
    changes = dict(result.changes)
    if result.name == result.config.get("model"):  # a bare model, which had to be given its data
        changes.pop("dataset", None)
    return with_changes(f" ({', '.join(grids.labels(axes))})" if axes else "", changes)


def _column(result: Result, results: Sequence[Result]) -> str:
    """The dataset, with those of its options in which the results differ."""
    if not (dataset := result.config.get("dataset")):
        return str(result.changes.get("dataset", "data"))
    others = [r.config["dataset"] for r in results if r.config.get("dataset")]
    others = [other for other in others if other["name"] == dataset["name"]]
    options = {k: v for k, v in dataset.items() if any(other.get(k) != v for other in others)}
    return dataset["name"] + (f" ({', '.join(grids.labels(options))})" if options else "")
