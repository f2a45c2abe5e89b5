"""What a set of kernels must compute. None of it is differentiable: `fused` sees to that."""

from typing import Protocol

from torch import Tensor

from sheafdgl.kernels.pattern import Groups, Pattern

Pair = tuple[Tensor, Tensor]


class Backend(Protocol):
    """Kernels that hold no [K,d,f] tensor. The modules `cpu` and `portable` are such sets."""

    def multiply(self, pattern: Pattern, blocks: Tensor, x: Tensor) -> Tensor:
        """[columns,d,f] → [rows,d,f]: for each row, Σ block · x[column] over its entries."""

    def outer(self, pattern: Pattern, h: Tensor, x: Tensor, full: bool) -> Tensor:
        """For each entry, the block h[row] x[column]ᵀ if `full`, and otherwise its diagonal."""

    def distance(self, pattern: Pattern, blocks: Tensor, x: Tensor, h: Tensor) -> Tensor:
        """For each entry, ‖block · x[column] − h[row]‖²."""

    def group_sum(self, groups: Groups, values: Tensor) -> Tensor:
        """[K,...] → [groups,...]"""

    def partners(self, pattern: Pattern, blocks: Tensor, x: Tensor, size: int) -> Pair:
        """For each entry, the squared distance to the furthest later one of its row, and which.

        The distance is −1 for a row's last entry, and in rows of more than `size` entries.
        """
