"""The label column as targets [n,C], with NaN for a blank, and predictions as columns again."""

from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field, PositiveFloat
from torch import Tensor

from sheafdgl import io, limits
from sheafdgl.data.dataset import Dataset
from sheafdgl.data.labels import Objective
from sheafdgl.errors import DataError, warn
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io.labels import match_categories
from sheafdgl.io.lists import find_separator, split_lists
from sheafdgl.io.wording import count, first_few
from sheafdgl.settings import Strict
from sheafdgl.training.floors import LINKS, Link

Thresholds = tuple[float, ...] | None


class _Target(Strict):
    objective: Objective
    column: str | None = None  # unknown for a model from before `evaluate`
    names: tuple[str, ...] = Field(min_length=1)  # one for each of the C outputs

    @property
    def link(self) -> Link:
        return LINKS[self.objective]

    def prior(self, targets: np.ndarray) -> np.ndarray | None:
        return targets.mean(0)

    def dataset(self, graph: Hypergraph, features: Tensor, targets: np.ndarray) -> Dataset:
        return Dataset(graph, features, targets, objective=self.objective)

    def strata(self, targets: np.ndarray) -> np.ndarray:
        """[n]: what a random split keeps in proportion."""
        return np.zeros(len(targets), np.int64)

    def estimates(self, outputs: np.ndarray) -> np.ndarray:
        """[n,C]: probabilities, or values in the label's units."""
        return self.link.mean(outputs)

    def truth(self, targets: np.ndarray) -> np.ndarray:
        """Known targets in the terms of `estimates`."""
        return targets

    def columns(self, estimates: np.ndarray, thresholds: Thresholds) -> dict[str, Any]:
        probabilities = {f"p_{name}": p for name, p in zip(self.names, estimates.T, strict=True)}
        return {"prediction": self.cells(self.decide(estimates, thresholds))} | probabilities

    def decide(self, estimates: np.ndarray, thresholds: Thresholds) -> np.ndarray:
        """[n,C], in the form of `truth`."""
        return estimates

    def cells(self, truth: np.ndarray) -> np.ndarray:
        """[n]: as the user would write them."""
        raise NotImplementedError

    def _warn_of_unseen(self, table: io.Table, unseen: pa.Array, outcome: str) -> None:
        if names := unseen.drop_null().unique().to_pylist():
            warn(
                f"{table.source}, column {self.column!r}: the model has not met "
                f"{first_few(names)}. {count(len(unseen.drop_null()), outcome)} left out."
            )


class Classes(_Target):
    """One class in each cell, one-hot."""

    objective: Literal["classification"] = "classification"
    cell_type: Literal["object", "int64", "float64", "bool"] = "object"

    @classmethod
    def learn(cls, table: io.Table, column: str) -> "Classes":
        _, names = io.read_labels(table, column, for_training=True)
        kind = table.arrays[column].type
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        types = pa.types.is_integer(kind), pa.types.is_floating(kind), pa.types.is_boolean(kind)
        cell_type: Any = np.select(types, ["int64", "float64", "bool"], "object").item()
        return cls(column=column, names=names, cell_type=cell_type)

    def read(self, table: io.Table) -> np.ndarray:
        text = table.text(str(self.column))
        codes = match_categories(text, self.names)
        self._warn_of_unseen(table, text.filter(codes < 0), "row")
        return np.where(codes[:, None] < 0, np.float32("nan"), self._one_hot(codes))

    def dataset(self, graph: Hypergraph, features: Tensor, targets: np.ndarray) -> Dataset:
        labels = np.where(np.isnan(targets[:, 0]), -1, targets.argmax(1))
        return Dataset(graph, features, labels, class_names=self.names)

    def strata(self, targets: np.ndarray) -> np.ndarray:
        return targets.argmax(1)

    def decide(self, estimates: np.ndarray, thresholds: Thresholds) -> np.ndarray:
        """The class whose probability is the largest multiple of its threshold."""
        return self._one_hot((estimates / np.array(thresholds or 1)).argmax(1))

    def cells(self, truth: np.ndarray) -> np.ndarray:
        names = np.array(self.names, object)
        typed = names == "true" if self.cell_type == "bool" else names.astype(self.cell_type)
        return typed[truth.argmax(1)]

    def _one_hot(self, codes: np.ndarray) -> np.ndarray:
        return (codes[:, None] == np.arange(len(self.names))).astype("f")


