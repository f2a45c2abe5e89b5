"""What a model sees in one step: the whole hypergraph, or a sample around some target nodes."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor

from sheafdgl.hypergraph import Hypergraph
from sheafdgl.hypergraph.sampling import sample_around
from sheafdgl.model import SheafModel
from sheafdgl.training.settings import BatchSettings


class Batch(NamedTuple):
    graph: Hypergraph
    features: Tensor
    rows: Tensor  # where the targets are among this hypergraph's nodes
    targets: Tensor  # their ids in the whole hypergraph


class Batches:
    """Deals nodes into batches on a device. For mini-batches, the whole data stay on the CPU."""

    def __init__(
        self, graph: Hypergraph, features: Tensor, settings: BatchSettings, device: torch.device
    ) -> None:
        self.settings, self.device = settings, device
        home = torch.device("cpu") if settings.batch_size else device
        self.graph, self.features = graph.to(home), features.to(home)

    def over(self, nodes: Tensor, shuffle: bool = False) -> Iterator[Batch]:
        """Without `shuffle`, the same nodes always give the same batches."""
        if not self.settings.batch_size:
            nodes = nodes.to(self.device)
            yield Batch(self.graph, self.features, nodes, nodes)
            return
        nodes, reach = nodes.cpu(), self.settings.sampling
        # Always in random order: ids sorted by class would show it through a batch's hyperedges.
        seed = int(torch.randint(2**30, ())) if shuffle else 0
        nodes = nodes[torch.randperm(len(nodes), generator=torch.Generator().manual_seed(seed))]
        for step, targets in enumerate(nodes.split(self.settings.batch_size)):
            graph, kept = sample_around(
                self.graph, targets, reach.hops, reach.hyperedges, reach.members, seed + step
            )
            parts = graph, self.features.index_select(0, kept), torch.searchsorted(kept, targets)
            yield Batch(*(part.to(self.device) for part in (*parts, targets)))  # type: ignore[arg-type]

    def logits(self, model: SheafModel, batch: Batch) -> Tensor:
        """[batch's nodes, classes], computed in the chosen precision."""
        half = self.settings.precision == "bfloat16"
        with torch.autocast(self.device.type, torch.bfloat16) if half else nullcontext():
            return model(batch.graph, batch.features).float()

    @torch.no_grad()
    def predict(self, model: SheafModel, nodes: Tensor) -> Tensor:
        """[len(nodes), classes] on the CPU. It leaves the model in evaluation mode."""
        model.eval()
        parts = [(self.logits(model, b)[b.rows].cpu(), b.targets.cpu()) for b in self.over(nodes)]
        logits, targets = map(torch.cat, zip(*parts, strict=True))
        known, order = targets.sort()
        return logits[order[torch.searchsorted(known, nodes.cpu())]]
