"""CSV and its relatives, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sheafdgl.errors import DataError, warn
from sheafdgl.io import cells, formulas, headers
from sheafdgl.io.table import Table
from sheafdgl.io.wording import count, first_few

DELIMITERS = "\t;,| "
_QUOTED = '"(?:[^"]++|"")*+"'


def parse(
    text: str, source: str, expected: Sequence[headers.Header], delimiter: str | None
) -> Table:
    """Every cell below the header. Rows are numbered as a spreadsheet shows them."""
    text, delimiter = _standardize(text, source, expected, delimiter)
    top = list(islice(_rows(text, delimiter), headers.TOP))
    start = headers.find_header(top, expected, source)
    header = top[start]
    try:
        columns = _columns(text, delimiter, start + 1, len(header), source)
    except pa.ArrowInvalid:  # no row ends within a block
        raise DataError(f'{source} has a quote (") that never closes.') from None
    if formulas.has_guards(text):
        header = formulas.unguard(pa.array(header)).to_pylist()
        columns = [formulas.unguard(column) for column in columns]
    table = headers.table(header, columns, source, start)
    if text.count("\n", 0, -1) > start + len(table):  # some cell has a line break
        _check_swallowed_rows(table, delimiter)
    return replace(table, semicolons=delimiter == ";")


def _standardize(
    text: str, source: str, expected: Sequence[headers.Header], delimiter: str | None
) -> tuple[str, str]:
    """The text with no padding around its quotes, and the one ASCII mark between its cells."""
    if declared := re.match(r'"?sep=([\t -~])"?.*\n', text):  # a line that Excel obeys
        delimiter, text = delimiter or declared[1], text[declared.end() - 1 :]
    delimiter = _choose_delimiter(text, source, expected, delimiter)
    mark = re.escape(delimiter)
    if delimiter == " " or not delimiter.isascii():
        gap = r"(?<=[^ \n]) +(?=[^ \n])" if delimiter == " " else mark
        text = re.sub(rf"(?<![^\s{mark}])({_QUOTED})|{gap}", lambda cell: cell[1] or "\x1f", text)
        mark = delimiter = "\x1f"
    unpaired = text.count('"') % 2

    def unpadded(cell: re.Match[str]) -> str:
        if unpaired and not cell[1]:
            row = text.count("\n", 0, cell.end()) + 1
            raise DataError(
                f'{source}, row {row} has a quote (") that does not close at the end of its cell. '
                'Close it, and write a quote inside a cell as "".'
            )
        return cell[1] or cell[0]

    if unpaired or ' "' in text or '" ' in text:
        text = re.sub(rf'(?m)(?<![^\n{mark}]) *(?:({_QUOTED}) *(?={mark}|$)|")', unpadded, text)
    return text if text.endswith("\n") else f"{text}\n", delimiter


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    """Row by row, for the few that must be looked at whatever their widths."""
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
    return csv.reader(_lines(text), delimiter=delimiter)


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(".*\n|.+", text))


def _choose_delimiter(
    text: str, source: str, expected: Sequence[headers.Header], named: str | None
) -> str:
    """CleverCSV chooses among the marks that bring out an expected header, or else among all."""
    from clevercsv import Detector

    top = list(islice(filter(str.strip, _lines(text)), headers.TOP))
    one_column = headers.count_found(top, expected)  # a whole line, like "Member ID", is a header
    revealing = [
        mark
        for mark in (named or "") + DELIMITERS.strip(" " if one_column else "")
        for k, line in enumerate(top, 1)
        if mark in line
        and mark in ("".join(top[k:]) or line)  # else the line is a title
        and headers.count_found(line.split(mark), expected)
    ]
    # One flag serves all of a command's files, though it may be meant for only one of them.
    if named and (named in revealing or not revealing):
        return named
    if not revealing and one_column:
        return ","
    marks = list(dict.fromkeys(revealing or DELIMITERS))
    dialect = Detector().detect("".join(top)[:20_000], marks) if len(marks) > 1 else None
    chosen = dialect.delimiter if dialect and dialect.delimiter in marks else [*revealing, ","][0]
    if named:
        warn(f"{source} was read with the delimiter {chosen!r}, since {named!r} gives no header.")
    return chosen


def _columns(text: str, delimiter: str, skip: int, width: int, source: str) -> list[pa.Array]:
    uneven: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven.append(row)
        return "skip"

    names = [str(k) for k in range(width)]
    parsed = pyarrow.csv.read_csv(
        pa.py_buffer(text.encode()),
        pyarrow.csv.ReadOptions(
            column_names=names, skip_rows_after_names=skip, block_size=2**26, use_threads=False
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    if not uneven:
        return parsed.columns
    evened = zip(*_evened(uneven, delimiter, width, source), strict=True)
    parsed = pa.concat_tables([parsed, pa.table(list(evened), schema=parsed.schema)])
    places = [row.number - skip - 1 for row in uneven]
    order = np.append(np.delete(np.arange(len(parsed)), places), places)
    return parsed.take(order.argsort()).columns


def _evened(
    uneven: Sequence[pyarrow.csv.InvalidRow], delimiter: str, width: int, source: str
) -> Iterator[list[str | None]]:
    """Each row with `width` cells. Only blanks are cut off."""
    short = []
    for row in uneven:
        found = next(_rows(row.text, delimiter))
        if "".join(found[width:]).strip():
            raise DataError(
                f"{source}, row {row.number} has {len(found)} cells, but the header has {width}. "
                "Put quotes around any cell that holds the delimiter."
            )
        if len(found) < width and "".join(found).strip():
            short.append(row.number)
        yield [cell or None for cell in (found + [""] * width)[:width]]
    if short:
        warn(
            f"{source}: {count(len(short), 'row')} had fewer cells than the header, and the last "
            f"cells were read as blank: row {first_few(short, quote=False)}."
        )


def _check_swallowed_rows(table: Table, delimiter: str) -> None:
    """Two stray quotes in one column, such as ditto marks, make one cell of the rows between."""
    for name, values in table.arrays.items():
        breaks, marks = (pc.count_substring(values, mark) for mark in ("\n", delimiter))
        whole_rows = pc.equal(marks, pc.multiply(breaks, len(table.columns) - 1))
        if (found := cells.mask(pc.and_(pc.greater(breaks, 0), whole_rows))).any():
            row = int(found.argmax())
            warn(
                f"{table.where(row, name)} seems to hold the next "
                f'{count(breaks[row].as_py(), "row")}. If so, remove the quote (") at its start '
                "and at its end."
            )
