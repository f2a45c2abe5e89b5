"""A structure and its attribute tables, read and joined."""

import inspect
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sheafdgl.errors import ConfigError, DataError, PluginError, suggest, warn
from sheafdgl.hypergraph import AnyHypergraph, Hypergraph, as_hypergraph
from sheafdgl.hypergraph.dgl_interop import is_heterograph
from sheafdgl.io import cells, formats, headers
from sheafdgl.io.joining import Missing, join_hyperedges, join_nodes
from sheafdgl.io.memberships import read_memberships
from sheafdgl.io.opening import Dialect, Source, open_table
from sheafdgl.io.table import Table
from sheafdgl.io.tables import Tables, with_numeric_columns
from sheafdgl.plugin_system.catalog import Catalog

_DIALECT = ("delimiter", "encoding", "decimal")
_OF_MEMBERSHIPS = ("node_column", "hyperedge_column", "weight_column", "sheet", "role", "separator")


def read(
    structure: "Source | AnyHypergraph | Tables",
    nodes: Source | None = None,
    hyperedges: Source | None = None,
    *,
    catalog: Catalog | None = None,
    reader: str | None = None,
    id_column: str | None = None,
    hyperedge_id_column: str | None = None,
    nodes_sheet: str | None = None,
    hyperedges_sheet: str | None = None,
    missing: Missing = "error",
    blank: Sequence[str] = (),
    categorical: Sequence[str] = (),
    **options: Any,
) -> Tables:
    """Read a hypergraph, and join tables of its nodes and hyperedges to it by id.

    Args:
        structure: A file or folder that a reader knows, a membership table, or a hypergraph.
        nodes: A file or DataFrame with a row for each node.
        hyperedges: The same for hyperedges.
        catalog: The plugins to choose from, by default those installed.
        reader: The name of the structure's reader, by default the one that claims its suffix.
        id_column: The column of `nodes` that holds the ids, if its header is not a usual one.
        hyperedge_id_column: The same for `hyperedges`.
        nodes_sheet: The sheet of `nodes`, if that is a workbook.
        hyperedges_sheet: The same for `hyperedges`.
        missing: What becomes of a node or hyperedge that its table lacks: "error", "drop", or
            "impute", which gives it blank cells.
        blank: Cells that stand for no value.
        categorical: Columns whose numbers are only names.
        **options: Those of the reader. A membership table's, such as `role`, are those of
            `read_memberships`.

    Example:
        >>> import pandas as pd, sheafdgl as sd
        >>> groups = pd.DataFrame({"node": ["ann", "bo", "bo"], "group": ["x", "x", "y"]})
        >>> tables = sd.io.read(groups, pd.DataFrame({"id": ["bo", "ann"], "age": [51, 34]}))
        >>> tables.node_ids, tables.graph.node_degree.tolist()
        (('bo', 'ann'), [2, 1])
    """
    if missing not in get_args(Missing):
        raise ConfigError(f"missing={missing!r} is unknown. {suggest(missing, get_args(Missing))}")
    for option, value, table, flag in (
        ("--id-column", id_column, nodes, "--nodes"),
        ("--nodes-sheet", nodes_sheet, nodes, "--nodes"),
        ("--hyperedge-id-column", hyperedge_id_column, hyperedges, "--hyperedges"),
        ("--hyperedges-sheet", hyperedges_sheet, hyperedges, "--hyperedges"),
    ):
        if table is None and value is not None:
            raise ConfigError(f"{option} has no effect without {flag}.")
    options = {name: value for name, value in options.items() if value is not None}
    if options.get("delimiter") in ("tab", "\\t"):
        options["delimiter"] = "\t"
    dialect = Dialect(*map(options.get, _DIALECT))
    shared = {"decimal", *(_DIALECT if nodes is not None or hyperedges is not None else ())}
    weight = headers.WEIGHT.called(options.get("weight_column"))
    structure = as_hypergraph(structure) if is_heterograph(structure) else structure
    by_number = isinstance(structure, Hypergraph)

    weight_column = None
    if hyperedges is not None:
        header = headers.HYPEREDGE_ID.or_called(options.get("hyperedge_column"))
        header = header.called(hyperedge_id_column)
        opened = _open(hyperedges, "hyperedge", header, dialect, hyperedges_sheet, by_number)
        if not weight.named or weight.named in opened[0]:
            weight_column = weight.find(opened[0])
            shared.add("weight_column")
            if weight.named:
                del options["weight_column"]
    tables = _read_structure(structure, catalog or Catalog(), reader, options, shared)
    if hyperedges is not None:
        tables = join_hyperedges(tables, *opened, missing, weight_column)
    if nodes is not None:
        header = headers.NODE_ID.or_called(options.get("node_column")).called(id_column)
        opened = _open(nodes, "node", header, dialect, nodes_sheet, by_number)
        tables = join_nodes(tables, *opened, missing)
    tables = _interpreted(tables, dialect, listed(blank), listed(categorical))
    for column in tables.incidences.columns:
        try:
            tables.incidences.numbers_if_numeric(column)
        except DataError as error:
            warn(f"{error} Until then, the column is no incidence feature.")
    return tables


