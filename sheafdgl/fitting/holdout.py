"""Which labelled rows train, which validate and which are only scored, and what each may see."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from sheafdgl.errors import DataError
from sheafdgl.registry.config import Shares
from sheafdgl.saved.summaries import FOLDS, Sight, cross_fitted

FEWEST_VALID = 10  # fewer would choose by luck
SMALL, REPEATS = 1000, 3  # with fewer labels than the first, a random split is repeated


class Parts(NamedTuple):
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Holdout:
    """Each array has an entry for every row."""

    strata: np.ndarray  # such as the class, or −1 for an unlabelled row
    times: np.ndarray | None = None
    given: np.ndarray | None = None  # the user's split, as `io.read_parts` gives it
    units: np.ndarray | None = None  # rows of one unit stay together, and see no label of another

    @property
    def scheme(self) -> Literal["random", "time", "column"]:
        return "column" if self.given is not None else "random" if self.times is None else "time"

    @property
    def usable(self) -> np.ndarray:
        """bool: the rows whose labels the saved model learns from. A user's test rows stay out."""
        return (self.strata >= 0) & (True if self.given is None else np.isin(self.given, (0, 1)))

    def splits(self, shares: Shares, seed: int) -> Iterator[Parts]:
        """Validation rows train instead if they are too few, which leaves `valid` empty."""
        labelled = np.flatnonzero(self.strata >= 0)
        held = shares.valid, 1 - shares.train - shares.valid
        if self.given is not None:
            train, valid, test = (labelled[self.given[labelled] == part] for part in range(3))
            lacking = held[0] * (not len(valid)), held[1] * (not len(test))
            more = self._deal(train, *lacking, seed)
            yield _settled(more.train, np.append(valid, more.valid), np.append(test, more.test))
            return
        for turn in range(REPEATS if self.times is None and len(labelled) < SMALL else 1):
            parts = _settled(*self._deal(labelled, *held, seed, turn))
            yield parts
            if not len(parts.valid) or not len(parts.test):
                return

    def sights(self, parts: Parts) -> list[Sight]:
        """For every row. A test row sees validation labels too, as a new row will see them all."""
        everyone = np.arange(len(self.strata))
        train, valid, test = (np.isin(everyone, part) for part in parts)
        if self.times is None:
            sights = list(cross_fitted(everyone[~test], train, self.units))
            return sights + [Sight(parts.test, train | valid)] * bool(test.any())
        # A row sees the labels of earlier periods, and like a new batch none of its own period.
        starts = np.quantile(self.times[train], np.arange(1, FOLDS) / FOLDS, method="higher")
        starts = np.unique([*starts, *(self.times[part].min() for part in parts[1:] if len(part))])
        period = np.searchsorted(starts, self.times, "right")
        return [
            Sight(everyone[rows], known & (period < now))
            for now in np.unique(period)
            for whose, known in ((~test, train), (test, train | valid))
            if (rows := whose & (period == now)).any()
        ]

    def _deal(self, rows: np.ndarray, valid: float, test: float, seed: int, turn: int = 0) -> Parts:
        if self.times is not None:
            return _in_order(rows, self.times[rows], valid, test)
        unit, strata = np.arange(len(rows)), self.strata[rows]
        if self.units is not None:
            units, unit = np.unique(self.units[rows], return_inverse=True)
            strata = np.zeros_like(units)
        parts = _at_random(strata, valid, test, seed, turn)
        return Parts(*(rows[np.isin(unit, part)] for part in parts))


def _at_random(
    strata: np.ndarray, valid: float, test: float, seed: int, turn: int
) -> list[np.ndarray]:
    """Deal each stratum in the shares. Its first row always trains, and each turn tests others."""
    random = np.random.default_rng(seed)
    rows = random.permutation(len(strata))
    rows = rows[np.argsort(strata[rows], kind="stable")]
    _, starts, counts = np.unique(strata[rows], return_index=True, return_counts=True)
    rank = np.arange(len(rows)) - starts.repeat(counts)  # within the stratum
    place = (rank + random.random(len(counts)).repeat(counts)) / counts.repeat(counts)
    dealt = rows[np.argsort(np.where(rank == 0, -1, (place + turn / REPEATS) % 1), kind="stable")]
    trained = max(round((1 - valid - test) * len(rows)), len(counts))
    return np.split(dealt, [trained, trained + round(valid * len(rows)) if test else len(rows)])


def _in_order(rows: np.ndarray, times: np.ndarray, valid: float, test: float) -> Parts:
    """The latest rows are held out. Rows of one moment stay together."""
    moments, moment, counts = np.unique(times, return_inverse=True, return_counts=True)
    if len(moments) < (needed := 1 + bool(valid) + bool(test)):
        raise DataError(f"--time needs labels from at least {needed} different times, to split by.")
    before = np.append(0, counts.cumsum()) / len(rows)
    first_test = min(np.abs(before - (1 - test)).argmin(), len(moments) - bool(test))
    first_test = max(first_test, 1 + bool(valid))
    first_valid = np.clip(np.abs(before - (1 - test - valid)).argmin(), 1, first_test - bool(valid))
    part = np.searchsorted([first_valid, first_test], moment, "right")
    return Parts(*(rows[part == k] for k in range(3)))


def _settled(train: np.ndarray, valid: np.ndarray, test: np.ndarray) -> Parts:
    if len(valid) < FEWEST_VALID:
        train, valid = np.append(train, valid), valid[:0]
    return Parts(np.sort(train), np.sort(valid), np.sort(test))
