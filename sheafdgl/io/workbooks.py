"""The sheets of a workbook: .xlsx, .xls, .xlsb or .ods."""

import io
import re
import warnings
import zipfile
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sheafdgl.errors import DataError, suggest, warn
from sheafdgl.io import headers
from sheafdgl.io.cells import cell_text
from sheafdgl.io.table import Table
from sheafdgl.io.wording import first_few

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def parse(
    content: bytes, source: str, expected: Sequence[headers.Header], sheet: str | None, flag: str
) -> Table:
    """The sheet called `sheet`, or the only one that could be meant. `flag` chooses among them."""
    try:
        book = pd.ExcelFile(io.BytesIO(content), engine="calamine")
        name = _choose(book, source, expected, sheet, flag)
        source += f", sheet {name!r}" if len(book.sheet_names) > 1 else ""
        grid = _cells(book, name)
        if b"xl/workbook.xml" in content and _may_show_other_text(content):
            _restore_shown_text(grid, content, name, source)
    except (DataError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in calamine's Rust is no Exception
        raise DataError(
            f"{source} is not a readable workbook ({error}). Save it as .xlsx or CSV."
        ) from error
    top = _as_rows(grid[: headers.TOP])
    start = headers.find_header(top, expected, source)
    grid[grid == ""] = None
    return headers.table(top[start], grid[start + 1 :].T.tolist(), source, start)


def _as_rows(grid: np.ndarray) -> list[list[str]]:
    return [[cell_text(value) or "" for value in row] for row in grid]


def _cells(book: pd.ExcelFile, sheet: str, rows: int | None = None) -> np.ndarray:
    frame = pd.read_excel(book, sheet, header=None, nrows=rows, dtype=object, na_filter=False)
    return frame.to_numpy(copy=True)


def _choose(
    book: pd.ExcelFile,
    source: str,
    expected: Sequence[headers.Header],
    sheet: str | None,
    flag: str,
) -> str:
    if sheet is not None:
        for name in book.sheet_names:
            if name.strip().casefold() == sheet.strip().casefold():
                return name
        raise DataError(f"{source} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
    shown = {page.name for page in book.book.sheets_metadata if page.visible == 0}
    tops = {n: _as_rows(_cells(book, n, headers.TOP)) for n in book.sheet_names if n in shown}
    used = [name for name, top in tops.items() if top]
    fitting = [name for name in used if headers.has_header(tops[name], expected)] or used
    if len(fitting) > 1:
        raise DataError(f"{source} has the sheets {first_few(used)}. Choose one with {flag}.")
    return (fitting or book.sheet_names)[0]


def _may_show_other_text(content: bytes) -> bool:
    """Whether an .xlsx has formats like 000, errors or formulas. openpyxl is slow to ask."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = (archive.read(name) for name in archive.namelist() if name.endswith(".xml"))
        return any(re.search(rb'formatCode="00+"|t="e"|</(\w+:)?f>', part) for part in parts)


def _restore_shown_text(grid: np.ndarray, content: bytes, sheet: str, source: str) -> None:
    """Calamine gives 7 for an id that is shown as 007, and a blank for an error like #DIV/0!."""
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        page = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[sheet]
        page.reset_dimensions()  # some programs record a size that is too small
        filled = [cell for row in page.iter_rows() for cell in row if cell.value is not None]
    blank_formulas = []
    for cell in filled:
        at = slice(cell.row - 1, cell.row), slice(cell.column - 1, cell.column)
        if cell.data_type == "e":
            grid[at] = cell.value
        elif cell.data_type == "f" and (grid[at] == "").all():
            blank_formulas.append(cell.coordinate)
        elif re.fullmatch("00+", cell.number_format) and type(grid[at].item()) is int:
            grid[at] = str(grid[at].item()).zfill(len(cell.number_format))
    if blank_formulas:
        warn(
            f"{source}: read the formulas in {first_few(blank_formulas, quote=False)} as blank. If "
            "they have values, open the workbook in a spreadsheet and save it."
        )
