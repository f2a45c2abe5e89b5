"""What a feature column holds, be it numbers, truths, categories, dates or text, as numbers."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat
from scipy import sparse

from sheafdgl.errors import DataError, warn
from sheafdgl.io import cells, dates
from sheafdgl.io.labels import distinct_values, match_categories, plain_numbers
from sheafdgl.io.table import Table
from sheafdgl.io.wording import count

ENOUGH_TO_JUDGE = 20  # cells, from which a column can be said to hold names, or an outlier
NEARLY_ALL = 0.9  # the share of distinct values, past which a column holds names
FAR = 50  # how many times the range of the middle 90% an outlier lies outside that range
SENTENCE = 4  # words, on average
MOST_WORDS = 500

_FALSE, _TRUE = ("false", "no", "f", "n", "0"), ("true", "yes", "t", "y", "1")


@dataclass(frozen=True)
class Block:
    """The non-zeros that one column of the table gives."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    blanks: int
    unseen: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, matrix: Any, blanks: int, unseen: list[str] | None = None) -> "Block":
        entries = sparse.coo_array(matrix[:, None] if matrix.ndim == 1 else matrix)
        return cls(entries.row, entries.col, entries.data.astype("f"), blanks, unseen or [])


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Column(Stored):
    name: str

    @property
    def width(self) -> int:
        return 1


class Numeric(_Column):
    """(x − center) / scale, where x is `fill` for a blank, and an outlier is moved into `seen`."""

    kind: Literal["numeric"] = "numeric"
    center: float
    scale: PositiveFloat
    fill: float
    seen: tuple[float, float] | None = None  # the range, without outliers
    fence: tuple[float, float] | None = None  # outliers are beyond it

    @classmethod
    def learn(cls, name: str, values: np.ndarray) -> "Numeric":
        """Standardise, unless the values are 0 and 1 or mostly 0: then zeros stay zeros."""
        seen, fence = None, _fence(values)
        if fence:
            usual = values[(fence[0] <= values) & (values <= fence[1])]
            seen = usual.min(), usual.max()
            values = values.clip(*seen)
        unit = np.abs(values).max() or 1.0
        values = values / unit  # so that no square overflows
        mean, nonzero = values.mean(), values[values != 0]
        if 2 * len(nonzero) < len(values) or (nonzero == 1).all():
            center, scale = 0.0, np.sqrt(np.mean(nonzero**2)) if len(nonzero) else 1.0
        else:
            center, scale = mean, values.std() or 1.0
        center, scale, fill = center * unit, scale * unit or 1.0, mean * unit
        return cls(name=name, center=center, scale=scale, fill=fill, seen=seen, fence=fence)

    def encode(self, table: Table) -> Block:
        values = self._tamed(table, self._read(table))
        blank = np.isnan(values)
        with np.errstate(over="ignore"):
            scaled = (np.where(blank, self.fill, values) - self.center) / self.scale
        if (huge := np.abs(scaled) > np.finfo(np.float32).max).any():
            row = int(huge.argmax())
            raise DataError(
                f"{table.where(row, table.find(self.name))}: {values[row]:g} is too far from the "
                "values that the model was fitted to. Correct it or clear it."
            )
        return Block.of(scaled, int(blank.sum()))

    def _read(self, table: Table) -> np.ndarray:
        try:
            return table.numbers(self.name)
        except DataError:  # a column of 1 and 0 may come back as True and False
            text = table.text(self.name)
            if np.isnan(truth := _truth(text)).sum() > text.null_count or not 0 <= self.fill <= 1:
                raise
            return truth

    def _tamed(self, table: Table, values: np.ndarray) -> np.ndarray:
        if self.seen is None or self.fence is None:
            return values
        (low, high), known = self.seen, values[~np.isnan(values)]
        outside = (known < low - (high - low) / 2) | (known > high + (high - low) / 2)
        far = (values < self.fence[0]) | (values > self.fence[1])
        if 2 * outside.sum() > len(known):
            warn(
                f"{table.source}: column {self.name!r} ranges from {known.min():g} to "
                f"{known.max():g}, and the model was fitted on {low:g} to {high:g}. Unless it "
                "still means the same, do not trust the predictions."
            )
        elif far.any():
            row, more = int(far.argmax()), int(far.sum()) - 1
            warn(
                f"{table.where(row, table.find(self.name))}: {values[row]:g} is far outside the "
                f"usual {low:g} to {high:g}, and was moved to the nearer end"
                + (f", as were {count(more, 'other')}." if more else ".")
            )
        return np.where(far, values.clip(low, high), values)


