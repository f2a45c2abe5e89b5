"""Files without a header, as lines of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import sheafdgl as sd

Line = tuple[int, list[str]]  # its number, and its cells

WORKBOOKS = (".xlsx", ".xls", ".ods")

_COMMENT = re.compile(r"\s*[#%](\s|$)|sep=.\W*$")  # with its space, since an id may be a hashtag
_BRACKETED = re.compile(r"\s*[\[{(](.*)[]})],?\s*")
_NESTED = re.compile(r"""\s*(\w+\()?[\[{(]\s*(["']?\w+["']?:\s*)?[\[{(]""")
_QUOTED = re.compile(r""""([^"]*)"|(?<![^\s,])'([^'"]*)'(?![^\s,])""")


@dataclass(frozen=True, kw_only=True)
class LineReader:
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def lines(self, path: Path, top: int | None = None) -> list[Line]:
        """Those of a text file or of a workbook's sheet, with their blank cells."""
        if path.suffix.lower() in WORKBOOKS:
            return _sheet(path, self.sheet)[:top]
        text = self.text(path)
        text = "\n".join(text.split("\n", top)[:top]) if top else text
        return list(split(text, path, self.delimiter))

    def text(self, path: Path) -> str:
        if self.sheet is not None:
            raise sd.ConfigError(f"--sheet was given, but {path} is not read as a workbook.")
        if not (text := sd.io.read_text(path, self.encoding)).strip():
            sd.warn(f"{path} is empty, so there are no hyperedges.")
        return text


def split(text: str, path: Path, delimiter: str | None) -> Iterator[Line]:
    """Each line that has any cell, and is no comment."""
    if _NESTED.match(text):
        raise sd.DataError(f"{path} holds nested lists. Give each hyperedge a line to itself.")
    lines = numbered(text)
    if all(map(_BRACKETED.fullmatch, lines.values())):  # as Python prints lists
        lines = {
            k: _QUOTED.sub(r'"\1\2"', line.strip().rstrip(",")[1:-1]) for k, line in lines.items()
        }
    delimiter = delimiter or _guess_delimiter(lines.values(), path)
    for number, line in lines.items():
        try:
            cells = list(map(str.strip, _cells(line, delimiter)))
        except csv.Error:
            raise sd.DataError(f'{path}, line {number} has a quote (") out of place.') from None
        if any(cells):
            yield number, cells


def numbered(text: str) -> dict[int, str]:
    """The lines that are neither blank nor comments."""
    lines = enumerate(text.split("\n"), 1)
    return {k: line for k, line in lines if line.strip() and not _COMMENT.match(line)}


def filled(found: list[Line]) -> list[Line]:
    """Without the blank cells that pad a spreadsheet's rows, or pandas' row and column numbers."""
    corner, *header = found[0][1] if found else [""]
    if not corner and is_numbering(header) and is_numbering([row[0] for _, row in found[1:]]):
        found = [(number, cells[1:]) for number, cells in found[1:] if any(cells[1:])]
    return [line if all(line[1]) else (line[0], list(filter(None, line[1]))) for line in found]


def is_numbering(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and all(cell == str(k) for k, cell in enumerate(cells))


def wholes(
    found: Sequence[Line], path: Path, least: int = 1, most: int | None = None
) -> list[list[int]]:
    """The cells as whole numbers. Each spelling is looked at once."""
    known: dict[str, int] = {}
    for line, cells in found:
        for cell in cells:
            if cell not in known:
                known[cell] = whole(cell, path, line, least, most)
    return [list(map(known.__getitem__, cells)) for _, cells in found]


def whole(cell: str, path: Path, line: int, least: int = 1, most: int | None = None) -> int:
    number = int(cell) if cell.isdecimal() and len(cell) < 100 else _whole_float(cell)
    if number < least or (most is not None and number > most):
        span = "up" if most is None else f"to {most:,}"
        raise sd.DataError(
            f"{path}, line {line}: {cell[:60]!r} is not a whole number from {least} {span}."
        )
    return number


def column(cells: Sequence[tuple[int, str]], path: Path, what: str) -> sd.io.Table:
    """A table with the one column `what`, whose cells must be numbers."""
    table = sd.io.Table.of({what: [c for _, c in cells]}, str(path), [k for k, _ in cells], "line")
    if (blank := np.isnan(table.numbers(what, "Correct it."))).any():
        raise sd.DataError(f"{table.where(int(blank.argmax()))}: the {what} is missing.")
    return table


def weights(cells: Sequence[tuple[int, str]], path: Path) -> np.ndarray:
    return column(cells, path, "weight").numbers("weight")


def beside(path: Path, endings: Sequence[str], ending: str) -> Path:
    """The file of the same set, in which names differ only by their `endings`."""
    name = path.name.removesuffix(".gz")
    own = next((end for end in endings if name.lower().endswith(end)), path.suffix)
    if own == ending:
        return path
    return path.with_name(name[: len(name) - len(own)] + ending + path.name[len(name) :])


def write(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(f"{line}\n" for line in lines if line)


def _cells(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return line.split(None if delimiter == " " else delimiter)
    if delimiter == " ":
        line = re.sub(r'("[^"]*")|\s+', lambda match: match[1] or " ", line.strip())
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))


def _whole_float(cell: str) -> int:
    """As `numpy.savetxt` writes 3: 3.000e+00. Anything else is −1."""
    is_float = re.fullmatch(r"(?i)\d{1,15}(\.\d+)?(e\+0\d)?", cell)
    return int(float(cell)) if is_float and float(cell).is_integer() else -1


def _sheet(path: Path, name: str | None) -> list[Line]:
    try:
        sheets = pd.read_excel(
            path,
            [name] if name else None,
            header=None,
            dtype=str,
            na_filter=False,
            engine="calamine",
        )
    except Exception as error:  # a damaged workbook fails in many ways
        raise sd.DataError(f"{path} is not a readable workbook ({error}).") from error
    if len(used := [sheet for sheet in sheets.values() if sheet.size]) != 1:
        raise sd.DataError(f"{path} has {len(used)} sheets in use. Choose one with --sheet.")
    rows = enumerate(used[0].map(str.strip).to_numpy().tolist(), 1)
    return [(number, cells) for number, cells in rows if any(cells)]


def _guess_delimiter(lines: Iterable[str], path: Path) -> str:
    """The mark on the most lines. Spaces count only where no mark could be meant."""
    bare = re.sub(r'"[^"\n]*"', "_", "\n".join(map(str.strip, lines))).split("\n")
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
