"""What a model sees in one step: the whole hypergraph, or the part around some targets."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from sheafdgl.data.dataset import Level
from sheafdgl.hypergraph import Hypergraph, sampling
from sheafdgl.recipe import BatchSettings
from sheafdgl.tasks.team import ALONE, Team

COLLECTION_BATCH = 64  # hypergraphs, unless `batch_size` says otherwise


@dataclass(frozen=True, eq=False)
class Batch:
    """One call of a model, `model(graph, features, **extras)`, and what it should give.

    Args:
        graph: The hypergraph that carries the messages.
        features: [N,F].
        rows: Which rows of the model's output are targets.
        labels: One row for each of those.
        extras: Keywords for the task's head.
        targets: The targets' ids in the dataset, if they have any.
        weight: What its loss is multiplied by. At 0, it is not scored either.

    Example:
        >>> import sheafdgl as sd
        >>> data, rows = sd.load_dataset("karate"), torch.arange(5)
        >>> batch = sd.Batch(data.graph, data.features, rows, data.labels[rows])
        >>> batch.outputs(sd.build_model("hypergnn", 34, 2)).shape
        torch.Size([34, 2])
    """

    graph: Hypergraph
    features: Tensor
    rows: Tensor
    labels: Tensor
    extras: Mapping[str, Any] = field(default_factory=dict)
    targets: Tensor | None = None
    weight: float = 1.0

    def outputs(self, model: nn.Module, precision: str = "float32") -> Tensor:
        """All of the model's rows, and not only `rows`."""
        device, half = self.features.device.type, precision == "bfloat16"
        with torch.autocast(device, torch.bfloat16) if half else nullcontext():
            outputs = model(self.graph, self.features, **self.extras)
        return outputs.to(torch.promote_types(outputs.dtype, torch.float32))

    def has_inputs_of(self, other: "Batch") -> bool:
        return all(getattr(self, k) is getattr(other, k) for k in ("graph", "features", "extras"))


class Batches:
    """Deals a level's items into batches on a device. For mini-batches, the data stay on the CPU.

    `known` has a row for each node at the level of nodes, and else for each incidence.
    """

    def __init__(
        self,
        graph: Hypergraph,
        features: Tensor,
        settings: BatchSettings,
        device: torch.device,
        level: Level = "node",
        labels: Tensor | None = None,
        known: Tensor | None = None,
    ) -> None:
        self.settings, self.device, self.level = settings, device, level
        self.size = settings.batch_size or (COLLECTION_BATCH if level == "hypergraph" else 0)
        home = torch.device("cpu") if self.size else device
        self.graph, self.features = graph.to(home), features.to(home)
        self.labels = None if labels is None else labels.to(home)
        self.extras = {} if known is None or not known.shape[1] else {"known": known.to(home)}

    def over(self, items: Tensor, shuffle: bool = False, team: Team = ALONE) -> Iterator[Batch]:
        """Without `shuffle`, the same items always give the same batches, and a team's members
        take them in turn. With it, each member takes a slice of every batch.
        """
        if not self.size:
            items = items.to(self.device)
            yield Batch(self.graph, self.features, items, self._labels(items), self.extras, items)
            return
        # Always in random order: ids sorted by class would show it through a batch's hyperedges.
        seed = team.gather(int(torch.randint(2**30, ())))[0] if shuffle else 0
        order = torch.randperm(len(items), generator=torch.Generator().manual_seed(seed))
        for step, whole in enumerate(items.cpu()[order].split(self.size)):
            targets, weight = whole, 1.0
            if shuffle:  # a member with no target still takes a step, which counts for nothing
                mine = whole[team.rank :: team.size]
                targets, weight = (
                    mine if len(mine) else whole[:1],
                    team.size * len(mine) / len(whole),
                )
            elif step and step % team.size != team.rank:
                continue
            elif not step and team.rank:  # everyone needs a batch to size the model by
                weight = 0.0
            graph, ids, _ = sample = self._around(targets, seed + step)
            owner = "node" if self.level == "node" else "incidence"
            added = getattr(graph, f"num_{owner}s") - len(ids[owner])
            known_at = pad(ids[owner], (0, added))  # those are never targets, so any row will do
            yield Batch(
                graph.to(self.device),
                sample.features(self.features).to(self.device),
                torch.searchsorted(ids[self.level], targets).to(self.device),
                self._labels(targets).to(self.device),
                {name: rows[known_at].to(self.device) for name, rows in self.extras.items()},
                targets,
                weight,
            )

    @torch.no_grad()
    def predict(self, model: nn.Module, items: Tensor) -> Tensor:
        """[len(items), outputs] on the CPU. It leaves the model in evaluation mode."""
        outputs, targets = [], []
        for batch in self.over(items):
            assert batch.targets is not None
            outputs.append(batch.outputs(model.eval(), self.settings.precision)[batch.rows].cpu())
            targets.append(batch.targets.cpu())
        known, order = torch.cat(targets).sort()
        return torch.cat(outputs)[order[torch.searchsorted(known, items.cpu())]]

    def _labels(self, items: Tensor) -> Tensor:
        return items[:0] if self.labels is None else self.labels[items]

    def _around(self, targets: Tensor, seed: int) -> sampling.Sample:
        graph, reach = self.graph, self.settings.sampling.model_dump()
        if self.level == "hypergraph":
            return sampling.pick_graphs(graph, targets)
        if self.level == "node":
            return sampling.sample_around(graph, targets, **reach, seed=seed)
        hyperedges = (graph.hyperedge[targets] if self.level == "incidence" else targets).unique()
        return sampling.sample_around(graph, targets[:0], **reach, seed=seed, whole=hyperedges)
