"""The sheets of a workbook: .xlsx, .xls, .xlsb or .ods."""

import io
import re
import warnings
import zipfile
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sheafdgl.display.text import first_few
from sheafdgl.errors import DataError, suggest, warn
from sheafdgl.io import cells, headers

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read(
    content: bytes, source: str, expected: headers.Expected, name: str | None, keyword: str
) -> tuple[str, np.ndarray]:
    """Return what messages call one sheet, and its cells. A blank is "".

    It is the sheet called `name`, or else the only one in use or with the `expected` headers.
    """
    try:
        book = pd.ExcelFile(io.BytesIO(content), engine="calamine")
        hidden = {page.name for page in book.book.sheets_metadata if page.visible != 0}
        names = [each for each in book.sheet_names if each not in hidden]
        if name is not None:
            names = [_find(str(name), book.sheet_names, source)]
        sheets = pd.read_excel(book, names, header=None, dtype=object, na_filter=False)
        used = [name for name in names if sheets[name].size] or names[:1]
        fitting = [name for name in used if _has_header(sheets[name].to_numpy(), expected)]
        name, *others = fitting or used
        if others:
            raise DataError(f"{source} has the sheets {first_few(used)}. Choose with `{keyword}=`.")
        if len(book.sheet_names) > 1:
            source = f"{source}, sheet {name!r}"
        values = sheets[name].to_numpy(copy=True)
        if _may_show_other_text(content):
            _restore_shown_text(values, content, name, source)
    except (DataError, Warning, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in calamine's Rust is no Exception
        raise DataError(
            f"{source} is not a readable workbook ({error}). Save it as .xlsx or CSV, or if it is "
            "a zip archive, unpack it."
        ) from error
    return source, values


def _find(name: str, names: Sequence[str], source: str) -> str:
    for each in names:
        if each.strip().casefold() == name.strip().casefold():
            return each
    raise DataError(f"{source} has no sheet {name!r}. {suggest(name, names)}")


def _has_header(values: np.ndarray, expected: headers.Expected) -> bool:
    top = map(cells.row_text, values[: headers.TOP])
    return any(headers.count_found(row, expected) == len(expected) for row in top)


def _may_show_other_text(content: bytes) -> bool:
    """Tell whether an .xlsx has formats like 000, errors or formulas. openpyxl is slow to ask."""
    if b"xl/workbook.xml" not in content:
        return False
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = (archive.read(name) for name in archive.namelist() if name.endswith(".xml"))
        return any(re.search(rb'formatCode="00+"|t="e"|</(\w+:)?f>', part) for part in parts)


def _restore_shown_text(values: np.ndarray, content: bytes, sheet: str, source: str) -> None:
    """Put back what calamine loses: the zeros of an id shown as 007, and errors like #DIV/0!."""
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        page = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[sheet]
        page.reset_dimensions()  # some programs record a size that is too small
        filled = [cell for row in page.iter_rows() for cell in row if cell.value is not None]
    blank_formulas = []
    for cell in filled:
        at = slice(cell.row - 1, cell.row), slice(cell.column - 1, cell.column)
        if cell.data_type == "e":
            values[at] = cell.value
        elif cell.data_type == "f" and (values[at] == "").all():
            blank_formulas.append(cell.coordinate)
        elif re.fullmatch("00+", cell.number_format) and type(values[at].item()) is int:
            values[at] = str(values[at].item()).zfill(len(cell.number_format))
    if blank_formulas:
        warn(
            f"{source}: read the formulas in {first_few(blank_formulas, quote=False)} as blank. If "
            "they have values, open the workbook in a spreadsheet and save it."
        )
