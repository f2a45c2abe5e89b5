"""A cellular sheaf on a hypergraph, and the primitives that every plugin is written in."""

from collections.abc import Callable
from functools import partial, wraps
from types import ModuleType
from typing import Any, Concatenate, ParamSpec, get_args

import torch
from torch import Tensor

from sheafdgl import limits
from sheafdgl.errors import InvalidValueError, check_known
from sheafdgl.hypergraph import AnyHypergraph, Hypergraph, as_hypergraph, from_edge_order, scales
from sheafdgl.hypergraph.sums import Per
from sheafdgl.kernels import fused as fused_kernels
from sheafdgl.kernels import plain
from sheafdgl.kernels.blocks import as_full, identity_minus, scale_blocks, transpose
from sheafdgl.kernels.furthest import furthest_pairs
from sheafdgl.kernels.pattern import Pattern
from sheafdgl.kernels.square import Relay
from sheafdgl.sheaves import Normalization
from sheafdgl.sheaves.normalization import normalize

P = ParamSpec("P")
Scale = Tensor | float | None

_HALF = (torch.bfloat16, torch.float16)


def _full_precision(
    method: Callable[Concatenate["Sheaf", P], Tensor],
) -> Callable[Concatenate["Sheaf", P], Tensor]:
    """Switch autocast off: a Laplacian subtracts nearly equal sums."""

    @wraps(method)
    def wrapper(self: "Sheaf", /, *args: P.args, **kwargs: P.kwargs) -> Tensor:
        device = "cuda" if self._maps.is_cuda else "cpu"
        if not torch.is_autocast_enabled(device):
            return method(self, *args, **kwargs)
        with torch.autocast(device, enabled=False):
            return method(self, *args, **kwargs)

    return wrapper


