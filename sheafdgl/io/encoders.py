"""Column encoders: numbers, true and false, categories, dates and sentences as features."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, PositiveFloat
from scipy import sparse

from sheafdgl.display.text import count
from sheafdgl.errors import warn
from sheafdgl.io import cells, dates
from sheafdgl.io.labels import blank_words, distinct_values, match_categories, plain_numbers
from sheafdgl.io.table import UNLESS_CATEGORIES, NumberFormat, Table

ENOUGH_TO_JUDGE = 20  # cells, from which a column can be said to hold names, or an outlier
NEARLY_ALL = 0.9  # the share of distinct values, past which a column holds names
FAR = 50  # how many times the range of the middle 90% an outlier lies outside that range
SENTENCE = 4  # words, on average
MOST_WORDS = 500
REAL_DAYS = (-354_285, 193_579)  # the years 1000 to 2500. Other dates mean "always" or "never"

_FALSE, _TRUE = ("false", "no", "f", "n", "0"), ("true", "yes", "t", "y", "1")
# A letter means true or false only beside its opposite: F and N may be female and non-binary.
_SPELLINGS = (
    {"t", "f", "true", "false"},
    {"y", "n", "yes", "no"},
    {"true", "false", "yes", "no", "1", "0"},
)

Range = tuple[float, float]


class Encoded(NamedTuple):
    """One column's features, and what to report about its cells."""

    features: Any  # [rows, width], dense or sparse
    blanks: int = 0
    unseen: tuple[str, ...] = ()


class _Encoder(cells.Stored):
    name: str

    @property
    def width(self) -> int:
        return 1


class Numeric(_Encoder):
    """(x − center) / scale, where x is `fill` for a blank, and is clipped to `bounds`."""

    kind: Literal["numeric"] = "numeric"
    numbers: NumberFormat = NumberFormat()
    center: float
    scale: PositiveFloat
    fill: float
    seen: Range | None = None  # the fitted range, without outliers
    fence: Range | None = None  # outliers are beyond it
    bounds: Range | None = None  # by default the fence
    single: bool = False  # whether x is rounded to float32, so that 0.1 is the same in either type

    @classmethod
    def learn(cls, name: str, numbers: NumberFormat, values: np.ndarray) -> "Numeric":
        """Standardise, unless the values are 0 and 1 or mostly 0: then zeros stay zeros."""
        with np.errstate(over="ignore"):
            is_single = np.array_equal(values, values.astype(np.float32))
        ranges: dict[str, Any] = {}
        if fence := outlier_fence(values):
            low, high = seen = _range_within(values, fence)
            # A fitted outlier would swamp a linear model, so its side ends at the usual range.
            bounds = (
                low if values.min() < low else fence[0],
                high if values.max() > high else fence[1],
            )
            values, ranges = values.clip(*seen), {"seen": seen, "fence": fence, "bounds": bounds}
        unit = np.abs(values).max() or 1.0
        values = values / unit  # so that no square overflows
        mean, nonzero = values.mean(), values[values != 0]
        if 2 * len(nonzero) < len(values) or (nonzero == 1).all():
            center, scale = 0.0, np.sqrt(np.mean(nonzero**2)) if len(nonzero) else 1.0
        else:
            center, scale = mean, values.std() or 1.0
        center, scale, fill = center * unit, scale * unit or 1.0, mean * unit
        single = bool(1e-20 < unit < 1e20 and (is_single or unit < 1000 * scale))  # nothing is lost
        moments = {"center": center, "scale": scale, "fill": fill}
        return cls(name=name, numbers=numbers, single=single, **moments, **ranges)

    def encode(self, table: Table) -> Encoded:
        values = self._clipped(table, self.numbers.read(self._with_digits(table), self.name))
        blank = np.isnan(values)
        with np.errstate(over="ignore"):
            if self.single:
                values = values.astype(np.float32).astype(float)
            scaled = (np.where(blank, self.fill, values) - self.center) / self.scale
        table.check(
            self.name,
            np.abs(scaled) > np.finfo(np.float32).max,
            "is too far from the values that the model was fitted to. Correct it or clear it.",
        )
        return Encoded(scaled[:, None], int(blank.sum()))

    def _with_digits(self, table: Table) -> Table:
        """A column that was fitted as 1 and 0 may come back as true and false."""
        column = table.find(self.name)
        if (self.center, self.scale) != (0, 1) or cells.is_number(table.arrays[column]):
            return table
        text = table.text(column)
        for digit, words in (("0", _FALSE), ("1", _TRUE)):
            text = pc.if_else(cells.is_among(text, words), digit, text)
        return replace(table, arrays={column: text})

    def _clipped(self, table: Table, values: np.ndarray) -> np.ndarray:
        if self.seen is None or self.fence is None:
            return values
        (low, high), known = self.seen, values[~np.isnan(values)]
        clipped = values.clip(*self.bounds or self.fence)
        outside = (known < low - (high - low) / 2) | (known > high + (high - low) / 2)
        far = (values < self.fence[0]) | (values > self.fence[1])
        # Whole numbers in a smaller unit, such as 45% for 45, are fractions far below their mean.
        is_fraction = np.modf(known)[0] != 0
        has_shrunk = (
            not self.numbers.decimal
            and is_fraction.sum() >= 5
            and 30 * np.abs(known).max() < abs(self.center)
        )
        if has_shrunk or 2 * outside.sum() > len(known):
            warn(
                f"{table.source}: column {self.name!r} ranges from {known.min():g} to "
                f"{known.max():g}, and the model was fitted on {low:g} to {high:g}. Unless it "
                "still means the same, do not trust the predictions."
            )
        elif far.any():
            row, more = int(far.argmax()), int(far.sum()) - 1
            warn(
                f"{table.where(row, table.find(self.name))}: {values[row]:g} is far outside the "
                f"usual {low:g} to {high:g}, and was read as {clipped[row]:g}."
                + (f" The column has {count(more, 'more such cell')}." if more else "")
            )
        return clipped


