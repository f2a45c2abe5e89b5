"""Where the entries of a sparse matrix lie, sorted once by row and once by column."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Groups:
    """K entries dealt into groups. Group g holds `order[offsets[g] : offsets[g + 1]]`."""

    index: Tensor  # [K]: each entry's group
    order: Tensor  # [K]
    offsets: Tensor  # [groups + 1]

    @classmethod
    def of(cls, index: Tensor, count: int) -> Self:
        offsets = index.new_zeros(count + 1)
        offsets[1:] = torch.bincount(index, minlength=count).cumsum(0)
        return cls(index, _order(index, count), offsets)

    def __len__(self) -> int:
        return self.offsets.shape[0] - 1

    def to(self, device: torch.device | str) -> "Groups":
        return Groups(self.index.to(device), self.order.to(device), self.offsets.to(device))


def _order(index: Tensor, count: int) -> Tensor:
    """A stable sort, which each mini-batch and each step with incidence dropout needs twice."""
    if not index.is_cpu or count > 2**31:
        return index.argsort(stable=True)
    if (index[:-1] <= index[1:]).all():
        return torch.arange(len(index), device="cpu")
    return index.to(torch.int16 if count <= 2**15 else torch.int32).argsort(stable=True)


@dataclass(frozen=True, eq=False)
class Pattern:
    rows: Groups
    columns: Groups

    @property
    def transposed(self) -> "Pattern":
        return Pattern(self.columns, self.rows)

    def to(self, device: torch.device | str) -> "Pattern":
        return Pattern(self.rows.to(device), self.columns.to(device))


@lru_cache(maxsize=4)
@torch.inference_mode(False)
def block_diagonal(size: int, device: torch.device) -> Pattern:
    steps = torch.arange(size + 1, device=device)
    singles = Groups(steps[:-1], steps[:-1], steps)
    return Pattern(singles, singles)