class Sheaf:
    """One restriction map F for each incidence: `maps` is [I,d] if diagonal, or [I,d,d].

    Maps of 2×2 blocks along the diagonal may be given as [I,d/2,2,2], which costs less.

    A signal x is [N,d,f] on the nodes, and h is [E,d,f] on the hyperedges. `scale` is one number
    for each incidence, or one for all. The hyperedge weight w and the normalisation are applied
    here, so a plugin need not mention them.

    Args:
        graph: A `Hypergraph`, or a DGL heterograph.
        maps: In the order of the incidences. On a heterograph they follow its own edges, and may
            be a dict by relation. Once given, they and every other value for each incidence
            follow `sheaf.graph`, whose `align` puts further edge data in that order.
        fused: False makes the primitives ordinary torch operations, which hold [I,d,f] tensors.

    Example:
        >>> import sheafdgl as sd, torch
        >>> graph = sd.Hypergraph.from_hyperedges([[0, 1], [2]])
        >>> sheaf = sd.Sheaf(graph, torch.tensor([[1.0], [10.0], [100.0]]))
        >>> sheaf.restrict(torch.ones(3, 1, 1)).flatten()
        tensor([ 11., 100.])
    """

    def __init__(
        self, graph: AnyHypergraph, maps: Tensor | dict[Any, Tensor], fused: bool = True
    ) -> None:
        maps = from_edge_order(graph, maps)
        if not isinstance(maps, Tensor) or not maps.is_floating_point():
            got = maps.dtype if isinstance(maps, Tensor) else type(maps).__name__
            raise InvalidValueError(f"Maps must be a tensor of float32 or float64, not {got}.")
        graph = as_hypergraph(graph, maps.device)
        count, length = graph.num_incidences, maps.shape[1] if maps.ndim > 1 else 0
        forms = (count, length), (count, length, length), (count, length, 2, 2)
        if maps.shape not in forms or not length:
            raise InvalidValueError(
                f"Expected maps of shape [{count}, d/2, 2, 2], [{count}, d] or [{count}, d, d], "
                f"got {list(maps.shape)}."
            )
        _expect_device("maps", maps, graph)
        self.graph = graph
        self._maps = maps.float() if maps.dtype in _HALF else maps
        limits.STALK.check(self.stalk)
        self.fused = fused
        self.normalization: Normalization = "none"
        self._inward = self._outward = self._maps

    @classmethod
    def trivial(
        cls, graph: AnyHypergraph, stalk: int = 1, dtype: torch.dtype = torch.float32
    ) -> "Sheaf":
        """Return the sheaf whose maps are all the identity."""
        graph = as_hypergraph(graph)
        return cls(graph, torch.ones(graph.num_incidences, stalk, dtype=dtype, device=graph.device))

    def normalized(self, normalization: Normalization) -> "Sheaf":
        """Return the sheaf on which a Laplacian L acts as Δ. It starts from the raw maps.

        Δ is D^(-1/2) L D^(-1/2) for "sym-…" and D^(-1) L for "asym-…". D is the weighted degree
        for "…-degree" and Σ w FᵀF + 10⁻⁶ for "…-sheaf".
        """
        check_known(normalization, get_args(Normalization), "The normalization", InvalidValueError)
        sheaf = Sheaf(self.graph, self._maps, self.fused)
        sheaf.normalization = normalization
        sheaf._inward, sheaf._outward = normalize(
            self.graph, self._maps, normalization, self._kernels
        )
        return sheaf

    @property
    def maps(self) -> Tensor:
        """[I,d] or [I,d,d]: the maps as given, never normalised. 2×2 blocks come in full."""
        return _public_form(self._maps)

    @property
    def normalized_maps(self) -> Tensor:
        """[I,d] or [I,d,d]: the maps that take a signal to the hyperedges.

        They are F D^(-1/2) under "sym-…". Under "asym-…" they are F, and D^(-1) acts afterwards.
        """
        return _public_form(self._inward)

    @property
    def stalk(self) -> int:
        """The stalk dimension d."""
        return self._maps.shape[1] * (2 if self._maps.ndim == 4 else 1)

    @property
    def sizes(self) -> Tensor:
        """[I]: the size of each incidence's hyperedge. `1 / sizes` makes `restrict` a mean."""
        return scales.sizes(self.graph, self._maps.dtype).clone()

    @property
    def weights(self) -> Tensor:
        """[I]: the weight of each incidence's hyperedge."""
        return scales.weights(self.graph, self._maps.dtype).clone()

    @property
    def degrees(self) -> Tensor:
        """[I]: the weighted degree of each incidence's node, or 1 where that is zero.

        `1 / degrees` makes `extend` a mean.
        """
        return scales.degrees(self.graph, self._maps.dtype).clone()

    # Fused: no [I,d,f] tensor, forward or backward.

    @_full_precision
    def restrict(self, x: Tensor, scale: Scale = None) -> Tensor:
        """[N,d,f] → [E,d,f]: Σ_v scale F x."""
        return self._kernels.multiply(
            self.graph.pattern, self._to_hyperedges(scale), self._signal(x, "node")
        )

    @_full_precision
    def extend(self, h: Tensor, scale: Scale = None) -> Tensor:
        """[E,d,f] → [N,d,f]: Σ_e scale w Fᵀ h."""
        blocks = transpose(self._to_nodes(scale))
        return self._kernels.multiply(
            self.graph.pattern.transposed, blocks, self._signal(h, "hyperedge")
        )

    @_full_precision
    def relay(
        self, x: Tensor, inward: Scale = None, outward: Scale = None, own: Scale = None
    ) -> Tensor:
        """[N,d,f] → [N,d,f]: `extend(restrict(x, inward), outward)`, plus `gram(x, own)` if given.

        On the CPU it is faster than its parts, and needs no [E,d,f] tensor where E ≥ 4N.
        """
        blocks = self._to_hyperedges(inward), self._to_nodes(outward)
        own_blocks = None if own is None else self._gram(own)
        return self._kernels.relay(self.graph.pattern, *blocks, own_blocks, self._signal(x, "node"))

    def relay_difference(
        self,
        x: Tensor,
        inward: Scale = None,
        outward: Scale = None,
        own: Scale = None,
        relu: bool = False,
    ) -> Tensor:
        """Return `x − relay(x, inward, outward, own)` or its ReLU, as fast as `relay` alone."""
        return self.difference_operator(inward, outward, own)(x, relu)

    def difference_operator(
        self, inward: Scale = None, outward: Scale = None, own: Scale = None
    ) -> Callable[[Tensor, bool], Tensor]:
        """Return `relay_difference` as a function of x and `relu`, to apply it several times."""
        with torch.autocast("cuda" if self._maps.is_cuda else "cpu", enabled=False):
            negated = -1 * (1 if outward is None else outward)  # bools have no minus sign
            parts = self.graph.pattern, self._to_hyperedges(inward), self._to_nodes(negated)
            own_blocks = identity_minus(self._gram(0 if own is None else own))
        if self.fused:
            return partial(self._apply, Relay(*parts, own_blocks))
        return partial(self._apply, partial(plain.relay, *parts, own_blocks))

    @_full_precision
    def gram(self, x: Tensor, scale: Scale = None) -> Tensor:
        """[N,d,f] → [N,d,f]: Σ_e scale w FᵀF x."""
        return self._kernels.blockwise(self._gram(scale), self._signal(x, "node"))

    @_full_precision
    def attend(self, x: Tensor, scores: Tensor, per: Per = "hyperedge") -> Tensor:
        """Return `restrict`, scaled by the softmax of `scores` [I,heads] over each hyperedge.

        The heads share out the channels in order, as `tensor_split` does. With `per="node"` it is
        `extend`, from the hyperedges, and the softmax over each node counts the weights.
        """
        check_known(per, get_args(Per), "per =", InvalidValueError)
        x = self._signal(x, "node" if per == "hyperedge" else "hyperedge")
        count, f = self.graph.num_incidences, x.shape[2]
        got = list(scores.shape) if isinstance(scores, Tensor) else []
        if len(got) != 2 or got[0] != count or not 0 < got[1] <= f:
            raise InvalidValueError(
                f"Expected scores of shape [{count}, heads] with 1 to {f} heads, got {got}."
            )
        _expect_device("scores", scores, self.graph)
        weighted = per == "node" and self.graph.is_weighted
        shares = self.graph.softmax(scores.to(x.dtype), per, weighted)
        if per == "hyperedge":
            return self._by_head(self.graph.pattern, self._inward, shares, x)
        return self._by_head(
            self.graph.pattern.transposed, transpose(self._to_nodes(None)), shares, x
        )

    @_full_precision
    def distance(self, x: Tensor, h: Tensor) -> Tensor:
        """[I]: ‖F x − h‖²."""
        x = self._signal(x, "node")
        h = self._signal(h, "hyperedge", channels=x.shape[2])
        return self._kernels.distance(self.graph.pattern, self._inward, x, h)

    @_full_precision
    def furthest_pairs(self, x: Tensor, exact: bool = False) -> Tensor:
        """bool [I]: the two members of each hyperedge whose F x differ most.

        Ties go to the lowest indices. In a hyperedge of more than 128 members, the pair is found
        in linear time and is at least half as far apart as the best, unless `exact` is set.
        """
        return furthest_pairs(self.graph.pattern, self._inward, self._signal(x, "node"), exact)

    # Unfused: these hold an [I,d,f] tensor.

    @_full_precision
    def stalks(self, x: Tensor) -> Tensor:
        """[N,d,f] → [I,d,f]: F x."""
        spread = self._kernels.spread(self.graph.pattern.columns, self._signal(x, "node"))
        return plain.blockwise(self._inward, spread)

    @_full_precision
    def pullback(self, h: Tensor) -> Tensor:
        """[E,d,f] → [I,d,f]: Fᵀ h."""
        spread = self._kernels.spread(self.graph.pattern.rows, self._signal(h, "hyperedge"))
        return plain.blockwise(transpose(self._outward), spread)

    @_full_precision
    def scatter(self, s: Tensor, scale: Scale = None) -> Tensor:
        """[I,d,f] → [N,d,f]: Σ_e scale w Fᵀ s."""
        terms = plain.blockwise(transpose(self._to_nodes(scale)), self._signal(s, "incidence"))
        return self._kernels.group_sum(self.graph.pattern.columns, terms)

    @property
    def _kernels(self) -> ModuleType:
        return fused_kernels if self.fused else plain

    @_full_precision
    def _apply(self, relay: Callable[[Tensor, bool], Tensor], x: Tensor, relu: bool) -> Tensor:
        return relay(self._signal(x, "node"), relu)

    def _to_hyperedges(self, scale: Scale) -> Tensor:
        return self._scaled(self._inward, scale)

    def _to_nodes(self, scale: Scale) -> Tensor:
        blocks = self._scaled(self._outward, scale)
        return scale_blocks(blocks, self.weights) if self.graph.is_weighted else blocks

    def _by_head(self, pattern: Pattern, blocks: Tensor, shares: Tensor, x: Tensor) -> Tensor:
        multiply, heads, (_, d, f) = self._kernels.multiply, shares.shape[1], x.shape
        if blocks.ndim > 2 or f % heads:
            each = zip(shares.unbind(1), x.tensor_split(heads, dim=2), strict=True)
            return torch.cat([multiply(pattern, scale_blocks(blocks, a), y) for a, y in each], 2)
        # Each head of each coordinate is a coordinate of a longer stalk, so one product does all.
        longer = (blocks.unsqueeze(2) * shares.unsqueeze(1)).flatten(1)
        out = multiply(pattern, longer, x.reshape(x.shape[0], d * heads, f // heads))
        return out.view(out.shape[0], d, f)

    def _gram(self, scale: Scale) -> Tensor:
        """Return Σ_e scale w FᵀF for each node, so that x is touched only once."""
        return self._kernels.gram(self.graph.pattern.columns, self._to_nodes(scale), self._inward)

    def _scaled(self, blocks: Tensor, scale: Scale) -> Tensor:
        if scale is None or isinstance(scale, int | float):
            return blocks if scale in (None, 1) else scale * blocks
        count = self.graph.num_incidences
        if not isinstance(scale, Tensor) or scale.shape not in ((), (count,)):
            got = list(scale.shape) if isinstance(scale, Tensor) else type(scale).__name__
            raise InvalidValueError(f"Expected a scale tensor of shape [{count}], got {got}.")
        if scale.ndim:
            _expect_device("scale", scale, self.graph)
        return scale_blocks(blocks, scale.to(blocks).expand(count))

    def _signal(self, x: Tensor, on: str, channels: int | None = None) -> Tensor:
        rows = getattr(self.graph, f"num_{on}s")
        if (
            not isinstance(x, Tensor)
            or x.ndim != 3
            or x.shape != (rows, self.stalk, x.shape[2] if channels is None else channels)
        ):
            got = list(x.shape) if isinstance(x, Tensor) else type(x).__name__
            raise InvalidValueError(
                f"Expected a tensor on the {on}s of shape [{rows}, {self.stalk}, "
                f"{'f' if channels is None else channels}], got {got}."
            )
        _expect_device("signal", x, self.graph)
        if x.dtype in _HALF:
            return x.to(self._maps.dtype)
        if x.dtype != self._maps.dtype:
            raise InvalidValueError(
                f"The signal is {x.dtype}, but the maps are {self._maps.dtype}."
            )
        return x

    def __repr__(self) -> str:
        shape = {2: "diagonal", 3: "full", 4: "2×2 blocks"}[self._maps.ndim]
        return f"Sheaf({self.graph}, stalk={self.stalk}, {shape}, {self.normalization!r})"


def _public_form(maps: Tensor) -> Tensor:
    return as_full(maps) if maps.ndim == 4 else maps


def _expect_device(name: str, values: Tensor, graph: Hypergraph) -> None:
    if values.device != graph.device:
        raise InvalidValueError(
            f"Got the {name} on {values.device} and the hypergraph on {graph.device}. "
            "Move both to one device with .to(device)."
        )
