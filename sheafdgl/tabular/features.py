"""The inputs made from groups: sizes, means, known labels, and who is in the large ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import torch
from scipy import sparse
from torch import Tensor

from sheafdgl.data.folds import Fold
from sheafdgl.data.neighbours import Kind, Neighbours, common_kinds
from sheafdgl.io.cells import places_among
from sheafdgl.settings import Strict
from sheafdgl.tabular.crosses import Crosses, Pair, choose_crosses
from sheafdgl.tabular.history import History
from sheafdgl.tabular.members import Members
from sheafdgl.tabular.rows import Rows
from sheafdgl.training.devices import expect_room
from sheafdgl.training.matrices import (
    Matrix,
    hypergraph_sizes,
    mean_by,
    side_by_side,
    to_matrix,
    to_tensor,
)

View = Literal["own", "plain", "all"]  # own columns; and derived ones; and summaries

LARGE, MOST_LARGE = 30, 100  # the members of a large group, and how many such groups get a column
MOST_MEANS, MOST_CLASSES = 32, 50  # the own columns, and the classes, that are summarised


@dataclass(frozen=True, eq=False)
class Inputs:
    """Every learner's input columns: the plain ones of all the nodes, and summaries for some."""

    rows: Rows
    own: Matrix
    derived: Matrix
    summaries: "Summaries | None" = None
    folds: Sequence[Fold] = ()
    nodes: np.ndarray = field(default_factory=lambda: np.arange(0))  # sorted
    blocks: tuple[Matrix, ...] = ()  # for those: the large groups' members, and other summaries

    @classmethod
    def plain(cls, rows: Rows) -> Self:
        return cls(rows, to_matrix(rows.own), to_matrix(rows.derived()))

    @cached_property
    def members(self) -> Members:
        return Members(self.rows, self.summaries.kinds if self.summaries else ())

    @property
    def has_stars(self) -> bool:
        return bool(self.summaries and self.summaries.stars)

    def matrix(self, view: View, nodes: np.ndarray | None = None) -> Matrix:
        """The columns of a view. With no own columns, "own" means "plain"."""
        blocks = [self.own] if view == "own" and self.own.shape[1] else [self.own, self.derived]
        if nodes is not None:
            blocks = [block[nodes] for block in blocks]
            if view == "all":
                blocks += [block[np.searchsorted(self.nodes, nodes)] for block in self.blocks]
        elif view == "all":
            blocks += self.blocks
        return side_by_side(blocks)

    def tensors(self, view: View) -> tuple[Tensor, Tensor | None]:
        """The features of the whole hypergraph, and apart from them those made from labels."""
        if view != "all" or self.summaries is None:
            return to_tensor(self.matrix(view)), None
        others, labels = np.split(self.blocks[1], [-self.summaries.label_columns], axis=1)
        features = side_by_side([self.own, self.derived, self.blocks[0], others])
        return to_tensor(features), torch.from_numpy(labels.copy())

    def table(self, view: View, items: np.ndarray) -> Matrix:
        """A row for each node, or for each hypergraph its nodes' mean and its size."""
        if self.rows.level == "node":
            return self.matrix(view, items)
        graph = self.rows.graph
        means = mean_by(graph.node_batch, graph.num_graphs, self.matrix(view))
        sizes = hypergraph_sizes(graph)[:, : 1 if view == "own" else 2]
        return side_by_side([means[items], sizes[items]])


