"""Cells that list several names: a; b or a|b or a, b or ['a', 'b']."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sheafdgl.io import cells
from sheafdgl.io.labels import plain_numbers

_BRACKETED = r"^(frozenset)?[\[{(].*[]})]$"
_PRINTED = r"""^(?:frozenset\()?[\[{(]['"]?|['"]?,?(?:}\)|[]})])$|['"]?(,) ?['"]?"""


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
    """Every name in the cells, and the row that it is in. 1.0 is the name 1."""
    if separator:
        rows, names = split_cells(text, "," if _are_bracketed(text) else separator)
    else:
        rows, names = np.flatnonzero(cells.mask(text.is_valid())), text.drop_null()
    return rows, plain_numbers(names)


def split_cells(text: pa.Array, separator: str) -> tuple[np.ndarray, pa.Array]:
    """The same, with each name as it was written."""
    if _are_bracketed(text):  # as Python prints lists
        text = pc.replace_substring_regex(text, _PRINTED, r"\1")
    lists = pc.split_pattern(text, separator)
    names = cells.as_text(lists.flatten())
    return pc.list_parent_indices(lists).filter(names.is_valid()).to_numpy(), names.drop_null()


def _are_bracketed(text: pa.Array) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, _BRACKETED)).as_py())