class Boolean(_Encoder):
    """1 for true, 0 for false, and `fill` for anything else."""

    kind: Literal["boolean"] = "boolean"
    fill: float

    def encode(self, table: Table) -> Encoded:
        text = table.text(self.name)
        truth = _truth(text)
        features = np.nan_to_num(truth, nan=self.fill)[:, None]
        return _with_unmatched(features, text.filter(np.isnan(truth)))


class Categorical(_Encoder):
    """One-hot. A blank or an unseen category is all zeros."""

    kind: Literal["categorical"] = "categorical"
    categories: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.categories)

    def encode(self, table: Table) -> Encoded:
        text = table.text(self.name)
        codes = match_categories(text, self.categories)
        rows = np.flatnonzero(codes >= 0)
        ones = np.ones(len(rows), np.float32)
        features = sparse.coo_array((ones, (rows, codes[rows])), (len(table), self.width))
        return _with_unmatched(features, text.filter(codes < 0))


class Date(_Encoder):
    """The place from `first` to `last`, and the sine and cosine of year, week and day."""

    kind: Literal["date"] = "date"
    pattern: str
    first: float  # in days since 1970
    last: float

    @classmethod
    def learn(cls, name: str, pattern: str, days: np.ndarray) -> "Date":
        """Span the usual dates, so that one like 9999-12-31 does not flatten the others' trend."""
        first, last = _range_within(days, REAL_DAYS)
        first, last = dates.usual_range(days[(first <= days) & (days <= last)])
        if fence := outlier_fence(days[(first <= days) & (days <= last)]):
            first, last = _range_within(days.clip(first, last), fence)
        return cls(name=name, pattern=pattern, first=first, last=last)

    @property
    def width(self) -> int:
        return 7

    def encode(self, table: Table) -> Encoded:
        days = dates.read_days(table, self.name, self.pattern)
        place = (days.clip(self.first, self.last) - self.first) / (self.last - self.first or 1)
        angles = 2 * np.pi * (days[:, None] / [365.2425, 7, 1] % 1)
        parts = np.column_stack([3 * place - 1.5, np.sin(angles), np.cos(angles)])
        return Encoded(np.nan_to_num(parts), int(np.isnan(days).sum()))


