"""Writing a hypergraph in a reader plugin's format, and saying what that format loses."""

import shutil
import tempfile
from collections.abc import Collection
from contextlib import nullcontext
from os import PathLike
from pathlib import Path

import pandas as pd

from sheafdgl import atomic
from sheafdgl.display.text import first_few
from sheafdgl.errors import ConfigError, SheafError, warn
from sheafdgl.io import formats
from sheafdgl.io.table import Table
from sheafdgl.io.tables import Tables
from sheafdgl.io.writing import check_suffix, write_table
from sheafdgl.plugin_system.catalog import Catalog

File = str | PathLike[str]


def write(
    tables: Tables,
    target: File,
    nodes: File | None = None,
    hyperedges: File | None = None,
    *,
    catalog: Catalog | None = None,
    to: str | None = None,
    force: bool = False,
) -> None:
    """Write a hypergraph in a reader's format. A warning says what the files cannot hold.

    New files are private to their owner.

    Args:
        tables: The hypergraph, with its ids and attributes.
        target: The file, whose suffix gives the format. Without one, it is a Cornell folder.
        nodes: A file for the table of nodes.
        hyperedges: A file for the table of hyperedges.
        catalog: The plugins to choose from, by default those installed.
        to: The name of the reader whose format to write, whatever the suffix.
        force: Whether to overwrite files that exist.

    Example:
        >>> import sheafdgl as sd
        >>> tables = sd.io.Tables.of(sd.Hypergraph.from_hyperedges([[0, 1], [1, 2]]))
        >>> sd.io.write(tables, "groups.json")
        >>> sd.io.read("groups.json").graph.num_incidences
        4
    """
    path, catalog = Path(target), catalog or Catalog()
    name = str(path) if path.suffix and not path.is_dir() else f"{path}{formats.FOLDER}"
    plugin = catalog.get("reader", to) if to else formats.choose_reader(name, catalog, "to")
    writer = plugin.create({})
    if not hasattr(writer, "write"):
        raise ConfigError(f"The {plugin} cannot write. Choose another format for {path}.")
    beside = {
        what: Path(file) for what, file in (("node", nodes), ("hyperedge", hyperedges)) if file
    }
    _check_targets([path, *beside.values()], force)
    for file in beside.values():
        check_suffix(file)

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", ".", path.parent) as scratch:
            made = Path(scratch, path.resolve().name)
            writer.write(tables, made)
            _move(made, path)
    except OSError as error:
        raise SheafError(f"Cannot write {path}: {error.strerror or error}.") from error
    if "node" in beside:
        write_table(_with_ids("node", tables.node_ids, tables.nodes), beside["node"])
    if "hyperedge" in beside:
        frame = _with_ids("hyperedge", tables.hyperedge_ids, tables.hyperedges)
        if tables.graph.is_weighted:
            frame.insert(1, "weight", tables.graph.hyperedge_weight.numpy(), allow_duplicates=True)
        write_table(frame, beside["hyperedge"])
    if hasattr(writer, "holds") and (lost := _losses(tables, writer.holds, beside)):
        warn(f"{path} cannot hold {'; '.join(lost)}.")


def _check_targets(paths: list[Path], force: bool) -> None:
    if len({path.resolve() for path in paths}) < len(paths):
        raise ConfigError("The hypergraph and each of its tables need a file of their own.")
    for path in paths:
        if not force and (any(path.iterdir()) if path.is_dir() else path.exists()):
            raise SheafError(f"{path} exists. Choose another name, or use `force=True`.")


def _move(made: Path, path: Path) -> None:
    """Copy a file into place, or each file of a folder."""
    if not made.is_dir():
        with atomic.replacing(path.absolute(), private=True) as scratch:
            shutil.copyfile(made, scratch)
        return
    if others := sorted(file.name for file in path.glob("*") if not (made / file.name).exists()):
        # They could be read as part of the new hypergraph, and are not ours to delete.
        raise SheafError(f"{path} also holds {first_few(others)}. Choose an empty folder.")
    with nullcontext(path) if path.exists() else atomic.new_folder(path) as folder:
        for file in made.iterdir():
            _move(file, folder / file.name)


def _with_ids(header: str, ids: tuple[str, ...], table: Table) -> pd.DataFrame:
    frame = table.to_pandas()
    header = f"{header}_id" if header in table else header
    frame.insert(0, header, pd.Series(ids, dtype=object), allow_duplicates=True)
    return frame


def _losses(tables: Tables, holds: Collection[str], beside: Collection[str]) -> list[str]:
    """Describe each part of the hypergraph that neither the format nor a table beside it holds."""
    graph = tables.graph
    numberings = (tuple(map(str, range(k, k + graph.num_hyperedges))) for k in (0, 1))
    present = {
        "node ids": graph.num_nodes,
        "hyperedge ids": "hyperedge" in beside or tables.hyperedge_ids not in numberings,
        "weights": graph.is_weighted,
        "isolated nodes": (graph.node_degree == 0).any(),
        "empty hyperedges": (graph.hyperedge_size == 0).any(),
        "roles": graph.role_names,
        "hyperedge types": graph.type_names,
    }
    lost = {part: f"the {part}" for part, found in present.items() if found}
    for what in ("node", "hyperedge", "incidence"):
        columns = getattr(tables, f"{what}s").columns
        if columns and what not in beside:
            remedy = "" if what == "incidence" else f" (`{what}s=` writes them)"
            lost[f"{what} attributes"] = f"the {what} attributes {first_few(columns)}{remedy}"
        elif what in beside and f"{what} ids" in holds:
            lost.pop("isolated nodes" if what == "node" else "empty hyperedges", None)
        elif what in beside:
            lost[f"{what} ids"] = (
                f"the {what} ids (`{what}s=` keeps the old ids, so do not join it)"
            )
    return [loss for part, loss in lost.items() if part not in holds]
