"""What the line-based formats share: a file as numbered lines of cells."""

import glob
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import ClassVar

import numpy as np

import sheafdgl as sd

Line = tuple[int, list[str]]  # its number, and its cells
Cell = tuple[int, str]  # its line's number, and its text

TOP = 1000  # the lines that are searched for the signs of a layout

is_value = re.compile(r"(?i)[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|true|false|yes|no|x").fullmatch

_COMMENT = re.compile(r"\s*[#%](\s|$)|sep=.\W*$")  # with its space, since an id may be a hashtag
_BRACKETED = re.compile(r"[\[{(](.*)[]})],?")
_NESTED = re.compile(r"""\s*(\w+\()?[\[{(]\s*(["']?\w+["']?:\s*)?[\[{(]""")
_QUOTED = re.compile(r""""([^"]*)"|(?<![^\s,])'([^'"]*)'(?![^\s,])""")


@dataclass(frozen=True, kw_only=True)
class LineReader:
    """The base of the readers that parse the lines of a text file or of a workbook's sheet."""

    suffixes: ClassVar[tuple[str, ...]] = ()

    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def read(self, path: Path) -> sd.io.Tables:
        return self.parse(self.lines(path), path)

    def parse(self, found: list[Line], path: Path) -> sd.io.Tables:
        raise NotImplementedError

    def lines(self, path: Path) -> list[Line]:
        """Return the lines that have any cell and are no comments, with their blank cells."""
        if self.is_workbook(path):
            return of_sheet(sd.io.Sheet.read(path, sd.io.ReadOptions(sheet=self.sheet)))
        return split(sd.io.read_text(path, self.encoding), path, self.delimiter)

    def is_workbook(self, path: Path) -> bool:
        return self.sheet is not None or path.suffix.lower() in (".xlsx", ".xls", ".ods")


def of_sheet(sheet: sd.io.Sheet, top: int | None = None) -> list[Line]:
    """Return a sheet's lines without the comments."""
    return [line for line in sheet.lines(top) if not _COMMENT.match(line[1][0])]


def split(text: str, path: Path, delimiter: str | None) -> list[Line]:
    """Split text into the lines that have any cell and are no comments."""
    if _NESTED.match(text):
        raise sd.DataError(f"{path} holds nested lists. Give each hyperedge a line to itself.")
    rows = ["" if _COMMENT.match(row) else row.strip(" ") for row in text.split("\n")]
    if not any(rows):
        sd.warn(f"{path} is empty, so there are no hyperedges.")
    if all(_BRACKETED.fullmatch(row.strip()) for row in rows if row):  # as Python prints lists
        rows = [_QUOTED.sub(r'"\1\2"', row.strip().rstrip(",")[1:-1]) for row in rows]
    delimiter = delimiter or _separator(rows, path)
    if delimiter == " ":
        rows = [" ".join(row.split()) if '"' not in row else row for row in rows]
    found = sd.io.Sheet(str(path), "\n".join(rows), delimiter).lines()
    for number, cells in found:
        if "\n" in "".join(cells):
            raise sd.DataError(f'{path}, line {number} has a quote (") out of place.')
    return found


def numbered(text: str) -> dict[int, str]:
    """Return the lines that are neither blank nor comments, by number."""
    lines = enumerate(text.split("\n"), 1)
    return {k: line for k, line in lines if line.strip() and not _COMMENT.match(line)}


def filled(found: list[Line]) -> list[Line]:
    """Drop the blank cells that pad a spreadsheet's rows, and pandas' row and column numbers."""
    corner, *header = found[0][1] if found else [""]
    if not corner and is_numbering(header) and is_numbering([row[0] for _, row in found[1:]]):
        found = [(number, cells[1:]) for number, cells in found[1:] if any(cells[1:])]
    return [line if all(line[1]) else (line[0], list(filter(None, line[1]))) for line in found]


def rows_of(found: list[Line]) -> list[list[str]]:
    """Return the filled cells of each line."""
    return [cells for _, cells in filled(found)]


def is_numbering(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and all(cell == str(k) for k, cell in enumerate(cells))


def wholes(
    found: Sequence[Line], path: Path, least: int = 1, most: int | None = None
) -> list[list[int]]:
    """Return each line's cells as whole numbers."""
    return [[whole(cell, path, line, least, most) for cell in cells] for line, cells in found]


def whole(cell: str, path: Path, line: int, least: int = 1, most: int | None = None) -> int:
    """Return a cell as a whole number, which `numpy.savetxt` may have written as 3.000e+00."""
    number = -1
    if cell.isdecimal() and len(cell) < 100:
        number = int(cell)
    elif re.fullmatch(r"(?i)\d{1,15}(\.\d+)?(e\+0\d)?", cell) and float(cell).is_integer():
        number = int(float(cell))
    if number < least or (most is not None and number > most):
        span = "up" if most is None else f"to {most:,}"
        raise sd.DataError(
            f"{path}, line {line}: {cell[:60]!r} is not a whole number from {least} {span}."
        )
    return number


def column(cells: Sequence[Cell], path: Path, what: str) -> sd.io.Table:
    """Return a table with the one column `what`, whose cells must be numbers."""
    table = sd.io.Table.of({what: [c for _, c in cells]}, str(path), [k for k, _ in cells], "line")
    if (blank := np.isnan(table.numbers(what, "Correct it."))).any():
        raise sd.DataError(f"{table.where(int(blank.argmax()))}: the {what} is missing.")
    return table


def weights(cells: Sequence[Cell], path: Path) -> np.ndarray:
    return column(cells, path, "weight").numbers("weight")


def beside(path: Path, endings: Sequence[str], ending: str) -> Path:
    """Return the file with that ending, in a set whose names differ only by their `endings`."""
    name = path.name.removesuffix(".gz")
    own = next((end for end in endings if name.lower().endswith(end)), path.suffix)
    wanted = name[: len(name) - len(own)] + ending
    if own == ending:
        return path
    return find(path.parent, glob.escape(wanted)) or path.with_name(wanted)


def find(folder: Path, pattern: str) -> Path | None:
    """Return the folder's one file with such a name, in any case of letters and perhaps gzipped."""
    for name in (pattern.lower(), f"{pattern.lower()}.gz"):
        if found := sorted(file for file in folder.iterdir() if fnmatch(file.name.lower(), name)):
            if len(found) > 1:
                raise sd.DataError(f"{folder} has {found[0].name} and {found[1].name}. Keep one.")
            return found[0]
    return None


def write(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(f"{line}\n" for line in lines if line)


def _separator(rows: list[str], path: Path) -> str:
    """Return the mark on the most lines, or a space if there is none.

    A CSV sniffer would not do: it prefers the mark that gives rows of equal length.
    """
    bare = re.sub(r'"[^"\n]*"', "_", "\n".join(map(str.strip, rows))).split("\n")
    uses = Counter({mark: sum(mark in row for row in bare) for mark in "\t;,|"})
    (mark, marked), (rival, _) = uses.most_common(2)
    unmarked = [row for row in bare if mark not in row]
    is_spaced = sum(" " in row for row in unmarked) > marked
    if marked and (is_spaced or any(rival in row for row in unmarked)):
        raise sd.DataError(
            f"{path}: either {mark!r} or {'spaces' if is_spaced else repr(rival)} could separate "
            "the members. Choose with `delimiter=`."
        )
    return mark if marked else " "
