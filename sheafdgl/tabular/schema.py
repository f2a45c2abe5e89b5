"""How a user's tables are read. It is decided at `fit`, stored, and applied to new tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from sheafdgl import io
from sheafdgl.data.dataset import Level
from sheafdgl.display.text import first_few
from sheafdgl.errors import ConfigError, DataError, warn
from sheafdgl.io import headers
from sheafdgl.io.dates import TimeFormat
from sheafdgl.io.labels import match_categories
from sheafdgl.io.lists import ListFormat
from sheafdgl.io.opening import Source
from sheafdgl.io.reading import Structure, read_table, read_tables
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.settings import Strict
from sheafdgl.tabular import levels
from sheafdgl.tabular.flat import flat_tables, holds_ids, numbers_rows


@dataclass(frozen=True)
class Sources:
    """What the user gave to be read."""

    structure: Structure
    nodes: Source | None
    hyperedges: Source | None
    options: io.ReadOptions
    catalog: Catalog  # for its readers

    def read_tables(self) -> io.Tables:
        return read_tables(self.structure, self.nodes, self.hyperedges, self.options, self.catalog)

    def read_flat(self, groups: list[str], label: str | None) -> tuple[io.Table, Sequence[object]]:
        """Read the one table, and name its rows by the DataFrame's index, or else their places."""
        if self.nodes is not None or self.hyperedges is not None:
            raise ConfigError(
                f"`{'hyperedges' if self.nodes is None else 'nodes'}=` is for a hypergraph in a "
                "file of its own, and does not apply to one table with `groups=`."
            )
        table, places = read_table(self.structure, self.options, groups, label)
        if not len(table):
            raise DataError(f"{table.source} has no rows.")
        has_index = isinstance(self.structure, pd.DataFrame) and pd.Index(table.rows).is_unique
        return table, list(table.rows if has_index else places)


@dataclass(frozen=True, eq=False)
class Arranged:
    """A user's tables as a model takes them, and the things in them to predict for."""

    tables: io.Tables
    level: Level  # of those things in `tables`
    keys: pd.DataFrame  # their ids, in the user's order and type, indexed by their places
    has_ids: bool

    @property
    def places(self) -> np.ndarray:
        return self.keys.index.to_numpy()

    def table_with(self, column: str) -> io.Table:
        """The table that should have the column, with a row for each of the things."""
        if self.level == "hypergraph":
            return levels.one_row_each(self.tables, column)
        return levels.table_at(self.tables, self.level)


