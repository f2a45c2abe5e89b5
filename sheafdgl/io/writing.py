"""A DataFrame as a file in which text stays text."""

from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TextIO

import pandas as pd

from sheafdgl import atomic
from sheafdgl.errors import ConfigError, DataError
from sheafdgl.io import formulas

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
SHEET_ROWS, SHEET_COLUMNS, CELL_LENGTH = 2**20, 2**14, 2**15 - 1  # the most that Excel holds


def write_table(frame: pd.DataFrame, target: str | PathLike[str] | TextIO) -> None:
    """Write the columns to a .csv, .tsv, .xlsx or .parquet file, or as CSV to an open stream.

    In CSV and TSV, text that a spreadsheet would run as a formula gets an apostrophe in front,
    which `read` takes off again. A file is replaced whole or not at all, and a new one is
    private to its owner.

    Args:
        frame: The table. Its index is not written.
        target: A path, whose suffix gives the format, or a stream.

    Example:
        >>> import sys, pandas as pd, sheafdgl as sd
        >>> sd.io.write_table(pd.DataFrame({"id": ["=1+1"], "size": [-5]}), sys.stdout)
        id,size
        '=1+1,-5
    """
    if not isinstance(target, str | PathLike):
        _write_text(frame, target, ",")
        return
    path = Path(target)
    suffix = check_suffix(path)
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise DataError(f"{path.name} would have two columns called {twice[0]!r}. Rename one.")
    with atomic.replacing(path.resolve() if path.is_symlink() else path, private=True) as scratch:
        if suffix == ".parquet":
            frame.to_parquet(scratch, index=False)
        elif suffix == ".xlsx":
            _write_workbook(frame, scratch, path.name)
        else:
            _write_text(frame, scratch, "," if suffix == ".csv" else "\t")


def check_suffix(path: Path) -> str:
    """Return the path's suffix in lower case, if a table can be written there."""
    if path.suffix.lower() not in SUFFIXES:
        raise ConfigError(f"Cannot write a table to {path.name}. End it in {', '.join(SUFFIXES)}.")
    return path.suffix.lower()


def _write_text(frame: pd.DataFrame, target: Path | TextIO, delimiter: str) -> None:
    guarded = frame.copy(deep=False).rename(columns=lambda name: formulas.guard(str(name)))
    for k, kind in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            guarded.isetitem(k, frame.iloc[:, k].astype(object).map(formulas.guard))
    guarded.to_csv(target, sep=delimiter, index=False, lineterminator="\n")


def _write_workbook(frame: pd.DataFrame, scratch: Path, name: str) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(frame) >= SHEET_ROWS or len(frame.columns) > SHEET_COLUMNS:
        raise DataError(f"The table is too large for a sheet of {name}. Write .csv or .parquet.")
    for text in map(str, [*frame.columns, *frame.select_dtypes(exclude="number").to_numpy().flat]):
        if len(text) > CELL_LENGTH or ILLEGAL_CHARACTERS_RE.search(text):
            raise DataError(f"A cell of {name} cannot hold {text[:60]!r}. Write .csv or .parquet.")
    with scratch.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as writer:
        frame.to_excel(writer, index=False)
        for cell in chain.from_iterable(writer.book.active):
            if cell.data_type in "fe":  # openpyxl takes text like =1+1 for a formula
                cell.data_type = "s"
