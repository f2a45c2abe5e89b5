"""Cells that list several names: a; b or a|b or a, b or ['a', 'b']."""

import json
import re
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sheafdgl.io import cells
from sheafdgl.io.labels import blank_words, plain_numbers
from sheafdgl.io.table import Table

_BRACKETED = r"(?s)^(\[.*\]|\{.*\}|(frozenset)?\(.*\))$"
_QUOTED = r"""(?s)^(frozenset\()?[\[{(]\s*(['"].*['"],?\s*)?[\]})]\)?$"""
_ENTITY_END = "\ufdd0"  # Unicode keeps it for a program's own use
_ITEM = re.compile(
    r"""(?P<json>"(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*")(?=[\s,]|$)"""
    r"""|'(?P<python>(?:[^'\\]|\\.)*)'(?=[\s,]|$)|(?P<bare>[^,\s][^,]*)"""
)


class ListFormat(cells.Stored):
    """How a column lists groups or tags. Quoted names, like ['a', 'b'], are always split."""

    separator: str | None = None  # "" keeps cells whole. If the fit saw none, ; or else | splits
    brackets: bool = True  # whether [1, 2] or (a, b) is a list too
    blanks: tuple[str, ...] = ()  # the names that stand for none, in lower case
    entities: bool = True  # whether the semicolon of HTML's &amp; is part of a name

    @classmethod
    def learn(cls, table: Table, column: str, separator: str | None = None) -> Self:
        """Decide from the column's own cells. A `separator` of "none" keeps cells whole."""
        text = cells.filled(table.text(column))
        bracketed = cells.mask(pc.match_substring_regex(text, _BRACKETED))
        if separator is None:
            separator = _find_separator(text.filter(~bracketed))
        elif separator == "none":
            separator = ""
        brackets = bool(2 * bracketed.sum() > len(text)) and separator != ""
        names = cls(separator=separator, brackets=brackets).split_text(text.unique())[1]
        return cls(separator=separator, brackets=brackets, blanks=blank_words(names))

    def split(self, table: Table, column: str) -> tuple[np.ndarray, pa.Array]:
        """Return the row of every name in the column, and the names. 1.0 is the name 1."""
        rows, names = self.split_text(table.text(column))
        is_name = ~cells.is_among(names, self.blanks)
        return rows[is_name], plain_numbers(names.filter(is_name))

    def split_text(self, text: pa.Array) -> tuple[np.ndarray, pa.Array]:
        """Split like `split`, but keep every name as it was written, as ids must be."""
        text = pc.replace_substring_regex(text, r"^(frozen)?set\(\)$", "[]")
        if self.entities:
            text = _without_entities(text)
        if self.separator is None:
            has_semicolon = pc.match_substring(text, ";")
            lists = pc.if_else(has_semicolon, *(pc.split_pattern(text, mark) for mark in ";|"))
        elif self.separator:
            lists = pc.split_pattern(text, self.separator)
        else:  # each cell is a list of one
            lists = pc.split_pattern(text, ";", max_splits=0)
        takes_brackets = self.brackets and self.separator != ""
        printed = pc.match_substring_regex(text, _BRACKETED if takes_brackets else _QUOTED)
        if printed.true_count:
            encoded = pc.if_else(printed, text, None).dictionary_encode()
            items = pa.array(map(_items, encoded.dictionary.to_pylist()), lists.type)
            lists = pc.if_else(printed, items.take(encoded.indices), lists)
        names = cells.as_text(pc.replace_substring(lists.flatten(), _ENTITY_END, ";"))
        rows = pc.list_parent_indices(lists).filter(names.is_valid())
        return rows.to_numpy(), names.drop_null()


def holds_lists(text: pa.Array) -> bool:
    """Whether the cells are plainly lists. Commas are in names too, and [0, 5] may be a range."""
    if 2 * pc.match_substring_regex(text, _QUOTED).true_count > len(text):
        return True
    if 2 * pc.match_substring_regex(text, _BRACKETED).true_count > len(text):
        return len(np.unique(np.bincount(ListFormat().split_text(text)[0]))) > 1
    return _find_separator(text) in (";", "|")


def _find_separator(text: pa.Array) -> str | None:
    """Return the mark that separates names in the most cells, or None if no cell has one."""
    text = _without_entities(text)
    counts = {mark: pc.match_substring(text, mark).true_count for mark in ";|,"}
    mark = max(";|", key=counts.__getitem__)
    if counts[","] > counts[mark]:
        others = text.filter(pc.invert(pc.match_substring(text, mark)))
        if _commas_separate(others):
            return ","
    return mark if counts[mark] else None


def _without_entities(text: pa.Array) -> pa.Array:
    """Hide the semicolons of HTML, as in "Smith &amp; Sons", which separate nothing."""
    entity = r"(&(amp|quot|apos|lt|gt|nbsp|#\d+));"
    return pc.replace_substring_regex(text, entity, rf"\1{_ENTITY_END}")


def _commas_separate(text: pa.Array) -> bool:
    """An address has commas too, but lists differ in length, and a name may be in any place."""
    rows, names = ListFormat(separator=",").split_text(text)
    is_first = np.diff(rows, prepend=-1) > 0
    later = names.filter(~is_first).unique()
    also_first = cells.positions(later, names.filter(is_first)) >= 0
    return len(np.unique(np.bincount(rows))) > 1 and 5 * also_first.sum() > len(later)


def _items(cell: str) -> list[str]:
    """The names in a list as Python, NumPy, JSON or PostgreSQL prints it."""
    inside = cell[11:-2] if cell.startswith("frozenset(") else cell[1:-1]
    if re.fullmatch(r"[-\d.\s]+", inside):
        return inside.split()
    names = []
    for item in _ITEM.finditer(inside):
        if item["json"]:  # which may spell half a character
            names.append(json.loads(item["json"], strict=False).encode(errors="replace").decode())
        else:
            names.append(item["bare"] or re.sub(r"\\([\\'])", r"\1", item["python"]))
    return names
