"""Charts, drawn with matplotlib, at the width of a paper's column or page."""

import io
import re
import textwrap
import warnings
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sheafdgl import atomic
from sheafdgl.display.text import printable
from sheafdgl.errors import InvalidValueError, warn

# The first seven are Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
COLOURS += ["#999999", "#882255", "#999933"]
MOST_LINES = len(COLOURS)
_MARKERS = "osD^vPX<>p"
_MOST_MARKERS = 20  # a longer line has a band in place of error bars, and only a few markers
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
    "figure.constrained_layout.wspace": 0.06,
    "svg.hashsalt": "sheafdgl",  # the same results give the same file
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.usetex": False,
}

Samples = dict[Any, list[float]]  # at each x, a value from each run


class Style(NamedTuple):
    """How a line looks in every chart. Markers tell apart the lines of a chart that share one."""

    colour: int
    dashed: bool = False


@dataclass(frozen=True)
class Panel:
    """Named lines that show the mean and standard deviation of samples. `x` and `y` are labels."""

    x: str
    y: str
    lines: dict[str, Samples]
    log: bool = False


@dataclass(frozen=True)
class Curve:
    """A panel with one line through (x, y) points in their order, such as a ROC curve."""

    x: str
    y: str
    points: Sequence[tuple[float, float]]
    diagonal: bool = False  # whether y = x is drawn for reference
    markers: bool = False


@dataclass(frozen=True)
class Bars:
    """A panel of named horizontal bars from the top down, coloured by their sign."""

    x: str
    y: str
    values: Sequence[float]
    names: Sequence[str] = ()
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Chart:
    """Panels side by side. The name is for its file, and the title and caption for a page."""

    name: str
    title: str
    caption: str
    panels: Sequence[Panel | Curve | Bars]
    styles: Mapping[str, Style] = field(default_factory=dict)  # by the name of the line


def svg_uri(chart: Chart) -> str:
    """The chart as the `src` of an `<img>`, so that a page needs no other file."""
    return "data:image/svg+xml;base64," + b64encode(draw(chart, "svg")).decode()


def save(charts: Iterable[Chart], folder: Path, suffix: str) -> list[Path]:
    """Write a file for each chart, and return their paths."""
    paths: list[Path] = []
    for chart in charts:
        stem = re.sub(r"[^\w=.]+", "-", chart.name, flags=re.ASCII).strip("-")[:150]
        path = folder / f"{stem}.{suffix}"
        paths.append(path.with_stem(f"{stem}-{len(paths)}") if path in paths else path)
        atomic.write_bytes(paths[-1], draw(chart, suffix))
    return paths


