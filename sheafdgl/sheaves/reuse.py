"""Knowing when a relay is asked for again, as by each layer of a model with one sheaf."""

from typing import NamedTuple

import torch
from torch import Tensor

from sheafdgl.kernels.pairs import Relay

Scale = Tensor | float | None


class Request(NamedTuple):
    """All that a relay is built from. Scales count by value, since plugins make them anew."""

    scales: tuple[Scale, ...]
    circumstances: tuple[object, ...]

    @classmethod
    def of(
        cls, scales: tuple[Scale, ...], sources: tuple[Tensor, ...], *settings: object
    ) -> "Request | None":
        """None where comparing would wait for a GPU, lose a gradient, or miss a change."""
        if any(source.is_inference() or not source.is_cpu for source in sources) or any(
            isinstance(scale, Tensor) and (scale.requires_grad or not scale.is_cpu)
            for scale in scales
        ):
            return None
        modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled()
        return cls(scales, (*modes, *(source._version for source in sources), *settings))

    def frozen(self) -> "Request":
        """A copy that the caller cannot change in place."""
        return self._replace(
            scales=tuple(s.clone() if isinstance(s, Tensor) else s for s in self.scales)
        )

    def repeats(self, other: "Request") -> bool:
        return self.circumstances == other.circumstances and all(
            map(_is_same, self.scales, other.scales)
        )


class Built(NamedTuple):
    request: Request
    relay: Relay


def _is_same(a: Scale, b: Scale) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return torch.equal(a, b)
    return type(a) is type(b) and a == b
