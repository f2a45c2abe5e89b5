"""A user's tables as labels and features, or the reason that nothing can be learnt from them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sheafdgl import io
from sheafdgl.errors import ConfigError, DataError, suggest, warn
from sheafdgl.fitting.holdout import Holdout
from sheafdgl.io import dates
from sheafdgl.io.reading import listed
from sheafdgl.io.wording import count, first_few
from sheafdgl.saved.columns import Columns, Given, Structure
from sheafdgl.saved.flat import Flat, open_flat
from sheafdgl.saved.inputs import Prepared, expect_room
from sheafdgl.saved.levels import LEVELS, Level, table_at
from sheafdgl.saved.positions import Positions
from sheafdgl.saved.rows import Rows
from sheafdgl.saved.scores import LOPSIDED, METRICS_OF
from sheafdgl.saved.targets import TARGETS, Target, guess_objective

COORDINATES = 64
MOST_PLACED = 200_000  # rows of a flat table that get positions unasked
TASKS = [f"{level}-{objective}" for level in LEVELS for objective in TARGETS]


@dataclass(frozen=True)
class Question:
    """What the user says about the columns. `fit` describes each field."""

    label: str | None
    groups: Sequence[str] = ()
    ignore: Sequence[str] = ()
    positions: bool = False
    task: str | None = None
    metric: str | None = None
    time: str | None = None
    split: str | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    rows: Rows
    columns: Columns
    target: Target
    holdout: Holdout
    asked_metric: str | None

    @property
    def task(self) -> str:
        return f"{self.columns.level}-{self.target.objective}"

    @cached_property
    def is_lopsided(self) -> bool:
        shares = self.rows.targets[self.holdout.usable].mean(0)
        return self.target.objective == "classification" and bool(shares.max() >= LOPSIDED)

    @property
    def metric(self) -> str:
        """Accuracy says little where nearly every row has one class."""
        if self.asked_metric or not self.is_lopsided:
            return self.asked_metric or METRICS_OF[self.target.objective][0]
        return "average-precision" if len(self.target.names) == 2 else "macro-f1"

    def __str__(self) -> str:
        columns, graph, target = self.columns, self.rows.data.graph, self.target
        groups = count(graph.num_hyperedges, "hyperedge" if columns.level == "node" else "group")
        if columns.flat:
            listing = (
                f"{name!r}{f' (split at {mark!r})' if mark else ''}"
                for name, mark in columns.flat.separators.items()
            )
            groups += f" from {', '.join(listing)}"
        labels = count(int(self.rows.known.sum()), "label")
        if noun := {"classification": "classes", "multilabel": "tags"}.get(target.objective):
            labels += f" in {len(target.names):,} {noun}"
        sources = [
            f"{count(len(names), f'{what} column')} ({first_few(names)})"
            for what, encoding in (
                (columns.level, columns.nodes),
                ("node" if columns.level == "hyperedge" else "hyperedge", columns.hyperedges),
                ("membership", columns.incidences),
            )
            if (names := [column.name for column in encoding.columns])
        ]
        sources += ["positions in the structure"] * bool(self.rows.data.positions)
        return (
            f"{count(graph.num_nodes, columns.level)} and {groups}, with {labels}: {self.task}.\n"
            f"Features: {'; '.join(sources) or 'only those made from the groups'}."
        )


def read_problem(structure: Structure, reading: Mapping[str, Any], question: Question) -> Problem:
    """`reading` holds the keywords of `sheafdgl.io.read`."""
    label = str(question.label)
    given, level, flat = _read(structure, reading, question)
    table = given.tables.nodes
    label = table.find(label)
    objective = question.task.partition("-")[2] if question.task else guess_objective(table, label)
    if question.metric not in (None, *METRICS_OF[objective]):
        hint = suggest(question.metric, METRICS_OF[objective])
        raise ConfigError(f"{level}-{objective} has no metric {question.metric!r}. {hint}")
    target = TARGETS[objective].learn(table, label)
    expect_room(3 * len(table) * len(target.names), "The labels", "Group the rarer ones.")
    targets = target.read(table)

    split = _split_column(table, label) if question.split is None else question.split
    holdout = Holdout(
        np.where(np.isnan(targets[:, 0]), -1, target.strata(targets)),
        _read_times(table, question.time) if question.time else None,
        io.read_parts(table, split) if split else None,
        _whole_hyperedges(given, targets) if level == "incidence" else None,
    )
    if holdout.given is not None:
        if not (holdout.given[holdout.strata >= 0] == 0).any():
            raise DataError(f"{table.source}, column {split!r} has no labelled row for 'train'.")
        if unassigned := int((holdout.given[holdout.strata >= 0] < 0).sum()):
            unused = count(unassigned, "label")
            warn(f"{table.source}: {split!r} is blank beside {unused}, which went unused.")
    reserved = [label, *filter(None, [question.time, split])]
    columns = learn_columns(given.tables, reserved, listed(question.ignore), reading)
    columns = columns.model_copy(update={"level": level, "flat": flat})
    data = Prepared.of(given.tables, columns, _positions(given.tables, columns, question.positions))
    if not flat:
        data.check_placed()
    return Problem(Rows(data, targets), columns, target, holdout, question.metric)


def learn_columns(
    tables: io.Tables, reserved: Sequence[str], ignore: Sequence[str], reading: Mapping[str, Any]
) -> Columns:
    """Of a membership's columns, only the numeric ones are features."""
    three = nodes, hyperedges, incidences = tables.nodes, tables.hyperedges, tables.incidences

    def ignored(table: io.Table) -> list[str]:  # `levels.recast` puts the level before some names
        spellings = (prefix + name for name in ignore for prefix in ("", "node ", "hyperedge "))
        return [name for name in spellings if name in table]

    for name in ignore:
        if not any(prefix + name in t for t in three for prefix in ("", "node ", "hyperedge ")):
            hint = suggest(name, [column for table in three for column in table.columns])
            raise DataError(f"There is no column {name!r} to ignore. {hint}")
    unused = [name for name in incidences.columns if not _is_numeric(incidences, name)]
    return Columns(
        nodes=io.Encoding.learn(nodes, [*reserved, *ignored(nodes)]),
        hyperedges=io.Encoding.learn(hyperedges, ignored(hyperedges)),
        incidences=io.Encoding.learn(
            incidences, [*unused, *ignored(incidences), *filter(incidences.__contains__, reserved)]
        ),
        blank=listed(reading.get("blank")),
        decimal=reading.get("decimal"),
        weighted=tables.graph.is_weighted,
        role=reading.get("role"),
    )


