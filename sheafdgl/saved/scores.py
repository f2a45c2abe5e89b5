"""How well a model's estimates match known labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from sheafdgl.io.wording import count
from sheafdgl.saved.targets import Target, Thresholds
from sheafdgl.settings import Strict
from sheafdgl.tasks.metrics import METRICS

METRICS_OF = {
    "classification": ("accuracy", "macro-f1", "auroc", "average-precision"),
    "multilabel": ("average-precision", "auroc", "macro-f1"),
    "regression": ("rmse", "mae", "r2"),
}
TITLES = {
    "accuracy": "Accuracy %",
    "macro-f1": "Macro-F1 %",
    "auroc": "AUROC %",
    "average-precision": "Avg. precision %",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}
LOPSIDED = 0.8  # with this share in one class, the others are rare
BINS = 10
MOST_CONFUSED = 12  # classes in a confusion matrix

Points = tuple[tuple[float, float], ...]
Grid = list[list[str]]  # a header, and rows


class Figures(Strict):
    """Shares are fractions, and errors are in the label's units. None where undefined."""

    accuracy: float | None = None
    macro_f1: float | None = None
    auroc: float | None = None
    average_precision: float | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None

    def __getitem__(self, metric: str) -> float | None:
        return getattr(self, metric.replace("-", "_"))

    def cells(self, metrics: Sequence[str]) -> list[str]:
        return [shown(metric, self[metric]) for metric in metrics]


class Evaluation(Strict):
    """A model's scores on some labelled rows."""

    rows: int
    objective: str
    names: tuple[str, ...]
    model: Figures
    majority: Figures  # of always predicting the commonest class, or the mean
    calibration_error: float | None = None  # the expected one, in `BINS` of equal width
    confusion: tuple[tuple[int, ...], ...] = ()  # [true][predicted]
    curves: dict[str, Points] = Field(default_factory=dict)

    def confusion_grid(self) -> Grid:
        if not 0 < len(self.confusion) <= MOST_CONFUSED:
            return []
        rows = zip(self.names, self.confusion, strict=True)
        return [["True \\ predicted", *self.names], *([n, *(f"{k:,}" for k in r)] for n, r in rows)]

    def __str__(self) -> str:
        metrics = METRICS_OF[self.objective]
        scores = [
            ["", *(TITLES[metric] for metric in metrics)],
            ["model", *self.model.cells(metrics)],
            [floor_name(self.objective), *self.majority.cells(metrics)],
        ]
        note = f"Scored on {count(self.rows, 'labelled row')}."
        if self.calibration_error is not None:
            note += f" Expected calibration error: {self.calibration_error:.3f}."
        return "\n\n".join(filter(None, [aligned(scores), aligned(self.confusion_grid()), note]))


