"""Columns whose cells name something: classes, categories, and the parts of a split."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from sheafdgl import limits
from sheafdgl.display.text import count, first_few, quoted
from sheafdgl.errors import DataError, LimitError, warn
from sheafdgl.io import cells
from sheafdgl.io.table import Table

MANY_CLASSES = 20  # from here, classes that mostly occur once are a sign of the wrong column
_NUMBER = r"^-?([1-9]\d{0,14}(\.0+)?|(0|[1-9]\d{0,7})(\.\d+)?([Ee][-+]\d\d)?)$"
PARTS = {
    **dict.fromkeys(["train", "training"], 0),
    **dict.fromkeys(["valid", "val", "validation", "dev"], 1),
    **dict.fromkeys(["test", "testing"], 2),
}


def read_labels(
    table: Table, column: str, *, for_training: bool = False
) -> tuple[Tensor, tuple[str, ...]]:
    """Read a column of classes as labels [N], with −1 for a blank, and the sorted class names.

    Args:
        table: A table such as `Tables.nodes`.
        column: The column of class names.
        for_training: Refuse fewer than two classes, and warn about a class with one example.

    Example:
        >>> import sheafdgl as sd
        >>> table = sd.io.Table.of({"party": ["teal", "", "amber"]}, "people", range(3))
        >>> sd.io.read_labels(table, "party")
        (tensor([ 1, -1,  0]), ('amber', 'teal'))
    """
    text, where = table.text(column), f"{table.source}, column {column!r}"
    names = distinct_values(text, where)
    for name in names:
        if name.lower() in (*cells.BLANK_WORDS, "?") or (name == "-1" and "0" in names):
            warn(
                f"{table.source}: {name!r} in column {column!r} was read as a class. If it means "
                f"that there is no label, use `blank={name!r}`."
            )
    labels = match_categories(text, names)
    if for_training:
        _check_classes(labels, names, where)
    return torch.from_numpy(labels), names


def read_parts(table: Table, column: str) -> np.ndarray:
    """Read each row's part of a split: 0 for train, 1 for valid, 2 for test, −1 for a blank.

    Args:
        table: A table such as `Tables.nodes`.
        column: The column that names the parts.

    Example:
        >>> import sheafdgl as sd
        >>> table = sd.io.Table.of({"split": ["Train", "", "test"]}, "people", range(3))
        >>> sd.io.read_parts(table, "split").tolist()
        [0, -1, 2]
    """
    text = table.text(column)
    places = cells.positions(pc.utf8_lower(text), pa.array(list(PARTS)))
    table.check(
        column,
        (places < 0) & cells.mask(text.is_valid()) & ~cells.is_among(text, cells.BLANK_WORDS),
        "is not train, valid, test or blank. Correct it, or do not split by this column.",
    )
    return np.array([*PARTS.values(), -1])[places]


def _check_classes(labels: np.ndarray, names: tuple[str, ...], where: str) -> None:
    if len(names) < 2:
        found = f"only the class {names[0]!r}" if names else "no labels"
        raise DataError(f"{where} has {found}. Label at least two classes.")
    single = [names[k] for k in np.flatnonzero(np.bincount(labels[labels >= 0]) == 1)]
    if len(names) >= MANY_CLASSES and len(single) > 0.9 * len(names):
        raise DataError(
            f"{where} has {len(names):,} different values, and {len(single):,} occur only once, "
            f"such as {first_few(single[:3])}. Name a column of classes, or group the values."
        )
    if single:
        warn(
            f"{where} has {count(len(single), 'class label')} with only one example: "
            f"{first_few(single)}. Such a class is hard to learn, and no score covers it."
        )


def distinct_values(text: pa.Array, where: str) -> tuple[str, ...]:
    """Return the sorted categories or classes of the column `where`. Numbers sort by value."""
    values = text.drop_null().unique()
    plain = plain_numbers(values)  # 1.0 goes where there is a 1
    values = pc.if_else(pc.is_in(plain, values), plain, values).unique()
    try:
        limits.CATEGORIES.check(len(values), where)
    except LimitError as error:
        raise LimitError(f"{error} If the column holds names, use `ignore=`.") from None
    names = sorted(values.to_pylist())
    if all(re.fullmatch(r"-?\d{1,18}(\.0)?", name) for name in names):
        names.sort(key=float)
    report_lookalikes(values, "values", where)
    return tuple(names)


def match_categories(text: pa.Array, categories: Sequence[str] | pa.Array) -> np.ndarray:
    """Return each cell's place among the categories, or −1.

    Failing an exact match, two spellings of a value are alike, and so are True and 1, and East and
    east, wherever that leaves one category to choose.
    """

    def loose(values: pa.Array) -> pa.Array:
        values = pc.utf8_lower(pc.utf8_normalize(values, "NFKD"))
        values = pc.replace_substring_regex(values, "^true$", "1")
        return _one_spelling(pc.replace_substring_regex(values, "^false$", "0"))

    known, encoded = pa.array(categories, pa.string()), text.dictionary_encode()
    given = encoded.dictionary
    places = cells.places_among(given, known, only_once=True)
    for key in (plain_numbers, loose):
        if (places < 0).any():
            keys = key(given).dictionary_encode()
            alike = cells.places_among(keys.dictionary, key(known), only_once=True)
            places = np.where(places >= 0, places, alike[keys.indices.to_numpy()])
    is_found = places >= 0
    _report_versions(given.filter(is_found), known.take(places[is_found]))
    return np.append(places, -1)[encoded.indices.fill_null(-1).to_numpy()]


def _report_versions(given: pa.Array, matched: pa.Array) -> None:
    """Warn of a match like that of 3.10 with 3.1, which are one price but two versions."""
    is_respelt = pc.not_equal(given, matched)
    for one, other in zip(given.filter(is_respelt), matched.filter(is_respelt), strict=True):
        if re.search(r"\.\d*[1-9]0+( |$)", f"{one} {other}"):
            warn(f"Took {quoted(one)} for the fitted {quoted(other)}. If they differ, respell one.")
            return


def _one_spelling(text: pa.Array) -> pa.Array:
    """Return keys that are equal where programs write one number or moment in different ways.

    Such are 2 and 2.00, 100000 and 1e+05, a float32 in few digits and in many, and a day with and
    without its midnight. 007 and numbers too long for a float stay as they are.
    """
    text = pc.replace_substring_regex(text, r"^(-?\d+),00?$", r"\1")
    text = pc.replace_substring_regex(text, r"^(\d{4}-\d\d-\d\d)[Tt]", r"\1 ")
    text = pc.replace_substring_regex(text, r"^(\d{4}-\d\d-\d\d) 00:00:00(\+00:00|[Zz])?$", r"\1")
    double = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None).cast(pa.float64())
    single = double.cast(pa.float32(), safe=False)
    is_single = pc.and_(pc.equal(single, double), pc.less(pc.abs(double), 2**24))
    numbers = pc.if_else(is_single, single.cast(pa.string()), double.cast(pa.string()))
    return pc.coalesce(numbers, text)


def report_lookalikes(distinct: pa.Array, what: str, source: str) -> None:
    """Warn about two names that differ only in case, spaces, kind of quote or a final stop."""
    loose = pc.utf8_lower(pc.utf8_trim(distinct, cells.PADDING))
    if pc.string_is_ascii(distinct).false_count:
        loose = pc.utf8_normalize(loose, "NFKD")
        for fancy, plain in (("[‘’]", "'"), ("[“”]", '"'), ("[‐–—−]", "-")):
            loose = pc.replace_substring_regex(loose, fancy, plain)
    loose = pc.replace_substring(pc.utf8_rtrim(loose, "."), "  ", " ")
    if loose.equals(distinct):
        return
    first = cells.positions(loose, loose)
    if (is_repeat := first != np.arange(len(first))).any():
        later = is_repeat.argmax()
        one, other = (distinct[k].as_py()[:60] for k in (first[later], later))
        both = f"{one!a} and {other!a}"  # escaped, as they may look the same
        warn(f"{source}: the {what} {both} count as different. If they are one, spell them alike.")


def plain_numbers(text: pa.Array) -> pa.Array:
    """Write 10001 for 10001.0, which is how pandas writes it once a cell of the column is blank."""
    return pc.replace_substring_regex(text, r"^(-?\d+)\.0$", r"\1")


def blank_words(names: pa.Array) -> tuple[str, ...]:
    """Return the words that mean no value among these names. Beside EU and APAC, NA is a name."""
    others = cells.filled(names.unique())
    if 2 * pc.match_substring_regex(others, "^[A-Z]{2,5}$").true_count > len(others):
        return tuple(word for word in cells.BLANK_WORDS if word != "na")
    return cells.BLANK_WORDS
