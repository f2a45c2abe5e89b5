"""What a model sees in one step: the whole hypergraph, or the part around some targets."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import starmap
from operator import is_
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from sheafdgl.data.dataset import Level
from sheafdgl.hypergraph import Hypergraph, sampling
from sheafdgl.recipe import BatchSettings
from sheafdgl.tasks import distributed

T = TypeVar("T")

COLLECTION_BATCH = 64  # hypergraphs, unless `batch_size` says otherwise
SAMPLERS = 4  # threads that sample mini-batches ahead of a GPU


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
        """Call the model, and return all the rows of its output, not only `rows`."""
        device, half = self.features.device.type, precision == "bfloat16"
        with torch.autocast(device, torch.bfloat16) if half else nullcontext():
            outputs = model(self.graph, self.features, **self.extras)
        return outputs.to(torch.promote_types(outputs.dtype, torch.float32))

    @property
    def inputs(self) -> tuple[object, ...]:
        """The objects that the model is called with."""
        return self.graph, self.features, *self.extras.values()

    def has_inputs_of(self, other: "Batch") -> bool:
        return self.extras.keys() == other.extras.keys() and all(
            map(is_, self.inputs, other.inputs)
        )


class Batches:
    """Loads a level's items as batches on a device. For mini-batches, the data stay on the CPU.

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
        self._recent: deque[tuple[Tensor, Batch]] = deque(maxlen=3)  # train, valid and test

    def over(self, items: Tensor, shuffle: bool = False) -> Iterator[Batch]:
        """Yield batches whose targets are `items`. Without `shuffle`, they are always the same.

        Several processes take the batches in turn, or with `shuffle` a slice of every batch.
        """
        if not self.size:
            yield self._whole(items.cpu())
        elif self.device.type == "cpu":
            yield from starmap(self._sample, self._plan(items.cpu(), shuffle))
        else:
            with ThreadPoolExecutor(SAMPLERS) as pool:
                jobs = (pool.submit(self._sample, *job) for job in self._plan(items.cpu(), shuffle))
                yield from (self._moved(job.result()) for job in read_ahead(jobs, SAMPLERS))

    @torch.no_grad()
    def predict(self, model: nn.Module, items: Tensor) -> Tensor:
        """Return the outputs for `items` on the CPU, and leave the model in evaluation mode."""
        outputs, targets = [], []
        for batch in self.over(items):
            assert batch.targets is not None
            outputs.append(batch.outputs(model.eval(), self.settings.precision)[batch.rows].cpu())
            targets.append(batch.targets.cpu())
        known, order = torch.cat(targets).sort()
        return torch.cat(outputs)[order[torch.searchsorted(known, items.cpu())]]

    def _whole(self, items: Tensor) -> Batch:
        """The full batch. The same items give the same object, so that an epoch copies nothing."""
        for known, batch in self._recent:
            if torch.equal(known, items):
                return batch
        rows = items.to(self.device, copy=True)
        batch = Batch(self.graph, self.features, rows, self._labels(rows), self.extras, rows)
        self._recent.append((items.clone(), batch))
        return batch

    def _plan(self, items: Tensor, shuffle: bool) -> Iterator[tuple[Tensor, int, float]]:
        """The targets, seed and weight of each of this process's mini-batches."""
        group = distributed.current.get()
        # Always in random order: ids sorted by class would show it through a batch's hyperedges.
        seed = group.gather(int(torch.randint(2**30, ())))[0] if shuffle else 0
        order = torch.randperm(len(items), generator=torch.Generator().manual_seed(seed))
        for step, whole in enumerate(items[order].split(self.size)):
            if shuffle:  # a process with no target still takes a step, which counts for nothing
                mine = whole[group.rank :: group.size]
                yield (
                    mine if len(mine) else whole[:1],
                    seed + step,
                    group.size * len(mine) / len(whole),
                )
            elif step % group.size == group.rank:
                yield whole, step, 1.0
            elif not step:  # every process needs a batch to size the model by
                yield whole, step, 0.0

    def _sample(self, targets: Tensor, seed: int, weight: float) -> Batch:
        graph, ids, _ = sample = self._around(targets, seed)
        owner = "node" if self.level == "node" else "incidence"
        added = getattr(graph, f"num_{owner}s") - len(ids[owner])
        known_at = pad(ids[owner], (0, added))  # those are never targets, so any row will do
        extras = {name: rows[known_at] for name, rows in self.extras.items()}
        rows = torch.searchsorted(ids[self.level], targets)
        features = sample.features(self.features)
        return Batch(graph, features, rows, self._labels(targets), extras, targets, weight)

    def _moved(self, batch: Batch) -> Batch:
        names = "graph", "features", "rows", "labels"
        extras = {name: rows.to(self.device) for name, rows in batch.extras.items()}
        return replace(
            batch, extras=extras, **{n: getattr(batch, n).to(self.device) for n in names}
        )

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


def read_ahead(items: Iterable[T], count: int) -> Iterator[T]:
    """Yield the same items, each after `count` more have been made. An error comes in its turn."""
    queue: deque[T] = deque()
    try:
        for item in items:
            queue.append(item)
            if len(queue) > count:
                yield queue.popleft()
    except Exception:
        yield from queue
        raise
    yield from queue
