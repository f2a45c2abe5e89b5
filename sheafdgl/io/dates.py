"""A column of dates as days since 1970."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from sheafdgl.errors import DataError, warn
from sheafdgl.io import numerals
from sheafdgl.io.table import Table
from sheafdgl.io.wording import quoted

ISO = "ISO8601"
SAMPLE = 2000  # distinct cells, by which the pattern is chosen


def find_pattern(table: Table, column: str, usual: str = ISO) -> str | None:
    """The pattern that reads most of the column's dates, or None if it holds something else.

    Among patterns that read equally many, `usual` wins.
    """
    if _is_temporal(table.arrays[table.find(column)]):
        return ISO
    cells = pd.Series(table.text(column).drop_null().unique()[:SAMPLE].to_pylist(), dtype=object)
    cells = cells[~cells.str.lower().isin(numerals.MISSING)]
    dated = cells[cells.str.contains(r"\d\W+\w+\W+\d") & cells.str.contains(r"\d{4}")]
    if 2 * len(dated) <= len(cells):
        return None
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about the order of parts
        day_first = ("." in dated.iloc[0][:3], "." not in dated.iloc[0][:3])
        guesses = [guess_datetime_format(cell, first) for cell in dated[:5] for first in day_first]
    patterns = [usual, ISO, *(p for p in guesses if p and not p.startswith("%Y-"))]
    days = {pattern: _days(cells, pattern) for pattern in dict.fromkeys(patterns)}
    best = max(days, key=lambda pattern: np.isfinite(days[pattern]).sum())
    read = np.isfinite(days[best])
    if 2 * read.sum() <= len(cells):
        return None
    rivals = (other[read] for other in days.values() if np.isfinite(other[read]).all())
    if best not in (usual, ISO) and any((other != days[best][read]).any() for other in rivals):
        warn(
            f"{table.source}, column {column!r}: days and months cannot be told apart, and were "
            f"read as {best}. If that is wrong, write the dates as 2024-12-31."
        )
    return best


def read_days(table: Table, column: str, usual: str = ISO) -> np.ndarray:
    """float64, with NaN for each blank. Any other cell must be a date."""
    if _is_temporal(values := table.arrays[table.find(column)]):
        return _days(values.to_pandas(date_as_object=False), ISO)
    text = table.text(column).fill_null("").dictionary_encode()
    cells, codes = text.dictionary.to_pandas(), text.indices.to_numpy()
    days = _days(cells, find_pattern(table, column, usual) or usual)
    unread = cells[np.isnan(days)]
    if len(strays := unread.index[~unread.str.lower().isin(["", "nat", *numerals.MISSING])]):
        row = int((codes == strays[0]).argmax())
        raise DataError(
            f"{table.where(row, table.find(column))}: {quoted(cells[strays[0]])} is not a date "
            "like the others. Correct it, or use --blank if it stands for no value, or "
            "--categorical if the column holds categories."
        )
    return days[codes]


def _is_temporal(values: pa.Array) -> bool:
    return pa.types.is_timestamp(values.type) or pa.types.is_date(values.type)


def _days(cells: pd.Series, pattern: str) -> np.ndarray:
    moments = pd.to_datetime(cells, format=pattern, errors="coerce", utc=True)
    return ((moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float)