class Tags(_Target):
    """Any number of tags in each cell."""

    objective: Literal["multilabel"] = "multilabel"
    separator: str

    @classmethod
    def learn(cls, table: io.Table, column: str) -> "Tags":
        text = table.text(column)
        separator = find_separator(text) or ","
        names = sorted(split_lists(text, separator)[1].unique().to_pylist())
        if not names:
            raise DataError(f"{table.source}, column {column!r} has no labels.")
        limits.CATEGORIES.check(len(names), f"{table.source}, column {column!r}")
        return cls(column=column, names=tuple(names), separator=separator)

    def read(self, table: io.Table) -> np.ndarray:
        text = table.text(str(self.column))
        rows, tags = split_lists(text, self.separator)
        codes = match_categories(tags, self.names)
        self._warn_of_unseen(table, tags.filter(codes < 0), "tag")
        targets = np.zeros((len(table), len(self.names)), "f")
        targets[rows[codes >= 0], codes[codes >= 0]] = 1
        targets[text.is_null().to_numpy(zero_copy_only=False)] = np.nan
        return targets

    def decide(self, estimates: np.ndarray, thresholds: Thresholds) -> np.ndarray:
        return (estimates >= np.array(thresholds or 0.5)).astype("f")

    def cells(self, truth: np.ndarray) -> np.ndarray:
        names = np.array(self.names, object)
        return np.array([self.separator.join(names[row > 0]) for row in truth], object)


class Value(_Target):
    """A number in each cell, standardised."""

    objective: Literal["regression"] = "regression"
    center: float
    scale: PositiveFloat

    @classmethod
    def learn(cls, table: io.Table, column: str) -> "Value":
        values = pd.Series(table.numbers(column))
        if values.nunique() < 2:
            raise DataError(f"{table.source}, column {column!r} needs two different numbers.")
        return cls(column=column, names=(column,), center=values.mean(), scale=values.std())

    def read(self, table: io.Table) -> np.ndarray:
        return ((table.numbers(str(self.column))[:, None] - self.center) / self.scale).astype("f")

    def prior(self, targets: np.ndarray) -> None:
        return None

    def estimates(self, outputs: np.ndarray) -> np.ndarray:
        return self.truth(outputs)

    def truth(self, targets: np.ndarray) -> np.ndarray:
        return targets.astype(float) * self.scale + self.center

    def columns(self, estimates: np.ndarray, thresholds: Thresholds) -> dict[str, Any]:
        return {"prediction": self.cells(estimates)}

    def cells(self, truth: np.ndarray) -> np.ndarray:
        return truth[:, 0]


Target = Annotated[Classes | Tags | Value, Field(discriminator="objective")]
TARGETS: dict[str, type[Classes | Tags | Value]] = {
    "classification": Classes,
    "multilabel": Tags,
    "regression": Value,
}


def guess_objective(table: io.Table, column: str) -> str:
    """Numbers are values if they are many, or more than a few of them occur only once."""
    if column in table.categorical:
        return "classification"
    text = table.text(column).drop_null()
    if find_separator(text) not in (None, ","):
        return "multilabel"
    counts = text.value_counts().field("counts").to_numpy()
    is_scattered = len(counts) > 100 or (len(counts) > 20 and (counts == 1).mean() > 0.1)
    if len(counts) > 10:
        try:
            numbers = table.numbers_if_numeric(column)
        except DataError:  # a word among numbers is a fault in a value, and one more class
            return "regression" if is_scattered else "classification"
        if numbers is not None and (is_scattered or np.nanmax(numbers % 1) > 0):
            return "regression"
    return "classification"
