"""From a table's columns to a matrix of features, in the same way for training and prediction."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat
from torch import Tensor

from sheafdgl.errors import DataError, warn
from sheafdgl.io import cells
from sheafdgl.io.labels import distinct_values
from sheafdgl.io.table import Table
from sheafdgl.io.wording import count, first_few

WIDE = 64  # columns, from which a mostly-zero matrix is kept sparse
MOSTLY_ZERO = 0.1  # the share of non-zeros
ENOUGH_TO_REPEAT = 20  # cells, from which a text column without a repeat holds names

_FALSE, _TRUE = ("false", "no", "f", "n", "0"), ("true", "yes", "t", "y", "1")


@dataclass(frozen=True)
class _Block:
    """The non-zeros that one column of the table gives: at most one in each row."""

    rows: np.ndarray
    columns: np.ndarray | int
    values: np.ndarray
    blanks: int
    unseen: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, values: np.ndarray, blanks: int, unseen: Iterable[str] = ()) -> "_Block":
        rows = np.flatnonzero(values).astype(np.int32)
        return cls(rows, 0, values[rows].astype(np.float32), blanks, list(unseen))


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Column(_Stored):
    name: str

    @property
    def width(self) -> int:
        return 1


class Numeric(_Column):
    """(x − center) / scale, where x is `fill` for a blank."""

    kind: Literal["numeric"] = "numeric"
    center: float
    scale: PositiveFloat
    fill: float

    @classmethod
    def learn(cls, name: str, values: np.ndarray) -> "Numeric":
        """Standardise, unless the values are 0 and 1 or mostly 0: then zeros stay zeros."""
        unit = np.abs(values).max() or 1.0
        values = values / unit  # so that no square overflows
        mean, nonzero = values.mean(), values[values != 0]
        if 2 * len(nonzero) < len(values) or (nonzero == 1).all():
            center, scale = 0.0, np.sqrt(np.mean(nonzero**2)) if len(nonzero) else 1.0
        else:
            center, scale = mean, values.std() or 1.0
        return cls(name=name, center=center * unit, scale=scale * unit or 1.0, fill=mean * unit)

    def encode(self, table: Table) -> _Block:
        values = table.numbers(self.name)
        blank = np.isnan(values)
        with np.errstate(over="ignore"):
            scaled = (np.where(blank, self.fill, values) - self.center) / self.scale
        if (huge := np.abs(scaled) > np.finfo(np.float32).max).any():
            row = int(huge.argmax())
            raise DataError(
                f"{table.where(row, table.find(self.name))}: {values[row]:g} is too far from the "
                "values that the model was fitted to. Correct it or clear it."
            )
        return _Block.of(scaled, int(blank.sum()))


class Boolean(_Column):
    """1 for true, 0 for false, and `fill` for anything else."""

    kind: Literal["boolean"] = "boolean"
    fill: float

    def encode(self, table: Table) -> _Block:
        text = table.text(self.name)
        truth = _truth(text)
        unseen = text.filter(np.isnan(truth)).drop_null().unique().to_pylist()
        return _Block.of(np.nan_to_num(truth, nan=self.fill), text.null_count, unseen)


class Categorical(_Column):
    """One-hot. A blank or an unseen category is all zeros."""

    kind: Literal["categorical"] = "categorical"
    categories: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.categories)

    def encode(self, table: Table) -> _Block:
        text = table.text(self.name)
        codes = cells.positions(text, pa.array(self.categories, pa.string()))
        rows = np.flatnonzero(codes >= 0)
        unseen = text.filter(codes < 0).drop_null().unique().to_pylist()
        return _Block(rows, codes[rows], np.ones(len(rows), np.float32), text.null_count, unseen)


Column = Annotated[Numeric | Boolean | Categorical, Field(discriminator="kind")]


class Encoding(_Stored):
    """How each feature column becomes numbers. As a pydantic model, it goes to JSON and back.

    Args:
        columns: How each column is encoded. `Encoding.learn` works them out.

    Example:
        >>> import sheafdgl as sd
        >>> table = sd.io.Table.of({"age": [20, 40]}, "people", range(2))
        >>> sd.io.Encoding.learn(table).apply(table).tolist()
        [[-1.0], [1.0]]
    """

    columns: tuple[Column, ...] = ()

    @classmethod
    def learn(cls, table: Table, ignore: Iterable[str] = ()) -> "Encoding":
        """From every column but those in `ignore`. One warning says what became of the text."""
        # The ignored columns stay in the table: in `apply`, they too settle the decimal mark.
        kept = table.without([ignore] if isinstance(ignore, str) else ignore).columns
        learnt = {name: _learn(table, name) for name in kept}
        columns = tuple(column for column in learnt.values() if column is not None)
        notes = {
            "encoded {} as categories": [c.name for c in columns if isinstance(c, Categorical)],
            "encoded {} as true or false": [c.name for c in columns if isinstance(c, Boolean)],
            "left out {}, whose cells are all blank or all different": [
                name for name, column in learnt.items() if column is None
            ],
        }
        if said := [note.format(first_few(names)) for note, names in notes.items() if names]:
            warn(f"{table.source}: {'; '.join(said)}.")
        return cls(columns=columns)

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    def apply(self, table: Table) -> Tensor:
        """[rows, width] in float32, and sparse if it is wide and mostly zero.

        Columns are found by name, and others are ignored. One warning counts the filled blanks.
        """
        if absent := [column.name for column in self.columns if column.name not in table]:
            raise DataError(
                f"{table.source} lacks {count(len(absent), 'column')} that the model was fitted "
                f"with: {first_few(absent)}. Add what is missing, even if its cells are blank."
            )
        blocks = {column.name: column.encode(table) for column in self.columns}
        _report(blocks, table.source)
        starts = np.cumsum([0, *(column.width for column in self.columns)])
        return _assemble(list(blocks.values()), starts, len(table))


def _truth(text: pa.Array) -> np.ndarray:
    """1, 0, or NaN for a cell that is neither."""
    place = cells.positions(pc.utf8_lower(text), pa.array(_FALSE + _TRUE))
    return np.where(place < 0, np.nan, place >= len(_FALSE))


def _learn(table: Table, name: str) -> Numeric | Boolean | Categorical | None:
    if (values := table.numbers_if_numeric(name)) is not None:
        known = values[~np.isnan(values)]
        return Numeric.learn(name, known) if len(known) else None
    text = table.text(name).drop_null()
    if not len(text):
        return None
    if name not in table.categorical and not np.isnan(truth := _truth(text)).any():
        return Boolean(name=name, fill=truth.mean())
    categories = distinct_values(table, name)
    if len(categories) == len(text) >= ENOUGH_TO_REPEAT and name not in table.categorical:
        return None
    return Categorical(name=name, categories=categories)


def _report(blocks: dict[str, _Block], source: str) -> None:
    notes = []
    if gaps := {name: block.blanks for name, block in blocks.items() if block.blanks}:
        cells_filled = count(sum(gaps.values()), "blank cell")
        notes.append(f"imputed {cells_filled} in {first_few(list(gaps))}")
    if new := [f"{first_few(b.unseen)} in {name!r}" for name, b in blocks.items() if b.unseen]:
        notes.append(f"treated unseen categories as blank: {first_few(new, quote=False)}")
    if notes:
        warn(f"{source}: {'; '.join(notes)}.")


def _assemble(blocks: list[_Block], starts: np.ndarray, rows: int) -> Tensor:
    width = int(starts[-1])
    placed = list(zip(blocks, starts[:-1], strict=True))
    if width < WIDE or sum(len(block.rows) for block in blocks) >= MOSTLY_ZERO * rows * width:
        matrix = np.zeros((rows, width), np.float32)
        for block, start in placed:
            matrix[block.rows, start + block.columns] = block.values
        return torch.from_numpy(matrix)
    where = np.hstack([np.broadcast_arrays(b.rows, start + b.columns) for b, start in placed])
    values = np.concatenate([block.values for block in blocks])
    return torch.sparse_coo_tensor(
        torch.from_numpy(where), torch.from_numpy(values), (rows, width), check_invariants=True
    ).coalesce()