class Boolean(_Column):
    """1 for true, 0 for false, and `fill` for anything else."""

    kind: Literal["boolean"] = "boolean"
    fill: float

    def encode(self, table: Table) -> Block:
        text = table.text(self.name)
        truth = _truth(text)
        unseen = text.filter(np.isnan(truth)).drop_null().unique().to_pylist()
        return Block.of(np.nan_to_num(truth, nan=self.fill), text.null_count, unseen)


class Categorical(_Column):
    """One-hot. A blank or an unseen category is all zeros."""

    kind: Literal["categorical"] = "categorical"
    categories: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.categories)

    def encode(self, table: Table) -> Block:
        text = table.text(self.name)
        codes = match_categories(text, self.categories)
        rows = np.flatnonzero(codes >= 0)
        unseen = text.filter(codes < 0).drop_null().unique().to_pylist()
        return Block(rows, codes[rows], np.ones(len(rows), np.float32), text.null_count, unseen)


class Date(_Column):
    """The place from `first` to `last`, and the sine and cosine of year, week and day."""

    kind: Literal["date"] = "date"
    pattern: str
    first: float  # in days since 1970
    last: float

    @property
    def width(self) -> int:
        return 7

    def encode(self, table: Table) -> Block:
        days = dates.read_days(table, self.name, self.pattern)
        place = (days.clip(self.first, self.last) - self.first) / (self.last - self.first or 1)
        angles = 2 * np.pi * (days[:, None] / [365.2425, 7, 1] % 1)
        parts = np.column_stack([3 * place - 1.5, np.sin(angles), np.cos(angles)])
        return Block.of(np.nan_to_num(parts), int(np.isnan(days).sum()))


class Text(_Column):
    """1 for each of the `words` that the cell holds."""

    kind: Literal["text"] = "text"
    words: tuple[str, ...]

    @classmethod
    def learn(cls, name: str, text: pa.Array) -> "Text | None":
        with suppress(ValueError):  # no word recurs
            counter = _word_counter(min_df=3, max_df=0.9, max_features=MOST_WORDS)
            return cls(name=name, words=counter.fit(text.to_pylist()).get_feature_names_out())
        return None

    @property
    def width(self) -> int:
        return len(self.words)

    def encode(self, table: Table) -> Block:
        text = table.text(self.name).fill_null("").to_pylist()
        return Block.of(_word_counter(vocabulary=self.words).transform(text), 0)


Column = Annotated[Numeric | Boolean | Categorical | Date | Text, Field(discriminator="kind")]


def learn_column(table: Table, name: str) -> Column | None:
    """None for a column that is blank, or holds names."""
    values, text = table.arrays[name], None
    if not cells.is_number(values) and name not in table.categorical:
        if pattern := dates.find_pattern(table, name):
            days = pd.Series(dates.read_days(table, name, pattern)).dropna()
            span = {"first": days.min(), "last": days.max()}
            return Date(name=name, pattern=pattern, **span) if len(days) else None
        text = table.text(name).drop_null()
        distinct = text.unique()
        in_words = pc.any(pc.utf8_is_alpha(distinct)).as_py()
        if in_words and not np.isnan(_truth(distinct)).any():
            return Boolean(name=name, fill=_truth(text).mean())
    if (numbers := table.numbers_if_numeric(name)) is not None:
        known = numbers[~np.isnan(numbers)]
        return Numeric.learn(name, known) if len(known) else None
    if text is not None and len(text) >= ENOUGH_TO_JUDGE and 4 * len(distinct) > len(text):
        if pc.mean(pc.count_substring(text, " ")).as_py() + 1 >= SENTENCE:
            return Text.learn(name, text)
        if len(distinct) > NEARLY_ALL * len(text):
            return None
    categories = distinct_values(table, name)
    return Categorical(name=name, categories=categories) if categories else None


def _fence(values: np.ndarray) -> tuple[float, float] | None:
    """None if the values are too few or too alike to say what is far from them."""
    for usual in (values, values[values != 0]):
        if len(usual) >= ENOUGH_TO_JUDGE:
            low, high = np.quantile(usual, [0.05, 0.95], method="nearest").tolist()
            if 0 < (reach := FAR * (high - low)) < 1e300:
                low, high = low - reach, high + reach
                return (low, high) if usual is values else (min(low, 0), max(high, 0))
    return None


def _truth(text: pa.Array) -> np.ndarray:
    """1, 0, or NaN for a cell that is neither."""
    place = cells.positions(pc.utf8_lower(plain_numbers(text)), pa.array(_FALSE + _TRUE))
    return np.where(place < 0, np.nan, place >= len(_FALSE))


def _word_counter(**options: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(binary=True, dtype=np.float32, **options)
