"""Normalisations, as factors on the restriction maps."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from sheafdgl.hypergraph import Hypergraph, scales
from sheafdgl.kernels.blocks import scale_blocks

# Added to the sheaf degree Σ w FᵀF, which may be singular.
EPSILON = 1e-6
EIGH_BATCH = 16_000  # CUDA's solver is reported to fail above about twice as many matrices


def normalize(
    graph: Hypergraph, maps: Tensor, normalization: str, kernels: ModuleType
) -> tuple[Tensor, Tensor]:
    """The maps on the way to the hyperedges, and those whose transposes lead back to the nodes."""
    if normalization == "none":
        return maps, maps
    symmetry, degree = normalization.split("-")
    power = -0.5 if symmetry == "sym" else -1.0
    weight, nodes = scales.weights(graph, maps.dtype), graph.pattern.columns

    if degree == "degree":
        scaled = scale_blocks(maps, scales.degrees(graph, maps.dtype, power))
    elif maps.ndim == 2:
        total = kernels.group_sum(nodes, scale_blocks(maps.square(), weight))
        scaled = maps * kernels.spread(nodes, (total + EPSILON) ** power)
    else:
        # In float32, rounding would swamp ε wherever the degree is singular.
        precise = maps.double()
        total = kernels.group_sum(nodes, scale_blocks(precise.mT @ precise, weight))
        total = total + EPSILON * torch.eye(maps.shape[-1], dtype=total.dtype, device=total.device)
        if symmetry == "sym":
            inverse = _InverseSquareRoot.apply(total.flatten(0, -3)).view_as(total)
        else:
            inverse = torch.linalg.inv_ex(total).inverse
        scaled = (precise @ kernels.spread(nodes, inverse)).to(maps.dtype)
    return (scaled if symmetry == "sym" else maps), scaled


def _spectrum(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Square roots of the eigenvalues, and the eigenvectors. NaN comes out where it went in."""
    finite = matrices.isfinite().all(2).all(1)
    batches = matrices.masked_fill(~finite[:, None, None], 0).split(EIGH_BATCH)
    values, vectors = map(torch.cat, zip(*map(torch.linalg.eigh, batches), strict=True))
    return values.clamp(min=EPSILON).sqrt().masked_fill(~finite[:, None], torch.nan), vectors


class _InverseSquareRoot(Function):
    """D^(-1/2) of positive definite matrices.

    Autograd through `eigh` divides by the gaps between eigenvalues, which identity maps close.
    This derivative has no gap in it.
    """

    @staticmethod
    def forward(ctx: Any, matrices: Tensor) -> Tensor:
        roots, vectors = _spectrum(matrices)
        result = (vectors / roots.unsqueeze(1)) @ vectors.mT
        ctx.spectrum = roots, vectors
        ctx.save_for_backward(result)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        # With S = D^(-1/2), the gradient X solves S X + X S = −S² G S².
        (root,) = ctx.saved_tensors
        inverse = root @ root
        return _Lyapunov.apply(root, -inverse @ grad @ inverse, ctx.spectrum)


class _Lyapunov(Function):
    """The X with S X + X S = C, given the spectrum of S. Its own gradient is another such X."""

    @staticmethod
    def forward(ctx: Any, root: Tensor, right: Tensor, spectrum: tuple[Tensor, Tensor]) -> Tensor:
        values, vectors = 1 / spectrum[0], spectrum[1]
        rotated = vectors.mT @ right @ vectors / (values.unsqueeze(1) + values.unsqueeze(2))
        solution = vectors @ rotated @ vectors.mT
        ctx.spectrum = spectrum
        ctx.save_for_backward(root, solution)
        return solution

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        root, solution = ctx.saved_tensors
        for_right = _Lyapunov.apply(root, grad, ctx.spectrum)
        return -(for_right @ solution.mT + solution.mT @ for_right), for_right, None
