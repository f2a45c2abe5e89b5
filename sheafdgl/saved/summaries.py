"""The inputs made from groups: sizes, means, known labels, and who is in the large ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from scipy import sparse
from torch import Tensor

from sheafdgl.data.neighbours import Kind, Neighbours, common_kinds
from sheafdgl.io.encoding import MOSTLY_ZERO, WIDE
from sheafdgl.saved.inputs import Prepared, expect_room
from sheafdgl.saved.recognition import places_among
from sheafdgl.saved.rows import Rows
from sheafdgl.settings import Strict
from sheafdgl.training.floors import Matrix

View = Literal["own", "plain", "all"]  # own columns; and derived ones; and summaries

FOLDS = 10
LARGE, MOST_LARGE = 30, 100  # the members of a large group, and how many such groups get a column
MOST_MEANS, MOST_CLASSES = 32, 50  # the own columns, and the classes, that are summarised


class Sight(NamedTuple):
    """Some rows, and as bool [N] the rows whose labels they see."""

    rows: np.ndarray
    known: np.ndarray


def cross_fitted(
    rows: np.ndarray, known: np.ndarray, units: np.ndarray | None = None
) -> Iterator[Sight]:
    """A row whose label is known sees those of the other folds. A unit is within one fold.

    Leaving out the row alone is not enough: its label would come back through its neighbours, and
    trees would read it off the small gap between its share and that of its fellow members.
    """
    fold = np.full(len(known), -1)
    unit = np.arange(known.sum()) if units is None else units[known]
    fold[known] = np.random.default_rng(0).permutation(unit.max(initial=0) + 1)[unit] % FOLDS
    for number in np.unique(fold[rows]):
        yield Sight(rows[fold[rows] == number], known & (fold != number))


@dataclass(frozen=True, eq=False)
class Inputs:
    """Every learner's inputs, for the nodes `rows`."""

    data: Prepared
    rows: np.ndarray  # sorted
    own: Tensor
    derived: Tensor
    summaries: tuple[Matrix, ...] = ()
    label_columns: int = 0  # the last ones, which are made from labels

    def matrix(self, view: View, rows: np.ndarray | None = None) -> Matrix:
        """Sparse if it is wide and mostly zero. With no own columns, "own" means "plain"."""
        blocks = [self._own]
        blocks += [self.derived.detach().numpy()] if view != "own" or not self.own.shape[1] else []
        blocks += self.summaries if view == "all" else ()
        if rows is not None:
            blocks = [block[np.searchsorted(self.rows, rows)] for block in blocks]
        height, width = blocks[0].shape[0], sum(block.shape[1] for block in blocks)
        filled = sum(block.size for block in blocks)  # a sparse block counts what it stores
        if width >= WIDE and filled < 3 * MOSTLY_ZERO * height * width:
            return sparse.hstack(list(map(sparse.csr_matrix, blocks)), "csr", "f")
        dense = [b if isinstance(b, np.ndarray) else b.toarray() for b in blocks]
        return np.hstack(dense, dtype="f")

    def table(self, view: View, items: np.ndarray) -> Matrix:
        """A row for each node, or for each hypergraph its nodes' mean and its size."""
        if self.data.level == "node":
            return self.matrix(view, items)
        graph = self.data.graph
        owners = graph.node_batch.numpy(), graph.hyperedge_batch.numpy()
        sizes = np.column_stack([np.bincount(of, minlength=graph.num_graphs) for of in owners])
        shares = 1 / sizes[owners[0], 0], (owners[0], self.rows)
        averaging = sparse.csr_matrix(shares, (graph.num_graphs, graph.num_nodes))
        means = averaging[items] @ self.matrix(view)
        counts = np.log1p(sizes[items, :1] if view == "own" else sizes[items])
        if sparse.issparse(means):
            return sparse.hstack([means, counts], "csr", "f")
        return np.hstack([means, counts], dtype="f")

    def tensor(self, view: View) -> Tensor:
        if isinstance(matrix := self.matrix(view), np.ndarray):
            return torch.from_numpy(matrix)
        entries = matrix.tocoo()
        where = torch.from_numpy(np.stack([entries.row, entries.col], dtype=np.int64))
        values, shape = torch.from_numpy(entries.data), matrix.shape
        return torch.sparse_coo_tensor(where, values, shape, check_invariants=False).coalesce()

    @cached_property
    def _own(self) -> Matrix:
        if not self.own.is_sparse:
            return self.own.numpy()
        own = self.own.coalesce()
        return sparse.csr_matrix((own.values().numpy(), own.indices().numpy()), own.shape)


