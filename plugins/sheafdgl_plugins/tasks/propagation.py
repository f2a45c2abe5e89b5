"""Label propagation after the network, through a Gaussian field whose spectrum is learnt."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import one_hot

import sheafdgl as sd
from sheafdgl_plugins.tasks.objectives import Classification

KNOTS = 8  # of the log variance, which is piecewise linear in the log of an eigenvector's rank
TIED = 1e-5  # eigenvalues this close, as a share of the largest, have one rank
ROUNDS, SPARE = 16, 16  # of subspace iteration, and the vectors that it carries beyond the wanted
SMOOTHING = 4.0  # a unit step of the log variance costs this much of the summed loss
PACE = 8.0  # these few weights have far to go, at the network's learning rate

_spectra: WeakKeyDictionary[sd.Hypergraph, dict[Any, tuple[Tensor, Tensor]]] = WeakKeyDictionary()


class LabelPropagation(Classification):
    """Node classification, in which the training labels and the network's guesses then spread.

    It learns how far labels vary along each of the hypergraph's first `eigenvectors`. So it finds
    communities, and also quotas, where each member of one class makes another less likely.
    `normalized` scales each node by its degree, which suits the former and blurs the latter.
    """

    def __init__(self, *, eigenvectors: PositiveInt = 256, normalized: bool = True) -> None:
        super().__init__("node")
        self.basis = eigenvectors, normalized

    def head(self, dims: sd.Dims) -> nn.Module:
        return Field(super().head(dims), *self.basis)

    def batches(
        self, data: sd.Dataset, split: sd.Split, settings: Any, seed: int, device: torch.device
    ) -> Callable[[Any], Iterable[sd.Batch]]:
        if settings.batch_size:
            raise sd.ConfigError("label-propagation needs the whole hypergraph: batch_size = 0.")
        loader, labels = super().batches(data, split, settings, seed, device), data.labels
        shown = torch.full_like(labels, -1).index_copy(0, split.train, labels[split.train])
        extras = {**next(iter(loader("valid"))).extras, "labels": shown.to(device)}
        # Cached, so that each part's whole batch stays one object.
        with_labels = lru_cache(3)(partial(replace, extras=extras))
        return lambda part: map(with_labels, loader(part))


class Field(nn.Module):
    """Adds to a node's logits what a Gaussian field expects there, given all the *other* nodes.

    The field's covariance is I + V diag(g) Vᵀ, with eigenvectors V and a learnt g > −1. A known
    node shows its label, and any other its guess, with a learnt noise. By Woodbury's identity
    that costs O(N k²), and leaving each node out costs nothing more.
    """

    def __init__(self, local: nn.Module, eigenvectors: int, normalized: bool) -> None:
        super().__init__()
        self.local, self.basis = local, (eigenvectors, normalized)
        self.log_variance = nn.Parameter(torch.zeros(KNOTS))
        self.log_scales = nn.Parameter(torch.zeros(3))
        self._known: Tensor | int = 1

    def forward(
        self, embedding: sd.nn.Embedding, labels: Tensor | None = None, **extras: Any
    ) -> Tensor:
        """Return the logits. `labels` is [N], with −1 where a class is not known."""
        logits = self.local(embedding, **extras)
        labels = _checked(labels, logits)
        self._known = (labels >= 0).sum().clamp(min=1)
        precise = logits.to(torch.promote_types(logits.dtype, torch.float32))
        with torch.autocast(logits.device.type, enabled=False):
            return precise + self._expected(embedding.graph, precise.detach().softmax(1), labels)

    def _expected(self, graph: sd.Hypergraph, guesses: Tensor, labels: Tensor) -> Tensor:
        vectors, shares = (part.to(guesses) for part in spectrum(graph, *self.basis))
        noise, boldness, trust = (PACE * self.log_scales.to(guesses)).exp()
        g = (PACE * shares @ self.log_variance.to(guesses)).expm1()

        known = labels.unsqueeze(1) >= 0
        shown = torch.where(known, one_hot(labels.clamp(min=0), guesses.shape[1]), guesses)
        shown = (shown - shown.mean(0)) * torch.where(known, 1, 2 * boldness)
        weighted = vectors * torch.where(known, 1, 1 / (1 + 2 * noise))

        system = torch.ones_like(g).diag() + g.unsqueeze(1) * (vectors.T @ weighted)
        reach = vectors @ torch.linalg.solve_ex(system, g.diag()).result  # solve waits for a GPU
        own = (reach * weighted).sum(1, keepdim=True)
        return 2 * trust * (reach @ (weighted.T @ shown) - own * shown) / (1 - own)

    def penalty(self) -> Tensor:
        return SMOOTHING * (PACE * self.log_variance.diff()).square().sum() / self._known


def _checked(labels: Tensor | None, logits: Tensor) -> Tensor:
    nodes, classes = logits.shape
    if labels is None:
        return torch.full((nodes,), -1, device=logits.device)
    labels = torch.as_tensor(labels, device=logits.device)
    if labels.shape != (nodes,) or labels.is_floating_point():
        raise sd.DataError(f"labels must be {nodes} classes from 0 to {classes - 1}, or −1.")
    return labels.long()


@torch.inference_mode(False)
@torch.no_grad()
def spectrum(graph: sd.Hypergraph, count: int, normalized: bool) -> tuple[Tensor, Tensor]:
    """Return the first eigenvectors [N,k], and each one's shares in the knots [k,KNOTS]."""
    found = _spectra.setdefault(graph, {})
    if (count, normalized) not in found:
        values, vectors = _eigenpairs(graph, count, normalized)
        rank = (values >= values.unsqueeze(1) - TIED * values[:1]).sum(1, keepdim=True)
        place = (KNOTS - 1) * rank.log() / math.log(count + 1)
        shares = (1 - (place - torch.arange(KNOTS, device=graph.device)).abs()).clamp(min=0)
        found[count, normalized] = vectors, shares
    return found[count, normalized]


def _eigenpairs(graph: sd.Hypergraph, count: int, normalized: bool) -> tuple[Tensor, Tensor]:
    """Find the largest eigenpairs of H W δ⁻¹ Hᵀ that are not zero, by subspace iteration."""
    sheaf = sd.Sheaf.trivial(graph, dtype=torch.float32)
    sheaf = sheaf.normalized("sym-degree" if normalized else "none")

    def spread(block: Tensor) -> Tensor:
        return sheaf.relay(block.unsqueeze(1), 1 / sheaf.sizes).squeeze(1)

    shape = graph.num_nodes, min(count + SPARE, graph.num_nodes)
    block = torch.randn(shape, generator=torch.Generator().manual_seed(0)).float().to(graph.device)
    for _ in range(ROUNDS):
        block = torch.linalg.qr(spread(block)).Q
    values, turn = torch.linalg.eigh(block.T @ spread(block))
    kept = (values > TIED * values[-1]).nonzero().flatten().flip(0)[:count]
    return values[kept], block @ turn[:, kept]
