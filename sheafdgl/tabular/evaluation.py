"""How well a model's predictions match known labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from sheafdgl.display.text import count, text_table
from sheafdgl.settings import Strict
from sheafdgl.tabular.decoder import Decoder
from sheafdgl.tasks.measures import Measure
from sheafdgl.tasks.metrics import METRICS
from sheafdgl.tasks.targets import Thresholds

BINS = 10  # of a calibration curve
MANY_CLASSES = 100  # past which they are not each ranked, nor their confusions counted
MOST_SHOWN = 12  # classes in a confusion matrix
RESAMPLES, MOST_RESAMPLED = 100, 2000  # of the bootstrap, and the rows in each
FLOOR_NAMES: dict[str | None, str] = {
    "classification": "majority class",
    "multilabel": "usual tags",
    "regression": "mean value",
    None: "mean output",
}
_OF_DECISIONS = "accuracy", "macro-f1"  # the metrics that thresholds bear on
_OF_RANKS = "auroc", "average-precision"

Points = tuple[tuple[float, float], ...]
Grid = list[list[str]]  # a header, and rows


class Scores(BaseModel):
    """A value for each metric that is defined, as `scores["macro-f1"]` or `scores.macro_f1`."""

    model_config = ConfigDict(extra="allow", frozen=True)

    @classmethod
    def of(cls, values: Mapping[str, float | None]) -> "Scores":
        return cls(**{k.replace("-", "_"): x for k, x in values.items() if x is not None})

    def __getitem__(self, metric: str) -> float | None:
        return (self.model_extra or {}).get(metric.replace("-", "_"))


class Evaluation(Strict):
    """A model's scores on some labelled rows, beside those of always predicting the same."""

    metric: str  # which the model was chosen by
    measures: tuple[Measure, ...]  # how each of the task's metrics is shown
    rows: int = 0
    names: tuple[str, ...] = ()  # of the classes or tags
    model: Scores = Scores()
    majority: Scores = Scores()
    floor: str = ""  # what `majority` always predicts
    standard_error: float | None = None  # of the metric
    calibration_error: float | None = None  # the expected one, in bins of equal width
    confusion: tuple[tuple[int, ...], ...] = ()  # [true][predicted]
    curves: dict[str, Points] = Field(default_factory=dict)

    @property
    def measure(self) -> Measure:
        return next(measure for measure in self.measures if measure.name == self.metric)

    def score_grid(self, rows: Sequence[tuple[str, Scores]]) -> Grid:
        """A table of named scores, with a column for each defined metric, the chosen one first."""
        shown = [measure for measure in self.measures if self.model[measure.name] is not None]
        shown.sort(key=lambda measure: measure.name != self.metric)
        cells = [[name, *(m.text(scores[m.name]) for m in shown)] for name, scores in rows]
        return [["", *(measure.heading for measure in shown)], *cells]

    def confusion_grid(self) -> Grid:
        if not 0 < len(self.confusion) <= MOST_SHOWN:
            return []
        rows = zip(self.names, self.confusion, strict=True)
        return [["true \\ predicted", *self.names], *([n, *(f"{k:,}" for k in r)] for n, r in rows)]

    def error_notes(self) -> list[str]:
        notes = []
        if self.standard_error is not None:
            error = self.measure.text(self.standard_error)
            notes.append(f"The standard error of {self.measure.title} is {error}.")
        if self.calibration_error is not None:
            notes.append(f"The expected calibration error is {self.calibration_error:.3f}.")
        return notes

    def __str__(self) -> str:
        scores = self.score_grid([("model", self.model), (self.floor, self.majority)])
        notes = " ".join([f"Scored on {count(self.rows, 'labelled row')}.", *self.error_notes()])
        tables = [text_table(grid, 1) for grid in (scores, self.confusion_grid()) if grid]
        return "\n\n".join([*tables, notes])

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, eq=False)
class Predicted:
    """Known labels, and a model's outputs, predictions and decisions for them."""

    decoder: Decoder
    labels: np.ndarray
    outputs: np.ndarray
    predictions: np.ndarray
    decisions: np.ndarray

    @classmethod
    def of(
        cls, decoder: Decoder, labels: np.ndarray, outputs: np.ndarray, thresholds: Thresholds
    ) -> "Predicted":
        predictions = decoder.predict(outputs)
        return cls(decoder, labels, outputs, predictions, decoder.decide(predictions, thresholds))

    @classmethod
    def concatenate(cls, parts: Sequence["Predicted"]) -> "Predicted":
        arrays = [(p.labels, p.outputs, p.predictions, p.decisions) for p in parts]
        return cls(parts[0].decoder, *map(np.concatenate, zip(*arrays, strict=True)))

    def score(self, metric: str, rows: np.ndarray | slice = slice(None)) -> float | None:
        """The metric on some of the rows, or None if it is undefined there."""
        labels = self.labels[rows]
        values = (self.decisions if metric in _OF_DECISIONS else self.predictions)[rows]
        if self.decoder.positive == 0 and metric in METRICS:  # they rank the second class
            labels, values = 1 - labels, values[:, ::-1]
        value = float(self.decoder.metric(metric).compute(labels, values))
        return value if np.isfinite(value) else None

    def scores(self, chosen: str) -> Scores:
        """Every metric, but of those that rank each of very many classes only the `chosen` one."""
        names = [metric.name for metric in self.decoder.task.metrics]
        if len(self.decoder.target.names) > MANY_CLASSES:
            names = [name for name in names if name == chosen or name not in _OF_RANKS]
        return Scores.of({name: self.score(name) for name in names})

    def standard_error(self, metric: str) -> float | None:
        """The bootstrap's, scaled from smaller samples where the rows are many."""
        total, size = len(self.labels), min(len(self.labels), MOST_RESAMPLED)
        samples = np.random.default_rng(0).integers(total, size=(RESAMPLES, size))
        values = [value for rows in samples if (value := self.score(metric, rows)) is not None]
        return float(np.std(values) * np.sqrt(size / total)) if len({*values}) > 1 else None

    def evaluate(self, metric: str, training: np.ndarray) -> Evaluation:
        """All the scores and curves. The floor predicts the mean of `training`, encoded labels."""
        decoder, names = self.decoder, self.decoder.target.names
        constant = (training if decoder.objective else self.outputs).mean(0, keepdims=True)
        if decoder.objective in ("regression", None):  # shares are predictions already
            constant = decoder.predict(constant)
        constant = constant.repeat(len(self.labels), 0)
        floor = replace(self, predictions=constant, decisions=decoder.decide(constant, None))
        confusion: Any = []
        if decoder.objective == "classification" and len(names) <= MANY_CLASSES:
            pairs = self.labels * len(names) + self.decisions.argmax(1)
            confusion = np.bincount(pairs, minlength=len(names) ** 2).reshape(len(names), -1)
        return Evaluation(
            metric=metric,
            measures=tuple(map(Measure.of, decoder.task.metrics)),
            rows=len(self.labels),
            names=names,
            model=self.scores(metric),
            majority=floor.scores(metric),
            floor=FLOOR_NAMES[decoder.objective],
            standard_error=self.standard_error(metric),
            confusion=tuple(tuple(row.tolist()) for row in confusion),
            **self._curves(),
        )

    def _curves(self) -> dict[str, Any]:
        from sklearn.metrics import precision_recall_curve, roc_curve

        objective, positive = self.decoder.objective, self.decoder.positive
        if objective is None:
            return {}
        if objective == "regression":
            values = self.predictions.ravel()
            edges = np.quantile(values, np.arange(1, BINS) / BINS)
            return {"curves": {"calibration": _points(_binned(values, self.labels, edges)[0])}}

        chances, truth = self.predictions, self.decoder.target.encode(self.labels)
        if positive is not None:
            chances, truth = chances[:, [positive]], truth[:, [positive]]
        curves = {}
        if 0 < truth.sum() < truth.size:
            pairs = truth.ravel(), chances.ravel()
            precision, recall, _ = precision_recall_curve(*pairs, drop_intermediate=True)
            curves["precision-recall"] = _thinned(recall, precision)
            curves["roc"] = _thinned(*roc_curve(*pairs)[:2])
        if objective == "classification":  # of many classes, the likeliest is judged
            chances, truth = chances.max(1), truth[np.arange(len(truth)), chances.argmax(1)]
        means, sizes = _binned(chances.ravel(), truth.ravel(), np.arange(1, BINS) / BINS)
        if (sizes >= 5).any():
            curves["calibration"] = _points(means[sizes >= 5])
        error = np.average(np.abs(means[:, 0] - means[:, 1]), weights=sizes)
        return {"calibration_error": float(error), "curves": curves}


def _binned(
    predicted: np.ndarray, actual: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The two means [bins,2] in each bin of the predictions that holds any, and its size."""
    bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
    sizes = np.bincount(bins)
    return np.column_stack([np.bincount(bins, x) / sizes for x in (predicted, actual)]), sizes


def _thinned(x: np.ndarray, y: np.ndarray) -> Points:
    """At most 100 points, evenly spaced along the curve."""
    length = np.hypot(np.diff(x, prepend=x[0]), np.diff(y, prepend=y[0])).cumsum()
    kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], 100)).clip(max=len(x) - 1))
    return _points(np.column_stack([x, y])[kept].round(4))


def _points(pairs: np.ndarray) -> Points:
    return tuple((x, y) for x, y in pairs.tolist())