class Summaries(Strict):
    """Which summaries a model takes, and how they are standardised."""

    kinds: tuple[Kind, ...]
    large: tuple[str, ...]  # hyperedge ids
    averaged: tuple[int, ...]  # own columns
    classes: tuple[int, ...]  # columns of the targets
    prior: tuple[float, ...] | None  # their shares, unless the target is a value
    center: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()

    @classmethod
    def learn(cls, rows: Rows, train: np.ndarray, prior: np.ndarray | None) -> "Summaries":
        graph, own, targets = rows.data.graph, rows.data.own, rows.targets[train]
        sizes = graph.hyperedge_size.numpy()
        largest = np.argsort(-sizes, kind="stable")[:MOST_LARGE]
        classes = np.sort(np.argsort(-targets.sum(0), kind="stable")[:MOST_CLASSES]).tolist()
        classes = classes[1:] if len(classes) == 2 and (targets.sum(1) == 1).all() else classes
        filled = torch.bincount(own.to_sparse().indices()[1], minlength=own.shape[1])
        fullest = filled.argsort(descending=True, stable=True)[:MOST_MEANS]
        return cls(
            kinds=tuple(common_kinds(graph)),
            large=tuple(rows.data.hyperedge_ids.take(largest[sizes[largest] >= LARGE]).to_pylist()),
            averaged=tuple(sorted(fullest[filled[fullest] >= len(own) / 20].tolist())),
            classes=tuple(classes),
            prior=None if prior is None else tuple(prior[classes].tolist()),
        )

    def standardising(self, inputs: Inputs, train: np.ndarray) -> "Summaries":
        """With the center and scale of `inputs`, which this standardises in place."""
        made = inputs.summaries[-1]
        sample = made[train[:: len(train) // 100_000 + 1]].astype(float)
        moments = {"center": sample.mean(0), "scale": sample.std(0).clip(self._least_scales)}
        learnt = self.model_copy(update={key: tuple(x.tolist()) for key, x in moments.items()})
        learnt._standardise(made)
        return learnt

    def inputs(self, rows: Rows, sights: list[Sight], everyone: bool = False) -> Inputs:
        """For the rows of the `sights`. With `everyone`, for the others too, who see no labels."""
        data, present = rows.data, np.ones(len(rows.targets), bool)
        wanted = np.sort(np.concatenate([sight.rows for sight in sights]))
        wanted = np.arange(len(present)) if everyone else wanted
        width = len(self.kinds) * (3 + len(self.averaged)) + self._label_columns
        floats = 3 * len(wanted) * (width + len(self.large) // 10)
        expect_room(floats, f"The inputs of {len(wanted):,} rows", "Take fewer rows at a time.")

        neighbours, made = (
            Neighbours.of(data.graph, self.kinds),
            np.zeros((len(wanted), width), "f"),
        )
        sizes, means, labels = np.split(made, [3 * len(self.kinds), -self._label_columns], axis=1)
        averaged = data.own.index_select(1, torch.tensor(self.averaged, dtype=torch.long))
        sizes[:] = neighbours.sizes(wanted, present)
        means[:] = neighbours.means(wanted, present, averaged.to_dense().numpy())
        targets, prior = rows.targets[:, self.classes], np.array(self.prior or 0, "f")
        centered = targets - prior
        for part, known in sights:
            shares = neighbours.shares(part, known, targets, prior if self.prior else None)
            spread = neighbours.propagated(part, present, known, centered)
            labels[np.searchsorted(wanted, part)] = np.hstack([shares, spread])
        if self.scale:
            self._standardise(made)

        large = places_among(pa.array(self.large, pa.string()), data.hyperedge_ids)
        nobody = sparse.csr_array((1, len(present)), dtype="f")  # for one that is gone, at −1
        identity = sparse.vstack([neighbours.members, nobody], "csr")[large].T
        blocks = sparse.csr_matrix(identity)[wanted], made
        return plain_inputs(data, wanted, blocks, self._label_columns)

    @property
    def _per_kind(self) -> int:
        """The columns made from labels: a count, and then shares."""
        return 1 + (3 if self.prior else 2) * len(self.classes)

    @property
    def _label_columns(self) -> int:
        return len(self.kinds) * self._per_kind + len(self.classes)

    @property
    def _least_scales(self) -> np.ndarray:
        """Only shares are magnified. Sizes, counts and means move when new rows join the groups,
        and where the groups are alike, that would be many times their spread."""
        of_labels = np.full(self._label_columns, 0.05)
        of_labels[self._per_kind * np.arange(len(self.kinds))] = 1
        return np.append(np.ones(len(self.kinds) * (3 + len(self.averaged))), of_labels)

    def _standardise(self, made: np.ndarray) -> None:
        made -= np.array(self.center, "f")
        made /= np.array(self.scale, "f")


def plain_inputs(
    data: Prepared,
    wanted: np.ndarray | None = None,
    summaries: tuple[Matrix, ...] = (),
    label_columns: int = 0,
) -> Inputs:
    """For the nodes `wanted`, or else for all."""
    own, derived = data.own, data.derived()
    wanted = np.arange(len(own)) if wanted is None else wanted
    if len(wanted) < len(own):
        own, derived = (x.index_select(0, torch.from_numpy(wanted)) for x in (own, derived))
    return Inputs(data, wanted, own, derived, summaries, label_columns)
