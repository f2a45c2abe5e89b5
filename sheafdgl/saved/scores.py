"""How well a model's predictions match known labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field

from sheafdgl.io.wording import count
from sheafdgl.settings import Strict
from sheafdgl.tasks.decoders import Claims, Decoder
from sheafdgl.tasks.metrics import METRICS
from sheafdgl.tasks.targets import Thresholds

TITLES = {
    "accuracy": "Accuracy",
    "macro-f1": "Macro-F1",
    "auroc": "AUROC",
    "average-precision": "Avg. precision",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}
BINS = 10
MOST_CONFUSED = 12  # classes in a confusion matrix that is shown
RESAMPLES, MOST_RESAMPLED = 100, 2000  # of the bootstrap, and the rows in each

Points = tuple[tuple[float, float], ...]
Grid = list[list[str]]  # a header, and rows


class Figures(Strict):
    """Shares are fractions, and errors are in the label's units. None where undefined."""

    model_config = ConfigDict(extra="allow")  # a task's own metrics

    accuracy: float | None = None
    macro_f1: float | None = None
    auroc: float | None = None
    average_precision: float | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None

    @classmethod
    def of(cls, values: Mapping[str, float | None]) -> "Figures":
        return cls(**{k.replace("-", "_") if k in METRICS else k: x for k, x in values.items()})

    def defined(self) -> dict[str, float]:
        """By the metrics' names."""
        ours = {name: getattr(self, name.replace("-", "_")) for name in TITLES}
        return {k: x for k, x in (ours | (self.model_extra or {})).items() if x is not None}

    def __getitem__(self, metric: str) -> float | None:
        return self.defined().get(metric)


class ScoreSheet(Strict):
    """How a task's figures are shown."""

    shares: tuple[str, ...] = tuple(name for name in METRICS if METRICS[name].is_share)
    floor: str = "majority class"  # what the figures called `majority` are of

    def __repr__(self) -> str:
        """As a notebook shows it. `model_dump` has every figure."""
        return str(self)

    def title(self, metric: str) -> str:
        return TITLES.get(metric, metric) + " %" * (metric in self.shares)

    def shown(self, metric: str, value: float | None) -> str:
        if value is None:
            return ""
        if metric in self.shares:
            return f"{100 * value:.1f}"
        return format(value, ".3f" if metric == "r2" else ",.0f" if abs(value) >= 1e4 else ",.5g")

    def cells(self, figures: Figures, metrics: Sequence[str]) -> list[str]:
        return [self.shown(metric, figures[metric]) for metric in metrics]


class Evaluation(ScoreSheet):
    """A model's scores on some labelled rows."""

    rows: int
    objective: str
    names: tuple[str, ...]
    model: Figures
    majority: Figures  # of always predicting the same
    standard_errors: Figures = Figures()  # of the metric that the model was chosen by
    calibration_error: float | None = None  # the expected one, in `BINS` of equal width
    confusion: tuple[tuple[int, ...], ...] = ()  # [true][predicted]
    curves: dict[str, Points] = Field(default_factory=dict)

    def confusion_grid(self) -> Grid:
        if not 0 < len(self.confusion) <= MOST_CONFUSED:
            return []
        rows = zip(self.names, self.confusion, strict=True)
        return [["True \\ predicted", *self.names], *([n, *(f"{k:,}" for k in r)] for n, r in rows)]

    def __str__(self) -> str:
        metrics = list(self.model.defined())
        scores = [
            ["", *map(self.title, metrics)],
            ["model", *self.cells(self.model, metrics)],
            [self.floor, *self.cells(self.majority, metrics)],
        ]
        note = f"Scored on {count(self.rows, 'labelled row')}."
        for metric, error in self.standard_errors.defined().items():
            note += f" The standard error of {metric} is {self.shown(metric, error)}."
        if self.calibration_error is not None:
            note += f" Expected calibration error: {self.calibration_error:.3f}."
        return "\n\n".join(filter(None, [aligned(scores), aligned(self.confusion_grid()), note]))