def listed(values: object) -> tuple[str, ...]:
    """An option that takes several names or cells, given any number of them."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(map(str, values))
    return () if values is None else (str(values),)


def _read_structure(
    structure: Source | Hypergraph | Tables,
    catalog: Catalog,
    reader: str | None,
    options: Mapping[str, Any],
    shared: Collection[str],
) -> Tables:
    """`shared` names the options that have a use even if the structure does not take them."""

    def taken(accepted: Collection[str], by: str) -> dict[str, Any]:
        if unused := [name for name in options if name not in accepted and name not in shared]:
            known = [*accepted, *list(inspect.signature(read).parameters)[1:-1]]
            hint = suggest(unused[0], known)
            if unused[0] in _OF_MEMBERSHIPS and isinstance(structure, str | PathLike):
                hint = "It is for membership tables. If this is one, say so with --reader table."
            raise ConfigError(f"{by} takes no option {unused[0]!r}. {hint}")
        return {name: value for name, value in options.items() if name in accepted}

    if not isinstance(structure, str | PathLike):
        if reader is not None:
            raise ConfigError(f"reader= is for files, not for a {type(structure).__name__}.")
        if isinstance(structure, Hypergraph | Tables):
            taken((), f"A {type(structure).__name__}")
            return structure if isinstance(structure, Tables) else Tables.of(structure)
        accepted = (*_OF_MEMBERSHIPS, *_DIALECT)
        return read_memberships(structure, **taken(accepted, "A membership table"))

    path = Path(structure)
    if not path.exists():
        raise DataError(f"Cannot read {path}: there is no such file or folder.")
    name = formats.name_of(path).removesuffix(".gz")
    plugin = formats.choose_reader(name, catalog, "--reader", reader)
    chosen = taken(plugin.options, f"The reader {plugin.name!r}, which reads {path},")
    tables = plugin.create(chosen).read(path)
    if not isinstance(tables, Tables):
        raise PluginError(f"The {plugin} returned {type(tables).__name__}, not sheafdgl.io.Tables.")
    return tables


def _open(
    source: Source,
    what: str,
    header: headers.Header,
    dialect: Dialect,
    sheet: str | None,
    by_number: bool,
) -> tuple[Table, headers.Header]:
    """A DataFrame without an id column has its ids in its index, unless that only counts rows."""
    table = open_table(source, f"{what} table", [header], dialect, sheet, f"--{what}s-sheet")
    if not isinstance(source, pd.DataFrame) or header.find(table) or "Unnamed: 0" in table:
        return table, header
    if source.index.nlevels == 1 and (by_number or not pd.api.types.is_integer_dtype(source.index)):
        header = header.called("Unnamed: 0")
        table = open_table(source.rename_axis(header.named), f"{what} table", [], dialect, None, "")
    return table, header


def _interpreted(
    tables: Tables, dialect: Dialect, blank: Sequence[str], categorical: Sequence[str]
) -> Tables:
    for name in categorical:
        if name not in tables.hyperedges and name not in tables.incidences:
            tables.nodes.find(name)

    def cleared(values: pa.Array) -> pa.Array:
        marked = cells.mask(pc.is_in(cells.as_text(values), pa.array(blank)))
        return values.take(pa.array(np.arange(len(values)), mask=marked))

    def interpreted(table: Table) -> Table:
        return replace(
            table,
            arrays={k: cleared(v) for k, v in table.arrays.items()} if blank else table.arrays,
            decimal=dialect.decimal or table.decimal,
            categorical=table.categorical | {table.find(c) for c in categorical if c in table},
        )

    if not (blank or categorical or dialect.decimal):
        return tables
    incidences = interpreted(tables.incidences)
    return replace(
        tables,
        graph=with_numeric_columns(tables.graph, incidences),
        nodes=interpreted(tables.nodes),
        hyperedges=interpreted(tables.hyperedges),
        incidences=incidences,
    )