class Summaries(Strict):
    """Which summaries of its groups a row gets, and how they are standardised."""

    kinds: tuple[Kind, ...]
    large: tuple[str, ...]  # hyperedge ids
    averaged: tuple[int, ...]  # own columns
    classes: tuple[int, ...]  # columns of the targets
    prior: tuple[float, ...] | None  # their shares, unless the target is a value
    center: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    history: History | None = None  # for rows with times, or with roles in their groups
    stars: bool = False  # whether networks see each row's own hypergraph, or the whole one
    crosses: tuple[Pair, ...] = ()  # for the rows of one table without times

    @classmethod
    def learn(
        cls,
        rows: Rows,
        folds: Sequence[Fold],
        train: np.ndarray,
        prior: np.ndarray | None,
        stars: bool,
        clock: slice,
    ) -> Inputs:
        """Choose and standardise the summaries on the rows `train`, and give the folds' inputs.

        The own columns `clock` hold the time. Their means would only tell one day from another.
        """
        graph, own, targets = rows.graph, rows.own, rows.targets[train]
        sizes = graph.hyperedge_size.numpy()
        if rows.times is not None:  # a group must not be marked by how large it will become
            joined = graph.hyperedge.numpy()[np.isin(graph.node, train)]
            sizes = np.bincount(joined, minlength=graph.num_hyperedges)
        largest = np.argsort(-sizes, kind="stable")[:MOST_LARGE]
        classes = np.sort(np.argsort(-targets.sum(0), kind="stable")[:MOST_CLASSES]).tolist()
        if len(classes) == 2 and (targets.sum(1) == 1).all():  # one share tells the other
            classes = classes[1:]
        filled = torch.bincount(own.to_sparse().indices()[1], minlength=own.shape[1])
        filled[clock] = 0
        fullest = filled.argsort(descending=True, stable=True)[:MOST_MEANS]
        kinds, history = tuple(common_kinds(graph)), None
        shares = None if prior is None else tuple(prior[classes].tolist())
        if rows.times is not None or (stars and graph.role is not None):
            history = History.learn(rows, kinds, rows.targets[:, classes], train, shares)
        crosses: tuple[Pair, ...] = ()
        if stars and rows.times is None:
            crosses = choose_crosses(Neighbours.of(graph, kinds), train, len(classes))
        unscaled = cls(
            crosses=crosses,
            kinds=kinds,
            large=tuple(rows.hyperedge_ids.take(largest[sizes[largest] >= LARGE]).to_pylist()),
            averaged=tuple(sorted(fullest[filled[fullest] >= len(own) / 20].tolist())),
            classes=tuple(classes),
            prior=shares,
            history=history,
            stars=stars,
        )
        inputs = unscaled.inputs(rows, folds)
        made = inputs.blocks[1]
        sampled = train[:: len(train) // 100_000 + 1]
        sample = made[np.searchsorted(inputs.nodes, sampled)].astype(float)
        least = np.full(made.shape[1], 0.05)
        if rows.times is None:
            least[unscaled._unmagnified] = 1
        moments = {"center": sample.mean(0), "scale": sample.std(0).clip(least)}
        learnt = unscaled.model_copy(update={key: tuple(x.tolist()) for key, x in moments.items()})
        learnt._standardise(made)
        return replace(inputs, summaries=learnt)

    def inputs(self, rows: Rows, folds: Sequence[Fold]) -> Inputs:
        """The inputs of the folds' rows. Without stars, others get them too, less labels."""
        nodes = np.arange(len(rows.targets))
        if self.stars:
            nodes = np.unique(np.concatenate([fold.rows for fold in folds]))
        width = len(self.center) or len(self.kinds) * (3 + len(self.averaged)) + self.label_columns
        width += 0 if self.center else len(self.crosses) * (3 + len(self.classes))
        floats = 3 * len(nodes) * (width + len(self.large) // 10)
        expect_room(floats, f"The inputs of {len(nodes):,} rows", "Take fewer rows at a time.")

        inputs = replace(Inputs.plain(rows), summaries=self, folds=folds, nodes=nodes)
        neighbours, present = Neighbours.of(rows.graph, self.kinds), rows.is_present
        averaged = rows.own.index_select(1, torch.tensor(self.averaged, dtype=torch.long))
        values, targets = averaged.to_dense().numpy(), rows.targets[:, self.classes]
        prior = np.array(self.prior, "f") if self.prior else None
        crosses = Crosses(neighbours, self.crosses, present)

        def label_columns(fold: Fold) -> list[np.ndarray]:
            columns = []
            if rows.times is None:
                columns.append(neighbours.shares(*fold, targets, prior))
                errors = self.errors(rows.targets)
                columns.append(neighbours.propagated(fold.rows, present, fold.known, errors))
                columns += crosses.columns(fold, errors)
            if self.history:
                columns += self.history.label_columns(
                    inputs.members, fold, targets, rows.label_times
                )
            return columns

        if self.history and rows.times is not None:
            made = np.hstack(self.history.member_columns(inputs.members, nodes, values), dtype="f")
        else:
            made = np.hstack(
                [neighbours.sizes(nodes, present), neighbours.means(nodes, present, values)]
            )
        first = made.shape[1]
        for fold in folds:
            labels = np.hstack(label_columns(fold), dtype="f")
            if made.shape[1] == first:
                made = np.pad(made, [(0, 0), (0, labels.shape[1])])
            made[np.searchsorted(nodes, fold.rows), first:] = labels
        if self.scale:
            self._standardise(made)

        large = places_among(pa.array(self.large, pa.string()), rows.hyperedge_ids)
        nobody = sparse.csr_array((1, len(present)), dtype="f")  # for a group that is gone, at −1
        is_member = sparse.csr_matrix(sparse.vstack([neighbours.members, nobody], "csr")[large].T)
        return replace(inputs, blocks=(is_member[nodes], made))

    def errors(self, targets: np.ndarray) -> np.ndarray:
        """The summarised columns of some encoded labels, less their means."""
        return targets[:, self.classes] - np.array(self.prior or 0, "f")

    @property
    def label_columns(self) -> int:
        """How many columns are made from labels, apart from the history's."""
        return len(self.kinds) * self._per_kind + len(self.classes)

    @property
    def _per_kind(self) -> int:
        return 1 + (3 if self.prior else 2) * len(self.classes)  # a count, and then shares

    @property
    def _unmagnified(self) -> np.ndarray:
        """The columns of sizes, means and counts.

        They move when new rows join the groups. Where the groups are alike, that would be many
        times their spread.
        """
        first = len(self.kinds) * (3 + len(self.averaged))
        return np.append(np.arange(first), first + self._per_kind * np.arange(len(self.kinds)))

    def _standardise(self, made: np.ndarray) -> None:
        made -= np.array(self.center, "f")
        made /= np.array(self.scale, "f")
