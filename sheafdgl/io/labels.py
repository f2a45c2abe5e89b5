"""A column of class names as labels."""

import re
import shlex

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from sheafdgl import limits
from sheafdgl.errors import DataError, LimitError, warn
from sheafdgl.io import cells, numerals
from sheafdgl.io.table import Table
from sheafdgl.io.wording import count, first_few, told_apart

MANY_CLASSES = 20  # from here, classes that mostly occur once are a sign of the wrong column


def read_labels(
    table: Table, column: str, *, for_training: bool = False
) -> tuple[Tensor, tuple[str, ...]]:
    """Labels [N], with −1 for each blank, and the sorted names of the classes that they number.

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
    names = distinct_values(table, column)
    for name in names:
        if name.lower() in (*numerals.MISSING, "?") or (name == "-1" and "0" in names):
            warn(
                f"{table.source}: {name!r} in column {column!r} was read as a class. If it means "
                f"that there is no label, use --blank {shlex.quote(name)}."
            )
    labels = cells.positions(table.text(column), pa.array(names, pa.string()))
    if for_training:
        check_classes(labels, names, f"{table.source}, column {column!r}")
    return torch.from_numpy(labels), names


def check_classes(labels: np.ndarray, names: tuple[str, ...], where: str) -> None:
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


def distinct_values(table: Table, column: str) -> tuple[str, ...]:
    """A column's categories or classes, with whole numbers in their own order."""
    values = table.text(column).drop_null().unique()
    try:
        limits.CATEGORIES.check(len(values), f"{table.source}, column {column!r}")
    except LimitError as error:
        raise LimitError(f"{error} If the column holds names, use --ignore.") from None
    names = sorted(values.to_pylist())
    if all(re.fullmatch(r"-?\d{1,18}(\.0)?", name) for name in names):
        names.sort(key=float)
    floats = [(name[:-2], name) for name in names if name.endswith(".0") and name[:-2] in names]
    if pair := cells.lookalikes(values) or next(iter(floats), None):
        warn(f"{table.source}, column {column!r}: {told_apart(*pair)}")
    return tuple(names)
