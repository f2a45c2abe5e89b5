"""Dates and times as days since 1970.

A cell is split into its day and its clock time, so that a column may have both with and without a
time. Only the order of the numbers in a day like 01/02/03 has to be learnt.
"""

import re
from contextlib import suppress
from datetime import datetime
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sheafdgl.errors import DataError, warn
from sheafdgl.io import cells
from sheafdgl.io.labels import plain_numbers
from sheafdgl.io.table import REMEDY, NumberFormat, Table

ISO = "ISO8601"  # the pattern of a column that shows no order of day and month
FAR = 4  # how many times the range of the middle 80% a placeholder lies outside that range
MICROSECONDS = 86_400_000_000  # in a day

_BLANKS = (*cells.BLANK_WORDS, "", "0000-00-00", "0000-00-00 00:00:00")
_ZONES = {"utc": 0, "gmt": 0, "z": 0, "cet": 1, "cest": 2}  # hours ahead of UTC
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CLOCK = (
    r"(?:t|,? at |,? +|[_:])(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r"(?:\pZ?(?P<half>[ap])\.?m\.?)?"
    rf"(?: ?(?P<zone>{'|'.join(_ZONES)}))?(?: ?(?P<offset>[-+]\d\d?(?::?\d\d)?))?"
)
_FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b")
_ENDINGS = "(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)"
_MONTH = re.compile(rf"(?<=[a-z]{{3}}){_ENDINGS}\b")
# 1.2.10 is more likely a version than a date.
_NUMERIC = re.compile(r"\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d|\d\d?[-./] ?\d\d?[-./] ?\d{4}")
_MONTHS = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE_LIKE = rf"\d[-./] ?\d\d?[-./] ?\d|\d\D*{_MONTHS}\D*\d|{_MONTHS}\D*\d+\D+\d"
_MONTH_ALONE = rf"^((19|20)\d\d[-/](0[1-9]|1[0-2])|{_MONTHS}{_ENDINGS}?\W+(19|20)\d\d)$"
_SEASON = "|".join(f"{2000 + k}[-/]{k + 1:02}" for k in range(12))  # 2011-12 may be no month
_DIGITS_FROM_YEAR = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$"
_DIGITS_TO_YEAR = r"^((\d{3,4}|0?[1-9]|1[0-2])(19|20)\d\d|(0?[1-9]|1[0-2])\.(19|20)\d\d?)$"
_SHAPES = {
    r"\d{4} \d\d? \d\d?": "%Y %m %d",
    r"\d{4} [a-z]{3} \d\d?": "%Y %b %d",
    r"\d\d? [a-z]{3} \d+": "%d %b %Y",
    r"[a-z]{3} \d\d? \d+": "%b %d %Y",
    r"[a-z]{3} \d{4}": "%b %Y",
    r"\d{4} \d\d": "%Y %m",
    r"\d{8}": "%Y%m%d",
}


class TimeFormat(cells.Stored):
    """How the column that puts rows in order of time is read: as dates or as numbers."""

    pattern: str | None = None  # the order of day, month and year, or None for numbers
    numbers: NumberFormat = NumberFormat()

    @classmethod
    def learn(cls, table: Table, column: str) -> Self:
        """Decide from the column's own cells."""
        if not (numbers := NumberFormat.learn(table, column)):
            return cls(pattern=find_pattern(table, column) or ISO)
        text = cells.filled(plain_numbers(table.text(column)))
        if _all_match(text, _DIGITS_FROM_YEAR):
            return cls(pattern=ISO)
        if _all_match(text, _DIGITS_TO_YEAR):
            raise DataError(
                f"{table.source}, column {column!r} holds dates like {text[0]}, which as numbers "
                "are not in order of time. Write them as 2024-12-31."
            )
        return cls(numbers=numbers)

    def read(self, table: Table, column: str) -> np.ndarray:
        """Read a column as float64, with NaN for each blank. Dates are days since 1970."""
        if self.pattern:
            return read_days(table, column, self.pattern)
        return self.numbers.read(table, column, "Give dates or numbers, and not both.")


def usual_range(times: np.ndarray) -> tuple[float, float]:
    """Return the first and the last time, but for one or two far placeholders like 1970-01-01."""
    low, high = np.quantile(times, [0.1, 0.9])
    is_far = np.maximum(low - times, times - high) > FAR * (high - low)
    if low < high and len(np.unique(times[is_far])) <= 2:
        times = times[~is_far]
    return times.min(), times.max()


def find_pattern(table: Table, column: str) -> str | None:
    """Find the order of day, month and year, or return None if most cells are not dates."""
    if _is_temporal(table.arrays[table.find(column)]):
        return ISO
    text = cells.filled(_tidied(table, column), _BLANKS)
    if _all_match(text, _MONTH_ALONE):
        return None if _all_match(text, _SEASON) else ISO
    if 2 * pc.match_substring_regex(text, _DATE_LIKE).true_count <= len(text):
        return None
    counted = _without_clock(text).value_counts()
    written, counts = counted.field("values").to_pylist(), counted.field("counts").to_numpy()
    numeric = [day for day in written if _NUMERIC.fullmatch(day)]
    if not numeric:
        patterns = [ISO]
    elif 2 * sum("." in day for day in numeric) > len(numeric):
        patterns = ["%d.%m.%Y", "%m.%d.%Y", "%y.%m.%d"]
    else:
        patterns = ["%m/%d/%Y", "%d/%m/%Y", "%y/%m/%d"]
    # Years that start a cell are told by the many different days that end it.
    starts, ends = len({day[:2] for day in numeric}), len({day[-2:] for day in numeric})
    if starts < 26 <= ends:
        patterns.insert(0, patterns.pop())
    days = {pattern: np.array([_day(day, pattern) for day in written]) for pattern in patterns}
    read = {pattern: counts[~np.isnan(days[pattern])].sum() for pattern in patterns}
    best = max(patterns, key=read.__getitem__)
    if 2 * read[best] <= len(text):
        return None
    likely = [p for p in patterns if "%y" not in p or starts < ends]
    rivals = [days[p] for p in likely if read[p] == read[best]]
    if not all(np.array_equal(rival, days[best], equal_nan=True) for rival in rivals):
        warn(
            f"{table.source}, column {column!r}: days and months cannot be told apart, and were "
            f"read as {best}. If that is wrong, write the dates as 2024-12-31."
        )
    return best


