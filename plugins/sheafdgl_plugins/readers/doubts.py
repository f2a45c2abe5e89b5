"""Signs that lines of cells are not lists of members. Nearly any text can be read as such."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

Rows = list[list[str]]

TOP = 1000  # the lines that are searched, where a sign would be on most

_STRAY = re.compile(
    r"""[#%]|-?-?>|=>|\{\}  # the start of a remark, an arrow, or NetworkX's empty data
    |[^[{(]*[]})].*|.*[\[{(][^]})]*  # half of a pair of brackets""",
    re.VERBOSE,
)
_FRACTION = re.compile(r"(?i)-?\d*+[.,]\d+(e[-+]\d+)?")
_FILLERS = ("-1", "NA", "nan", "NaN", "None")


class Doubt(NamedTuple):
    sign: str  # goes on from "It was read as a list of hyperedges, but"
    remedy: str


def about_layout(rows: Rows) -> Iterator[Doubt]:
    """The likeliest first."""
    top = rows[:TOP]
    if _starts_with_counts(rows):
        yield Doubt("its first line counts the others", "If it is from hMETIS, use --reader hgr")
    if {*map(len, rows)} == {3} and _ends_with_weights(top):
        remedy = "If each line is a node, its hyperedge and a weight, use --reader pairs"
        yield Doubt("the third cells look like weights", remedy)
    if _is_even(rows[1:]) and 4 * sum(len({*row}) < len(row) for row in top) > len(top) > 2:
        yield Doubt("many lines repeat a member", "If it is a matrix, use --reader matrix")
    if _starts_with_names(rows):
        remedy = "If each line starts with its hyperedge's name, use --reader groups"
        yield Doubt("no line's first cell is found again", remedy)


def about_members(rows: Rows) -> Iterator[Doubt]:
    top = rows[:TOP]
    if len(rows) > 2 and {*map(len, rows)} == {1}:
        remedy = "If that is a list, give each member a cell of its own"
        yield Doubt(f"each has only one member, such as {rows[0][0][:60]!r}", remedy)
    for stray in chain(
        filter(_STRAY.fullmatch, (cell[:200] for cell in chain(*top))), _trailers(top)
    ):
        remedy = "If it is a weight, a filler or a remark, remove it and its like"
        yield Doubt(f"{stray[:60]!r} is an unlikely node", remedy)


def starts_with_a_title(rows: Rows) -> bool:
    """Words above numbers, a comment without its space, or what looks like a table's header."""
    if len(rows) < 3 or any(name.isdecimal() for name in rows[0]) or holds_lists(rows[:1]):
        return False
    rest = set(chain.from_iterable(rows[1:]))
    if rows[0][0][0] in "#%" and not any(name[0] in "#%" for name in rest):
        return True
    odd = all(map(str.isdecimal, rest)) or {*map(len, rows)} == {max(len(rows[0]), 2)}
    return odd and rest.isdisjoint(rows[0])


def holds_lists(rows: Rows) -> bool:
    """Whether the lines are a name, and then a cell like "a,b,c"."""
    is_list = [len(row) == 2 and any(mark in row[1] for mark in ",;|") for row in rows]
    return max(map(len, rows), default=0) == 2 and 2 * sum(is_list) > len(rows)


def _is_even(rows: Rows) -> bool:
    """Whether they are equally long, and longer than pairs."""
    return len({*map(len, rows)}) == 1 and len(rows[0]) > 2


def _starts_with_counts(rows: Rows) -> bool:
    counts = rows and re.fullmatch(r"(\d{1,9}) (\d{1,9})(?: [01]| (1[01]))?", " ".join(rows[0]))
    if not counts or len(rows) < 4:
        return False
    hyperedges, nodes, weighs_nodes = counts.groups()
    return len(rows) - 1 == int(hyperedges) + (int(nodes) if weighs_nodes else 0)


def _starts_with_names(rows: Rows) -> bool:
    names = {row[0] for row in rows if ": " not in row[0]}  # the list reader takes "name: a"
    if len(names) < max(len(rows), 10 if all(map(str.isdecimal, names)) else 3):
        return False
    rest = [cell for row in rows for cell in row[1:]]
    is_shared = len(set(rest)) < len(rest) and max(map(len, rows)) > 2
    return names.isdisjoint(rest) and (is_shared or holds_lists(rows))


def _ends_with_weights(rows: Rows) -> bool:
    last = {row[-1] for row in rows}
    return (last == {"1"} and len(rows) > 4) or _has_fractions_last(rows)


def _has_fractions_last(rows: Rows) -> bool:
    """And nowhere else, as ids like 1.1 would be."""
    last = (row[-1] for row in rows if len(row) > 1)
    inner = (cell for row in rows for cell in row[:-1])
    return any(map(_FRACTION.fullmatch, last)) and not any(map(_FRACTION.fullmatch, inner))


def _trailers(rows: Rows) -> Iterator[str]:
    """Weights that end the lines, and what pads them to one length."""
    if _has_fractions_last(rows):
        yield next(row[-1] for row in rows if _FRACTION.fullmatch(row[-1]))
    for filler in _FILLERS if _is_even(rows) else ():
        if {cell for row in rows if filler in row for cell in row[row.index(filler) :]} == {filler}:
            yield filler
