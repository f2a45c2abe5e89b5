"""A DataFrame, or a CSV, Parquet or workbook file, as a `Table`."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sheafdgl.errors import ConfigError, DataError
from sheafdgl.io import cells, delimited, headers, list_cells, text, workbooks
from sheafdgl.io.numerals import Mark
from sheafdgl.io.table import Table

Source: TypeAlias = str | PathLike[str] | pd.DataFrame


@dataclass(frozen=True)
class Dialect:
    """How the text files were saved. What is None is worked out from each file."""

    delimiter: str | None = None
    encoding: str | None = None
    decimal: Mark | None = None

    def __post_init__(self) -> None:
        if self.delimiter is not None and not _is_delimiter(self.delimiter):
            raise ConfigError(f"The delimiter must be one character, not {self.delimiter!r}.")
        if self.decimal not in (None, ".", ","):
            raise ConfigError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")


def _is_delimiter(mark: object) -> bool:
    return isinstance(mark, str) and len(mark) == 1 and mark not in '"\r\n'


def open_table(
    source: Source,
    what: str,
    expected: Sequence[headers.Header],
    dialect: Dialect,
    sheet: str | None,
    sheet_flag: str,
) -> Table:
    """The table's rows that hold data. Its header is the row that best names the `expected`."""
    if not isinstance(source, pd.DataFrame | str | PathLike):
        raise DataError(f"The {what} must be a path or a DataFrame, not {type(source).__name__}.")
    content = b"" if isinstance(source, pd.DataFrame) else text.read_bytes(Path(source))
    if content.startswith(workbooks.SIGNATURES):
        table = workbooks.parse(content, str(source), expected, sheet, sheet_flag)
    elif sheet is not None:
        raise ConfigError(f"{sheet_flag} was given, but the {what} is not a workbook.")
    elif isinstance(source, pd.DataFrame):
        table = _from_frame(source, f"the {what}", expected)
    elif content.startswith(b"PAR1"):
        table = _from_parquet(content, str(source), expected)
    else:
        decoded = text.decode(content, str(source), dialect.encoding)
        del content
        table = delimited.parse(decoded, str(source), expected, dialect.delimiter)
    return replace(_without_filler(table), decimal=dialect.decimal)


def _from_frame(frame: pd.DataFrame, source: str, expected: Sequence[headers.Header]) -> Table:
    """An index that has a name is a column."""
    if frame.columns.nlevels > 1:
        raise DataError(f"{source} has several levels of column names. Keep one.")
    index = [
        (name, frame.index.get_level_values(level))
        for level, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    return list_cells.explode([*index, *frame.items()], source, frame.index.to_numpy(), expected)


def _from_parquet(content: bytes, source: str, expected: Sequence[headers.Header]) -> Table:
    import pyarrow.parquet

    try:
        parsed = pyarrow.parquet.ParquetFile(io.BytesIO(content)).read(use_threads=False)
        parsed.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DataError(f"{source} is not a readable Parquet file: {error}") from None
    names = [name.replace("__index_level_0__", "Unnamed: 0") for name in parsed.column_names]
    columns = zip(names, parsed.columns, strict=True)
    return list_cells.explode(columns, source, np.arange(len(parsed)) + 1, expected)


def _without_filler(table: Table) -> Table:
    """Without blank columns that have no name, blank rows, and repeats of the header."""
    unnamed = filter(headers.UNNAMED.fullmatch, table.columns)
    table = table.without(name for name in unnamed if table.text(name).null_count == len(table))
    if not table.columns:
        return table
    keep = np.ones(len(table), bool)
    keep[_rows_where(table, dict.fromkeys(table.columns))] = False
    if len(table.columns) > 1 and not all(map(str.isdecimal, table.columns)):  # 0,1 may be data
        keep[_rows_where(table, {name: name for name in table.columns})] = False
    return table.take(np.flatnonzero(keep))


def _rows_where(table: Table, wanted: dict[str, str | None]) -> np.ndarray:
    rows = np.arange(len(table))
    for name, value in wanted.items():
        values = table.arrays[name]
        column = cells.as_text(values if len(rows) == len(table) else values.take(rows))
        rows = rows[cells.mask(column.is_null() if value is None else pc.equal(column, value))]
        if not len(rows):
            break
    return rows
