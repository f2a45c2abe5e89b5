"""Telling missing hyperedges from other sets of nodes."""

import heapq
import random
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

import sheafdgl as sd
from sheafdgl_plugins.tasks.negatives import Members, Negatives

SAMPLERS = "sns", "mns", "cns", "mix"  # a negative's label is its sampler's place here
REAL = -1


def _against(metric: str, samplers: Sequence[str], labels: Any, scores: Any) -> float:
    """The mean over those of these samplers that gave any negatives."""
    values = [
        sd.METRICS[metric].compute((labels == REAL)[rows, None], scores[rows])
        for code in map(SAMPLERS.index, samplers)
        if (labels == code).any() and (rows := np.isin(labels, (REAL, code))).any()
    ]
    return float(np.mean(values)) if values else np.nan


def _metric(metric: str, sampler: str | None = None) -> sd.Metric:
    name, samplers = (f"{metric}-{sampler}", [sampler]) if sampler else (metric, SAMPLERS)
    return sd.Metric(name, partial(_against, metric, samplers), is_share=True)


class HyperedgePrediction(sd.Task):
    """Scores candidate sets of nodes, under the protocol of AHP (Hwang et al. 2022).

    Only training hyperedges carry messages. Each step hides the share `hidden` of them, and learns
    to tell those from fresh negatives. AHP's negatives are seldom pairs, so size alone tells much:
    with `size_matched`, each has the size of a positive.
    """

    level = "hyperedge"
    uses_labels = False
    shares = 0.6, 0.2
    metrics = tuple(
        _metric(metric, sampler)
        for sampler in (None, *SAMPLERS)
        for metric in ("auroc", "average-precision")
    )

    def __init__(
        self, *, size_matched: bool = False, hidden: Annotated[float, Field(gt=0, lt=1)] = 0.25
    ) -> None:
        self.size_matched, self.hidden = size_matched, hidden

    def check(self, data: sd.Dataset) -> None:
        if data.graph.num_graphs > 1:
            raise sd.DataError("hyperedge-prediction takes one hypergraph, and not a collection.")

    def outputs(self, data: sd.Dataset) -> int:
        return 1

    def loss(self, labels: Tensor, settings: Any) -> Callable[[Tensor, Tensor], Tensor]:
        def balanced(outputs: Tensor, labels: Tensor) -> Tensor:
            real = (labels == REAL).to(outputs)
            weight = real / real.sum().clamp(min=1) + (1 - real) / (1 - real).sum().clamp(min=1)
            return binary_cross_entropy_with_logits(
                outputs[:, 0], real, weight / 2, reduction="sum"
            )

        return balanced

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs.double().sigmoid()

    def split(self, data: sd.Dataset, seed: int, train: float, valid: float) -> sd.Split:
        """Training gets a cover of the nodes first, and every hyperedge with under two members."""
        members = _members(data.graph)
        order = np.random.default_rng([seed, 1]).permutation(len(members)).tolist()
        first = [e for e in order if len(members[e]) < 2] + _cover(members, order)
        order = torch.tensor(list(dict.fromkeys(first + order)), dtype=torch.long)
        cuts = [int(share * len(members) + 1e-6) for share in (train, train + valid)]
        parts = [part.sort().values for part in order.tensor_split(cuts)]
        is_set = torch.tensor([len(nodes) > 1 for nodes in members], dtype=torch.bool)
        return sd.Split(parts[0], *(part[is_set[part]] for part in parts[1:]))

    def batches(
        self, data: sd.Dataset, split: sd.Split, settings: Any, seed: int, device: torch.device
    ) -> Callable[[str], Iterator[sd.Batch]]:
        if settings.batch_size:
            raise sd.ConfigError("hyperedge-prediction has no mini-batches. Remove batch_size.")
        everything = _members(data.graph)
        members = {part: [everything[e] for e in ids] for part, ids in split._asdict().items()}
        is_visible = torch.isin(torch.arange(data.graph.num_hyperedges), split.train)
        visible = data.graph.with_hyperedges(is_visible).to(device)
        visible = visible if settings.use_roles else visible.without_roles()
        given = None if data.features is None else data.features.to(device)

        def batch(
            graph: sd.Hypergraph, real: list[Members], negatives: Negatives, ways: int
        ) -> Any:
            sets, labels = list(real), [REAL] * len(real)
            for code, sampler in enumerate(SAMPLERS[:ways]):
                drawn = negatives.draw(sampler, real, self.size_matched)
                sets, labels = sets + drawn, labels + [code] * len(drawn)
            candidates = sd.Hypergraph.from_hyperedges(sets, graph.num_nodes).to(device)
            features = sd.structural_features(graph).to(device) if given is None else given
            rows, kinds = torch.arange(len(sets)).to(device), torch.tensor(labels).to(device)
            return sd.Batch(graph, features, rows, kinds, {"candidates": candidates})

        @cache
        def held_out(part: str) -> sd.Batch:
            negatives = Negatives(
                members["train"] + members["valid"], random.Random(f"{seed} {part}")
            )
            return batch(visible, members[part], negatives, 4 if part == "test" else 3)

        negatives = Negatives(members["train"], random.Random(f"{seed} train"))

        def deal(part: str) -> Iterator[sd.Batch]:
            if part != "train":
                yield held_out(part)
                return
            is_hidden = torch.randperm(len(split.train)) < self.hidden * len(split.train)
            real = [members[part][k] for k in is_hidden.nonzero().flatten().tolist()]
            real = [nodes for nodes in real if len(nodes) > 1]
            if real:
                yield batch(visible.with_hyperedges(~is_hidden), real, negatives, 3)

        return deal


def _members(graph: sd.Hypergraph) -> list[Members]:
    return [frozenset(part.tolist()) for part in graph.node.split(graph.hyperedge_size.tolist())]


def _cover(members: list[Members], order: list[int]) -> list[int]:
    """Hyperedges that hold every node, each with the most new ones. `order` breaks ties."""
    queue = sorted((-len(members[e]), rank, e) for rank, e in enumerate(order))
    cover, covered = [], set[int]()
    while queue:
        claimed, rank, e = heapq.heappop(queue)
        if (new := len(members[e] - covered)) == -claimed > 0:
            cover.append(e)
            covered |= members[e]
        elif new:
            heapq.heappush(queue, (-new, rank, e))
    return cover
