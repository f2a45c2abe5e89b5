"""Which row of a file is its header, and which column holds what."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sheafdgl.errors import DataError, warn
from sheafdgl.io.cells import PADDING
from sheafdgl.io.table import Table
from sheafdgl.io.wording import first_few

TOP = 50  # the rows that are searched for a header
UNNAMED = re.compile(r"Unnamed: \d+")  # pandas' name for a column without one, and ours


def _spellings(words: str, endings: Sequence[str] = ("", "s", "id", "ids")) -> frozenset[str]:
    return frozenset(word + ending for word in words.split() for ending in endings)


def _key(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())


@dataclass(frozen=True)
class Header:
    """How a column is recognised: by the name that the user gives with `flag`, or a usual one."""

    what: str
    flag: str
    usual: tuple[frozenset[str], ...]  # the likeliest headers first
    named: str | None = None
    may_list: bool = False  # whether a cell may hold several ids

    def called(self, name: str | None) -> "Header":
        return replace(self, named=None if name is None else str(name))  # a DataFrame's may be 0

    def or_called(self, name: str | None) -> "Header":
        """With one more of the likeliest headers."""
        if not name:
            return self
        return replace(self, usual=(self.usual[0] | {_key(str(name))}, *self.usual[1:]))

    def matches(self, headers: Sequence[str]) -> list[str]:
        return self.best_matches(headers)[1]

    def best_matches(self, headers: Sequence[str]) -> tuple[float, list[str]]:
        """How likely they are, from 1 down to 0 for none, and the likeliest of the headers."""
        keys = [_key(header) for header in headers]
        tiers = self.usual if self.named is None else [frozenset([_key(self.named)])]
        for rank, words in enumerate(tiers, 1):
            if found := [name for name, key in zip(headers, keys, strict=True) if key in words]:
                return 1 / rank, found
        return 0, []

    def find(self, table: Table) -> str | None:
        if self.named is not None:
            return table.find(self.named) if self.named else None
        found = self.matches(table.columns)
        if len(found) > 1:
            raise self.ambiguous(table, found)
        return found[0] if found else None

    def ambiguous(self, table: Table, columns: Sequence[str]) -> DataError:
        return DataError(
            f"{table.source}: any of the columns {first_few(columns)} could hold the "
            f"{self.what}. Choose one with {self.flag}."
        )


_NODES = "node vertex member item entity person user"
_HYPEREDGES = "hyperedge edge hedge group set team committee community cluster event basket net"
_NAMES = ("name",)

NODE = Header(
    "nodes",
    "--node-column",
    (_spellings(_NODES) | {"vertices"}, _spellings(_NODES, _NAMES)),
    may_list=True,
)
HYPEREDGE = Header(
    "hyperedges",
    "--hyperedge-column",
    (_spellings(_HYPEREDGES), _spellings(_HYPEREDGES, _NAMES)),
    may_list=True,
)
WEIGHT = Header(
    "weights", "--weight-column", (_spellings("edgeweight hyperedgeweight"), _spellings("weight"))
)
NODE_ID = Header(
    "node ids",
    "--id-column",
    (_spellings("node vertex", ("", "id")) | {"id"}, *NODE.usual, frozenset(_NAMES)),
)
HYPEREDGE_ID = Header(
    "hyperedge ids",
    "--hyperedge-id-column",
    (_spellings("hyperedge edge", ("", "id")) | {"id"}, *HYPEREDGE.usual, frozenset(_NAMES)),
)


def find_header(rows: Sequence[Sequence[str]], expected: Sequence[Header], source: str) -> int:
    """The first row that spans the table, unless a later one names the `expected` better."""
    filled = [[text for cell in row if (text := cell.strip(PADDING))] for row in rows]
    widths = Counter(len(row) for row in filled if row)
    if not widths:
        raise DataError(f"{source} is empty. It needs at least a header row.")
    usual = max(widths, key=lambda width: (widths[width], width))
    if usual == 1 and any(len(row) > 1 and count_found(row, expected) for row in filled):
        usual = 2  # most rows hold an id and blanks
    spanning = [k for k, row in enumerate(filled) if 2 * len(row) > usual]
    # pandas leaves the header of its index blank.
    spanning += [k for k, row in enumerate(rows[:1]) if filled[k] and not row[0].strip()]
    first, *later = sorted(set(spanning))
    if count_found(filled[first], expected) == len(expected):
        later = later[:1]  # a title such as "Table 1,Nodes" is just above the header
    seen = Counter(cell for row in filled for cell in row)  # a word that recurs is a value

    def merit(k: int) -> float:
        words = [cell for cell in filled[k] if k == first or seen[cell] == 1]
        return sum(header.best_matches(words)[0] for header in expected)

    best = max([first, *later], key=merit)
    if best != first:
        warn(f"{source}: took row {best + 1} for the header, and skipped the rows above it.")
    return best


def count_found(row: Sequence[str], expected: Sequence[Header]) -> int:
    return sum(bool(header.matches(row)) for header in expected)


def has_header(rows: Sequence[Sequence[str]], expected: Sequence[Header]) -> bool:
    return any(count_found(row, expected) == len(expected) for row in rows)


def table(names: Sequence[str], columns: Sequence[Any], source: str, start: int) -> Table:
    """The columns below row `start` of a sheet, which holds their names."""
    filled = (name.strip(PADDING) or f"Unnamed: {k}" for k, name in enumerate(names))
    rows = np.arange(len(columns[0])) + start + 2
    return Table.of(zip(filled, columns, strict=True), source, rows)
