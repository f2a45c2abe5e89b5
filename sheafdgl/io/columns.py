"""The two special kinds of column: ids and weights."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sheafdgl.errors import DataError, warn
from sheafdgl.io import cells
from sheafdgl.io.table import Table
from sheafdgl.io.wording import quoted, told_apart

TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|gesamt|average|mean):?")
WEIGHT_REMEDY = "Correct it, or ignore the column with --weight-column ''."


def read_ids(table: Table, column: str) -> tuple[pa.Array, np.ndarray]:
    """The distinct ids in the order of their first rows, and each row's position among them."""
    text = table.text(column)
    if text.null_count:
        row = int(cells.mask(text.is_null()).argmax())
        raise DataError(f"{table.where(row, column)} is blank. Give it an id, or remove the row.")
    encoded = text.dictionary_encode()
    ids, codes = encoded.dictionary, encoded.indices.to_numpy().astype(np.int64)

    def first(pattern: str) -> str | None:
        found = cells.mask(pc.match_substring_regex(ids, pattern))
        row = int(found[codes].argmax()) if found.any() else None
        return None if row is None else f"{table.where(row, column)}: the id {quoted(text[row])}"

    if fault := first("\n"):
        raise DataError(f'{fault} has a line break. Remove it, or the stray quote (") before it.')
    floating = pa.types.is_floating(table.arrays[column].type)
    if fault := first(r"^-?\d[.,]\d+E\+\d\d$" + (r"|\de\+\d\d$|^\d{16}\.0$" if floating else "")):
        warn(f"{fault} looks like a long number that was rounded. Store ids as text.")
    if pair := cells.lookalikes(ids):
        warn(f"{table.source}, column {column!r}: the ids {told_apart(*pair)}")
    if column.isdecimal() and pc.any(pc.equal(ids, column)).as_py():
        warn(f"{table.source}: {column!r} was read as a header, but is an id too. Is one missing?")
    return ids, codes


def read_weights(table: Table, column: str) -> np.ndarray:
    """One for each row, and NaN for a blank."""
    values = table.numbers(column, WEIGHT_REMEDY)
    if (wrong := (values < 0) | (values > np.finfo(np.float32).max)).any():
        row = int(wrong.argmax())
        raise DataError(
            f"{table.where(row, column)}: the weight {values[row]:g} is negative or too large. "
            + WEIGHT_REMEDY
        )
    return values
