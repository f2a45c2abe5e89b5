"""Differences in test accuracy, with their 95% intervals."""

import math
import statistics
from dataclasses import dataclass

from scipy import stats

from benchmarks.paper.scores import Score
from sheafdgl.registry.experiment import Published
from sheafdgl.reports.pairs import interval_half_width

PUBLISHED_RUNS = 10


@dataclass(frozen=True)
class Gap:
    mean: float
    reach: float  # half the interval's width

    @property
    def verdict(self) -> str:
        return "level" if abs(self.mean) <= self.reach else "ahead" if self.mean > 0 else "behind"

    def __str__(self) -> str:
        text = f"{self.mean:+z.1f} ± {self.reach:.1f}".replace("-", "−")
        return text if self.verdict == "level" else f"**{text}**"


def paired(ours: Score, other: Score) -> Gap:
    """Student's, over the seeds that both have. A seed fixes the split and any drawn features."""
    if ours.seed != other.seed:
        raise ValueError("Scores on different seeds cannot be paired.")
    gaps = [a - b for a, b in zip(ours.test, other.test, strict=False)]
    return Gap(statistics.fmean(gaps), interval_half_width(gaps))


def to_published(ours: Score, published: Published) -> Gap:
    """Welch's, since the paper's splits are not ours."""
    own, theirs = ours.std**2 / ours.runs, (100 * published.std) ** 2 / PUBLISHED_RUNS
    freedom = (own + theirs) ** 2 / (own**2 / (ours.runs - 1) + theirs**2 / (PUBLISHED_RUNS - 1))
    reach = stats.t.ppf(0.975, freedom) * math.sqrt(own + theirs)
    return Gap(ours.mean - 100 * published.mean, reach)