@dataclass(frozen=True, eq=False)
class Scored:
    """Known labels, and a model's estimates and decisions for them. All are [n,C]."""

    target: Target
    truth: np.ndarray
    estimates: np.ndarray
    decided: np.ndarray

    @classmethod
    def of(
        cls, target: Target, targets: np.ndarray, outputs: np.ndarray, thresholds: Thresholds
    ) -> "Scored":
        estimates = target.estimates(outputs.astype(float))
        return cls(target, target.truth(targets), estimates, target.decide(estimates, thresholds))

    @classmethod
    def pooled(cls, parts: Sequence["Scored"]) -> "Scored":
        arrays = zip(*((part.truth, part.estimates, part.decided) for part in parts), strict=True)
        return cls(parts[0].target, *map(np.vstack, arrays))

    def metric(self, name: str, rows: np.ndarray | slice = slice(None)) -> float | None:
        truth = self.truth
        scores = self.decided if name in ("accuracy", "macro-f1") else self.estimates
        if self.target.objective == "classification":
            order = self._positive_last
            truth, scores = truth[:, order].argmax(1), scores[:, order]
        value = float(METRICS[name].compute(truth[rows], scores[rows]))
        return value if np.isfinite(value) else None

    def figures(self) -> Figures:
        names = METRICS_OF[self.target.objective]
        return Figures(**{name.replace("-", "_"): self.metric(name) for name in names})

    def standard_error(self, name: str) -> float | None:
        """By the bootstrap, scaled from samples of at most 5,000 rows."""
        total, size = len(self.truth), min(len(self.truth), 5000)
        samples = np.random.default_rng(0).integers(total, size=(30, size))
        values = [value for rows in samples if (value := self.metric(name, rows)) is not None]
        return float(np.std(values) * np.sqrt(size / total)) if len({*values}) > 1 else None

    def evaluation(self, usual: np.ndarray) -> Evaluation:
        """`usual` is the mean target [C] that the floor always predicts."""
        target = self.target
        constant = np.broadcast_to(target.truth(usual[None]), self.truth.shape)
        floor = replace(self, estimates=constant, decided=target.decide(constant, None))
        stated, actual = self._claims()
        edges = np.quantile(stated, np.arange(1, BINS) / BINS)
        details: dict = {"curves": {"calibration": _binned(stated, actual, edges)[0]}}
        if target.objective != "regression":
            points, sizes = _binned(stated, actual, np.arange(1, BINS) / BINS)
            error = float(np.average(np.abs(np.diff(points))[:, 0], weights=sizes))
            curve = tuple(point for point, size in zip(points, sizes, strict=True) if size >= 5)
            curves = self._ranking() | ({"calibration": curve} if curve else {})
            details = {"calibration_error": error, "curves": curves}
        if target.objective == "classification" and len(target.names) <= 100:
            counts = (self.truth.T.astype(float) @ self.decided).astype(int)
            details["confusion"] = tuple(map(tuple, counts.tolist()))
        return Evaluation(
            rows=len(self.truth),
            objective=target.objective,
            names=target.names,
            model=self.figures(),
            majority=floor.figures(),
            **details,
        )

    @property
    def _positive_last(self) -> slice:
        """Of two classes, ranking is about the second, unless the first is rare."""
        is_first = self.truth.shape[1] == 2 and self.truth[:, 1].mean() >= LOPSIDED
        return slice(None, None, -1 if is_first else 1)

    def _claims(self) -> tuple[np.ndarray, np.ndarray]:
        """What the model states, and what is so. Of many classes, it is about the likeliest."""
        if self.target.objective == "classification" and self.truth.shape[1] > 2:
            return self.estimates.max(1), self.estimates.argmax(1) == self.truth.argmax(1)
        return self._pairs()

    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        if self.target.objective == "classification" and self.truth.shape[1] == 2:
            positive = [0, 1][self._positive_last][1]
            return self.estimates[:, positive], self.truth[:, positive]
        return self.estimates.ravel(), self.truth.ravel()

    def _ranking(self) -> dict[str, Points]:
        """Curves over all pairs of a row and a class or tag."""
        from sklearn import metrics

        scores, truth = self._pairs()
        if not 0 < truth.sum() < len(truth):
            return {}
        precision, recall, _ = metrics.precision_recall_curve(truth, scores, drop_intermediate=True)
        false, true, _ = metrics.roc_curve(truth, scores)
        return {"precision-recall": _thinned(recall, precision), "roc": _thinned(false, true)}


def shown(metric: str, value: float | None) -> str:
    if value is None:
        return ""
    if METRICS[metric].is_share:
        return f"{100 * value:.1f}"
    return format(value, ".3f" if metric == "r2" else ",.0f" if abs(value) >= 1e4 else ",.5g")


def floor_name(objective: str) -> str:
    return {"regression": "mean value", "multilabel": "usual tags"}.get(objective, "majority class")


def aligned(grid: Grid, names: int = 1) -> str:
    """As text, with the first `names` columns to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    formats = [f"{'<' if k < names else '>'}{width}" for k, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, formats)).rstrip() for row in grid)


def _binned(x: np.ndarray, y: np.ndarray, edges: np.ndarray) -> tuple[Points, np.ndarray]:
    """The mean x and y of each bin that holds any, and its size."""
    bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    sizes = np.bincount(bins)
    means = (np.bincount(bins, values) / sizes for values in (x, y))
    return tuple(zip(*(mean.tolist() for mean in means), strict=True)), sizes


def _thinned(x: np.ndarray, y: np.ndarray) -> Points:
    """At most 100 points, evenly spaced along the curve."""
    length = np.hypot(np.diff(x, prepend=x[0]), np.diff(y, prepend=y[0])).cumsum()
    kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], 100)).clip(max=len(x) - 1))
    return tuple(zip(x[kept].round(4).tolist(), y[kept].round(4).tolist(), strict=True))