@dataclass(frozen=True, eq=False)
class Scored:
    """Known labels, and a model's outputs, predictions and decisions for them."""

    decoder: Decoder
    labels: np.ndarray
    outputs: np.ndarray
    predictions: np.ndarray
    decided: np.ndarray

    @classmethod
    def of(
        cls, decoder: Decoder, labels: np.ndarray, outputs: np.ndarray, thresholds: Thresholds
    ) -> "Scored":
        predictions = decoder.predict(outputs)
        return cls(decoder, labels, outputs, predictions, decoder.decided(predictions, thresholds))

    @classmethod
    def pooled(cls, parts: Sequence["Scored"]) -> "Scored":
        arrays = zip(*((p.labels, p.outputs, p.predictions, p.decided) for p in parts), strict=True)
        return cls(parts[0].decoder, *map(np.concatenate, arrays))

    def metric(self, name: str, rows: np.ndarray | slice = slice(None)) -> float | None:
        arrays = (array[rows] for array in (self.labels, self.predictions, self.decided))
        value = float(self.decoder.metric(name).compute(*self.decoder.arguments(name, *arrays)))
        return value if np.isfinite(value) else None

    def figures(self) -> Figures:
        return Figures.of({m.name: self.metric(m.name) for m in self.decoder.task.metrics})

    def standard_error(self, name: str) -> float | None:
        """By the bootstrap, scaled from smaller samples where the rows are many."""
        total, size = len(self.labels), min(len(self.labels), MOST_RESAMPLED)
        samples = np.random.default_rng(0).integers(total, size=(RESAMPLES, size))
        values = [value for rows in samples if (value := self.metric(name, rows)) is not None]
        return float(np.std(values) * np.sqrt(size / total)) if len({*values}) > 1 else None

    def evaluation(self, training: np.ndarray, metric: str) -> Evaluation:
        """`training` holds the encoded labels from which the floor is made."""
        decoder, rows = self.decoder, len(self.labels)
        constant = decoder.constant(training, self.outputs).repeat(rows, 0)
        floor = replace(self, predictions=constant, decided=decoder.decided(constant, None))
        return Evaluation(
            shares=tuple(metric.name for metric in decoder.task.metrics if metric.is_share),
            floor=decoder.floor,
            rows=rows,
            objective=decoder.target.objective,
            names=decoder.target.names,
            model=self.figures(),
            majority=floor.figures(),
            standard_errors=Figures.of({metric: self.standard_error(metric)}),
            confusion=tuple(map(tuple, decoder.confusion(self.labels, self.decided).tolist())),
            **self._curves(),
        )

    def _curves(self) -> dict[str, Any]:
        if (claims := self.decoder.claims(self.labels, self.predictions)) is None:
            return {}
        if (rankings := self.decoder.rankings(self.labels, self.predictions)) is None:
            edges = np.quantile(claims.stated, np.arange(1, BINS) / BINS)  # of values
            return {"curves": {"calibration": _binned(claims, edges)[0]}}
        points, sizes = _binned(claims, np.arange(1, BINS) / BINS)
        error = float(np.average(np.abs(np.diff(points))[:, 0], weights=sizes))
        curve = tuple(point for point, size in zip(points, sizes, strict=True) if size >= 5)
        curves = _ranking_curves(rankings) | ({"calibration": curve} if curve else {})
        return {"calibration_error": error, "curves": curves}


def aligned(grid: Grid, names: int = 1) -> str:
    """As text, with the first `names` columns to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    formats = [f"{'<' if k < names else '>'}{width}" for k, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, formats)).rstrip() for row in grid)


def _ranking_curves(rankings: Claims) -> dict[str, Points]:
    from sklearn import metrics

    scores, truth = rankings
    if not 0 < truth.sum() < len(truth):
        return {}
    precision, recall, _ = metrics.precision_recall_curve(truth, scores, drop_intermediate=True)
    false, true, _ = metrics.roc_curve(truth, scores)
    return {"precision-recall": _thinned(recall, precision), "roc": _thinned(false, true)}


def _binned(claims: Claims, edges: np.ndarray) -> tuple[Points, np.ndarray]:
    """The mean of what is stated and what is so in each bin that holds any, and its size."""
    bins = np.unique(np.searchsorted(edges, claims.stated), return_inverse=True)[1]
    sizes = np.bincount(bins)
    means = (np.bincount(bins, values) / sizes for values in claims)
    return tuple(zip(*(mean.tolist() for mean in means), strict=True)), sizes


def _thinned(x: np.ndarray, y: np.ndarray) -> Points:
    """At most 100 points, evenly spaced along the curve."""
    length = np.hypot(np.diff(x, prepend=x[0]), np.diff(y, prepend=y[0])).cumsum()
    kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], 100)).clip(max=len(x) - 1))
    return tuple(zip(x[kept].round(4).tolist(), y[kept].round(4).tolist(), strict=True))
