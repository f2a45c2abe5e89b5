"""What a network sees of one row: a small hypergraph of its own, so that no other row can leak in.

The row is joined, by one hyperedge for each of its groups, to copies of that group's latest earlier
members. A copy has its row's columns, and its label if the row may see it. A hyperedge's type says
in which role the row belongs to it, and each membership has the member's role and age.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sheafdgl.data.splits import Split
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.recipe import BatchSettings
from sheafdgl.tabular.features import Inputs, View
from sheafdgl.tasks.batches import Batch, Batches
from sheafdgl.training.matrices import side_by_side, to_tensor

BATCH_SIZE = 512  # rows, unless `batch_size` says otherwise
MOST_PER_EPOCH = 4096  # training rows, drawn anew each time


class Stars(Batches):
    """Batches of rows' own hypergraphs. `sampling` bounds a row's groups and a group's members."""

    def __init__(
        self,
        inputs: Inputs,
        view: View,
        settings: BatchSettings,
        device: torch.device,
        labels: Tensor | None = None,
    ) -> None:
        self.inputs, self.view, self.settings, self.device = inputs, view, settings, device
        self.labels, self.size = labels, settings.batch_size or BATCH_SIZE
        self.columns = inputs.matrix("own" if view == "own" else "plain")
        self.by_node = np.argsort(inputs.members.node, kind="stable")
        self.sorted_nodes = inputs.members.node[self.by_node]
        self.fold = np.zeros(len(inputs.rows.targets), int)
        for number, fold in enumerate(inputs.folds):
            self.fold[fold.rows] = number
        self.known = np.stack([fold.known for fold in inputs.folds])

    def loader(self, split: Split) -> Callable[..., Callable[[str], Iterable[Batch]]]:
        """A stand-in for `Task.batches`. An even sample of many validation rows is enough."""
        valid = list(self.over(split.valid[:: len(split.valid) // MOST_PER_EPOCH * 2 + 1]))
        return lambda *_: lambda part: self.over(split.train, True) if part == "train" else valid

    def over(self, items: Tensor, shuffle: bool = False) -> Iterator[Batch]:
        if shuffle:
            items = items[torch.randperm(len(items))[:MOST_PER_EPOCH]]
        return (self.batch(targets)[0] for targets in items.split(self.size))

    def batch(self, targets: Tensor) -> tuple[Batch, np.ndarray]:
        """The batch of some rows, which are its first nodes, and the group of each hyperedge."""
        inputs, members, rows = self.inputs, self.inputs.members, targets.numpy()
        assert inputs.summaries is not None
        owner, joined, star, copied = self._choose(rows)
        node, seer = members.node[copied], rows[owner[star]]
        kinds = inputs.summaries.kinds
        roles = sorted({role for _, role in kinds})
        role = np.array([1 + roles.index(role) for _, role in kinds], int)[members.kind[copied]]
        age, history = members.times[seer] - members.times[node], inputs.summaries.history
        ages = np.log1p(history.scaled(age) if history else age) / 4
        of_rows = np.zeros_like(owner)  # the role and the age of a row's own memberships
        role_names = ["row", *(f"member {name}" for name in roles)]
        graph = Hypergraph.from_incidences(
            np.append(owner, len(rows) + np.arange(len(node))),
            np.append(np.arange(len(owner)), star),
            len(rows) + len(node),
            len(owner),
            members.weight[joined],
            self._hyperedge_features(joined),
            roles=pd.Categorical.from_codes(np.append(of_rows, role), role_names),
            hyperedge_types=pd.Categorical.from_codes(members.kind[joined], list(map(str, kinds))),
            incidence_features=np.append(of_rows, ages).astype("f"),
        )
        features, extras = [self.columns[np.append(rows, node)]], {}
        if self.view == "all":
            is_early = members.times[node] < inputs.rows.label_times[seer]
            is_seen = self.known[self.fold[seer], node] & is_early
            errors = inputs.summaries.errors(inputs.rows.targets[node])
            labels = np.where(is_seen[:, None], errors, 0)
            features.append(np.pad(np.column_stack([is_seen, labels]), [(len(rows), 0), (0, 0)]))
            summarised = np.searchsorted(inputs.nodes, rows)
            summaries = side_by_side([block[summarised] for block in inputs.blocks])
            extras["known"] = torch.zeros(graph.num_nodes, summaries.shape[1], device=self.device)
            extras["known"][: len(rows)] = to_tensor(summaries).to_dense()
        places, device = torch.arange(len(rows)), self.device
        labels_of = targets[:0] if self.labels is None else self.labels[targets]
        inputs_of = graph.to(device), to_tensor(side_by_side(features)).to(device)
        batch = Batch(*inputs_of, places.to(device), labels_of.to(device), extras, targets)
        return batch, members.hyperedge[joined]

    def _choose(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each hyperedge its row and that row's incidence, and the same for each copy."""
        members, limits = self.inputs.members, self.settings.sampling
        ends = (np.searchsorted(self.sorted_nodes, rows, side) for side in ("left", "right"))
        owner, places = _ranges(*ends)
        joined = self.by_node[places]
        start, end = members.span(joined, self.inputs.rows.member_times)
        order = np.lexsort((end - start, owner))  # a small group says more
        order = order[((end > start) & (members.kind[joined] >= 0) & (self.view != "own"))[order]]
        order = order[_rank(owner[order]) < limits.hyperedges]
        owner, joined, start, end = owner[order], joined[order], start[order], end[order]

        star, places = _ranges(np.maximum(start, end - limits.members - 1), end)
        copied = members.sorted[places]
        star, copied = (x[members.node[copied] != rows[owner[star]]][::-1] for x in (star, copied))
        is_kept = _rank(-star) < limits.members
        used, star = np.unique(star[is_kept], return_inverse=True)  # the row may have been alone
        return owner[used], joined[used], star, copied[is_kept]

    def _hyperedge_features(self, joined: np.ndarray) -> Tensor | None:
        features = self.inputs.rows.graph.hyperedge_features
        return None if features is None else features[self.inputs.members.hyperedge[joined]]


def _ranges(start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges from `start` to `end`, joined: the number of each entry's range, and the entry."""
    owner = np.arange(len(start)).repeat(end - start)
    return owner, start[owner] + _rank(owner)


def _rank(keys: np.ndarray) -> np.ndarray:
    """Each entry's place among the equal ones of an ascending array."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)
