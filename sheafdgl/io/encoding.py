"""From a table's columns to a matrix of features, in the same way for training and prediction."""

from collections.abc import Iterable

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sheafdgl.display.text import count, first_few
from sheafdgl.errors import DataError, warn
from sheafdgl.io.cells import Stored
from sheafdgl.io.encoders import Encoded, Encoder, learn_encoder
from sheafdgl.io.table import Table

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
        columns: Each column's encoder, with its `name`, `kind` and `width`. `Encoding.learn`
            chooses them, and `apply` reads every cell by them alone.

    Example:
        >>> import sheafdgl as sd
        >>> table = sd.io.Table.of({"age": [20, 40]}, "people", range(2))
        >>> sd.io.Encoding.learn(table).apply(table).tolist()
        [[-1.0], [1.0]]
    """

    columns: tuple[Encoder, ...] = ()

    @classmethod
    def learn(
        cls, table: Table, ignore: Iterable[str] = (), rows: np.ndarray | None = None
    ) -> "Encoding":
        """Choose an encoder for every column but those in `ignore`, with one warning to say how.

        With `rows`, the scales and categories come from the rows at those positions alone.
        """
        seen = table if rows is None else table.take(rows)
        kept = table.without([ignore] if isinstance(ignore, str) else ignore).columns
        learnt = {name: learn_encoder(table, name, seen) for name in kept}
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

    def place_of(self, name: str | None) -> slice:
        """Return the features that a column becomes, which are none if it has no encoder."""
        start = 0
        for column in self.columns:
            if column.name == name:
                return slice(start, start + column.width)
            start += column.width
        return slice(0)

    def apply(self, table: Table) -> Tensor:
        """Return the features [rows, width] in float32, sparse if they are wide and mostly zero.

        Columns are found by name, and others are ignored. One warning counts the filled blanks.
        """
        if absent := [column.name for column in self.columns if column.name not in table]:
            raise DataError(
                f"{table.source} lacks {count(len(absent), 'column')} that the model was fitted "
                f"with: {first_few(absent)}. Add what is missing, even if its cells are blank."
            )
        blocks = {column.name: column.encode(table) for column in self.columns}
        _report(blocks, table.source)
        if not blocks:
            return torch.zeros(len(table), 0)
        parts = [sparse.coo_array(block.features, dtype=np.float32) for block in blocks.values()]
        matrix = sparse.hstack(parts, format="coo")
        if self.width < WIDE or matrix.nnz >= MOSTLY_ZERO * len(table) * self.width:
            return torch.from_numpy(matrix.toarray())
        where = torch.from_numpy(np.stack([matrix.row, matrix.col], dtype=np.int64))
        values = torch.from_numpy(matrix.data)
        return torch.sparse_coo_tensor(
            where, values, matrix.shape, check_invariants=True
        ).coalesce()


def _report(blocks: dict[str, Encoded], source: str) -> None:
    notes = []
    if gaps := {name: block.blanks for name, block in blocks.items() if block.blanks}:
        cells_filled = count(sum(gaps.values()), "blank cell")
        notes.append(f"imputed {cells_filled} in {first_few(list(gaps))}")
    if new := [f"{first_few(b.unseen)} in {name!r}" for name, b in blocks.items() if b.unseen]:
        notes.append(f"treated unseen categories as blank: {first_few(new, quote=False)}")
    if notes:
        warn(f"{source}: {'; '.join(notes)}.")
