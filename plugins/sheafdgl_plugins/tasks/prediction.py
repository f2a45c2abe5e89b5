"""Telling missing hyperedges from other sets of nodes."""

import heapq
import math
import random
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

import sheafdgl as sd
from sheafdgl_plugins.tasks.candidates import CandidateHead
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

    For validation and testing, the share `visible` of the training hyperedges carries messages.
    Each training step hides the share `hidden`, and learns to tell those from fresh negatives.
    AHP's negatives are seldom pairs, so size alone tells much: with `size_matched`, each has the
    size of a positive. With `swap_one`, they are instead the positives with one member replaced at
    random, and count as sns. That teaches who else belongs, which AHP's well-knit ones do not.
    """

    level = "hyperedge"
    uses_labels = False
    shares = 0.7, 0.1
    metrics = tuple(
        _metric(metric, sampler)
        for sampler in (None, *SAMPLERS)
        for metric in ("auroc", "average-precision")
    )

    def __init__(
        self,
        *,
        size_matched: bool = False,
        swap_one: bool = False,
        visible: Annotated[float, Field(gt=0, le=1)] = 6 / 7,
        hidden: Annotated[float, Field(gt=0, lt=1)] = 0.2,
    ) -> None:
        self.size_matched, self.visible, self.hidden = size_matched, visible, hidden
        self.swap_one = swap_one

    def check(self, data: sd.Dataset) -> None:
        if data.graph.num_graphs > 1:
            raise sd.DataError("hyperedge-prediction takes one hypergraph, and not a collection.")

    def outputs(self, data: sd.Dataset) -> int:
        return 1

    def head(self, dims: sd.Dims) -> nn.Module:
        return CandidateHead(dims, super().head(dims))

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
        """Training gets a cover of the nodes first. Each part is in the order that it was dealt."""
        members = members_of(data.graph)
        drawn = np.random.default_rng([seed, 1]).permutation(len(members)).tolist()
        first = _cover(members) + [e for e in drawn if len(members[e]) < 2]
        order = torch.tensor(list(dict.fromkeys(first + drawn)), dtype=torch.long)
        cuts = [int(share * len(members) + 1e-6) for share in (train, train + valid)]
        training, *held_out = order.tensor_split(cuts)
        seen = {members[e] for e in training.tolist()}  # a copy of one of these is not missing
        is_new = [len(nodes) > 1 and nodes not in seen for nodes in members]
        return sd.Split(training, *(part[torch.tensor(is_new).bool()[part]] for part in held_out))

    def batches(
        self, data: sd.Dataset, split: sd.Split, settings: Any, seed: int, device: torch.device
    ) -> Callable[[str], Iterator[sd.Batch]]:
        if settings.batch_size:
            raise sd.ConfigError("hyperedge-prediction has no mini-batches. Remove batch_size.")
        whole, members = data.graph.to(device), members_of(data.graph)
        whole = whole if settings.use_roles else whole.without_roles()
        given = None if data.features is None else data.features.to(device)

        def batch(visible: Tensor, targets: Tensor, negatives: Negatives, samplers: int) -> Any:
            graph = whole.with_hyperedges(torch.isin(torch.arange(len(members)), visible))
            sets = [members[e] for e in targets.tolist()]
            if self.swap_one:
                drawn = [(nodes, 0) for nodes in negatives.swaps(sets, whole.num_nodes)]
            else:
                if negatives is in_training:  # held-out hyperedges have no isolated members
                    reached = frozenset(graph.node.tolist())
                    sets = [kept for nodes in sets if len(kept := nodes & reached) > 1] or sets
                    reached = reached.union(*sets)
                drawn = [
                    (nodes, code)
                    for code, sampler in enumerate(SAMPLERS[:samplers])
                    for nodes in negatives.draw(sampler, sets, self.size_matched)
                    if negatives is not in_training or nodes <= reached
                ]
            labelled = [(nodes, REAL) for nodes in sets] + drawn
            candidates, labels = zip(*labelled, strict=True)
            return sd.Batch(
                graph,
                sd.structural_features(graph).to(device) if given is None else given,
                torch.arange(len(labels), device=device),
                torch.tensor(labels, device=device),
                {
                    "candidates": sd.Hypergraph.from_hyperedges(candidates, whole.num_nodes).to(
                        device
                    )
                },
            )

        def negatives(known: Tensor, part: str) -> Negatives:
            return Negatives([members[e] for e in known.tolist()], random.Random(f"{seed} {part}"))

        @cache
        def held_out(part: str) -> sd.Batch:
            visible = split.train[: int(self.visible * len(split.train) + 1e-6)]
            known = negatives(torch.cat([split.train, split.valid]), part)
            return batch(visible, getattr(split, part), known, 4 if part == "test" else 3)

        in_training = negatives(split.train, "train")

        def deal(part: str) -> Iterator[sd.Batch]:
            if part == "train":
                order = split.train[torch.randperm(len(split.train))]
                hidden, visible = order.tensor_split([math.ceil(self.hidden * len(order))])
                if len((step := batch(visible, hidden, in_training, 3)).rows) > 1:
                    yield step
            else:
                yield held_out(part)

        return deal


def members_of(graph: sd.Hypergraph) -> list[Members]:
    return [frozenset(part.tolist()) for part in graph.node.split(graph.hyperedge_size.tolist())]


def _cover(members: list[Members]) -> list[int]:
    """Hyperedges that hold every node, each with the most new ones. The first wins a tie."""
    queue = sorted((-len(nodes), e) for e, nodes in enumerate(members))
    cover, covered = [], set[int]()
    while queue:
        claimed, e = heapq.heappop(queue)
        if (new := len(members[e] - covered)) == -claimed > 0:
            cover.append(e)
            covered |= members[e]
        elif new:
            heapq.heappush(queue, (-new, e))
    return cover
