"""How a column of a user's table becomes labels, and how predictions become cells again."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import ConfigDict, Field, PositiveFloat

from sheafdgl import io, limits
from sheafdgl.data.labels import Objective
from sheafdgl.display.text import count, first_few
from sheafdgl.errors import DataError, PluginError, warn
from sheafdgl.io.cells import is_among, mask
from sheafdgl.io.encoders import outlier_fence
from sheafdgl.io.labels import match_categories
from sheafdgl.io.lists import ListFormat, holds_lists
from sheafdgl.io.table import NumberFormat
from sheafdgl.settings import Strict

IMBALANCED = 0.8  # with this share in one class, the others are rare
FEW_STRAYS = 0.02  # up to this share of cells like 4;5 among numbers are slips, and not tags

Thresholds = tuple[float, ...] | None


class Target(Strict):
    """A label column. Its fields are saved with the model.

    Labels are as a `Dataset` takes them, and predictions as `Task.predict` gives them.
    """

    model_config = ConfigDict(defer_build=False)  # so that `help` shows the fields

    objective: ClassVar[Objective]
    column: str  # empty if a saved model does not say
    names: tuple[str, ...] = Field(min_length=1)

    @classmethod
    def learn(cls, table: io.Table, column: str) -> Self:
        """Decide how the column is read, from the table that the model is fitted on."""
        raise NotImplementedError

    def read(self, table: io.Table) -> np.ndarray:
        """Read the labels in the table's `column`."""
        raise NotImplementedError

    def cells(self, labels: np.ndarray) -> np.ndarray:
        """Write labels as the user would."""
        return labels

    def decide(self, predictions: np.ndarray, thresholds: Thresholds = None) -> np.ndarray:
        """Return the labels that predictions stand for."""
        if predictions.size != len(predictions):
            raise PluginError(
                f"The task predicts {predictions[0].size} numbers for each label of "
                f"{self.column!r}. Its target needs a `decide` that says which label they mean."
            )
        return predictions.ravel()

    def are_probabilities(self, predictions: np.ndarray) -> bool:
        """Whether the predictions hold a probability for each of the `names`."""
        return predictions.shape[1:] == (len(self.names),)

    def encode(self, labels: np.ndarray) -> np.ndarray:
        """Return labels as float32 [n,C] that can be averaged, with NaN for a blank."""
        return labels.astype("f")

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """Invert `encode`, for known labels."""
        return encoded

    def prior(self, encoded: np.ndarray) -> np.ndarray | None:
        """Return the frequency of each class or tag, or None for numbers."""
        return encoded.mean(0)

    def strata(self, labels: np.ndarray) -> np.ndarray:
        """Return the strata [n] that a random split keeps in proportion."""
        return np.zeros(len(labels), np.int64)

    def _warn_of_unseen(self, table: io.Table, unseen: pa.Array, outcome: str) -> None:
        if names := unseen.drop_null().unique().to_pylist():
            warn(
                f"{table.source}, column {self.column!r}: the model has not met "
                f"{first_few(names)}. {count(len(unseen.drop_null()), outcome)} left out."
            )


class Numbers(Target):
    """A label column with a number in each cell. Override `read` and `cells` for other spellings.

    Args:
        column: Its name.
        names: That name again.
        center: The mean label.
        scale: The labels' standard deviation.
        numbers: How the column writes them: its decimal mark, or as durations.

    Example:
        >>> import sheafdgl as sd
        >>> table = sd.io.Table.of({"rent": ["$1,200.00", "", "$900.00"]}, "flats", range(3))
        >>> sd.Numbers.learn(table, "rent").read(table).tolist()
        [1200.0, nan, 900.0]
    """

    objective = "regression"
    center: float = 0.0
    scale: PositiveFloat = 1.0
    numbers: NumberFormat = NumberFormat()

    @classmethod
    def learn(cls, table: io.Table, column: str) -> Self:
        numbers = NumberFormat.learn(table, column) or NumberFormat()
        target = cls(column=column, names=(column,), numbers=numbers)
        values = pd.Series(target.read(table))
        fence = outlier_fence(values.dropna().to_numpy())
        if fence and (is_far := values.notna() & ~values.between(*fence)).any():
            warn(
                f"{table.where(row := is_far.argmax(), column)}: the label {values[row]:g} is far "
                "outside the others, and can sway every prediction. If it is a slip, clear it."
            )
        if values.nunique() < 2:
            raise DataError(f"{table.source}, column {column!r} needs two different numbers.")
        return cls(**dict(target) | {"center": values.mean(), "scale": values.std()})

    def read(self, table: io.Table) -> np.ndarray:
        """Read the numbers [n], with NaN for a blank."""
        return self.numbers.read(table, self.column)

    def are_probabilities(self, predictions: np.ndarray) -> bool:
        return False

    def encode(self, labels: np.ndarray) -> np.ndarray:
        return ((labels[:, None] - self.center) / self.scale).astype("f")

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        return encoded[:, 0].astype(float) * self.scale + self.center

    def prior(self, encoded: np.ndarray) -> None:
        return None

    def __str__(self) -> str:
        return f"a mean of {self.center:,.6g}"