def _read(
    structure: Structure, reading: Mapping[str, Any], question: Question
) -> tuple[Given, Level, Flat | None]:
    label, groups = str(question.label), listed(question.groups)
    sources = [structure, reading.get("nodes"), reading.get("hyperedges")]
    asked: Any = question.task and question.task.partition("-")[0]
    if groups:
        table = open_flat(structure, [*groups, label], reading)
        if asked not in (None, "node") or table.find(label) in map(table.find, groups):
            raise ConfigError("With --group, the label is another column, and its task is node-….")
        flat = Flat.learn(
            table, groups, [label, *filter(None, [question.time, question.split])], reading
        )
        tables = flat.tables(table, reading, isinstance(structure, pd.DataFrame))
        graph = tables.graph
        for code, name in enumerate(graph.type_names or ()):
            if not (graph.hyperedge_size[graph.hyperedge_type == code] > 1).any():
                warn(f"{table.source}: no two rows share a value of {name!r}, so it joins none.")
        return Given.of(tables, "node", sources, bool(flat.id_column)), "node", flat
    try:
        tables = io.read(structure, **reading)
    except DataError as error:
        if any(source is not None for source in sources[1:]):
            raise
        raise DataError(
            f"{error} If it has a row for each node, name its group columns with --group."
        ) from None
    holders = [level for level in LEVELS if label in table_at(tables, level)]
    level: Level = asked or (holders or LEVELS)[0]
    if level == "node" and not tables.nodes.columns and sources[1] is None:
        raise DataError(
            f"{tables.nodes.source} holds no labels. Give a table with the column {label!r} with "
            "--nodes, or if this one has a row for each node, name its group columns with --group."
        )
    return Given.of(tables, level, sources, True), level, None


def _split_column(table: io.Table, label: str) -> str | None:
    """A column called split that names parts is the split, and no feature."""
    with suppress(DataError):
        if table.find("split") != label and (io.read_parts(table, "split") == 0).any():
            return table.find("split")
    return None


def _read_times(table: io.Table, column: str) -> np.ndarray:
    if pattern := dates.find_pattern(table, column):
        times = dates.read_days(table, column, pattern)
    else:
        times = table.numbers(column, "Give dates or numbers.")
    if (blank := np.isnan(times)).any():
        cell = table.where(int(blank.argmax()), table.find(column))
        raise DataError(f"{cell} is blank. With --time, every row needs a time.")
    return times


def _whole_hyperedges(given: Given, targets: np.ndarray) -> np.ndarray | None:
    """Each membership's hyperedge, unless most blank labels have a labelled fellow member."""
    hyperedge = np.empty(len(targets), np.int64)
    hyperedge[given.place] = pd.factorize(given.keys.hyperedge, sort=True)[0]
    blank = np.isnan(targets[:, 0])
    has_fellow = np.isin(hyperedge[blank], hyperedge[~blank])
    return None if 2 * has_fellow.sum() > blank.sum() else hyperedge


def _positions(tables: io.Tables, columns: Columns, asked: bool) -> Positions | None:
    graph = tables.graph
    if columns.nodes.width and not asked:
        return None
    if not ((graph.hyperedge_size > 1) & (graph.hyperedge_weight > 0)).any():
        if asked or not columns.hyperedges.width:
            raise DataError(
                "There is no structure to learn from, since no hyperedge joins two nodes. Add "
                "hyperedges, or use feature columns alone."
            )
        return None
    if columns.flat and graph.num_nodes > MOST_PLACED and not asked:
        return None
    return Positions.learn(graph, tables.node_ids, COORDINATES)


def _is_numeric(table: io.Table, column: str) -> bool:
    with suppress(DataError):
        return table.numbers_if_numeric(column) is not None
    return False
