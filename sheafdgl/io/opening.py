"""A DataFrame, or a CSV, Parquet or workbook file, as a `Table`."""

import json
import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype, is_list_like

from sheafdgl.errors import DataError
from sheafdgl.io import cells, headers, text
from sheafdgl.io.headers import Expected
from sheafdgl.io.options import ReadOptions
from sheafdgl.io.sheets import Sheet
from sheafdgl.io.table import Table

Source: TypeAlias = str | PathLike[str] | pd.DataFrame

_INDEX_LEVEL = re.compile(r"^__index_level_(\d+)__$")  # in Parquet, an index without a name


def as_frame(source: Any) -> Any:
    """Convert a polars or Arrow table to pandas, and return anything else as it is."""
    is_table = hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns")
    if not is_table or isinstance(source, pd.DataFrame):
        return source
    try:
        table = source.to_arrow() if hasattr(source, "to_arrow") else pa.table(source)
        return _with_usual_types(table).to_pandas(integer_object_nulls=True)
    except pa.ArrowException as error:
        raise DataError(f"Cannot convert the table: {error}. Cast that column to text.") from None


def _with_usual_types(table: pa.Table) -> pa.Table:
    """Convert the columns that pandas cannot work on, such as UUIDs and string views."""
    for k, field in enumerate(table.schema):
        if isinstance(field.type, pa.BaseExtensionType) or "_view" in str(field.type):
            table = table.set_column(k, field.name, cells.as_array(table[k].to_pylist()))
    return table


def open_table(
    source: Source | Sheet,
    what: str,
    expected: Expected,
    options: ReadOptions,
    keyword: str = "sheet",
) -> tuple[Table, np.ndarray]:
    """Return the rows that hold data, and their positions as pandas would count them.

    The header is the row that best names the `expected` columns. `what` is what messages call a
    DataFrame, and `keyword` is the option that names a workbook's sheet.
    """
    source, name = as_frame(source), f"the {what}"
    if isinstance(source, str | PathLike):
        content, name = text.read_bytes(Path(source)), str(source)
        if content.startswith(b"PAR1"):
            source = _read_parquet(content, name)
        else:
            source = Sheet.parse(content, name, options, expected, keyword)
        del content
    if isinstance(source, Sheet):
        table = source.to_table(expected)
    elif isinstance(source, pd.DataFrame):
        options.refuse_sheet(keyword, name)
        table = _from_frame(source, name, expected)
    else:
        raise DataError(f"The {what} must be a path or a DataFrame, not {type(source).__name__}.")
    unnamed = filter(headers.UNNAMED.fullmatch, table.columns)
    table = table.without(name for name in unnamed if table.text(name).null_count == len(table))
    positions = _data_rows(table)
    return replace(table.take(positions), decimal=options.decimal), positions


def _read_parquet(content: bytes, source: str) -> pd.DataFrame:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(content), coerce_int96_timestamp_unit="us")
        parsed = file.read(use_threads=False)
        parsed.validate(full=True)
        indexes = (parsed.schema.pandas_metadata or {}).get("index_columns", [])
        parsed = _with_usual_types(parsed.replace_schema_metadata())
        frame = parsed.to_pandas(types_mapper=pd.ArrowDtype)
        for index in indexes:  # pandas stores a range in the metadata alone
            if isinstance(index, dict) and index["name"] not in (None, *frame.columns):
                values = range(index["start"], index["stop"], index["step"])
                if len(values) == len(frame):  # or else the file was cut from a longer one
                    frame.insert(0, index["name"], values)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DataError(f"{source} is not a readable Parquet file: {error}") from None
    frame.index += 1
    return frame.rename(columns=lambda name: _INDEX_LEVEL.sub(r"Unnamed: \1", str(name)))


def _from_frame(frame: pd.DataFrame, source: str, expected: Expected) -> Table:
    """Convert a DataFrame. A named index is a column, and an expected column's lists are JSON."""
    columns = [
        (name, frame.index.get_level_values(level))
        for level, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    listing = {name for header in expected for name in header.matches([*map(str, frame.columns)])}
    for name, column in frame.items():
        may_list = str(name) in listing and column.dtype.kind == "O"
        if may_list and infer_dtype(column) != "string" and any(map(is_list_like, column)):
            column = list(map(_printed, column))
        columns.append((name, column))
    return Table.of(columns, source, frame.index.to_numpy())


def _printed(cell: Any) -> Any:
    """Return a list as JSON text, and any other cell as it is."""
    if not is_list_like(cell):
        return cell
    return json.dumps([name for name in map(cells.cell_text, cell) if name], ensure_ascii=False)


def _data_rows(table: Table) -> np.ndarray:
    """Return the positions of the rows that are neither blank nor a repeat of the header."""
    keep = np.ones(len(table), bool)
    if table.columns:
        keep[_rows_where(table, dict.fromkeys(table.columns))] = False
    if len(table.columns) > 1 and not all(map(str.isdecimal, table.columns)):  # 0,1 may be data
        keep[_rows_where(table, {name: name for name in table.columns})] = False
    return np.flatnonzero(keep)


def _rows_where(table: Table, wanted: dict[str, str | None]) -> np.ndarray:
    rows = np.arange(len(table))
    for name, value in wanted.items():
        values = table.arrays[name]
        column = cells.as_text(values.take(rows) if len(rows) < len(table) else values)
        rows = rows[cells.mask(column.is_null() if value is None else pc.equal(column, value))]
        if not len(rows):
            break
    return rows