class Schema(Strict):
    """What is predicted for, which columns are groups, and how the others become features."""

    level: Level = "node"
    recast: bool = True  # whether hyperedges or memberships become the nodes of another hypergraph
    hypergraph: str | None = None  # the column that says which one a row belongs to
    groups: dict[str, ListFormat] = Field(default_factory=dict)  # of one flat table
    shared: dict[str, str] = Field(default_factory=dict)  # the kind of group, of a column in a role
    id_column: str | None = None  # of that table
    time: str | None = None  # the column that puts the rows in order
    time_format: TimeFormat = TimeFormat()
    label_delay: float = 0.0  # in the units of the times
    blank: tuple[str, ...] = ()  # cells that stand for no value
    decimal: Literal[".", ","] | None = None  # if the user gave the mark
    role: str | None = None
    roles: tuple[str, ...] = ()  # those of the fit
    weighted: bool = False  # whether any hyperedge had a weight other than 1
    nodes: io.Encoding = io.Encoding()  # these three are of the arranged tables
    hyperedges: io.Encoding = io.Encoding()
    incidences: io.Encoding = io.Encoding()

    @classmethod
    def of(cls, options: io.ReadOptions, **fields: Any) -> Self:
        """Start a schema from the reading options that a model remembers."""
        return cls(blank=options.blank, decimal=options.decimal, role=options.role, **fields)

    def with_encodings(
        self, tables: io.Tables, reserved: Sequence[str], ignore: Sequence[str]
    ) -> Self:
        """Learn how every other column becomes features. A membership's must be numeric."""
        skipped = [*reserved]
        for name in ignore:
            spellings = levels.spellings(name)
            if not any(spelling in tables.nodes for spelling in spellings):
                levels.level_of(tables, name)
            skipped += spellings
        encodings = {}
        for level in levels.TABLED:
            table = levels.table_at(tables, level)
            table = table.without(name for name in skipped if name in table)
            if level == "incidence":
                unused = [name for name in table.columns if not _is_numeric(table, name)]
            else:
                unused = [c for c in table.columns if holds_ids(table, c) or numbers_rows(table, c)]
                if unused:
                    warn(f"{table.source}: left out {first_few(unused)}, whose cells are ids.")
            encodings[f"{level}s"] = io.Encoding.learn(table, unused)
        structure = {"weighted": tables.graph.is_weighted, "roles": tables.graph.role_names or ()}
        return self.model_copy(update=encodings | structure)

    def read(self, sources: Sources, label: str | None, known: pa.Array | None) -> Arranged:
        """Read new tables. `known` holds the hyperedge ids of the fit, if the model keeps them."""
        options, id_column = self._with_stored(sources.options), None
        if label is None:  # every row gets its prediction, but a total is no label
            options = replace(options, keep_totals=True)
        sources = replace(sources, options=options)
        if self.groups:
            table, names = sources.read_flat(list(self.groups), label)
            id_column, groups = options.id_column, self.groups
            if id_column is None and self.id_column and self.id_column in table:
                id_column = self.id_column
            if options.separator is not None:
                change = {"separator": "" if options.separator == "none" else options.separator}
                groups = {name: form.model_copy(update=change) for name, form in groups.items()}
            tables = flat_tables(table, groups, self.shared, id_column or names, known)
        else:
            tables = self._with_fitted_memberships(sources.read_tables())
            if isinstance(sources.structure, str | PathLike) and not tables.graph.num_incidences:
                warn(f"{sources.structure} has no memberships, so every node is isolated.")
        arranged = self.arrange(tables, sources, has_ids=bool(id_column or not self.groups))
        if not len(arranged.keys):
            raise DataError(f"{tables.nodes.source} has no {self.level}s to predict for.")
        return arranged

    def read_times(self, given: Arranged) -> np.ndarray | None:
        if self.time is None:
            return None
        times = self.time_format.read(table := given.table_with(self.time), self.time)
        table.check(self.time, np.isnan(times), "is blank. With `time=`, every row needs a time.")
        return times

    def arrange(self, tables: io.Tables, sources: Sources, has_ids: bool) -> Arranged:
        """Sort by id, since splits, samples and ties must not follow the order of the rows."""
        level: Level = "node" if self.recast else self.level
        if self.hypergraph:
            tables, keys = levels.collection(tables, self.hypergraph)
        else:
            keys = levels.keys_at(tables, self.level)
        if self.recast and self.level != "node":
            tables = (levels.dual if self.level == "hyperedge" else levels.line_expansion)(tables)
        nodes = _sorting(tables.node_ids) if has_ids else np.arange(len(tables.node_ids))
        orders = {"node": nodes, "hyperedge": _sorting(tables.hyperedge_ids)}
        tables = tables.take(*orders.values())
        if level in orders:
            keys.index = np.argsort(orders[level])
        elif level == "incidence":
            keys = levels.keys_at(tables, level)
        given = sources.structure, sources.nodes, sources.hyperedges
        frames = [source for source in given if isinstance(source, pd.DataFrame)]
        keys = pd.DataFrame({name: _restore_type(ids, frames) for name, ids in keys.items()})
        return Arranged(tables, level, keys, has_ids)

    def _with_fitted_memberships(self, tables: io.Tables) -> io.Tables:
        """Spell roles as the fit did, and keep a weight as a feature if it was one then."""
        graph, own = tables.graph, tables.incidences
        if self.roles and graph.role_names:
            places = match_categories(pa.array(graph.role_names), self.roles)
            pairs = zip(graph.role_names, places, strict=True)
            names = tuple(name if k < 0 else self.roles[k] for name, k in pairs)
            graph = graph._replace(role_names=names)._recoded("role", tuple(dict.fromkeys(names)))
        lacking = [column.name for column in self.incidences.columns if column.name not in own]
        for name in headers.of_weights(io.ReadOptions()).matches(lacking):
            if not graph.is_weighted:
                warn(f"{own.source}: the feature {name!r} is all 1 or missing, and was read as 1.")
            weights = pa.array(graph.spread(graph.hyperedge_weight).numpy())
            own = replace(own, arrays={**own.arrays, name: weights})
            graph = graph.with_weights(None)
        return replace(tables, graph=graph, incidences=own)

    def _with_stored(self, options: io.ReadOptions) -> io.ReadOptions:
        categorical = {name.casefold() for name in options.categorical}
        for column in (*self.nodes.columns, *self.hyperedges.columns):
            if column.kind == "numeric" and column.name.casefold() in categorical:
                raise ConfigError(
                    f"The model was fitted with {column.name!r} as numbers. Leave out "
                    "`categorical=`, or fit again with it."
                )
        stored: dict[str, Any] = {
            "decimal": options.decimal or self.decimal,
            "role": options.role or self.role,
            "blank": (*self.blank, *options.blank),
        }
        return replace(options, **stored)


def _sorting(ids: Sequence[str]) -> np.ndarray:
    return pc.sort_indices(pa.array(ids, pa.string())).to_numpy().astype(np.int64)


def _is_numeric(table: io.Table, column: str) -> bool:
    return table.numbers_if_numeric(column) is not None


def _restore_type(ids: pd.Series, frames: list[pd.DataFrame]) -> pd.Series:
    """The ids as whole numbers, if they came from a DataFrame's column or index of those."""
    if not frames or not ids.str.fullmatch(r"0|-?[1-9]\d{0,17}", na=False).all():
        return ids
    columns = [column for frame in frames for _, column in frame.items()]
    if any(column.dtype.kind == "O" and ids.isin(column).all() for column in columns):
        return ids
    numbers = ids.astype(np.int64)
    for column in (*columns, *(frame.index for frame in frames)):
        if column.dtype.kind in "iu" and numbers.isin(column).all():
            return numbers.astype(column.dtype)
    return ids
