"""From a table's columns to a matrix of features, in the same way for training and prediction."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from sheafdgl.errors import DataError, warn
from sheafdgl.io.meanings import Block, Column, Stored, learn_column
from sheafdgl.io.table import Table
from sheafdgl.io.wording import count, first_few

WIDE = 64  # columns, from which a mostly-zero matrix is kept sparse
MOSTLY_ZERO = 0.1  # the share of non-zeros

_NOTES = {
    "categorical": "encoded {} as categories",
    "boolean": "encoded {} as true or false",
    "date": "encoded {} as dates",
    "text": "encoded {} as words",
    None: "left out {}, whose cells are all blank or nearly all different",
}


class Encoding(Stored):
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
        learnt = {name: learn_column(table, name) for name in kept}
        said = [
            note.format(first_few(names))
            for kind, note in _NOTES.items()
            if (names := [name for name, c in learnt.items() if (c and c.kind) == kind])
        ]
        if said:
            warn(f"{table.source}: {'; '.join(said)}.")
        return cls(columns=tuple(filter(None, learnt.values())))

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


def _report(blocks: dict[str, Block], source: str) -> None:
    notes = []
    if gaps := {name: block.blanks for name, block in blocks.items() if block.blanks}:
        cells_filled = count(sum(gaps.values()), "blank cell")
        notes.append(f"imputed {cells_filled} in {first_few(list(gaps))}")
    if new := [f"{first_few(b.unseen)} in {name!r}" for name, b in blocks.items() if b.unseen]:
        notes.append(f"treated unseen categories as blank: {first_few(new, quote=False)}")
    if notes:
        warn(f"{source}: {'; '.join(notes)}.")


def _assemble(blocks: list[Block], starts: np.ndarray, rows: int) -> Tensor:
    width = int(starts[-1])
    placed = list(zip(blocks, starts[:-1], strict=True))
    if width < WIDE or sum(len(block.rows) for block in blocks) >= MOSTLY_ZERO * rows * width:
        matrix = np.zeros((rows, width), np.float32)
        for block, start in placed:
            matrix[block.rows, start + block.columns] = block.values
        return torch.from_numpy(matrix)
    where = np.hstack([np.stack([b.rows, start + b.columns], dtype=int) for b, start in placed])
    values = np.concatenate([block.values for block in blocks])
    return torch.sparse_coo_tensor(
        torch.from_numpy(where), torch.from_numpy(values), (rows, width), check_invariants=True
    ).coalesce()
