"""A relay that is applied several times, as one square matrix where that is faster.

Where many rows join few columns, the same pairs of columns recur. The matrix then has hardly more
entries than the pattern, and applying it reads each stalk where a relay also writes it. Forming it
costs the square of each row's length, but nothing for each channel. Its size depends on the
structure's values, so compiled and transformed code takes the relay.
"""

from functools import cached_property
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from sheafdgl.kernels import fused
from sheafdgl.kernels.backend import Pair
from sheafdgl.kernels.choice import cpu, uses_numba
from sheafdgl.kernels.cpu.pairs import Pairs
from sheafdgl.kernels.library import Gradients, Needs, is_eager_on_cpu, operator
from sheafdgl.kernels.pattern import Pattern

ENTRIES = range(2**15, 2**30)  # fewer are not worth compiling for, and more overflow an index
PAIR_COST = 16  # the numbers that a relay moves in the time of adding up one pair of entries

_found: WeakKeyDictionary[Pattern, Pairs] = WeakKeyDictionary()


class Relay:
    """`fused.relay` with fixed blocks."""

    def __init__(self, pattern: Pattern, inward: Tensor, outward: Tensor, own: Tensor) -> None:
        self.pattern, self.inward, self.outward, self.own = pattern, inward, outward, own
        self.matrices: dict[bool, Pair] = {}  # with and without a gradient

    def __call__(self, x: Tensor, relu: bool) -> Tensor:
        if not (is_eager_on_cpu(x, self.inward, self.outward) and self._pays(x)):
            return fused.relay(self.pattern, self.inward, self.outward, self.own, x, relu)
        pairs = _pairs(self.pattern)
        if (mode := torch.is_grad_enabled()) not in self.matrices:
            blocks = _expand(self.pattern, self.inward, self.outward)
            self.matrices[mode] = blocks, pairs.mirrored(blocks.detach())
        blocks, mirrored = self.matrices[mode]
        out = _multiply_mirrored(pairs.square.transposed, blocks, x, mirrored)
        out = out.add_(fused.blockwise(self.own, x))
        return out.relu_() if relu else out

    def _pays(self, x: Tensor) -> bool:
        """Whether the square matrix is faster for signals like x."""
        entries, (columns, d, f) = self.inward.shape[0], x.shape
        return (
            entries in ENTRIES
            and columns**2 <= 8 * entries  # or too few pairs will recur to be worth finding out
            and uses_numba(x)
            and self.inward.ndim == 2
            and d <= 16
            and PAIR_COST * self._pairs_of_entries <= entries * d * f
            and len(_pairs(self.pattern).square.rows.index) <= 2 * entries
        )

    @cached_property
    def _pairs_of_entries(self) -> int:
        return int(self.pattern.rows.offsets.diff().square().sum())


def _pairs(pattern: Pattern) -> Pairs:
    if pattern not in _found:
        _found[pattern] = Pairs.of(pattern)
    return _found[pattern]


@operator(lambda square, blocks, x, mirrored: x.new_empty(x.shape))
def _multiply_mirrored(square: Pattern, blocks: Tensor, x: Tensor, mirrored: Tensor) -> Tensor:
    """Compute `fused.multiply` from the `mirrored` blocks, which this pass reads in order."""
    return cpu.multiply(square.transposed, mirrored, x)


@_multiply_mirrored.register_backward(lambda out, *inputs: fused.multiply.save(out, *inputs[:3]))
def _(needs: Needs, grad: Tensor, *saved: object) -> Gradients:
    return *fused.multiply.backward(needs, grad, *saved), None


def _empty_pairs(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    return left.new_empty(torch.library.get_ctx().new_dynamic_size(), left.shape[1])


@operator(_empty_pairs)
def _expand(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    return _pairs(pattern).expand(left, right)


@_expand.register_backward()
def _(needs: Needs, grad: Tensor, pattern: Pattern, left: Tensor, right: Tensor) -> Gradients:
    return None, *_expand_backward(pattern, left, right, grad)


@operator(lambda pattern, left, right, grad: left.new_empty(2, *left.shape))
def _expand_backward(pattern: Pattern, left: Tensor, right: Tensor, grad: Tensor) -> Tensor:
    return _pairs(pattern).expand_backward(left, right, grad)


@_expand_backward.register_backward()
def _(needs: Needs, both: Tensor, pattern: Pattern, *saved: Tensor) -> Gradients:
    (left, right, grad), (grad_left, grad_right) = saved, both
    grad_grad = _expand(pattern, grad_left, right) + _expand(pattern, left, grad_right)
    return None, *_expand_backward(pattern, grad_left, grad_right, grad), grad_grad
