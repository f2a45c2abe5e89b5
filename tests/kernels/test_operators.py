"""Every registered operator passes torch's own checks, and refuses what does not fit."""

import pytest
import torch

from sheafdgl.kernels import fused
from sheafdgl.kernels.pattern import Groups, block_diagonal
from sheafdgl.sheaves import normalization  # noqa: F401 (it registers operators too)
from tests.kernels.dense_matrices import pattern_of, random

SPARSE, CROWDED = pattern_of([[0, 1, 2], [], [2]], 4), pattern_of([[0], [0], [], [0]], 1)


def examples(name):
    """The arguments of one or more calls. Operators that have no derivative get no gradients."""
    blocks, x, h, own = random(4, 2, 2), random(4, 2, 5), random(3, 2, 5), random(4, 2, 2)
    pattern, groups, seed = SPARSE.flatten(), SPARSE.rows.flatten(), torch.tensor(7)
    few, one, diagonal = random(3, 2), random(1, 2, 5), random(4, 2)
    crowded = *CROWDED.flatten(), few, random(3, 2), None, one
    wide, matrix = random(9, 16), random(32, 16).T
    degree = (blocks @ blocks.mT + torch.eye(2)).detach().requires_grad_()
    root, *spectrum = torch.ops.sheafdgl.inverse_sqrt(degree.detach())
    calls = {
        "multiply": [(*pattern, blocks, x)],
        "multiply_backward": [(*pattern, blocks, x, h)],
        "outer": [(*pattern, h, x, [4, 2, 2])],
        "relay": [(*pattern, blocks, random(4, 2, 2), own, x, True), (*crowded, False)],
        "relay_backward": [(*pattern, blocks, blocks, own, x, h, x), (*crowded, one[:0], one)],
        "relu_backward": [(x, random(4, 2, 5))],
        "distance": [(*pattern, blocks, x, h)],
        "group_sum": [(*groups, blocks)],
        "group_max": [(*SPARSE.columns.flatten(), blocks)],
        "spread": [(*groups, h)],
        "furthest_pairs": [(*pattern, blocks, x, False)],
        "product": [(blocks, own), (few, random(3, 1))],
        "multiply_mirrored": [
            (*block_diagonal(4, x.device).flatten(), diagonal, x, diagonal.detach())
        ],
        "expand": [(*pattern, random(4, 2), random(4, 2))],
        "expand_backward": [(*pattern, random(4, 2), random(4, 2), random(9, 2))],
        "dropout": [(x, 0.5, seed)],
        "linear": [(wide, matrix, random(32), 0.5, seed, False)],
        "linear_backward": [
            (wide, matrix, random(9, 32), 0.5, seed, False, *needs)
            for needs in [(True, False), (False, True)]
        ],
        "relu_difference": [(x, random(4, 2, 5))],
        "inverse_sqrt": [(degree,)],
        "lyapunov": [(root.requires_grad_(), blocks, *spectrum)],
    }[name]
    if name.endswith(("_backward", "_max", "_pairs")):
        return [tuple(a.detach() if torch.is_tensor(a) else a for a in call) for call in calls]
    return calls


def registered():
    from sheafdgl.kernels import dense, furthest  # noqa: F401

    return sorted(torch.ops.sheafdgl)


@pytest.mark.parametrize("name", registered())
def test_opcheck(name):
    for arguments in examples(name):
        torch.library.opcheck(getattr(torch.ops.sheafdgl, name).default, arguments)


@pytest.mark.parametrize("index", [-1, 3])
def test_an_index_outside_the_groups_is_refused(index):
    with pytest.raises(RuntimeError, match="out of bounds"):
        Groups.of(torch.tensor([0, index]), 3)


@pytest.mark.parametrize(("entries", "columns"), [(3, 4), (4, 3)])
def test_tensors_that_are_too_short_are_refused(entries, columns):
    with pytest.raises(ValueError, match="do not fit"):
        fused.multiply(SPARSE, random(entries, 2), random(columns, 2, 5))
