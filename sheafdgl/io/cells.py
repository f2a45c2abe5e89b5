"""Cells of any type as Arrow arrays, and those as text."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict

# An invisible mark after a float that became text because its column mixes types. It says that
# the float's point is a decimal point, whatever the rest of the column uses.
WAS_FLOAT = "\u2063"
PADDING = " \t\n\r\v\f\xa0\u2007\u2009\u200b\u202f\u3000\ufeff" + WAS_FLOAT
BLANK_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n")  # in lower case
LARGEST_EXACT = 2**53  # past it, a float skips whole numbers


class Stored(BaseModel):
    """A decision about a column, which is saved with a model."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def as_array(values: Any) -> pa.Array:
    """Convert a column to Arrow. NaN becomes a blank, and a mix of types becomes text."""
    if isinstance(values, pa.ChunkedArray):
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if isinstance(values, pa.Array):
        return values
    if isinstance(getattr(values, "dtype", None), pd.SparseDtype):
        values = np.asarray(values)
    with suppress(pa.ArrowException, OverflowError, TypeError):
        array = as_array(pa.array(values, from_pandas=True))
        if _is_faithful(array.type, values):
            return array
    return pa.array([mixed_text(value) for value in values], pa.string())


def _is_faithful(kind: pa.DataType, values: Any) -> bool:
    if pa.types.is_temporal(kind) and getattr(values, "dtype", object) == np.dtype(object):
        # After a date, Arrow drops a datetime's time, and takes a number for one since 1970.
        return len({type(value) for value in values if not pd.isna(value)}) <= 1
    inner = kind.value_type if pa.types.is_dictionary(kind) else kind
    return not isinstance(inner, pa.BaseExtensionType)  # such as UUIDs, and pandas' periods


def mixed_text(value: Any) -> str | None:
    """Write a cell of a column that mixes types as text, marking a float with `WAS_FLOAT`."""
    text = cell_text(value)
    is_fraction = text and isinstance(value, float | np.floating) and "." in text
    return f"{text}{WAS_FLOAT}" if is_fraction else text


def cell_text(value: Any) -> str | None:
    """Write one cell as text, or return None for a blank."""
    if isinstance(value, str):
        return value
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value) if abs(float(value)) < LARGEST_EXACT else value)
    if isinstance(value, Decimal):  # Arrow pads each to the longest fraction in its column
        return re.sub(r"\.0*$|(\.\d*?)0+$", r"\1", f"{value:f}")
    if isinstance(value, datetime) and value.time() == time() and not value.utcoffset():
        return str(value.date())
    if isinstance(value, timedelta) and value.days < 0:  # Python's own spelling hides a plus sign
        return f"-{-value.total_seconds():f}s"
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def row_text(row: Iterable[Any]) -> list[str]:
    """Write each cell as text without its padding."""
    return [(cell_text(cell) or "").strip(PADDING) for cell in row]


def as_text(values: pa.Array) -> pa.Array:
    """Convert cells to strings without their padding, with null for each blank."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        return as_text(values.dictionary).take(values.indices)
    if not (is_text(values) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        values = pa.array(map(cell_text, values.to_pylist()), pa.string())
    text = pc.utf8_trim(values.cast(pa.string()), PADDING)
    blank = pc.equal(text, "")
    return pc.if_else(blank, None, text) if blank.true_count else text


def is_text(values: pa.Array) -> bool:
    return pa.types.is_string(values.type) or pa.types.is_large_string(values.type)


def is_number(values: pa.Array) -> bool:
    return pa.types.is_integer(values.type) or pa.types.is_floating(values.type)


def is_among(text: pa.Array, words: tuple[str, ...]) -> np.ndarray:
    """Whether each cell is one of the lower-case `words`, in any case."""
    return mask(pc.is_in(pc.utf8_lower(text), pa.array(words, pa.string())))


def filled(text: pa.Array, blanks: tuple[str, ...] = BLANK_WORDS) -> pa.Array:
    """Return the cells that are neither null nor one of the `blanks`."""
    return text.filter(~is_among(text, blanks)).drop_null()


def mask(values: pa.Array) -> np.ndarray:
    """Convert booleans to NumPy. A null is false."""
    return values.fill_null(False).to_numpy(zero_copy_only=False)


def positions(values: pa.Array, among: pa.Array) -> np.ndarray:
    """Return where each value first occurs in `among`, or −1."""
    return pc.index_in(values, among).fill_null(-1).to_numpy().astype(np.int64)


def places_among(ids: pa.Array, many: pa.Array, only_once: bool = False) -> np.ndarray:
    """Return where each of some distinct ids first is among `many`, or −1.

    Unlike `positions`, it hashes only the ids. With `only_once`, one that recurs there gets −1 too.
    """
    met, places = positions(many, ids), np.full(len(ids), -1)
    found = np.flatnonzero(met >= 0)[::-1]  # so that the first of two is written last
    places[met[found]] = found
    if only_once:
        places[np.bincount(met[found], minlength=len(ids)) > 1] = -1
    return places


def spread_vectors(name: str, values: pa.Array) -> dict[str, pa.Array]:
    """Split equally long lists of numbers into the columns name_0, name_1, …, or return none."""
    with suppress(pa.ArrowException):  # it holds no lists
        lengths = pc.list_value_length(values).drop_null().unique().to_pylist()
        if len(lengths) == 1 and is_number(values.flatten()):
            return {f"{name}_{k}": pc.list_element(values, k) for k in range(lengths[0])}
    return {}
