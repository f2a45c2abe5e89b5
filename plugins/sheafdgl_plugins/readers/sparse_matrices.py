"""Incidence matrices of which only the entries are stored. Each has a row for each node."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import scipy.io
from scipy import sparse

import sheafdgl as sd
from sheafdgl_plugins.readers import lines
from sheafdgl_plugins.readers.members import from_entries


@dataclass(frozen=True, kw_only=True)
class MatrixMarket:
    """A MatrixMarket file. Ids count from 1. With `transpose`, its rows are hyperedges."""

    suffixes: ClassVar = (".mtx",)
    holds: ClassVar = ("isolated nodes", "empty hyperedges")

    transpose: bool = False
    encoding: str | None = None

    def read(self, path: Path) -> sd.io.Tables:
        rows = map(str.strip, _spaced(sd.io.read_text(path, self.encoding)).split("\n"))
        text = "".join(f"{row}\n" for row in rows if row)
        text = re.sub(r"\A(.*)integer", r"\1real", text)  # SciPy would cut 0.5 down to 0

        def load() -> Any:
            if scipy.io.mminfo(io.StringIO(text))[2] > len(text):
                raise ValueError("it has fewer entries than it declares")
            return sparse.coo_array(scipy.io.mmread(io.StringIO(text)))

        return _from_sparse(load, path, self.transpose, first=1)

    def write(self, tables: sd.io.Tables, path: Path) -> None:
        graph = tables.graph
        ends = graph.node.numpy(), graph.hyperedge.numpy()
        shape = graph.num_nodes, graph.num_hyperedges
        matrix = sparse.coo_array((np.ones(graph.num_incidences), ends), shape)
        matrix.sum_duplicates()
        with path.open("wb") as file:
            matrix = matrix.T if self.transpose else matrix
            scipy.io.mmwrite(file, matrix, "rows are nodes", "pattern", symmetry="general")


@dataclass(frozen=True, kw_only=True)
class ScipyMatrix:
    """A file from `scipy.sparse.save_npz`. Ids count from 0. `transpose` is as for MatrixMarket."""

    suffixes: ClassVar = (".npz",)

    transpose: bool = False

    def read(self, path: Path) -> sd.io.Tables:
        def load() -> Any:
            matrix = sparse.load_npz(path)
            if hasattr(matrix, "check_format"):  # SciPy's loops trust the indices
                matrix.check_format()
            return sparse.coo_array(matrix)

        return _from_sparse(load, path, self.transpose, first=0)


@dataclass(frozen=True, kw_only=True)
class Hgf:
    """SimpleHypergraphs.jl's: the counts, then a line like "1=true 3=0.5" for each hyperedge."""

    suffixes: ClassVar = (".hgf",)

    encoding: str | None = None

    def read(self, path: Path) -> sd.io.Tables:
        text = sd.io.read_text(path, self.encoding).removesuffix("\n")
        text = re.sub(r'(?s)\A""".*?"""', lambda remark: "\n" * remark[0].count("\n"), text)
        found = [(k, line.split()) for k, line in enumerate(_spaced(text).split("\n"), 1)]
        (start, header), *body = [*dropwhile(lambda line: not line[1], found)] or found
        if len(header) != 2:
            raise sd.DataError(f"{path} must start with its numbers of nodes and of hyperedges.")
        nodes, hyperedges = (lines.whole(cell, path, start, 0) for cell in header)
        if any(cells for _, cells in body[hyperedges:]):
            raise sd.DataError(f"{path} has more lines than its {hyperedges:,} hyperedges.")
        sd.limits.UNUSED.check(hyperedges - len(body), str(path))
        if len(body) < hyperedges - 1:  # SimpleHypergraphs.jl leaves out a last line that is empty
            sd.warn(f"{path} has lines for {len(body):,} hyperedges. The others are empty.")
        entries = [(k, cell.partition("=")) for k, cells in body for cell in cells]
        sd.limits.UNUSED.check(nodes - len(entries), str(path))
        node = [lines.whole(name, path, k, 1, nodes) - 1 for k, (name, _, _) in entries]
        places = np.array([node, [k - start - 1 for k, _ in entries]], np.int64)
        truth = {"true": "1", "false": "0"}
        cells = [(k, truth.get(value.lower(), value or "1")) for k, (_, _, value) in entries]
        ids = range(1, nodes + 1), range(1, hyperedges + 1)
        return from_entries(list(places), ids, path, lines.weights(cells, path))


def _spaced(text: str) -> str:
    """Put spaces for a spreadsheet's marks. Beside any other mark, a comma is a decimal one."""
    comma = "." if re.search(r"(?m)^ *\d+[ \t;]+\d", text) else " "
    return text.translate(str.maketrans('\t\xa0;",', f"    {comma}"))


def _from_sparse(load: Callable[[], Any], path: Path, transpose: bool, first: int) -> sd.io.Tables:
    try:
        matrix = load()
        if matrix.ndim != 2:
            raise ValueError(f"its shape is {matrix.shape}")
        matrix.eliminate_zeros()
        matrix = matrix.T if transpose else matrix
        places = matrix.row, matrix.col
    except Exception as error:  # SciPy, NumPy and zipfile each have their own
        raise sd.DataError(f"{path} is not a readable sparse matrix: {error}") from error
    sd.limits.UNUSED.check(max(matrix.shape) - matrix.nnz, str(path))
    ids = [range(first, first + size) for size in matrix.shape]
    return from_entries(places, ids, path, matrix.data)