def read_days(table: Table, column: str, pattern: str, remedy: str = REMEDY) -> np.ndarray:
    """Read dates as float64 days since 1970, with NaN for each blank."""
    values = table.arrays[table.find(column)]
    if cells.is_text(values):
        with suppress(pa.ArrowInvalid):  # a shortcut for dates as programs write them
            values = values.cast(pa.timestamp("us"))
    if _is_temporal(values):
        moments = values.to_numpy(zero_copy_only=False).astype("datetime64[us]")
        return np.where(np.isnat(moments), np.nan, moments.astype(np.int64) / MICROSECONDS)
    text = _tidied(table, column)
    written = _without_clock(text).dictionary_encode()
    days = np.array([_day(day, pattern) for day in written.dictionary.to_pylist()], float)
    days = (days[written.indices.to_numpy()] * MICROSECONDS + _clock(text)) / MICROSECONDS
    like = "2024-12-31" if pattern == ISO else f"{datetime(2024, 12, 31):{pattern}} or 2024-12-31"
    strays = np.isnan(days) & ~cells.is_among(text, _BLANKS)
    if strays.any() and _NUMERIC.fullmatch(written[int(strays.argmax())].as_py()):
        remedy = "A column keeps one order of day and month, from its fit on. Rewrite the date."
    table.check(column, strays, f"is not a date like {like}. {remedy}")
    return days


def _all_match(text: pa.Array, pattern: str) -> bool:
    return len(text) > 0 and not pc.match_substring_regex(text, pattern).false_count


def _is_temporal(values: pa.Array) -> bool:
    return pa.types.is_timestamp(values.type) or pa.types.is_date(values.type)


def _tidied(table: Table, column: str) -> pa.Array:
    """The cells in lower case, with minutes after a bare hour, and "" for a blank."""
    text = pc.utf8_lower(plain_numbers(table.text(column))).fill_null("")
    bare_hour = r"^(\d{4}-\d\d-\d\d[t ]\d\d)$|( \d\d?)( ?[ap]m)$"
    return pc.replace_substring_regex(text, bare_hour, r"\1\2:00\3")


def _without_clock(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, _CLOCK, "", max_replacements=1)


def _clock(text: pa.Array) -> np.ndarray:
    """Each cell's time of day in microseconds, in UTC: 0 if it has none, and NaN if it is wrong."""
    found = pc.extract_regex(text, _CLOCK)
    clock, half, zone, offset = (part.fill_null("") for part in found.flatten())
    clock = pc.replace_substring(pc.if_else(found.is_valid(), clock, "0:00"), ",", ".")
    iso = pc.binary_join_element_wise("1970-01-01 ", clock, offset, "").to_pandas()
    # Some versions of pandas give a time without an offset that of the cell before it.
    has_offset = cells.mask(pc.not_equal(offset, ""))
    iso = iso.where(has_offset, iso + "Z")
    moments = pd.to_datetime(iso, format=ISO, errors="coerce", utc=True)
    micros = (moments - pd.Timestamp(0, tz="UTC")) // pd.Timedelta(microseconds=1)
    hour = pc.extract_regex(clock, r"(?P<hour>\d+)").field("hour").cast(pa.int64()).to_numpy()
    is_am, is_pm = (cells.mask(pc.equal(half, letter)) for letter in "ap")
    shift = 12 * (is_pm & (hour < 12)) - 12 * (is_am & (hour == 12))
    ahead = np.array([*_ZONES.values(), 0])[cells.positions(zone, pa.array(list(_ZONES)))]
    shift -= np.where(has_offset, 0, ahead)
    return micros.to_numpy(float) + shift * (MICROSECONDS // 24)


def _day(text: str, pattern: str) -> float:
    """One day without a time, in days since 1970, or NaN."""
    parts = re.findall(r"\d+|[^\W\d]+", _MONTH.sub("", _FILLER.sub("", text)))
    spaced = " ".join(parts)
    if not _NUMERIC.fullmatch(text):
        formats = [form for shape, form in _SHAPES.items() if re.fullmatch(shape, spaced)]
    elif "%m" in pattern and ("%m." in pattern) == ("." in text):
        formats = [" ".join(re.findall("%[dmyY]", pattern))]
    else:  # the fit saw no day like this one, so it must have only one reading
        formats = ["%d %m %Y"] if "." in text else ["%d %m %Y", "%m %d %Y"]
    readings = set()
    for form in formats:
        form = form.replace("%Y", "%y") if max(map(len, parts)) < 4 else form
        with suppress(ValueError):  # there is no such day
            readings.add((datetime.strptime(spaced, form) - datetime(1970, 1, 1)).days)
    return readings.pop() if len(readings) == 1 else np.nan