def format_of(path: Path) -> str:
    """Return the format that a file's suffix names, if a chart can be drawn in it."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InvalidValueError(f"Cannot draw to {path}. End its name in .png, .svg or .pdf.")
    return path.suffix[1:].lower()


def draw(chart: Chart, suffix: str, with_title: bool = False) -> bytes:
    """Draw a chart as "png", "svg" or "pdf". By default the title is left to the page."""
    names = list(dict.fromkeys(n for p in chart.panels if isinstance(p, Panel) for n in p.lines))
    width = 7.0 if len(chart.panels) > 1 or with_title else 4.4
    columns = max(1, min(len(names), int(width / (0.7 + 0.07 * max(map(len, names), default=0)))))
    height = 2.7 + 0.19 * -(-len(names) // columns)
    height = max([height, *(1 + 0.2 * len(p.values) for p in chart.panels if isinstance(p, Bars))])
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing")
        figure = Figure((width, height), layout="constrained")
        if with_title:
            figure.suptitle(plain(chart.title))
        handles: dict[str, Any] = {}
        for number, panel in enumerate(chart.panels, 1):
            axes = figure.add_subplot(1, len(chart.panels), number)
            if isinstance(panel, Curve):
                _draw_curve(axes, panel)
            elif isinstance(panel, Bars):
                _draw_bars(axes, panel)
            else:
                handles = _draw_panel(axes, panel, _looks(names, chart.styles)) | handles
            axes.set(xlabel=plain(panel.x), ylabel=plain(panel.y), axisbelow=True)
        if labels := list(map(plain, handles)):
            figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=columns)
        image = io.BytesIO()
        metadata = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(suffix)
        figure.savefig(image, format=suffix, dpi=300, metadata=metadata, bbox_inches="tight")
    if any("Glyph" in str(warning.message) for warning in caught):
        warn("Matplotlib's font lacks some letters of a chart, and draws boxes for them.")
    return image.getvalue()


def _draw_curve(axes: Axes, curve: Curve) -> None:
    x, y = np.transpose(curve.points)
    if curve.diagonal:
        ends = np.min(curve.points), np.max(curve.points)
        axes.plot(ends, ends, color="#999999", linestyle="--", linewidth=0.8)
    axes.plot(x, y, color=COLOURS[0], marker="o" if curve.markers else None)


def _draw_bars(axes: Axes, bars: Bars) -> None:
    places = range(len(bars.values))
    axes.barh(places, bars.values, color=[COLOURS[0 if x > 0 else 1] for x in bars.values])
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(bars.names)), list(map(plain, bars.names)))
    axes.set_ylim(max(len(places), 1) - 0.5, -0.5)
    axes.set_xlim(bars.limits)
    axes.grid(False, axis="y")


def _looks(names: list[str], styles: Mapping[str, Style]) -> dict[str, dict[str, Any]]:
    looks, earlier = {}, list[dict[str, Any]]()
    for number, name in enumerate(names):
        colour, dashed = styles.get(name, Style(number))
        look = {"color": COLOURS[colour % len(COLOURS)], "linestyle": "--" if dashed else "-"}
        looks[name] = look | {"marker": _MARKERS[earlier.count(look) % len(_MARKERS)]}
        looks[name] |= {"markerfacecolor": "white"} if dashed else {}
        earlier.append(look)
    return looks


def _draw_panel(axes: Axes, panel: Panel, looks: dict[str, dict[str, Any]]) -> dict[str, Any]:
    names = list(looks)
    places, ordered = _place(axes, list(dict.fromkeys(chain(*panel.lines.values()))))
    handles, shade = {}, min(0.15, 0.5 / len(names))
    for name, samples in panel.lines.items():
        number, xs = names.index(name), sorted(samples, key=places.__getitem__)
        x = np.array([places[value] for value in xs], float)
        mean = np.array([np.mean(samples[value]) for value in xs])
        std = np.array([np.std(samples[v], ddof=1) if len(samples[v]) > 1 else 0 for v in xs])
        style = dict(looks[name])
        if ordered and len(x) > _MOST_MARKERS:
            axes.fill_between(x, mean - std, mean + std, color=style["color"], alpha=shade, lw=0)
            style["markevery"] = 0.02 * number, 0.2
        else:
            if not ordered:  # categories: side by side, and not joined
                x += (number - (len(names) - 1) / 2) * min(0.12, 0.7 / len(names))
                style["linestyle"] = "none"
            below = np.minimum(std, 0.9 * mean) if panel.log else std
            axes.errorbar(x, mean, [abs(below), std], fmt="none", color=style["color"], lw=0.8)
        (handles[name],) = axes.plot(x, mean, **style)
    values = [np.mean(ys) for samples in panel.lines.values() for ys in samples.values()]
    if panel.log and 0 < 10 * min(values) < max(values):
        axes.set_yscale("log")
    if panel.y.endswith("(%)"):
        axes.set_ylim(np.clip(axes.get_ylim(), -1, 101).tolist())
    return handles


def _place(axes: Axes, xs: list[Any]) -> tuple[dict[Any, float], bool]:
    """Set up the x axis. It returns where each value lies, and whether they have an order."""
    if not any(isinstance(x, str) for x in xs):  # epochs or depths
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        return {x: x for x in xs}, True
    try:
        xs, ordered = sorted(xs, key=float), True
    except ValueError:
        ordered = False
    # Settings are evenly spaced, which suits 1, 2, 4, 8 and 0, 1e-5, 1e-3 too.
    tilt: Any = {"rotation": 40, "ha": "right"} if sum(map(len, xs)) > 30 else {}
    axes.set_xticks(range(len(xs)), [plain(textwrap.fill(x, 16)) for x in xs], **tilt)
    axes.set_xlim(-0.5, len(xs) - 0.5)
    return {x: n for n, x in enumerate(xs)}, ordered


def plain(text: str) -> str:
    """Escape what matplotlib would set as mathematics, and what SVG cannot hold."""
    return printable(text).replace("$", r"\$")
