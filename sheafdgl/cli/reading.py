"""The options of every command that reads a user's files."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sheafdgl.cli.options import parse_settings

_TABLE = {"type": click.Path(path_type=Path), "metavar": "TABLE"}
_COLUMN = {"metavar": "COLUMN"}
_NAME = {"metavar": "NAME"}

# Each flag is the keyword of `sheafdgl.io.read` with the same name.
_FLAGS: dict[str, tuple[dict[str, Any], str]] = {
    "nodes": (_TABLE, "A table with a row for each node."),
    "hyperedges": (_TABLE, "A table with a row for each hyperedge."),
    "reader": (_NAME, "The structure's format. [default: by its suffix]"),
    "node_column": (_COLUMN, "The membership table's column of nodes."),
    "hyperedge_column": (_COLUMN, "The membership table's column of hyperedges."),
    "weight_column": (_COLUMN, "The column of hyperedge weights, or '' for none."),
    "role": (_COLUMN, "The membership table's column of roles."),
    "id_column": (_COLUMN, "The id column of --nodes."),
    "hyperedge_id_column": (_COLUMN, "The id column of --hyperedges."),
    "missing": (
        {"type": click.Choice(["error", "drop", "impute"])},
        "What to do with a node or hyperedge that its table lacks. [default: error]",
    ),
    "blank": ({"metavar": "TEXT", "multiple": True}, "A cell that stands for no value, like NA."),
    "categorical": (_COLUMN | {"multiple": True}, "A column whose numbers are categories."),
    "decimal": ({"type": click.Choice([".", ","])}, "The decimal mark. [default: detected]"),
    "delimiter": ({"metavar": "CHAR"}, "What separates cells, or 'tab'. [default: detected]"),
    "encoding": (_NAME, "The text encoding, like cp1250. [default: detected]"),
    "sheet": (_NAME, "The structure's sheet in a workbook."),
    "nodes_sheet": (_NAME, "The sheet of --nodes."),
    "hyperedges_sheet": (_NAME, "The sheet of --hyperedges."),
    "reader_option": (
        {"metavar": "KEY=VALUE", "multiple": True, "callback": parse_settings},
        "An option of a reader plugin.",
    ),
}


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags, and pass those that were given as the one argument `reading`.

    It holds keywords for `sheafdgl.io.read(structure, **reading)`, `nodes` and `hyperedges` too.
    """

    @functools.wraps(command)
    def collect(*arguments: Any, **keywords: Any) -> Any:
        flags = {name: keywords.pop(name) for name in _FLAGS}
        reading = flags.pop("reader_option")
        reading |= {name: value for name, value in flags.items() if value not in (None, ())}
        return command(*arguments, reading=reading, **keywords)

    for name, (details, text) in reversed(_FLAGS.items()):
        click.option(f"--{name.replace('_', '-')}", help=text, **details)(collect)
    return collect
