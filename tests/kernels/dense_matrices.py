"""Patterns, and their products as dense matrices. It needs only torch and the kernels."""

import torch

from sheafdgl.kernels.pattern import Groups, Pattern

FORMS = {"diagonal": lambda d: (d,), "pairs": lambda d: (d // 2, 2, 2), "full": lambda d: (d, d)}


def pattern_of(rows, columns, device="cpu"):
    """`rows` lists each row's columns."""
    row = torch.tensor([r for r, members in enumerate(rows) for _ in members], dtype=torch.long)
    column = torch.tensor([v for members in rows for v in members], dtype=torch.long)
    return Pattern(Groups.of(row, len(rows)), Groups.of(column, columns)).to(device)


def random(*shape, device="cpu", dtype=torch.float64):
    return torch.randn(*shape, dtype=dtype).to(device).requires_grad_()


def square(blocks):
    """[K,d,d], from any form."""
    if blocks.ndim == 4 and len(blocks):
        return torch.stack([torch.block_diag(*pairs) for pairs in blocks])
    return torch.diag_embed(blocks) if blocks.ndim == 2 else blocks


def matrix(pattern, blocks):
    """[rows, d, columns, d]"""
    row, column = (
        torch.eye(len(side), dtype=blocks.dtype, device=blocks.device)[side.index]
        for side in (pattern.rows, pattern.columns)
    )
    return torch.einsum("ir,iv,ikj->rkvj", row, column, square(blocks))


def multiply(pattern, blocks, x):
    return torch.einsum("rkvj,vjc->rkc", matrix(pattern, blocks), x)


def relay(pattern, inward, outward, own, x):
    h = multiply(pattern, inward, x)
    return torch.einsum("rkvj,rkc->vjc", matrix(pattern, outward), h) + square(own) @ x


def stalks(pattern, blocks, x):
    return square(blocks) @ x[pattern.columns.index]


def assert_same_with_gradients(actual, expected, inputs, tolerance=1e-7):
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance)
    direction = torch.randn_like(expected)
    gradients = [
        torch.autograd.grad(out, inputs, direction, retain_graph=True, materialize_grads=True)
        for out in (actual, expected)
    ]
    torch.testing.assert_close(*gradients, rtol=100 * tolerance, atol=100 * tolerance)
