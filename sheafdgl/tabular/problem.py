"""A user's tables as labels and features, or the reason that nothing can be learnt from them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from sheafdgl import io
from sheafdgl.data.dataset import Level
from sheafdgl.display.text import count, first_few
from sheafdgl.errors import ConfigError, DataError, warn
from sheafdgl.io.dates import TimeFormat
from sheafdgl.io.lists import ListFormat
from sheafdgl.io.options import listed
from sheafdgl.settings import Choice
from sheafdgl.tabular.decoder import Decoder
from sheafdgl.tabular.flat import find_id_column, flat_tables
from sheafdgl.tabular.holdout import Holdout
from sheafdgl.tabular.levels import TABLED, expanded_name, table_at
from sheafdgl.tabular.options import FitOptions
from sheafdgl.tabular.positions import Positions
from sheafdgl.tabular.rows import Rows
from sheafdgl.tabular.schema import Arranged, Schema, Sources
from sheafdgl.tasks.metrics import METRICS
from sheafdgl.tasks.targets import IMBALANCED, TARGETS, guess_objective, target_of
from sheafdgl.training.devices import expect_room

COORDINATES = 64
MOST_PLACED = 200_000  # rows of a flat table that get positions unasked
_GROUPS_HINT = "has a row for each node, name its group columns with `groups=`."


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything that the candidates learn from."""

    options: FitOptions
    task: str  # as the user knows it. Where the labelled things became nodes, `decoder` has another
    decoder: Decoder
    schema: Schema
    rows: Rows
    labels: np.ndarray  # as a `Dataset` takes them
    holdout: Holdout

    @property
    def has_stars(self) -> bool:
        """Whether each row must be predicted apart from the others, or from the later ones."""
        return self.rows.level == "node" and bool(self.schema.groups or self.schema.time)

    @cached_property
    def is_imbalanced(self) -> bool:
        """Whether nearly every label is one class."""
        if self.decoder.objective != "classification":
            return False
        labels = self.labels[self.holdout.usable]
        return bool(np.bincount(labels).max() >= IMBALANCED * len(labels))

    @property
    def metric(self) -> str:
        """What to choose by. Accuracy says little where nearly every row has one class."""
        metrics = self.decoder.task.metrics
        apt = METRICS["macro-f1" if self.decoder.positive is None else "average-precision"]
        usual = apt if self.is_imbalanced and apt in metrics else metrics[0]
        return self.options.metric or usual.name

    def __str__(self) -> str:
        schema, graph = self.schema, self.rows.graph
        nodes = schema.level if schema.recast else "node"
        groups = count(graph.num_hyperedges, "hyperedge" if nodes == "node" else "group")
        if schema.groups:
            groups += " from " + ", ".join(
                f"{name!r} (split at {form.separator!r})" if form.separator else repr(name)
                for name, form in schema.groups.items()
            )
        if schema.hypergraph:
            groups += f", in {count(graph.num_graphs, 'hypergraph')}"
        labels = f"{count(int(self.rows.known.sum()), 'label')} ({self.decoder.target})"
        sources = [
            f"{count(len(names), f'{what} column')} ({first_few(names)})"
            for what, encoding in (
                (nodes, schema.nodes),
                ("node" if nodes == "hyperedge" else "hyperedge", schema.hyperedges),
                ("membership", schema.incidences),
            )
            if (names := [column.name for column in encoding.columns])
        ]
        if self.rows.positions:
            sources.append("positions in the structure")
        return (
            f"{count(graph.num_nodes, nodes)} and {groups}, with {labels}: {self.task}.\n"
            f"Features: {'; '.join(sources) or 'only those made from the groups'}."
        )


