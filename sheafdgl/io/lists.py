"""Cells that list several names: a; b or a|b or a, b or ['a', 'b']."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sheafdgl.io import cells
from sheafdgl.io.labels import plain_numbers

_BRACKETED = r"^[\[{(].*[]})]$"
_PRINTED = r"""^[\[{(]['"]?|['"]?,?[]})]$|['"]?(,) ?['"]?"""  # as Python prints a list


def find_separator(text: pa.Array) -> str | None:
    """An address has commas too, but in a list a name is not always in the same place."""
    text = text.drop_null()
    if _are_bracketed(text):
        return ","
    marks = [mark for mark in ";|," if pc.any(pc.match_substring(text, mark)).as_py()]
    if marks != [","]:
        return marks[0] if marks else None
    rows, names = split_lists(text, ",")
    is_first = np.diff(rows, prepend=-1) > 0
    later = names.filter(~is_first).unique()
    also_first = cells.positions(later, names.filter(is_first)) >= 0
    is_ragged = len(np.unique(np.bincount(rows))) > 1
    return "," if is_ragged and 5 * also_first.sum() > len(later) else None


def split_lists(text: pa.Array, separator: str | None) -> tuple[np.ndarray, pa.Array]:
    """Every name in the cells, and the row that it is in."""
    rows = np.arange(len(text))
    if separator:
        if _are_bracketed(text):
            text, separator = pc.replace_substring_regex(text, _PRINTED, r"\1"), ","
        lists = pc.split_pattern(text, separator)
        rows, text = pc.list_parent_indices(lists).to_numpy(), cells.as_text(lists.flatten())
    return rows[cells.mask(text.is_valid())], plain_numbers(text.drop_null())


def _are_bracketed(text: pa.Array) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, _BRACKETED)).as_py())