class Classes(Target):
    """A label column with a class in each cell. Override `learn` to give the classes an order.

    Args:
        column: Its name.
        names: The classes, which the labels number.
        cell_type: The type in which predictions come back.
        positive: Of two classes, the one that ranking metrics are about.

    Example:
        >>> import sheafdgl as sd
        >>> table = sd.io.Table.of({"size": ["large", "", "small"]}, "shirts", range(3))
        >>> sd.Classes(column="size", names=("small", "large")).read(table).tolist()
        [1, -1, 0]
    """

    objective = "classification"
    cell_type: Literal["object", "int64", "uint64", "float64", "bool"] = "object"
    positive: Literal[0, 1] = 1

    @classmethod
    def learn(cls, table: io.Table, column: str) -> Self:
        labels, names = io.read_labels(table, column, for_training=True)
        kind = table.arrays[column].type
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        cell_type: Any = "object"
        if pa.types.is_integer(kind):
            cell_type = "uint64" if pa.types.is_uint64(kind) else "int64"
        elif pa.types.is_floating(kind):
            cell_type = "float64"
        elif pa.types.is_boolean(kind):
            cell_type = "bool"
        is_first_rare = len(names) == 2 and labels[labels >= 0].double().mean() >= IMBALANCED
        return cls(
            column=column, names=names, cell_type=cell_type, positive=0 if is_first_rare else 1
        )

    def read(self, table: io.Table) -> np.ndarray:
        """Read each row's place [n] among the `names`, with −1 for a blank."""
        text = table.text(self.column)
        codes = match_categories(text, self.names)
        self._warn_of_unseen(table, text.filter(codes < 0), "row")
        return codes

    def cells(self, labels: np.ndarray) -> np.ndarray:
        names = np.array(self.names, object)
        typed = names == "true" if self.cell_type == "bool" else names.astype(self.cell_type)
        return typed[labels]

    def decide(self, predictions: np.ndarray, thresholds: Thresholds = None) -> np.ndarray:
        """Pick the class with the largest probability over its threshold, or round a number."""
        if self.are_probabilities(predictions):
            return (predictions / np.array(thresholds or 1)).argmax(1)
        return super().decide(predictions).round().clip(0, len(self.names) - 1).astype(np.int64)

    def encode(self, labels: np.ndarray) -> np.ndarray:
        one_hot = labels[:, None] == np.arange(len(self.names))
        return np.where(labels[:, None] < 0, np.float32("nan"), one_hot)

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        return encoded.argmax(1)

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def __str__(self) -> str:
        return f"{len(self.names):,} classes"


class Tags(Target):
    """A label column with any number of tags in each cell.

    Args:
        column: Its name.
        names: The tags, which are the labels' columns.
        separator: What stands between two tags.
        brackets: Whether a cell like [1, 2] is a list too.
        blanks: The words that stand for no label, in lower case.

    Example:
        >>> import sheafdgl as sd
        >>> table = sd.io.Table.of({"topics": ["art;law", "law"]}, "posts", range(2))
        >>> sd.Tags.learn(table, "topics").read(table).tolist()
        [[1.0, 1.0], [0.0, 1.0]]
    """

    objective = "multilabel"
    separator: str = ";"
    brackets: bool = True
    blanks: tuple[str, ...] = ()

    @classmethod
    def learn(cls, table: io.Table, column: str) -> Self:
        found = ListFormat.learn(table, column)
        lists = ListFormat(
            separator=found.separator or (";" if found.brackets else ","),
            brackets=found.brackets,
            blanks=tuple(word for word in found.blanks if word != "none"),  # which is an answer
        )
        names = sorted(lists.split(table, column)[1].unique().to_pylist())
        if not names:
            raise DataError(f"{table.source}, column {column!r} has no labels.")
        limits.CATEGORIES.check(len(names), f"{table.source}, column {column!r}")
        return cls(column=column, names=tuple(names), **lists.model_dump(exclude={"entities"}))

    def read(self, table: io.Table) -> np.ndarray:
        """Read the tags as [n,C] of 0 and 1, with a row of NaN for a blank."""
        text = table.text(self.column)
        lists = ListFormat(separator=self.separator, brackets=self.brackets, blanks=self.blanks)
        rows, tags = lists.split(table, self.column)
        codes = match_categories(tags, self.names)
        self._warn_of_unseen(table, tags.filter(codes < 0), "tag")
        labels = np.zeros((len(table), len(self.names)), "f")
        labels[rows[codes >= 0], codes[codes >= 0]] = 1
        labels[mask(text.is_null()) | is_among(text, self.blanks)] = np.nan
        return labels

    def cells(self, labels: np.ndarray) -> np.ndarray:
        names = np.array(self.names, object)
        return np.array([self.separator.join(names[row > 0]) for row in labels], object)

    def decide(self, predictions: np.ndarray, thresholds: Thresholds = None) -> np.ndarray:
        """Pick the tags whose probabilities reach their thresholds."""
        return (predictions >= np.array(thresholds or 0.5)).astype("f")

    def __str__(self) -> str:
        return count(len(self.names), "tag")


TARGETS: dict[str, type[Target]] = {kind.objective: kind for kind in (Classes, Tags, Numbers)}


def target_of(task: Any, objective: str) -> type[Target]:
    """Return the class that reads a task's label column. `objective` is for a task of any."""
    return task.target or TARGETS[task.objective or objective]


def guess_objective(table: io.Table, column: str) -> str:
    """Guess the objective: tags for lists, and regression for numbers that seldom repeat."""
    if column in table.categorical:
        return "classification"
    text = table.text(column).drop_null()
    may_be_tags = holds_lists(text)
    if numbers := NumberFormat.learn(table, column):
        counts = text.value_counts().field("counts").to_numpy()
        values, strays = numbers.parse(table, column)
        is_scattered = len(counts) > 100 or (len(counts) > 20 and (counts == 1).mean() > 0.1)
        has_fractions = not strays.any() and (np.abs(np.modf(values)[0]) > 0).any()
        has_lists = may_be_tags and strays.sum() > FEW_STRAYS * len(text)
        if not has_lists and (is_scattered or (has_fractions and len(counts) > 10)):
            return "regression"
    return "multilabel" if may_be_tags else "classification"