def read_problem(sources: Sources, options: FitOptions) -> Problem:
    """Read the tables, and decide the schema, the task and the way to split."""
    label, asked, task = str(options.label), options.config().task, options.asked_task
    tables, schema = (_read_flat if options.groups else _read_structure)(sources, options)
    level = _label_level(tables, options)
    is_built_in = asked is None or asked.name in (f"{level}-{name}" for name in TARGETS)
    recast = level == "node" or (is_built_in and level != "hypergraph")
    layout = {"level": level, "recast": recast, "hypergraph": options.hypergraph}
    schema = schema.model_copy(update=layout)
    given = schema.arrange(tables, sources, has_ids=bool(schema.id_column or not schema.groups))

    table = given.table_with(label)
    objective = (task and task.objective) or guess_objective(table, table.find(label))
    choice = asked if asked and not is_built_in else Choice(name=f"{given.level}-{objective}")
    task = options.catalog.get("task", choice.name).create(choice.options)
    target = target_of(task, objective).learn(table, table.find(label))
    decoder = Decoder(choice, task, target)
    if options.metric:
        decoder.metric(options.metric)
    expect_room(3 * len(table) * len(target.names), "The labels", "Group the rarer ones.")
    labels = target.read(table)
    targets = target.encode(labels)

    split = _find_split_column(given, label) if options.split is None else options.split
    split = split and expanded_name(given.tables.nodes, split)
    strata = np.where(np.isnan(targets[:, 0]), -1, target.strata(labels))
    schema = _with_time(schema, given, options)
    holdout = Holdout(
        strata,
        schema.read_times(given),
        schema.label_delay,
        _read_parts(given.table_with(split), split, strata >= 0) if split else None,
        _whole_hyperedges(given, strata < 0) if level == "incidence" else None,
    )
    reserved = [name for name in (label, split, options.hypergraph) if name]
    schema = schema.with_encodings(given.tables, reserved, options.ignore)
    positions = _learn_positions(given.tables, schema, options.positions)
    rows = replace(Rows.encode(given, schema, positions, 0), targets=targets)
    if not schema.groups:
        rows.check_placed()
    name = asked.name if asked else f"{level}-{objective}"
    return Problem(options, name, decoder, schema, rows, labels, holdout)


def _read_flat(sources: Sources, options: FitOptions) -> tuple[io.Tables, Schema]:
    label, reading = str(options.label), sources.options
    kinds = _kinds_of_group(options.groups)
    table, names = sources.read_flat(list(chain(*kinds.values())), label)
    columns = list(map(table.find, chain(*kinds.values())))
    shared = {table.find(c): kind for kind, own in kinds.items() for c in own if c != kind}
    if len(set(columns)) < len(columns):
        raise ConfigError("`groups=` names a column twice.")
    if table.find(label) in columns:
        raise ConfigError("With `groups=`, the label is another column.")
    if (id_column := reading.id_column) is None:
        taken = filter(None, [label, options.time, options.split, options.hypergraph])
        id_column = find_id_column(table, [*columns, *taken])
    groups = {name: ListFormat.learn(table, name, reading.separator) for name in columns}
    schema = Schema.of(
        reading,
        groups=groups,
        shared=shared,
        id_column=table.find(id_column) if id_column else None,
    )
    tables = flat_tables(table, groups, shared, schema.id_column or names)
    sizes, types = tables.graph.hyperedge_size, tables.graph.hyperedge_type
    for code, name in enumerate(tables.graph.type_names or ()):
        if not (sizes[types == code] > 1).any():
            warn(f"{table.source}: no two rows share a value of {name!r}, so it joins none.")
    return tables, schema


def _kinds_of_group(groups: Any) -> dict[str, tuple[str, ...]]:
    """The columns of each kind of group, from a mapping, or from names and "kind=column,column"."""
    if isinstance(groups, Mapping):
        return {str(kind): listed(columns) for kind, columns in groups.items()}
    parts = (
        name.partition("=") if re.fullmatch("[^=]+=.+,.+", name) else (name, "", "")
        for name in groups
    )
    return {kind: tuple(rest.split(",")) if rest else (kind,) for kind, _, rest in parts}


def _read_structure(sources: Sources, options: FitOptions) -> tuple[io.Tables, Schema]:
    try:
        tables = sources.read_tables()
    except DataError as error:
        if sources.nodes is None and sources.hyperedges is None:
            raise DataError(f"{error} If it {_GROUPS_HINT}") from None
        raise
    has_label = any(str(options.label) in table_at(tables, level) for level in TABLED)
    if not (has_label or tables.nodes.columns) and sources.nodes is None:
        raise DataError(
            f"{tables.nodes.source} holds no labels. Give a table with the column "
            f"{options.label!r} with `nodes=`, or if this one {_GROUPS_HINT}"
        )
    return tables, Schema.of(sources.options)


