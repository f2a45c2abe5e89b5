"""What a set of kernels must compute. None of it is differentiable: `fused` sees to that."""

from typing import Literal, Protocol

from torch import Tensor

from sheafdgl.kernels.pattern import Groups, Pattern

Pair = tuple[Tensor, Tensor]
Outers = tuple[Tensor, Tensor, Tensor | None]
Reduction = Literal["sum", "max"]


class Backend(Protocol):
    """Kernels that hold no [K,d,f] tensor. Each set is a module, and each repeats exactly."""

    def multiply(
        self, pattern: Pattern, blocks: Tensor, x: Tensor, own: Pair | None = None
    ) -> Tensor:
        """[columns,d,f] → [rows,d,f]: for each row, Σ block · x[column] over its entries.

        `own` is a block and a signal y for each row, whose product is added.
        """

    def multiply_and_outer(
        self, pattern: Pattern, blocks: Tensor, x: Tensor, h: Tensor, own: Pair | None = None
    ) -> Outers:
        """`multiply`, h[row] x[column]ᵀ for each entry, and with `own` h yᵀ for each row.

        A backward pass needs all three, and they read the same stalks. The outer products are cut
        to the form of the blocks.
        """

    def distance(self, pattern: Pattern, blocks: Tensor, x: Tensor, h: Tensor) -> Tensor:
        """For each entry, ‖block · x[column] − h[row]‖²."""

    def reduce(self, groups: Groups, values: Tensor, reduction: Reduction) -> Tensor:
        """[K,w] → [groups,w]. An empty group's maximum may be anything."""

    def partners(self, pattern: Pattern, blocks: Tensor, x: Tensor, size: int) -> Pair:
        """For each entry, the squared distance to the furthest later one of its row, and which.

        The entries are in the order of their rows. A row's last entry, and those in rows of more
        than `size`, get −1 and themselves.
        """
