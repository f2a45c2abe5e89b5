"""A user's tables as labels and features, or the reason that nothing can be learnt from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from sheafdgl import io
from sheafdgl.errors import DataError, suggest
from sheafdgl.io.reading import listed
from sheafdgl.io.wording import count, first_few
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.saved.inputs import Columns, Prepared, is_weighted, sort_by_id
from sheafdgl.saved.positions import Positions
from sheafdgl.saved.trained import Structure

COORDINATES = 64


@dataclass(frozen=True, eq=False)
class Problem:
    data: Prepared
    columns: Columns
    labels: Tensor
    class_names: tuple[str, ...]

    def __str__(self) -> str:
        graph, sources = self.data.graph, []
        for what, encoding in (
            ("node", self.columns.nodes),
            ("hyperedge", self.columns.hyperedges),
        ):
            if names := [column.name for column in encoding.columns]:
                sources.append(f"{count(len(names), f'{what} column')} ({first_few(names)})")
        if self.data.positions:
            sources.append("positions in the structure")
        return (
            f"{count(graph.num_nodes, 'node')} and {count(graph.num_hyperedges, 'hyperedge')}, "
            f"with {int((self.labels >= 0).sum()):,} labels in {len(self.class_names):,} classes.\n"
            f"Features: {'; '.join(sources)}."
        )


def read_problem(
    structure: Structure,
    reading: Mapping[str, Any],
    catalog: Catalog,
    label: str,
    ignore: Sequence[str],
    positions: bool,
) -> Problem:
    """`reading` holds the keywords of `sheafdgl.io.read`."""
    tables, _ = sort_by_id(io.read(structure, **{"catalog": catalog, **reading}))
    if not tables.nodes.columns and reading.get("nodes") is None:
        raise DataError(
            f"{tables.nodes.source} holds no labels. Give a table with the column {label!r} with "
            "--nodes."
        )
    labels, class_names = io.read_labels(tables.nodes, str(label), for_training=True)
    columns = _learn_columns(tables, str(label), listed(ignore), reading)

    learnt = None
    if positions or not columns.nodes.width:
        graph = tables.graph
        if ((graph.hyperedge_size > 1) & (graph.hyperedge_weight > 0)).any():
            learnt = Positions.learn(graph, tables.node_ids, COORDINATES)
        elif positions or not columns.hyperedges.width:
            raise DataError(
                "There is no structure to learn from, since no hyperedge joins two nodes. Add "
                "hyperedges, or use feature columns alone."
            )
    data = Prepared.of(tables, columns, learnt)
    data.check_placed()
    return Problem(data, columns, labels, class_names)


def _learn_columns(
    tables: io.Tables, label: str, ignore: Sequence[str], reading: Mapping[str, Any]
) -> Columns:
    nodes, hyperedges = tables.nodes, tables.hyperedges
    for name in ignore:
        if name not in nodes and name not in hyperedges:
            hint = suggest(name, [*nodes.columns, *hyperedges.columns])
            raise DataError(f"There is no column {name!r} to ignore. {hint}")
    return Columns(
        nodes=io.Encoding.learn(nodes, [label, *(name for name in ignore if name in nodes)]),
        hyperedges=io.Encoding.learn(hyperedges, [name for name in ignore if name in hyperedges]),
        blank=listed(reading.get("blank")),
        decimal=reading.get("decimal"),
        weighted=is_weighted(tables.graph),
    )