class Text(_Encoder):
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

    def encode(self, table: Table) -> Encoded:
        text = table.text(self.name).fill_null("").to_pylist()
        return Encoded(_word_counter(vocabulary=self.words).transform(text))


Encoder = Annotated[Numeric | Boolean | Categorical | Date | Text, Field(discriminator="kind")]


def learn_encoder(table: Table, name: str, seen: Table) -> Encoder | None:
    """Choose a column's encoder from its own cells. Returns None if they are blank, or names.

    Its statistics and categories come from `seen`, which holds all the table's rows or some.
    """
    is_categorical = name in table.categorical
    if not (is_categorical or cells.is_number(table.arrays[name])):
        text = table.text(name)
        if _holds_truths(cells.filled(text.unique())):
            truths = _truth(seen.text(name))
            return None if np.isnan(truths).all() else Boolean(name=name, fill=np.nanmean(truths))
    if not (is_categorical or pa.types.is_boolean(table.arrays[name].type)):
        if numbers := NumberFormat.learn(table, name):
            values = numbers.read(seen, name, UNLESS_CATEGORIES)
            values = values[~np.isnan(values)]
            return Numeric.learn(name, numbers, values) if len(values) else None
        if pattern := dates.find_pattern(table, name):
            days = dates.read_days(seen, name, pattern, UNLESS_CATEGORIES)
            days = days[~np.isnan(days)]
            return Date.learn(name, pattern, days) if len(days) else None
    text = seen.text(name)
    if not is_categorical:
        blanks = tuple(word for word in blank_words(text) if word != "none")  # as in "none, some"
        text = cells.filled(text, blanks)
        distinct = len(text.unique())
        if len(text) >= ENOUGH_TO_JUDGE and 4 * distinct > len(text):
            if pc.mean(pc.count_substring(text, " ")).as_py() + 1 >= SENTENCE:
                return Text.learn(name, text)
            if distinct > NEARLY_ALL * len(text):
                return None
    categories = distinct_values(text, f"{table.source}, column {name!r}")
    return Categorical(name=name, categories=categories) if categories else None


def _with_unmatched(features: Any, unmatched: pa.Array) -> Encoded:
    """Count the cells that matched no fitted value as blank or as unseen."""
    unseen = cells.filled(unmatched)
    return Encoded(features, len(unmatched) - len(unseen), tuple(unseen.unique().to_pylist()))


def outlier_fence(values: np.ndarray) -> Range | None:
    """The range beyond which a value is an outlier, or None if they are too few or too alike."""
    for usual in (values, values[values != 0]):
        if len(usual) >= ENOUGH_TO_JUDGE:
            low, high = np.quantile(usual, [0.05, 0.95], method="nearest").tolist()
            if 0 < (reach := FAR * (high - low)) < 1e300:
                low, high = low - reach, high + reach
                return (low, high) if usual is values else (min(low, 0), max(high, 0))
    return None


def _range_within(values: np.ndarray, limits: Range) -> Range:
    """The range of the values within the limits, or of all if none is."""
    within = values[(limits[0] <= values) & (values <= limits[1])]
    within = within if len(within) else values
    return within.min(), within.max()


def _holds_truths(distinct: pa.Array) -> bool:
    """Whether the cells spell both true and false, in words, and nothing else."""
    words = set(pc.utf8_lower(plain_numbers(distinct)).to_pylist())
    has_both = not (words.isdisjoint(_TRUE) or words.isdisjoint(_FALSE))
    return has_both and words != {"0", "1"} and any(words <= kind for kind in _SPELLINGS)


def _truth(text: pa.Array) -> np.ndarray:
    """1, 0, or NaN for a cell that is neither."""
    place = cells.positions(pc.utf8_lower(plain_numbers(text)), pa.array(_FALSE + _TRUE))
    return np.where(place < 0, np.nan, place >= len(_FALSE))


def _word_counter(**options: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(binary=True, dtype=np.float32, **options)
