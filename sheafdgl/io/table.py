"""Named columns that remember where they came from, and how one is read as numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sheafdgl.display.text import first_few, quoted
from sheafdgl.errors import DataError, suggest, warn
from sheafdgl.io import cells, numerals

REMEDY = "Correct it, or use `blank=` if it stands for no value."
UNLESS_CATEGORIES = (
    "Correct it, or use `blank=` if it stands for no value, or `categorical=` if the column holds "
    "categories."
)


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """The attributes of nodes or hyperedges. Make one with `Table.of`.

    Cells stay as they were written until they are asked for as text or as numbers, and an error
    about one names its file, row and column.

    Args:
        arrays: The columns by name, as Arrow arrays.
        source: What messages call the table.
        rows: What they call each row.
        unit: Their word for a row, such as "line" or "node".
        decimal: The decimal mark, if the user gave it.
        semicolons: Whether those were the delimiter, which hints at decimal commas.
        categorical: The columns that are not numbers, whatever they hold.
        inherited: For a column that came from another table, that table.

    Example:
        >>> import sheafdgl as sd
        >>> table = sd.io.Table.of({"price": ["$1,200.50", ""]}, "prices.csv", [2, 3])
        >>> table.numbers("Price").tolist()
        [1200.5, nan]
        >>> table.where(1, "price")
        "prices.csv, row 3, column 'price'"
    """

    arrays: Mapping[str, pa.Array]
    source: str
    rows: np.ndarray
    unit: str = "row"
    decimal: numerals.Mark | None = None
    semicolons: bool = False
    categorical: frozenset[str] = frozenset()
    inherited: Mapping[str, "Table"] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        columns: pd.DataFrame | Mapping[str, Any] | Iterable[tuple[Any, Any]],
        source: str,
        rows: Sequence[Any] | np.ndarray,
        unit: str = "row",
    ) -> "Table":
        """Make a table from named columns. Errors call row i `unit` `rows[i]`, as in "node 'a'".

        A column of equally long lists of numbers becomes the columns name_0, name_1, …
        """
        arrays: list[tuple[str, pa.Array]] = []
        nested = []
        for key, values in columns.items() if hasattr(columns, "items") else columns:
            name, array = str(key).strip(cells.PADDING), cells.as_array(values)
            if len(array) != len(rows):
                raise DataError(f"{source}: {name!r} has {len(array)} values for {len(rows)} rows.")
            if not pa.types.is_nested(array.type):
                arrays.append((name, array))
            elif vectors := cells.spread_vectors(name, array):
                arrays += vectors.items()
            elif array.null_count == len(array):
                arrays.append((name, pa.nulls(len(array), pa.string())))
            else:
                nested.append(name)
        if nested:
            warn(f"{source}: ignored the nested values of {first_few(nested)}.")
        if twice := [name for name, n in Counter(name for name, _ in arrays).items() if n > 1]:
            raise DataError(f"{source} has two columns called {twice[0]!r}. Rename or remove one.")
        coded = frozenset(name for name, array in arrays if pa.types.is_dictionary(array.type))
        labels = rows if isinstance(rows, np.ndarray) else np.fromiter(rows, object, len(rows))
        return cls(dict(arrays), source, labels, unit, categorical=coded)

    @property
    def columns(self) -> list[str]:
        return list(self.arrays)

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, column: str) -> bool:
        return column in self.arrays or _folded(column) in self._by_folded_name

    def __repr__(self) -> str:
        return f"Table({self.source}, rows={len(self)}, columns={len(self.arrays)})"

    def find(self, column: str) -> str:
        """Return the name that the table has for a column, whatever its case or spaces."""
        if column in self.arrays:
            return column
        matches = self._by_folded_name.get(_folded(column), [])
        if len(matches) != 1:
            hint = suggest(column, self.arrays)
            raise DataError(f"{self.source} has no column {column!r}. {hint}")
        return matches[0]

    def where(self, row: int | np.integer, column: str | None = None) -> str:
        """Describe the place of a row or cell, to start a message with."""
        table = self.inherited.get(column or "", self)
        label = table.rows[row]
        place = f"{table.source}, {table.unit} {quoted(label) if isinstance(label, str) else label}"
        return place if column is None else f"{place}, column {column!r}"

    def text(self, column: str) -> pa.Array:
        """Read a column as Arrow strings without their padding, with null for each blank."""
        return cells.as_text(self.arrays[self.find(column)])

    def numbers(self, column: str, remedy: str = REMEDY) -> np.ndarray:
        """Read a column as float64, with NaN for each blank. Any other cell must be a number.

        The decimal mark comes from this column's cells. An `Encoding` keeps it for other tables.
        """
        found = NumberFormat.learn(self, column) or NumberFormat()
        return found.read(self, column, remedy)

    def numbers_if_numeric(self, column: str) -> np.ndarray | None:
        """Read a column like `numbers`, or return None if it is mostly text or true and false."""
        column = self.find(column)
        if column in self.categorical or pa.types.is_boolean(self.arrays[column].type):
            return None
        found = NumberFormat.learn(self, column)
        return found.read(self, column, UNLESS_CATEGORIES) if found else None

    def check(self, column: str, faulty: np.ndarray, fault: str) -> None:
        """Raise a `DataError` that names and quotes the first faulty cell, if there is one."""
        if faulty.any():
            row, column = int(faulty.argmax()), self.find(column)
            cell = cells.as_text(self.arrays[column][row : row + 1])[0]
            shown = f": {quoted(cell)}" if cell.is_valid else ""
            raise DataError(f"{self.where(row, column)}{shown} {fault}")

    def to_pandas(self) -> pd.DataFrame:
        """Convert to a DataFrame. Text becomes numbers unless that would lose digits, as in 007."""
        typed = {name: pd.arrays.ArrowExtensionArray(self._typed(name)) for name in self.arrays}
        return pd.DataFrame(typed, index=pd.RangeIndex(len(self)))

    def take(self, positions: np.ndarray) -> "Table":
        """Return the rows at `positions`. Position −1 gives a row of blanks."""
        if np.array_equal(positions, np.arange(len(self))):
            return self
        indices = pa.array(positions, mask=positions < 0)
        moved = {table: table.take(positions) for table in set(self.inherited.values())}
        return replace(
            self,
            arrays={name: values.take(indices) for name, values in self.arrays.items()},
            rows=np.append(self.rows, 0)[positions],
            inherited={name: moved[table] for name, table in self.inherited.items()},
        )

    def without(self, columns: Iterable[str]) -> "Table":
        """Return the table without these columns."""
        gone = {self.find(name) for name in columns}
        return replace(self, arrays={k: v for k, v in self.arrays.items() if k not in gone})

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.arrays:
            names.setdefault(_folded(name), []).append(name)
        return names

    def _typed(self, column: str) -> pa.Array:
        values = self.arrays[column]
        if cells.is_number(values) or pa.types.is_boolean(values.type):
            return values
        text = cells.as_text(values)
        found = NumberFormat.learn(self, column)
        has_codes = pc.match_substring_regex(text, r"^[-+]?(0\d|\d{16,}$)").true_count
        if found is None or found.duration or has_codes or column in self.categorical:
            return text
        numbers, unread = found.parse(self, column)
        floats = pa.array(numbers, from_pandas=True)
        spellings = len(text.filter(floats.is_valid()).unique())  # 1.1 and 1.10 may be two classes
        is_exact = 0 < spellings == len(floats.drop_null().unique())
        if unread.any() or np.isinf(numbers).any() or not is_exact:
            return text
        with suppress(pa.ArrowInvalid):  # some have fractions
            return floats.cast(pa.int64())
        return floats


class NumberFormat(cells.Stored):
    """How a column writes its numbers. It gives a cell the same value in any table, or none."""

    decimal: numerals.Mark | None = None  # None if no cell showed it
    thousands: bool = False  # whether the other mark separated thousands, as in 1,250
    duration: numerals.Clock | None = None  # for durations, read as seconds: what 1:30 means

    @classmethod
    def learn(cls, table: Table, column: str) -> Self | None:
        """Decide from the column's own cells. Returns None if under half of them are numbers."""
        values = table.arrays[table.find(column)]
        if pa.types.is_duration(values.type):
            return cls(duration="h:mm")
        if cells.is_number(values) or pa.types.is_boolean(values.type):
            has_fractions = np.abs(np.modf(numerals.parse(values, ".")[0])[0]) > 0
            return cls(decimal="." if has_fractions.any() else None)
        mark = table.decimal or numerals.find_mark(values, table.semicolons)
        numbers, strays = numerals.parse(values, mark or ".")
        if strays.sum() > np.count_nonzero(~np.isnan(numbers)):
            clock = numerals.find_clock(cells.filled(cells.as_text(values)))
            return cls(duration=clock) if clock else None
        if mark is None:
            return cls()
        if not table.decimal and numerals.may_be_thousands(cells.as_text(values), mark):
            warn(
                f"{table.source}, column {column!r}: cells like 1{mark}250 were read as fractions. "
                f'If they are thousands, use `decimal="{numerals.OTHER[mark]}"`.'
            )
        thousands = bool(table.decimal) or numerals.holds(values, numerals.OTHER[mark])
        return cls(decimal=mark, thousands=thousands)

    def read(self, table: Table, column: str, remedy: str = REMEDY) -> np.ndarray:
        """Read a column as float64, with NaN for each blank. Any other cell must be a number."""
        numbers, unread = self.parse(table, column)
        fault = f"is not a number. {remedy}"
        if self.duration:
            fault = f"is not a duration like 1:30:00 or 90 min. {remedy}"
        elif unread.any() and re.search(r"\d[.,]\d", str(table.text(column)[unread.argmax()])):
            fault = (
                f"is not a number with this column's decimal mark, or has two readings. {remedy} "
                'Give the mark with `decimal="."` or `decimal=","`.'
            )
        table.check(column, unread, fault)
        table.check(column, np.isinf(numbers), "is not finite. Correct it or clear it.")
        return numbers

    def parse(self, table: Table, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the column as float64, and a mask of the cells that do not fit the format."""
        values = table.arrays[table.find(column)]
        if self.duration:
            return numerals.seconds(values, self.duration)
        mark = table.decimal or self.decimal or "."
        numbers, strays = numerals.parse(values, mark)
        is_open = table.semicolons and not self.decimal
        if table.decimal or not (is_open or numerals.holds(values, numerals.OTHER[mark])):
            return numbers, strays
        others, other_strays = numerals.parse(values, numerals.OTHER[mark])
        as_thousands = np.abs(numbers) > np.abs(others)
        as_fraction = np.abs(numbers) < np.abs(others)
        doubtful = as_thousands & (not self.thousands)
        # A file may be saved with the other mark throughout, if that changes no cell's value.
        is_resaved = strays.any() or (table.semicolons and mark == "." and doubtful.any())
        if is_resaved and not (other_strays | as_fraction | (as_thousands & ~doubtful)).any():
            return others, other_strays
        return numbers, strays if strays.any() else doubtful | (as_fraction & is_open)


def _folded(name: str) -> str:
    return " ".join(str(name).casefold().split())
