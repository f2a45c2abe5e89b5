"""A metric as results know it: enough to rank and print it without the task that computed it."""

import math
from dataclasses import dataclass

from sheafdgl.tasks.metrics import METRICS, field_name

_TITLES = {"macro-f1": "macro-F1", "auroc": "AUROC", "mae": "MAE", "rmse": "RMSE", "r2": "R²"}
_RANGES = {"mae": (0, math.inf), "rmse": (0, math.inf), "r2": (-math.inf, 1)}
_RANGES |= {name: (0, 1) for name, metric in METRICS.items() if metric.is_share}


@dataclass(frozen=True)
class Measure:
    name: str = "accuracy"
    lower_is_better: bool = False
    percent: bool = True  # how it is printed; it is stored as a fraction

    @property
    def title(self) -> str:
        return _TITLES.get(self.name, self.name.replace("-", " "))

    @property
    def heading(self) -> str:
        """The title, with its unit."""
        return self.title + " (%)" * self.percent

    @property
    def sign(self) -> int:
        """Times this, higher is better."""
        return -1 if self.lower_is_better else 1

    @property
    def scale(self) -> int:
        return 100 if self.percent else 1

    def field(self, part: str) -> str:
        return field_name(part, self.name)

    def text(self, value: float, std: float | None = None) -> str:
        """Percentages have two decimals, and other values four significant digits."""
        size = max(abs(value), std or 0)
        digits = 2 if self.percent else max(0, 3 - math.floor(math.log10(size or 1)))
        numbers = (value,) if std is None else (value, std)
        return " ± ".join(f"{self.scale * number:z.{digits}f}" for number in numbers)


def is_share(name: str) -> bool:
    """Whether this is one of our own metrics that lie between 0 and 1."""
    return _RANGES.get(name) == (0, 1)


def check_score(name: str, value: float) -> None:
    """Refuse, as a validator does, what the metric of this name cannot have given."""
    low, high = _RANGES.get(name, (-math.inf, math.inf))
    if not (math.isfinite(value) and low - 1e-6 <= value <= high + 1e-6):
        raise ValueError(f"{name} cannot be {value}")
