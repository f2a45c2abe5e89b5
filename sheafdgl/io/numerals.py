"""Numbers as people and spreadsheets write them: 1,234.5 or 1.234,5 or (12) or 15% or 1:30:00."""

from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sheafdgl.io import cells

Mark = Literal[".", ","]
Clock = Literal["h:mm", "m:ss"]

OTHER: dict[Mark, Mark] = {".": ",", ",": "."}
_TIDYING = (
    (r"^'|\s*[$€£¥₹]\s*|\s*%$", ""),
    ("[−–]", "-"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([\d.,]+)-$", r"-\1"),
    (r"(\d)[ '’\x{a0}\x{2009}\x{202f}](\d\d\d)", r"\1_\2"),
    (r"(\d)[ '’\x{a0}\x{2009}\x{202f}](\d\d\d)", r"\1_\2"),  # again, for the groups in between
)
_UNIT = r"\d+(\.\d+)? ?(weeks?|days?|hours?|hrs?|minutes?|mins?|seconds?|secs?|ms|[wdhms])"
_DURATION = (
    rf"^-?(({_UNIT},? ?)+|(\d+ days?,? \+?)?\d+(:[0-5]\d){{1,2}}(\.\d+)?"
    r"|P\d+[WD]|P(\d+D)?T(\d+[HM]|\d+(\.\d+)?S)+)$"
)


def find_mark(values: pa.Array, semicolons: bool) -> Mark | None:
    """The mark under which more cells are numbers, or else the one that goes with the delimiter."""
    marks = [mark for mark in OTHER if holds(values, mark)]
    if marks and (semicolons or "," in marks or parse(values, ".")[1].any()):
        point, comma = (parse(values, mark)[1].sum() for mark in OTHER)
        if point != comma:
            return "." if point < comma else ","
    usual: Mark = "," if semicolons else "."
    return usual if marks == [usual] else None


def holds(values: pa.Array, mark: str) -> bool:
    """Whether the mark is in any cell that is not a typed number."""
    if cells.is_number(values):
        return False
    text = values if cells.is_text(values) else cells.as_text(values)
    return bool(pc.any(pc.match_substring(text, mark)).as_py())


def may_be_thousands(text: pa.Array, mark: Mark) -> bool:
    """Whether all cells are like 850 and 1.250. A program would write 850.000, or else 1.25."""

    def matches(pattern: str) -> int:
        return pc.match_substring_regex(text, pattern).true_count

    if not (whole := matches(r"^-?\d{1,3}$")) or not matches(rf"[{mark}]\d\d0$"):
        return False
    grouped = matches(rf"^-?[1-9]\d?\d?[{mark}]\d\d\d$")
    return whole + grouped == len(text) - text.null_count >= 10  # fewer cells show nothing


def parse(values: pa.Array, mark: Mark) -> tuple[np.ndarray, np.ndarray]:
    """Return float64 values, and a mask of the cells that are neither blank nor numbers."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if not cells.is_text(values):
        is_typed = cells.is_number(values) or pa.types.is_boolean(values.type)
        values, mark = values if is_typed else cells.as_text(values), "."
    if mark == ".":
        with suppress(pa.ArrowException):  # a shortcut for numbers as programs write them
            floats = values.cast(pa.float64(), safe=False)
            return floats.to_numpy(zero_copy_only=False), np.zeros(len(values), bool)
    encoded = values.cast(pa.string()).dictionary_encode()
    written = text = pc.utf8_lower(cells.as_text(encoded.dictionary))
    was_float = pc.ends_with(encoded.dictionary, cells.WAS_FLOAT)
    text = pc.if_else(was_float, pc.replace_substring(text, ".", mark), text)
    for pattern, replacement in _TIDYING:
        text = pc.replace_substring_regex(text, pattern, replacement)
    other = OTHER[mark]
    grouped = rf"([1-9]\d?\d?([{other}_]\d\d\d)+|[1-9]\d?([{other}]\d\d)+[{other}]\d\d\d)"
    fraction = rf"([{mark}]\d*)?"
    number = rf"^[-+]?({grouped}{fraction}|(\d+{fraction}|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity)$"
    valid = pc.match_substring_regex(text, number)
    text = pc.replace_substring(pc.replace_substring_regex(text, f"[{other}_]", ""), mark, ".")
    floats = pc.if_else(valid, text, None).cast(pa.float64())
    floats = pc.if_else(pc.ends_with(written, "%"), pc.divide(floats, 100), floats)
    stray = pc.invert(pc.or_(valid, cells.is_among(written, cells.BLANK_WORDS)))
    numbers = floats.take(encoded.indices).to_numpy(zero_copy_only=False)
    return numbers, cells.mask(stray.take(encoded.indices))


def find_clock(text: pa.Array) -> Clock | None:
    """What 1:30 means in a column of durations, or None if the column holds something else."""

    def share(pattern: str) -> float:
        return cells.mask(pc.match_substring_regex(text, pattern)).mean()

    if not len(text) or share(_DURATION) < 0.9 or share(r"^[\d.]+ ?m$") > 0.9:  # or metres
        return None
    if share(r"^\d+ ?w$") and share(r"^\d+ ?m$"):  # beside weeks, 3m is months
        return None
    return "m:ss" if share(r"^((2[5-9]|[3-9]\d):\d\d|\d:\d\d:\d\d|\d+:\d\d\.\d+)$") else "h:mm"


def seconds(values: pa.Array, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
    """Return durations in seconds, and a mask of the cells that are neither those nor blank."""
    if pa.types.is_duration(values.type):
        return values.to_pandas().dt.total_seconds().to_numpy(), np.zeros(len(values), bool)
    written = cells.as_text(values)
    text = pc.if_else(pc.match_substring_regex(written, f"{_DURATION}|^0$"), written, None)
    for pattern, replacement in (
        (r"^(-?)(\d+):([\d.]+)$", r"\1\2h \3m" if clock == "h:mm" else r"\1\2m \3s"),
        (r"^(-\d+ days?), ", r"\1 +"),
        (r"(hr|min|sec)s", r"\1"),
        (r"weeks?|w", "W"),
        (r"d\b", "D"),
        (r"P(\d+[WD])?T?", r"\1"),  # pandas refuses PT100M
        ("H", "h"),
        ("M", "m"),
        ("S", "s"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    seconds = pd.to_timedelta(text.to_pandas(), errors="coerce").dt.total_seconds().to_numpy()
    is_filled = cells.mask(written.is_valid()) & ~cells.is_among(written, cells.BLANK_WORDS)
    return seconds, np.isnan(seconds) & is_filled
