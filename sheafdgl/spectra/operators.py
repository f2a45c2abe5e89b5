"""A linear Laplacian as a SciPy operator or a matrix, and its extreme eigenvalues.

Row v·d + k stands for coordinate k of node v's stalk.
"""

import numpy as np
import torch
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigs, eigsh
from torch import Tensor

from sheafdgl import limits
from sheafdgl.errors import InvalidValueError, SheafError
from sheafdgl.protocols import Laplacian
from sheafdgl.sheaves.sheaf import Sheaf

_DENSE_ROWS = 512  # up to here, the whole spectrum costs less than iterating
_COLUMNS_AT_ONCE = 256


def laplacian_operator(laplacian: Laplacian, sheaf: Sheaf) -> LinearOperator:
    """The Nd×Nd operator, which never forms its matrix. A nonlinear Laplacian is refused."""
    nodes, d = sheaf.graph.num_nodes, sheaf.stalk

    def signal(columns: np.ndarray) -> Tensor:
        width = columns.shape[1] if columns.ndim == 2 else 1
        return torch.from_numpy(np.array(columns)).to(sheaf.maps).reshape(nodes, d, width)

    @torch.no_grad()
    def apply(columns: np.ndarray) -> np.ndarray:
        if np.iscomplexobj(columns):
            return apply(columns.real) + 1j * apply(columns.imag)
        return laplacian(sheaf, signal(columns)).flatten(0, 1).cpu().numpy()

    @torch.enable_grad()
    def apply_transpose(columns: np.ndarray) -> np.ndarray:
        y = signal(columns)
        x = torch.zeros_like(y, requires_grad=True)
        return torch.autograd.grad(laplacian(sheaf, x), x, y)[0].flatten(0, 1).cpu().numpy()

    u, v = np.random.default_rng(0).standard_normal((2, nodes * d, 2))
    if not _close(apply(u) - 2 * apply(v), apply(u - 2 * v)):
        raise InvalidValueError(
            f"{type(laplacian).__name__} is not linear on this sheaf, so it has no matrix."
        )
    return LinearOperator(
        (nodes * d, nodes * d),
        matvec=apply,
        matmat=apply,
        rmatvec=apply_transpose,
        rmatmat=apply_transpose,
        dtype=np.float64 if sheaf.maps.dtype == torch.float64 else np.float32,
    )


def laplacian_matrix(laplacian: Laplacian, sheaf: Sheaf) -> np.ndarray:
    """The dense Nd×Nd matrix of a linear Laplacian on a small hypergraph."""
    rows = sheaf.graph.num_nodes * sheaf.stalk
    limits.MATRIX_ROWS.check(rows, "Use laplacian_operator")
    operator = laplacian_operator(laplacian, sheaf)
    matrix = np.empty((rows, rows), operator.dtype)
    for start in range(0, rows, _COLUMNS_AT_ONCE):
        width = min(_COLUMNS_AT_ONCE, rows - start)
        matrix[:, start : start + width] = operator.matmat(np.eye(rows, width, -start))
    return matrix


def extreme_eigenvalues(laplacian: Laplacian, sheaf: Sheaf) -> tuple[float, float]:
    """The smallest and largest eigenvalues, or real parts if the operator is not symmetric."""
    rows = sheaf.graph.num_nodes * sheaf.stalk
    if not rows:
        raise InvalidValueError("A hypergraph with no nodes has no eigenvalues.")
    if rows <= _DENSE_ROWS:
        values = np.linalg.eigvals(laplacian_matrix(laplacian, sheaf)).real
        return float(values.min()), float(values.max())

    operator = laplacian_operator(laplacian, sheaf)
    start = np.random.default_rng(0).standard_normal(rows).astype(operator.dtype)
    image = operator @ start
    if not image.any():
        return 0.0, 0.0
    solve, letter = (eigsh, "A") if _close(image, operator.T @ start) else (eigs, "R")

    def largest(sign: int, shift: float) -> float:
        # ARPACK's tolerance is relative, so it would never settle on an eigenvalue at zero.
        shifted = LinearOperator(
            operator.shape, lambda x: sign * (operator @ x) + shift * x, dtype=operator.dtype
        )
        try:
            found = solve(shifted, 1, which=f"L{letter}", v0=start, ncv=64, tol=1e-5)[0]
        except ArpackNoConvergence as error:
            raise SheafError("The eigenvalues did not converge. Try float64 maps.") from error
        return float(found[0].real) - shift

    scale = float(np.linalg.norm(image) / np.linalg.norm(start))
    top = largest(1, scale)
    return -largest(-1, abs(top) + scale), top


def _close(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(np.linalg.norm(a - b) <= 1e-4 * np.linalg.norm(a) + 1e-6 * np.sqrt(a.size))
