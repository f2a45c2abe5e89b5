"""Which labelled rows train, which validate and which are only scored, and what each may see."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch

from sheafdgl.data.folds import Fold, out_of_fold
from sheafdgl.data.neighbours import incidence_kinds
from sheafdgl.data.splits import Split, stratified_split, time_split
from sheafdgl.errors import DataError
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io.dates import usual_range
from sheafdgl.recipe import Shares
from sheafdgl.tabular.rows import Rows

FEWEST_VALID = 10  # fewer would choose by luck
SMALL, REPEATS = 1000, 3  # with fewer labels than the first, a random split is repeated
BATCH = 0.25  # the longest batch to prepare for, as a fraction of the training rows' time
BLANK = 0.02  # of the training rows, for each group column


@dataclass(frozen=True, eq=False)
class Holdout:
    """What decides the split. Each array has an entry for every row."""

    strata: np.ndarray  # such as the class, or −1 for an unlabelled row
    times: np.ndarray | None = None
    delay: float = 0.0  # until a label is known
    given: np.ndarray | None = None  # the user's split, as `io.read_parts` gives it
    groups: np.ndarray | None = None  # rows of one group stay together, and see no label of it

    @property
    def scheme(self) -> Literal["random", "time", "column"]:
        if self.given is not None:
            return "column"
        return "random" if self.times is None else "time"

    @property
    def usable(self) -> np.ndarray:
        """bool: the rows whose labels the saved model learns from. A user's test rows stay out."""
        return (self.strata >= 0) & (True if self.given is None else np.isin(self.given, (0, 1)))

    def splits(self, shares: Shares, seed: int) -> Iterator[Split]:
        """One split, or for a small table several. Too few validation rows train instead."""
        labelled = np.flatnonzero(self.strata >= 0)
        held = shares.valid, 1 - shares.train - shares.valid
        if self.given is not None:
            train, valid, test = (labelled[self.given[labelled] == part] for part in range(3))
            lacking = 0 if len(valid) else held[0], 0 if len(test) else held[1]
            train, more_valid, more_test = self._divide(train, *lacking, seed)
            yield as_split(train, np.append(valid, more_valid), np.append(test, more_test))
            return
        for turn in range(REPEATS if self.times is None and len(labelled) < SMALL else 1):
            split = as_split(*self._divide(labelled, *held, seed, turn / REPEATS))
            yield split
            if not len(split.valid) or not len(split.test):
                return

    def view(self, rows: Rows, split: Split, is_flat: bool) -> tuple[Rows, list[Fold]]:
        """The rows as they are seen in one split, and the labels that each fold of them sees.

        A test row is seen as a new row will be: it sees the validation labels too, and in a flat
        table without times no other row sees it.
        """
        everyone, random = np.arange(len(self.strata)), np.random.default_rng(0)
        train, valid, test = (np.isin(everyone, part) for part in split)
        if is_flat:
            rows = replace(rows, graph=_with_blanks(rows.graph, train, random))
        if rows.times is None:
            rows = replace(rows, present=~test) if is_flat else rows
            folds = list(out_of_fold(everyone[~test], train, self.groups))
        else:  # half the rows have fresh labels, and half are in a batch that has none
            is_fresh = random.random(len(train)) < 0.5
            length = BATCH * np.ptp(usual_range(rows.times[train]))
            delays = random.uniform(0, length, len(train)) * (train & ~is_fresh)
            rows = replace(rows, delays=self.delay + delays)
            folds = [Fold(everyone[train | (valid & ~is_fresh)], train)]
            folds.append(Fold(everyone[valid & is_fresh], train | valid))
        folds.append(Fold(everyone[test], train | valid))
        return rows, [fold for fold in folds if len(fold.rows)]

    def _divide(
        self, rows: np.ndarray, valid: float, test: float, seed: int, rotation: float = 0.0
    ) -> list[np.ndarray]:
        if self.times is not None:
            parts = [rows[part.numpy()] for part in time_split(self.times[rows], valid, test)]
            if not (self.delay and test):
                return parts
            known = rows[self.times[rows] + self.delay <= self.times[parts[2]].min()]
            if len(np.unique(self.times[known])) < 2:
                raise DataError(
                    "With that `label_delay=`, too few labels are known before the test rows."
                )
            return [*self._divide(known, valid / (1 - test), 0, seed)[:2], parts[2]]
        group, strata = np.arange(len(rows)), self.strata[rows]
        if self.groups is not None:
            groups, group = np.unique(self.groups[rows], return_inverse=True)
            strata = np.zeros_like(groups)
        split = stratified_split(strata, valid, test, seed, rotation)
        return [rows[np.isin(group, part)] for part in split]


def as_split(train: np.ndarray, valid: np.ndarray, test: np.ndarray) -> Split:
    if len(valid) < FEWEST_VALID:
        train, valid = np.append(train, valid), valid[:0]
    return Split(*(torch.from_numpy(np.sort(part)) for part in (train, valid, test)))


def _with_blanks(graph: Hypergraph, train: np.ndarray, random: np.random.Generator) -> Hypergraph:
    """Empty a few training rows' cells of each group column, so that a blank is no surprise."""
    node, column = graph.node.numpy(), incidence_kinds(graph)[1]
    is_blank = np.zeros(len(node), bool)
    for code in np.unique(column):
        is_filled = np.isin(np.arange(len(train)), node[column == code])
        lacking = BLANK - (~is_filled[train]).mean()
        is_blank |= (column == code) & (train & (random.random(len(train)) < lacking))[node]
    return graph.with_incidences(torch.from_numpy(~is_blank))
