"""What the readers of files without a header share: lines of cells, and members by their ids."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import sheafdgl as sd

Line = tuple[int, list[str]]  # its number, and its cells

# A file of a few bytes can declare any number of nodes, and each of them needs an id.
UNUSED = sd.limits.Limit(
    "the number of declared nodes or hyperedges beyond the memberships",
    "SHEAFDGL_MAX_UNUSED",
    1_000_000,
)

WORKBOOKS = (".xlsx", ".xls", ".ods")

_COMMENT = re.compile(r"\s*[#%](\s|$)|sep=.\W*$")  # with its space, since an id may be a hashtag
_BRACKETED = re.compile(r"\s*[\[{(](.*)[]})],?\s*")
_NESTED = re.compile(r"\s*[\[{(]\s*(\w+:\s*)?[\[{(]")
_QUOTED = re.compile(r""""([^"]*)"|(?<![^\s,])'([^'"]*)'(?![^\s,])""")


@dataclass(frozen=True, kw_only=True)
class LineReader:
    delimiter: str | None = None
    encoding: str | None = None

    def lines(self, path: Path, top: int | None = None) -> list[Line]:
        """Those of a text file or of a workbook's only sheet, with their blank cells."""
        if path.suffix.lower() in WORKBOOKS:
            return _sheet(path)[:top]
        text = sd.io.read_text(path, self.encoding)
        text = "\n".join(text.split("\n", top)[:top]) if top else text
        return list(split(text, path, self.delimiter))


def split(text: str, path: Path, delimiter: str | None) -> Iterator[Line]:
    """Each line that has any cell, and is no comment."""
    if _NESTED.match(text):
        raise sd.DataError(f"{path} holds nested lists. Give each hyperedge a line to itself.")
    lines = numbered(text)
    if all(map(_BRACKETED.fullmatch, lines.values())):  # as Python prints lists
        lines = {
            k: _QUOTED.sub(r'"\1\2"', line.strip().rstrip(",")[1:-1]) for k, line in lines.items()
        }
    delimiter = delimiter or _guess_delimiter(map(str.strip, lines.values()), path)
    for number, line in lines.items():
        if delimiter == " ":
            line = re.sub(r'("[^"]*")|\s+', lambda match: match[1] or " ", line.strip())
        cells = line.split(delimiter)
        if '"' in line:
            try:
                (cells,) = csv.reader(
                    [line], delimiter=delimiter, skipinitialspace=True, strict=True
                )
            except csv.Error:
                raise sd.DataError(f'{path}, line {number} has a quote (") out of place.') from None
        if any(cells := [cell.strip() for cell in cells]):
            yield number, cells


def numbered(text: str) -> dict[int, str]:
    """The lines that are neither blank nor comments."""
    lines = enumerate(text.split("\n"), 1)
    return {k: line for k, line in lines if line.strip() and not _COMMENT.match(line)}


def beside(path: Path, endings: Sequence[str], ending: str) -> Path:
    """The file of the same set, in which names differ only by their `endings`."""
    name = path.name.removesuffix(".gz")
    own = next((end for end in endings if name.lower().endswith(end)), path.suffix)
    return (
        path
        if own == ending
        else path.with_name(name[: len(name) - len(own)] + ending + path.name[len(name) :])
    )


def filled(lines: Iterable[Line]) -> list[Line]:
    """Without the blank cells, which a spreadsheet adds to make its rows equally long."""
    return [(number, list(filter(None, cells))) for number, cells in lines]


def whole(cell: str, path: Path, line: int, least: int = 1, most: int | None = None) -> int:
    number = int(cell) if cell.isdecimal() and len(cell) < 100 else _whole_float(cell)
    if number < least or (most is not None and number > most):
        span = "up" if most is None else f"to {most:,}"
        raise sd.DataError(
            f"{path}, line {line}: {cell[:60]!r} is not a whole number from {least} {span}."
        )
    return number


def _whole_float(cell: str) -> int:
    """As `numpy.savetxt` writes 3: 3.000e+00. Anything else is −1."""
    is_float = re.fullmatch(r"\d{1,15}\.\d+(e\+0\d)?", cell)
    return int(float(cell)) if is_float and float(cell).is_integer() else -1


def numbers(cells: Sequence[tuple[int, str]], path: Path, what: str) -> sd.io.Table:
    """A table with the one column `what`, whose cells are known to be numbers."""
    table = sd.io.Table.of({what: [c for _, c in cells]}, str(path), [k for k, _ in cells], "line")
    if (blank := np.isnan(table.numbers(what, "Correct it."))).any():
        raise sd.DataError(f"{table.where(int(blank.argmax()))}: the {what} is missing.")
    return table


def from_members(
    members: Sequence[Sequence[Any]],
    path: Path,
    names: Sequence[str] | None = None,
    known: Iterable[Any] = (),
    weights: Any = None,
    **tables: sd.io.Table | None,
) -> sd.io.Tables:
    """Nodes are the `known` ones, and then as they appear. Hyperedges are `names`, or 1, 2, 3, …"""
    sd.limits.INCIDENCES.check(sum(map(len, members)), str(path))
    number = {name: k for k, name in enumerate(dict.fromkeys(chain(known, *members)))}
    sd.limits.NODES.check(len(number), str(path))
    rows = ([number[name] for name in row] for row in members)
    try:
        graph = sd.Hypergraph.from_hyperedges(rows, len(number), weights)
    except sd.DataError as error:
        raise sd.DataError(f"{path}: {error}") from None
    ids = names or range(1, len(members) + 1)
    return sd.io.Tables.of(graph, str(path), node_ids=list(number), hyperedge_ids=ids, **tables)


def members_of(graph: sd.Hypergraph, names: Sequence[str] | None = None) -> Iterator[list[str]]:
    """Each hyperedge's, once whatever their roles. By default nodes are numbered from 1."""
    members = (str(v + 1) if names is None else names[v] for v in graph.node.tolist())
    return (list(dict.fromkeys(islice(members, size))) for size in graph.hyperedge_size.tolist())


def write(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(f"{line}\n" for line in lines if line)


def _sheet(path: Path) -> list[Line]:
    try:
        sheets = pd.read_excel(
            path, None, header=None, dtype=str, na_filter=False, engine="calamine"
        )
    except Exception as error:  # a damaged workbook fails in many ways
        raise sd.DataError(f"{path} is not a readable workbook ({error}).") from error
    if len(used := [sheet for sheet in sheets.values() if sheet.size]) != 1:
        raise sd.DataError(f"{path} has {len(used)} sheets in use. Save the one to read as CSV.")
    rows = enumerate(used[0].map(str.strip).to_numpy().tolist(), 1)
    return [(number, cells) for number, cells in rows if any(cells)]


def _guess_delimiter(lines: Iterable[str], path: Path) -> str:
    """The mark on the most lines. Spaces count only where no mark could be meant."""
    bare = [re.sub(r'"[^"]*"', "_", line) for line in lines]
    uses = Counter({mark: sum(mark in line for line in bare) for mark in "\t;,|"})
    (mark, marked), (rival, rivalling) = uses.most_common(2)
    spaced = sum(" " in line and mark not in line for line in bare)
    if not marked:
        return " "
    if spaced > marked or (rivalling and any(rival in line and mark not in line for line in bare)):
        other = "spaces" if spaced > marked else repr(rival)
        raise sd.DataError(
            f"{path}: either {mark!r} or {other} could separate the members. Choose with "
            "--delimiter."
        )
    return mark
