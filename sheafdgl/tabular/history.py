"""Inputs from the earlier members of a row's groups: decayed counts, means, rates and ratings."""

from typing import Self

import numpy as np
from scipy import sparse

from sheafdgl.data.folds import Fold
from sheafdgl.data.neighbours import Kind
from sheafdgl.io.dates import usual_range
from sheafdgl.settings import Strict
from sheafdgl.tabular.members import Members
from sheafdgl.tabular.ratings import effect_covariance, rating_steps
from sheafdgl.tabular.rows import Rows

HALF_LIVES = np.inf, 1 / 4, 1 / 32, 1 / 256  # as fractions of the time that the training rows span
# For each set of ratings: a factor on the groups' estimated covariance, which is too low where like
# meets like, and how far the ratings drift over that time.
RATINGS = (100.0, 0.003), (9.0, 0.2), (1.0, 2.0)
MOST_RATED = 32  # roles times classes


class History(Strict):
    """What was learnt for these inputs. They are kept apart by the row's role and the member's.

    Without times there is no decay, and a row sees all the labels that its fold does.
    """

    kinds: tuple[Kind, ...]
    span: float  # of the training rows' times, or 0
    prior: tuple[float, ...] | None  # each label column's share of ones, unless it is a value
    smoothing: tuple[float, ...]  # for each kind, the labels that the prior counts as in a rate
    gains: tuple[tuple[tuple[float, ...], ...], ...]  # of the ratings, if the classes are few

    @classmethod
    def learn(
        cls,
        rows: Rows,
        kinds: tuple[Kind, ...],
        targets: np.ndarray,
        train: np.ndarray,
        prior: tuple[float, ...] | None,
    ) -> Self:
        """Estimate how much the groups of each kind differ, from the labels of the rows `train`."""
        members, slots, width = Members(rows, kinds), _slots(kinds), targets.shape[1]
        is_labelled, errors = np.isin(members.node, train), targets - np.array(prior or 0)
        roles, smoothing, gains = slots.max(initial=0) + 1, [], []
        for k in range(len(kinds)):
            chosen = is_labelled & np.isin(members.kind, _same_type(kinds, k))
            groups, role = members.hyperedge[chosen], slots[members.kind[chosen]]
            covariance = effect_covariance(groups, role, errors[members.node[chosen]], roles)
            own = slice(slots[k] * width, (slots[k] + 1) * width)
            ratio = errors[train].var(0).sum() / (np.trace(covariance[own, own]) + 1e-9)
            smoothing.append(float(np.clip(ratio - 1, 0.5, 30)))
            gains.append(tuple(map(tuple, covariance[:, own].tolist())))
        return cls(
            kinds=kinds,
            span=float(np.ptp(usual_range(members.times[train]))),
            prior=prior,
            smoothing=tuple(smoothing),
            gains=tuple(gains) if roles * width <= MOST_RATED else (),
        )

    def member_columns(
        self, members: Members, nodes: np.ndarray, values: np.ndarray
    ) -> list[np.ndarray]:
        """Counts of the earlier members, the age of the latest, and their mean `values` [N,F]."""
        columns, node = [], members.node[members.sorted]
        for k in range(len(self.kinds)):
            incidences, mean = _incidences(members, k, nodes)
            is_kind = members.kind[members.sorted, None] == _same_type(self.kinds, k)
            counts = members.sums(is_kind, incidences, members.times, self._rates)
            start, end = members.span(incidences, members.times)
            latest = np.append(members.times[node], 0)[end - 1]
            age = members.times[members.node[incidences]] - latest
            sums = members.sums(values[node], incidences, members.times, self._rates[::2])
            means = sums / (counts.sum(2, keepdims=True)[:, ::2] + 0.1)
            recency = np.where(end > start, 1 - np.log1p(self.scaled(age.clip(0))) / 8, 0)
            parts = np.ones(len(age)), np.log1p(counts), recency, means
            columns += [
                mean @ part.reshape(len(age), np.prod(part.shape[1:], dtype=int)) for part in parts
            ]
        return columns

    def label_columns(
        self, members: Members, fold: Fold, targets: np.ndarray, before: np.ndarray
    ) -> list[np.ndarray]:
        """Counts and rates of the fold's labels from `before` a time [N], and then ratings."""
        node, prior = members.node[members.sorted], np.array(self.prior) if self.prior else None
        errors = targets[node] - np.array(self.prior or 0, "f")
        values = np.where(fold.known[node, None], np.insert(errors, 0, 1, axis=1), 0)
        queries = [_incidences(members, k, fold.rows) for k in range(len(self.kinds))]
        columns = []
        for k, (incidences, mean) in enumerate(queries):
            for other in _same_type(self.kinds, k):
                of_role = values * (members.kind[members.sorted, None] == other)
                for sums in members.sums(of_role, incidences, before, self._rates).swapaxes(0, 1):
                    count, total = np.split(sums, [1], axis=1)
                    rate = total / (count + self.smoothing[other])
                    columns += [mean @ np.log1p(count), mean @ rate]
        if not self.gains:
            return columns
        slots, width = _slots(self.kinds), targets.shape[1]
        for factor, drift in RATINGS:
            gains, pace = factor * np.array(self.gains), drift / self.span if self.span else 0.0
            steps = rating_steps(members, targets, fold.known, prior, gains, slots, pace)
            ratings = []
            for slot, (incidences, mean) in zip(slots, queries, strict=True):
                own = steps[:, slot * width : (slot + 1) * width]
                ratings.append(mean @ members.sums(own, incidences, before, np.zeros(1))[:, 0])
            columns += [*ratings, sum(ratings)]
        return columns

    def scaled(self, age: np.ndarray) -> np.ndarray:
        """Ages in thousandths of the time that the training rows span."""
        return age * 1000 / (self.span or 1)

    @property
    def _rates(self) -> np.ndarray:
        return np.log(2) / (np.array(HALF_LIVES) * self.span) if self.span else np.zeros(1)


def _same_type(kinds: tuple[Kind, ...], k: int) -> list[int]:
    return [other for other, (name, _) in enumerate(kinds) if name == kinds[k][0]]


def _slots(kinds: tuple[Kind, ...]) -> np.ndarray:
    """The place of each kind's role among those of its type."""
    return np.array([_same_type(kinds, k).index(k) for k in range(len(kinds))], int)


def _incidences(
    members: Members, kind: int, nodes: np.ndarray
) -> tuple[np.ndarray, sparse.csr_array]:
    """The incidences of one kind at some sorted nodes, and a matrix to average them by node."""
    incidences = np.flatnonzero((members.kind == kind) & np.isin(members.node, nodes, kind="table"))
    row, weight = np.searchsorted(nodes, members.node[incidences]), members.weight[incidences]
    shares = (weight / np.bincount(row, weight)[row]).astype("f")
    mean = sparse.csr_array((shares, (row, np.arange(len(row)))), (len(nodes), len(row)))
    return incidences, mean
