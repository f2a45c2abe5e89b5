"""`sheafdgl.draw`: a picture of a small hypergraph, or of a sheaf on one."""

from collections.abc import Sequence
from typing import Any

import networkx
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sheafdgl.display.charts import COLOURS, plain
from sheafdgl.errors import InvalidValueError
from sheafdgl.hypergraph import AnyHypergraph, as_hypergraph
from sheafdgl.sheaves.sheaf import Sheaf

MOST_DRAWN, MOST_DETAILED = 3000, 120  # nodes and incidences; and those with names and whole maps


class _Picture(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        from io import BytesIO

        self.savefig(image := BytesIO(), format="png")
        return image.getvalue()


def draw(
    what: "AnyHypergraph | Sheaf",
    *,
    labels: Any = None,
    names: Sequence[object] | None = None,
    ax: Axes | None = None,
    seed: int = 0,
) -> Figure:
    """Draw nodes as discs and hyperedges as squares, with a line for each membership.

    Lines are coloured by role. Those of a sheaf are coloured by the mean of their map's diagonal,
    and up to 120 of them carry the whole map.

    Args:
        what: A hypergraph, a DGL heterograph, or a sheaf such as `model.sheaves(…)[0]`.
        labels: A class for each node, which gives its colour. By default its type does.
        names: A name for each node. By default its number.
        ax: The axes to draw in. By default those of a new figure.
        seed: Of the layout, which is networkx's by springs.

    Example:
        >>> import sheafdgl as sd
        >>> sd.draw(sd.Hypergraph.from_hyperedges([[0, 1, 2], [2, 3]])).savefig("groups.png")
    """
    graph = (what.graph if isinstance(what, Sheaf) else as_hypergraph(what)).to("cpu")
    nodes, count = graph.num_nodes, graph.num_incidences
    if max(nodes, graph.num_hyperedges, count) > MOST_DRAWN:
        raise InvalidValueError(f"{graph} is too large to draw. Choose a part with its subgraph.")
    if any(given is not None and np.asarray(given).shape != (nodes,) for given in (labels, names)):
        raise InvalidValueError(f"`labels=` and `names=` need one for each of {nodes} nodes.")
    lines = list(zip(graph.node.tolist(), (nodes + graph.hyperedge).tolist(), strict=True))
    drawn = networkx.empty_graph(nodes + graph.num_hyperedges)
    drawn.add_edges_from(lines)
    layout = networkx.spring_layout(drawn, seed=seed, iterations=200 if count < 500 else 50)
    points = np.array(list(layout.values())).reshape(-1, 2)
    places = dict(zip(layout, points / abs(points).max(0, initial=1e-9), strict=True))
    ax = ax or _Picture((7, 5.5), layout="constrained").add_subplot()
    ax.set(aspect="equal", xlim=(-1.1, 1.1), ylim=(-1.1, 1.1))
    ax.axis("off")

    legend: list[Line2D] = []
    colours: Any
    if isinstance(what, Sheaf):
        middles = [(places[node] + places[hyperedge]) / 2 for node, hyperedge in lines]
        colours = _draw_maps(ax, what.maps.numpy(force=True), middles)
    else:
        colours = _colours(graph.role, graph.role_names, count, legend)
    networkx.draw_networkx_edges(drawn, places, lines, edge_color=colours, width=1.5, ax=ax)
    kinds: Any = graph.node_type_names, graph.node_type
    classes, codes = kinds if labels is None else np.unique(np.asarray(labels), return_inverse=True)
    fills = _colours(codes, classes, nodes, legend, marker="o", linestyle="none")
    size = 220 if nodes <= MOST_DETAILED else 20
    networkx.draw_networkx_nodes(drawn, places, range(nodes), size, fills, ax=ax)
    squares = range(nodes, len(drawn))
    networkx.draw_networkx_nodes(drawn, places, squares, size / 6, "black", "s", ax=ax)
    if nodes <= MOST_DETAILED:
        shown = range(nodes) if names is None else names
        texts = {v: plain(str(name)) for v, name in enumerate(shown)}
        networkx.draw_networkx_labels(drawn, places, texts, font_size=7, ax=ax)
    if 0 < len(legend) <= 2 * len(COLOURS):
        ax.legend(handles=legend, loc="upper right", bbox_to_anchor=(0, 1), frameon=False)
    figure = ax.get_figure()
    assert isinstance(figure, Figure)
    return figure


def _colours(codes: Any, names: Any, count: int, legend: list[Line2D], **look: Any) -> list[str]:
    """Return a colour for each code, or grey for none, and add the names to the legend."""
    if codes is None:
        return ["#bbbbbb"] * count
    own = [COLOURS[k] for k in (5, 4, 2, 3, 1, 0, 9, 8)][: len(names)]
    if len(own) < len(names):
        own = list(map(to_hex, colormaps["turbo"](np.linspace(0.1, 0.95, len(names)))))
    for colour, name in zip(own, names, strict=True):
        legend.append(Line2D([], [], color=colour, label=plain(str(name)), **look))
    return [own[code] if code >= 0 else "#bbbbbb" for code in codes.tolist()]


def _draw_maps(ax: Axes, maps: np.ndarray, middles: list[np.ndarray]) -> np.ndarray:
    """Draw each map as a tile, if they are few, and return the colours for their lines."""
    norm = CenteredNorm(halfrange=abs(maps).max(initial=1e-9))
    scale = ScalarMappable(norm, "coolwarm")
    ax.figure.colorbar(scale, ax=ax, shrink=0.5, label="Entries of the restriction maps")
    if len(maps) <= MOST_DETAILED:
        wide, high = 0.035, 0.015 if maps.ndim == 2 else 0.035
        for tile, (x, y) in zip(maps, middles, strict=True):
            box = x - wide, x + wide, y - high, y + high
            ax.imshow(np.atleast_2d(tile), scale.cmap, norm, extent=box, zorder=1.5)
    return scale.to_rgba((maps if maps.ndim == 2 else maps.diagonal(0, 1, 2)).mean(1))