def _label_level(tables: io.Tables, options: FitOptions) -> Level:
    """The level of the task, or else of the table that has the label."""
    of_task = options.asked_task.level if options.asked_task else None
    if options.hypergraph or of_task == "hypergraph":
        if not options.hypergraph or of_task not in (None, "hypergraph"):
            raise ConfigError(
                "A label on each hypergraph needs `hypergraph=`, the column that says which one a "
                "row belongs to, and a task for hypergraphs, or none."
            )
        return "hypergraph"
    if options.groups and of_task not in (None, "node"):
        raise ConfigError(f"With `groups=`, each row has a label. This task's are on {of_task}s.")
    holders = (level for level in TABLED if str(options.label) in table_at(tables, level))
    return of_task or next(holders, "node")


def _find_split_column(given: Arranged, label: str) -> str | None:
    """A column called split that names parts is the split, and no feature."""
    with suppress(DataError):
        table = given.table_with(name := expanded_name(given.tables.nodes, "split"))
        if label.casefold() != "split" and (io.read_parts(table, name) == 0).any():
            return table.find(name)
    return None


def _read_parts(table: io.Table, column: str, is_labelled: np.ndarray) -> np.ndarray:
    parts = io.read_parts(table, column)
    if not (parts[is_labelled] == 0).any():
        raise DataError(f"{table.source}, column {column!r} has no labelled row for 'train'.")
    if unassigned := int((parts[is_labelled] < 0).sum()):
        unused = count(unassigned, "label")
        warn(f"{table.source}: {column!r} is blank beside {unused}, which went unused.")
    return parts


def _with_time(schema: Schema, given: Arranged, options: FitOptions) -> Schema:
    if not options.time:
        return schema
    if given.level not in ("node", "hypergraph"):
        raise ConfigError(f"`time=` does not apply to your own task on each {given.level}.")
    table = given.table_with(column := expanded_name(given.tables.nodes, options.time))
    form, delay = TimeFormat.learn(table, column), options.label_delay or 0
    try:
        has_unit = not re.fullmatch(r"[-+\d.e]+", str(delay))
        number = pd.Timedelta(delay) / pd.Timedelta(days=1) if has_unit else float(str(delay))
    except ValueError:
        number = -1
    if re.match(r"[^T]*\dM\b", str(delay)):  # months, which pandas would take for minutes
        number = -1
    if not 0 <= number < np.inf or (number and has_unit != bool(form.pattern)):
        like = "a duration such as 30d or 12h" if form.pattern else "a number, as the times are"
        raise ConfigError(f"`label_delay=` must be {like}, and not negative. It is {delay!r}.")
    fields = {"time": table.find(column), "time_format": form, "label_delay": number}
    return schema.model_copy(update=fields)


def _whole_hyperedges(given: Arranged, blank: np.ndarray) -> np.ndarray | None:
    """Each membership's hyperedge, unless most blank labels have a labelled fellow member."""
    hyperedge = np.empty(len(blank), np.int64)
    hyperedge[given.places] = pd.factorize(given.keys.hyperedge, sort=True)[0]
    has_fellow = np.isin(hyperedge[blank], hyperedge[~blank])
    return None if 2 * has_fellow.sum() > blank.sum() else hyperedge


def _learn_positions(tables: io.Tables, schema: Schema, asked: bool) -> Positions | None:
    """Learn positions if they were asked for, or if the nodes have no columns."""
    graph = tables.graph
    if schema.hypergraph and asked:
        raise ConfigError("`positions=` are places in one hypergraph, and mean nothing in another.")
    if schema.time and asked:
        raise ConfigError("`positions=` come from all the rows, and so from the future of `time=`.")
    if schema.hypergraph or schema.time or (schema.nodes.width and not asked):
        return None
    if not ((graph.hyperedge_size > 1) & (graph.hyperedge_weight > 0)).any():
        if asked or not schema.hyperedges.width:
            raise DataError(
                "There is no structure to learn from, since no hyperedge joins two nodes. Add "
                "hyperedges, or use feature columns alone."
            )
        return None
    if schema.groups and graph.num_nodes > MOST_PLACED and not asked:
        return None
    return Positions.learn(graph, tables.node_ids, COORDINATES)
