"""Numbers as people and spreadsheets write them: 1,234.5 or 1.234,5 or (12) or 15% or $3."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sheafdgl.io.cells import as_text, mask

Mark = Literal[".", ","]

MISSING = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n")  # in lower case

_TIDYING = (
    (r"^'|\s*[$€£¥₹]\s*|\s*%$", ""),
    ("[−–]", "-"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([\d.,]+)-$", r"-\1"),
    (r"(\d)[ '’\x{a0}\x{2009}\x{202f}](\d\d\d)", r"\1_\2"),
    (r"(\d)[ '’\x{a0}\x{2009}\x{202f}](\d\d\d)", r"\1_\2"),  # again, for the groups in between
)


@dataclass(frozen=True)
class Numbers:
    values: np.ndarray  # float64, with NaN for each blank or stray
    strays: np.ndarray  # the positions of the cells that are neither blank nor numbers

    @property
    def is_numeric(self) -> bool:
        """Whether the column is one of numbers, perhaps with faults, rather than one of text."""
        return len(self.strays) <= int(np.count_nonzero(~np.isnan(self.values)))


def plain(values: pa.Array) -> Numbers | None:
    """The quick way, for a column that has nothing but numbers as programs write them."""
    try:
        floats = values.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        return None
    return Numbers(floats.to_numpy(zero_copy_only=False), np.zeros(0, np.int64))


def parse(values: pa.Array, mark: Mark) -> Numbers:
    """Read cells whose decimal mark is `mark`. The other mark may separate thousands."""
    encoded = as_text(values).dictionary_encode()
    written = text = pc.utf8_lower(encoded.dictionary)
    for pattern, replacement in _TIDYING:
        text = pc.replace_substring_regex(text, pattern, replacement)
    other = "," if mark == "." else "."
    whole = rf"(\d+|[1-9]\d?\d?([{other}_]\d\d\d)+|[1-9]\d?([{other}]\d\d)+[{other}]\d\d\d)"
    number = rf"^[-+]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity)$"
    valid = pc.match_substring_regex(text, number)
    text = pc.replace_substring(pc.replace_substring_regex(text, f"[{other}_]", ""), mark, ".")
    floats = pc.if_else(valid, text, None).cast(pa.float64())
    floats = pc.if_else(pc.ends_with(written, "%"), pc.divide(floats, 100), floats)
    stray = pc.invert(pc.or_(valid, pc.is_in(written, pa.array(MISSING))))
    return Numbers(
        floats.take(encoded.indices).to_numpy(zero_copy_only=False),
        np.flatnonzero(mask(stray.take(encoded.indices))),
    )


def may_group_thousands(values: pa.Array) -> bool:
    """Whether plain numbers have points, and could all be spelt like 1.234 for 1234."""
    characters = values.buffers()[-1]
    if characters is None or b"." not in characters.to_pybytes():
        return False
    grouped = r"^[-+]?(\d+|[1-9]\d?\d?\.\d\d\d)$"
    return all(
        pc.all(pc.match_substring_regex(part, grouped), min_count=0).as_py()
        for part in (values[:20], values)
    )


def evident_mark(values: pa.Array) -> Mark | None:
    """The decimal mark under which more of the cells are numbers, if there is one."""
    point, comma = parse(values, "."), parse(values, ",")
    if len(point.strays) == len(comma.strays) or not (point.is_numeric or comma.is_numeric):
        return None
    return "." if len(point.strays) < len(comma.strays) else ","
