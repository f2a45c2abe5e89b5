"""A structure and its attribute tables, read and joined."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sheafdgl.errors import ConfigError, DataError, LimitError, PluginError, warn
from sheafdgl.hypergraph import AnyHypergraph, Hypergraph
from sheafdgl.hypergraph.dgl_interop import is_heterograph
from sheafdgl.io import cells, formats, headers, memberships, numerals
from sheafdgl.io.joining import join
from sheafdgl.io.labels import report_lookalikes
from sheafdgl.io.opening import Source, as_frame, open_table
from sheafdgl.io.options import ReadOptions
from sheafdgl.io.table import Table
from sheafdgl.io.tables import Tables, with_numeric_columns
from sheafdgl.plugin_system.catalog import Catalog

Structure: TypeAlias = "Source | AnyHypergraph | Tables"

_OF_CELLS = ("blank", "categorical", "decimal", "keep_totals")
_OF_TEXT = ("delimiter", "encoding")
_OF_TABLES = {
    "nodes": ("id_column", "nodes_sheet"),
    "hyperedges": ("hyperedge_id_column", "hyperedges_sheet"),
}


def read(
    structure: Structure,
    nodes: Source | None = None,
    hyperedges: Source | None = None,
    *,
    catalog: Catalog | None = None,
    **options: Any,
) -> Tables:
    """Read a hypergraph, and join tables of its nodes and hyperedges to it by id.

    Args:
        structure: A file or folder that a reader knows, a membership table, or a hypergraph.
        nodes: A file or DataFrame with a row for each node.
        hyperedges: The same for hyperedges.
        catalog: The plugins to choose from, by default those installed.
        **options: The fields of `ReadOptions`, such as `role` or `missing`, and the reader's own.

    Example:
        >>> import pandas as pd, sheafdgl as sd
        >>> groups = pd.DataFrame({"node": ["ann", "bo", "bo"], "group": ["x", "x", "y"]})
        >>> tables = sd.io.read(groups, pd.DataFrame({"id": ["bo", "ann"], "age": [51, 34]}))
        >>> tables.node_ids, tables.graph.node_degree.tolist()
        (('bo', 'ann'), [2, 1])
    """
    return read_tables(structure, nodes, hyperedges, ReadOptions.of(**options), catalog)


def read_tables(
    structure: Structure,
    nodes: Source | None,
    hyperedges: Source | None,
    options: ReadOptions,
    catalog: Catalog | None = None,
) -> Tables:
    """Do what `read` does, with its options as one object."""
    used = {*_OF_CELLS, "missing"}  # the options that have a use whatever the structure takes
    for keyword, source in (("nodes", nodes), ("hyperedges", hyperedges)):
        if source is not None:
            used |= {*_OF_TABLES[keyword], *_OF_TEXT}
        elif idle := [name for name in _OF_TABLES[keyword] if name in options.given()]:
            raise ConfigError(f"`{idle[0]}=` has no effect without `{keyword}=`.")
    is_numbered = isinstance(structure, Hypergraph) or is_heterograph(structure)

    weight, of_structure = None, options
    if hyperedges is not None:
        table = _open(hyperedges, "hyperedge", options, is_numbered)
        if not options.weight_column or options.weight_column in table:
            weight = headers.of_weights(options).find(table)
            used.add("weight_column")
            if options.weight_column:
                of_structure = replace(options, weight_column=None)
    tables = _read_structure(as_frame(structure), of_structure, used, catalog or Catalog())
    if hyperedges is not None:
        tables = _with_weights(join(tables, "hyperedge", table, options), weight)
    if nodes is not None:
        tables = join(tables, "node", _open(nodes, "node", options, is_numbered), options)
    return _with_cell_options(tables, options)


def read_table(
    source: Source, options: ReadOptions, groups: Sequence[str] = (), label: str | None = None
) -> tuple[Table, np.ndarray]:
    """Read one flat table. Return it, and each row's position as pandas would count it.

    The header is the row that names the `groups` and the `label`, in which a cell that is a list
    becomes text like ["a", "b"]. Blank rows and repeats of the header are skipped, and so is a
    total in the last row, unless `keep_totals` is set. `blank` spares the ids.
    """
    accepted = (*_OF_CELLS, *_OF_TEXT, "sheet", "separator", "id_column")
    options.check_only(accepted, "One table", "It is for a hypergraph in a file of its own.")
    expected = [headers.Header(str(name)) for name in (*groups, label) if name is not None]
    table, positions = open_table(source, "table", expected, options)
    if not options.keep_totals and (word := _total_word(table, groups)):
        warn(f"{table.where(-1)}: skipped {word!r} as a total. `keep_totals=True` keeps it.")
        table, positions = table.take(np.arange(len(table) - 1)), positions[:-1]
    for name in options.categorical:
        table.find(name)
    ids = headers.Header(options.id_column or "id").matches(table.columns)
    return apply_cell_options(table, options, spared=ids), positions


def _total_word(table: Table, groups: Sequence[str]) -> str | None:
    """Return the word like "Total" that only the last row starts with, if there is one."""
    if not (table.columns and len(table)):
        return None
    *above, word = table.text(table.columns[0]).to_pylist()
    if not headers.TOTAL.fullmatch(word or "") or word in above:
        return None
    others = set(map(table.find, groups)) - {table.columns[0]}
    is_in_group = any(table.text(name)[-1].is_valid for name in others)
    return None if is_in_group and word.lower() in ("average", "mean") else word  # as a rating


def apply_cell_options(table: Table, options: ReadOptions, spared: Collection[str] = ()) -> Table:
    """Return the table with `blank`, `categorical` and `decimal` applied."""
    table = replace(table, decimal=options.decimal or table.decimal)
    if options.blank:
        table = _with_blanks(table, pa.array(options.blank), spared)
    categorical = table.categorical | {table.find(c) for c in options.categorical if c in table}
    return replace(table, categorical=categorical)


def _with_blanks(table: Table, words: pa.Array, spared: Collection[str]) -> Table:
    """Empty each cell that is one of the words, or the same number as one, as -1.0 is for -1."""
    mark = table.decimal or ("," if table.semicolons else ".")

    def numbers(values: pa.Array) -> np.ndarray:
        found, strays = numerals.parse(values, mark)
        return np.where(strays, numerals.parse(values, numerals.OTHER[mark])[0], found)

    arrays, wanted = dict(table.arrays), numbers(words)
    for name, values in table.without(spared).arrays.items():
        is_blank = cells.mask(pc.is_in(table.text(name), words))
        if not (np.isnan(wanted).all() or pa.types.is_boolean(values.type)):
            is_blank = is_blank | np.isin(numbers(values), wanted)
        arrays[name] = values.take(pa.array(np.arange(len(table)), mask=is_blank))
    return replace(table, arrays=arrays)


def _read_structure(
    structure: Structure, options: ReadOptions, used: Collection[str], catalog: Catalog
) -> Tables:
    """Read the structure alone. `used` names the options that it may leave to the tables."""

    def taken(accepted: Collection[str], taker: str, hint: str = "") -> dict[str, Any]:
        options.check_only([*accepted, *used], taker, hint)
        return {name: value for name, value in options.given().items() if name in accepted}

    if isinstance(structure, Hypergraph | Tables) or is_heterograph(structure):
        taken((), f"A {type(structure).__name__}")
        return structure if isinstance(structure, Tables) else Tables.of(structure)
    if isinstance(structure, str | PathLike):
        path, used = Path(structure), [*used, "reader"]
        if not path.exists():
            raise DataError(f"Cannot read {path}: there is no such file or folder.")
        if options.reader:
            plugin = catalog.get("reader", options.reader)
        else:
            name = f"{path}{formats.FOLDER}" if path.is_dir() else str(path).removesuffix(".gz")
            plugin = formats.choose_reader(name, catalog)
        hint = 'If it is a membership table, say so with `reader="table"`.'
        chosen = taken(plugin.options, f"The reader {plugin.name!r}, which reads {path},", hint)
        tables = _read_file(plugin.create(chosen), path)
        if not isinstance(tables, Tables):
            raise PluginError(f"The {plugin} returned {type(tables).__name__}, not sd.io.Tables.")
    else:
        chosen = taken(memberships.OPTIONS, "A membership table")
        tables = memberships.read_memberships(structure, **chosen)
    roles, source = tables.graph.role_names or (), tables.incidences.source
    for what, names in (("ids", tables.node_ids), ("ids", tables.hyperedge_ids), ("roles", roles)):
        report_lookalikes(pa.array(names, pa.string()), what, source)
    return tables


def _read_file(reader: Any, path: Path) -> Any:
    if path.is_file() and not path.stat().st_size:
        warn(f"{path} is empty, so there are no memberships.")
        return Tables.of(Hypergraph.from_hyperedges([]), str(path))
    try:
        return reader.read(path)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (DataError, LimitError) as error:
        if path.name not in str(error):  # a hypergraph's constructor knows no file
            error.args = (f"{path}: {error}",)
        raise


def _open(source: Source, kind: str, options: ReadOptions, is_numbered: bool) -> Table:
    """Open a table of nodes or hyperedges.

    A DataFrame without an id column has its ids in its index, unless that only counts rows.
    """
    header, source = headers.of_ids(kind, options), as_frame(source)
    if isinstance(source, pd.DataFrame) and source.index.nlevels == 1:
        names = list(map(str, [*source.columns, *filter(None, source.index.names)]))
        has_ids = header.named or header.matches(names) or "Unnamed: 0" in names
        if not has_ids and (is_numbered or source.index.dtype.kind not in "iu"):
            source = source.rename_axis("id")
    return open_table(source, f"{kind} table", [header], options, f"{kind}s_sheet")[0]


def _with_weights(tables: Tables, column: str | None) -> Tables:
    """Move a column of the joined hyperedge table to the weights, where it is not blank."""
    if column is None:
        return tables
    given = memberships.read_weights(tables.hyperedges, column).astype(np.float32)
    before = tables.graph.hyperedge_weight.numpy()
    weights = np.where(np.isnan(given), before, given)
    if ((before != 1) & (before != weights)).any():
        warn(f"The weights of {tables.hyperedges.source} replace other ones in the structure.")
    graph = tables.graph.with_weights(weights)
    return replace(tables, graph=graph, hyperedges=tables.hyperedges.without([column]))


def _with_cell_options(tables: Tables, options: ReadOptions) -> Tables:
    for name in options.categorical:
        if name not in tables.hyperedges and name not in tables.incidences:
            tables.nodes.find(name)
    if options.blank or options.categorical or options.decimal:
        incidences = apply_cell_options(tables.incidences, options)
        tables = replace(
            tables,
            graph=with_numeric_columns(tables.graph, incidences),
            nodes=apply_cell_options(tables.nodes, options),
            hyperedges=apply_cell_options(tables.hyperedges, options),
            incidences=incidences,
        )
    for column in tables.incidences.columns:
        try:
            tables.incidences.numbers_if_numeric(column)
        except DataError as error:
            warn(f"{error} Until then, the column is no incidence feature.")
    return tables
