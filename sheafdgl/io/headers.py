"""Which row of a file is its header, and which column holds what."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sheafdgl.display.text import first_few
from sheafdgl.errors import DataError, warn
from sheafdgl.io.options import ReadOptions
from sheafdgl.io.table import Table

Line = tuple[int, list[str]]  # its number, and its cells

TOP = 50  # the rows that are searched for a header
UNNAMED = re.compile(r"Unnamed: [\d.]+")  # pandas' name for a column without one, and ours
TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|gesamt|average|mean):?")

_USUAL = {
    "node": "node vertex vertices member item entity person user",
    "hyperedge": "hyperedge edge hedge group set team committee community cluster event basket net",
}
_STRICT = {"node": "node vertex", "hyperedge": "hyperedge edge"}
_ENDINGS = ("", "s", "id", "ids")


@dataclass(frozen=True)
class Header:
    """How a column is recognised: by the name that the user gave, or else by a usual one."""

    named: str | None
    what: str = "values"
    keyword: str = ""  # the option that names it
    usual: tuple[set[str], ...] = ()  # the likeliest headers first

    def rank(self, headers: Sequence[str]) -> tuple[float, list[str]]:
        """Return how well the best of the headers match, from 1 down to 0, and those headers."""
        keys = [_key(header) for header in headers]
        tiers = self.usual if self.named is None else [{_key(self.named)}]
        for tier, words in enumerate(tiers, 1):
            if found := [name for name, key in zip(headers, keys, strict=True) if key in words]:
                return 1 / tier, found
        return 0, []

    def matches(self, headers: Sequence[str]) -> list[str]:
        return self.rank(headers)[1]

    def find(self, table: Table) -> str | None:
        """Return the table's column, or None if no header is usual or the name given is ""."""
        if self.named is not None:
            return table.find(self.named) if self.named else None
        found = self.matches(table.columns)
        if len(found) > 1:
            raise self.ambiguous(table, found)
        return found[0] if found else None

    def ambiguous(self, table: Table, columns: Sequence[str]) -> DataError:
        return DataError(
            f"{table.source}: any of the columns {first_few(columns)} could hold the "
            f"{self.what}. Choose one with `{self.keyword}=`."
        )


Expected = Sequence[Header]


def of_memberships(options: ReadOptions) -> list[Header]:
    """Return the headers of a membership table's nodes and hyperedges."""
    named = {"node": options.node_column, "hyperedge": options.hyperedge_column}
    return [Header(named[kind], f"{kind}s", f"{kind}_column", _usual(kind)) for kind in named]


def of_weights(options: ReadOptions) -> Header:
    """Return the header of the hyperedges' weights."""
    usual = _spellings("edgeweight hyperedgeweight"), _spellings("weight")
    return Header(options.weight_column, "weights", "weight_column", usual)


def of_ids(kind: str, options: ReadOptions) -> Header:
    """Return the header of the ids in a table of "node"s or "hyperedge"s."""
    keyword = "id_column" if kind == "node" else "hyperedge_id_column"
    in_structure = _key(getattr(options, f"{kind}_column") or "id")
    likeliest = _spellings(_STRICT[kind], ("", "id")) | {"id", in_structure}
    usual = likeliest, *_usual(kind), {"name"}
    return Header(getattr(options, keyword), f"{kind} ids", keyword, usual)


def find_header(lines: Sequence[Line], expected: Expected, source: str) -> Line:
    """Return the first line that spans the table, unless a later one better names the expected."""
    if not lines:
        raise DataError(f"{source} is empty. It needs at least a header row.")
    filled = [list(filter(None, row)) for _, row in lines]
    widths = Counter(map(len, filled))
    usual = max(widths, key=lambda width: (widths[width], width))
    if usual == 1 and any(len(row) > 1 and count_found(row, expected) for row in filled):
        usual = 2  # most rows hold an id and blanks
    has_index = lines[0][0] == 1 and not lines[0][1][0]  # whose header pandas leaves blank
    spanning = {k for k, row in enumerate(filled) if 2 * len(row) > usual}
    first, *later = sorted(spanning | {0} if has_index else spanning)
    if count_found(filled[first], expected) == len(expected):
        later = later[:1]  # a title such as "Table 1,Nodes" is just above the header
    seen = Counter(cell for row in filled for cell in row)  # a word that recurs is a value

    def merit(k: int) -> float:
        words = [cell for cell in filled[k] if k == first or seen[cell] == 1]
        return sum(header.rank(words)[0] for header in expected)

    best = max([first, *later], key=merit)
    if best != first:
        warn(f"{source}: took row {lines[best][0]} for the header, and skipped the rows above it.")
    return lines[best]


def not_found(table: Table, missing: Expected) -> DataError:
    """Return the error for a table in which these columns cannot be recognised."""
    return DataError(
        f"{table.source}: cannot tell which column holds the "
        f"{' and which the '.join(header.what for header in missing)}. The headers are "
        f"{first_few(table.columns) or 'missing'}. Choose with "
        f"{' and '.join(f'`{header.keyword}=`' for header in missing)}."
    )


def count_found(row: Sequence[str], expected: Expected) -> int:
    """Count the expected headers that a row holds."""
    return sum(bool(header.matches(row)) for header in expected)


def _usual(kind: str) -> tuple[set[str], set[str]]:
    return _spellings(_USUAL[kind]), _spellings(_USUAL[kind], ("name",))


def _spellings(words: str, endings: Sequence[str] = _ENDINGS) -> set[str]:
    return {word + ending for word in words.split() for ending in endings}


def _key(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())
