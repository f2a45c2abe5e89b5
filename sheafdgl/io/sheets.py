"""A text file or a workbook's sheet as rows of cells, and those below a header as a `Table`."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sheafdgl.display.text import count, first_few
from sheafdgl.errors import DataError, warn
from sheafdgl.io import cells, formulas, headers, text, workbooks
from sheafdgl.io.headers import Expected
from sheafdgl.io.options import ReadOptions
from sheafdgl.io.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Sheet:
    """Rows of cells, which may differ in length.

    Args:
        source: What messages call the sheet.
        content: Text with quotes as in CSV, or the array of a workbook's cells.
        delimiter: What separates the cells of text. A space stands for any run of them.

    Example:
        >>> import sheafdgl as sd
        >>> sd.io.Sheet("small.txt", 'a, "b, c"\\n\\nd').lines()
        [(1, ['a', 'b, c']), (3, ['d'])]
    """

    source: str
    content: str | np.ndarray
    delimiter: str = ","

    @classmethod
    def read(cls, path: Path, options: ReadOptions) -> "Sheet":
        """Read a CSV file or a workbook, by the options `delimiter`, `encoding` and `sheet`."""
        expected = headers.of_memberships(options)
        return cls.parse(text.read_bytes(path), str(path), options, expected, "sheet")

    @classmethod
    def parse(
        cls, content: bytes, source: str, options: ReadOptions, expected: Expected, keyword: str
    ) -> "Sheet":
        """Parse a file's content. `keyword` is the option that names a workbook's sheet."""
        if content.startswith(workbooks.SIGNATURES):
            name = getattr(options, keyword)
            return cls(*workbooks.read(content, source, expected, name, keyword))
        options.refuse_sheet(keyword, source)
        decoded, delimiter = text.decode(content, source, options.encoding), options.delimiter
        if declared := re.match(r'"?sep=([\t -~])"?.*', decoded):  # a line that Excel obeys
            delimiter, decoded = delimiter or declared[1], decoded[declared.end() :]
        return cls(source, decoded, _delimiter(decoded, source, expected, delimiter))

    def lines(self, top: int | None = None) -> list[tuple[int, list[str]]]:
        """Return the number and the unpadded cells of each row, among the `top`, that has any."""
        rows = enumerate(islice(self._rows(), top), 1)
        lines = ((number, cells.row_text(row)) for number, row in rows)
        return [(number, row) for number, row in lines if any(row)]

    def to_table(self, expected: Expected) -> Table:
        """Return the cells below the header. Rows are numbered as a spreadsheet shows them."""
        start, header = headers.find_header(self.lines(headers.TOP), expected, self.source)
        width = len(header)
        numbers: list[int] = []
        rows = self._full_rows(start, width, numbers)
        if isinstance(self.content, str):
            header = formulas.unguard(pa.array(header)).to_pylist()
            columns: Any = map(formulas.unguard, _text_columns(rows, width))
        else:
            values = [None if cell == "" else cell for row in rows for cell in row]
            columns = (values[k::width] for k in range(width))
        names = [name or f"Unnamed: {k}" for k, name in enumerate(header)]
        table = Table.of(zip(names, columns, strict=True), self.source, np.array(numbers, int))
        if isinstance(self.content, str) and '"' in self.content:
            _report_swallowed_rows(table, self.delimiter)
        return replace(table, semicolons=self.delimiter == ";")

    def _rows(self) -> Iterator[list[Any]]:
        if not isinstance(self.content, str):
            yield from self.content.tolist()
            return
        csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
        # The blank line at the end is an empty row, unless an open quote swallows it.
        lines = chain((line[0] for line in re.finditer(".*\n|.+", self.content)), ["\n"])
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        for number, row in enumerate(reader, 1):  # noqa: B007
            yield row
        if row:
            raise DataError(
                f'{self.source}, row {number} has a quote (") that never closes. Close it, and '
                'write a quote inside a cell as "".'
            )

    def _full_rows(self, start: int, width: int, numbers: list[int]) -> Iterator[list[Any]]:
        """Yield rows of `width` cells, and append their `numbers`. An empty line is no row."""
        short = []
        for number, row in islice(enumerate(self._rows(), 1), start, None):
            if len(row) != width:
                if any(cells.row_text(row[width:])):
                    raise DataError(
                        f"{self.source}, row {number} has {len(row)} cells, but the header has "
                        f"{width}. Put quotes around any cell that holds the delimiter. If the "
                        "first column holds row names, as from R, give it a header."
                    )
                if not row:
                    continue
                if len(row) < width and any(cells.row_text(row)):
                    short.append(number)
                row = row[:width] + [""] * (width - len(row))
            numbers.append(number)
            yield row
        if short:
            warn(
                f"{self.source}: {count(len(short), 'row')} had fewer cells than the header, and "
                f"the last cells were read as blank: row {first_few(short, quote=False)}."
            )


def _text_columns(rows: Iterator[list[str]], width: int) -> list[pa.Array]:
    """Turn rows into columns, a few at a time, since Python's strings take much more memory."""
    cells_in_turn, parts = chain.from_iterable(rows), [pa.array([], pa.large_string())]
    while part := list(islice(cells_in_turn, 100_000)):
        parts.append(pa.array(part, pa.large_string()))
    flat = pa.concat_arrays(parts)
    columns = (flat.take(np.arange(k, len(flat), width)).cast(pa.string()) for k in range(width))
    return [pc.if_else(pc.equal(column, ""), None, column) for column in columns]


def _delimiter(text: str, source: str, expected: Expected, named: str | None) -> str:
    """Let CleverCSV choose among the marks that bring out an expected header, or among all."""
    from clevercsv import Detector

    top = [line[0] for line in islice(re.finditer(r"(?m)^.*\S.*", text), headers.TOP)]
    is_one_column = headers.count_found(top, expected)  # a whole line is a header, as "Member ID"
    marks = "\t;,|" if is_one_column else "\t;,| "
    fitting = [
        mark
        for mark in dict.fromkeys((named or "") + marks)
        for k, line in enumerate(top, 1)
        if mark in line
        and mark in ("".join(top[k:]) or line)  # or else the line is a title
        and headers.count_found(line.split(mark), expected)
    ]
    if named and (named in fitting or not fitting):
        return named
    if is_one_column and not fitting:
        return ","
    sample = "\n".join(top)[:20_000]
    candidates = list(dict.fromkeys(fitting)) or [mark for mark in marks if mark in sample] or [","]
    dialect = Detector().detect(sample, candidates) if len(candidates) > 1 else None
    chosen = dialect.delimiter if dialect and dialect.delimiter in candidates else candidates[0]
    if named:  # one option serves all of a command's files, though it may be meant for only one
        warn(f"{source} was read with the delimiter {chosen!r}, since {named!r} gives no header.")
    return chosen


def _report_swallowed_rows(table: Table, delimiter: str) -> None:
    """Warn where two stray quotes, such as ditto marks, made one cell of the rows between them."""
    for name, values in table.arrays.items():
        for row in np.flatnonzero(cells.mask(pc.match_substring(values, "\n"))):
            cell = values[row].as_py()
            breaks = len(re.findall("\n+", cell))
            if cell.count(delimiter) == breaks * (len(table.columns) - 1):
                warn(
                    f"{table.where(row, name)} seems to hold the next {count(breaks, 'row')}. If "
                    'so, remove the quote (") at its start and at its end.'
                )
                return
