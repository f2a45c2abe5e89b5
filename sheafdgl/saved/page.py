"""A fit's report as one HTML page, which loads nothing else and has no script."""

from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from sheafdgl.saved.report import Report
from sheafdgl.saved.scores import Points

_CURVES = {
    "precision-recall": ("Precision and recall", "Recall", "Precision"),
    "roc": ("ROC", "False positive rate", "True positive rate"),
    "calibration": ("Calibration", "Predicted", "Observed"),
}


def page(report: Report, label: str) -> str:
    curves = report.evaluation.curves if report.evaluation else {}
    are_shares = bool(report.evaluation and report.evaluation.calibration_error is not None)
    template = files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    return jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        report=report,
        label=label,
        title=report.title(report.metric),
        shown=report.shown,
        charts=[_chart(name, curves[name], are_shares) for name in _CURVES if name in curves],
    )


def _chart(name: str, points: Points, are_shares: bool) -> dict[str, Any]:
    """Both axes have the same range, and are 200 units long."""
    low, high = (0, 1) if are_shares else (np.min(points), np.max(points))
    scaled = 200 * (np.array(points) - low) / (high - low or 1)
    return {
        "name": name,
        "texts": _CURVES[name],
        "points": [(f"{x:.1f}", f"{200 - y:.1f}") for x, y in scaled],
        "ticks": [(200 * share, f"{low + share * (high - low):.3g}") for share in (0, 0.5, 1)],
    }
