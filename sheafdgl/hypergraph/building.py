"""From incidences as a user gives them to the sorted, checked columns of a hypergraph."""

from operator import getitem
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sheafdgl import limits
from sheafdgl.errors import DataError
from sheafdgl.hypergraph import checks
from sheafdgl.hypergraph.columns import defer, evaluate, is_learnt, take
from sheafdgl.hypergraph.tables import IncidenceTables, pattern_of


def incidence_columns(
    node: Any,
    hyperedge: Any,
    nodes: int | None,
    hyperedges: int | None,
    roles: Any,
    features: Any,
    labels: Any,
) -> dict[str, Any]:
    """Return the pattern and the incidences' columns, with each (node, hyperedge, role) once."""
    node, hyperedge, nodes, hyperedges = _ends(node, hyperedge, nodes, hyperedges)
    key, columns = hyperedge * nodes + node, dict[str, Any](_num_given=len(node))
    if roles is not None:
        role, names = checks.codes(roles, len(node), "roles")
        key = key.unique(return_inverse=True)[1] * (len(names) + 1) + role  # ranks cannot overflow
    key, order = key.sort(stable=True)
    is_first = key.diff(prepend=key[:1] - 1) != 0
    kept = order[is_first]

    def sorted_once(column: Any, what: str) -> Any:
        values = evaluate(column)
        repeats, firsts = order[~is_first], kept[is_first.cumsum(0)[~is_first] - 1]
        agree = values[repeats].isclose(values[firsts], rtol=0, atol=0, equal_nan=True)
        if len(clash := repeats[~agree.unsqueeze(-1).flatten(1).all(1)]):
            raise DataError(
                f"Node {int(node[clash[0]])} is in hyperedge {int(hyperedge[clash[0]])} twice, "
                f"with different {what}. Combine the two, or give them different roles."
            )
        return defer(take, column, kept, 0)

    if roles is not None:
        columns |= {"role": role[kept], "role_names": names}
    if features is not None:
        matrix = feature_column(defer(_as_matrix, features), len(node), "incidence")
        columns["incidence_features"] = sorted_once(matrix, "features")
    if labels is not None:
        columns["incidence_labels"] = sorted_once(_label_column(labels, len(node)), "labels")
    pattern = pattern_of(node[kept], hyperedge[kept], nodes, hyperedges)
    return columns | {"pattern": pattern, "_given_at": kept.int() if len(node) < 2**31 else kept}


def batch_columns(graph: IncidenceTables, batch: Any) -> dict[str, Any]:
    """Return the fields of a batch, given the hypergraph that each node belongs to."""
    part, fault = checks.indices(batch, None)
    if fault or len(part) != graph.num_nodes:
        raise DataError(
            f"`batch=` needs a whole number from 0 for each of {graph.num_nodes} nodes."
        )
    of_member, hyperedge = part[graph.node], graph.hyperedge
    of_hyperedge = part.new_zeros(graph.num_hyperedges).index_put((hyperedge,), of_member)
    if len(mixed := hyperedge[of_hyperedge[hyperedge] != of_member]):
        raise DataError(
            f"Hyperedge {int(mixed[0])} has members in two hypergraphs of the batch. PyG's Data "
            "shifts the hyperedges by the number of nodes, so they collide where they are more. "
            "Batch HyperGraphData, or use Hypergraph.batch."
        )
    count = int(part.max()) + 1 if len(part) else 1
    return {"num_graphs": count, "_node_batch": part, "_hyperedge_batch": of_hyperedge}


def matrix_entries(matrix: Any) -> dict[str, Any]:
    """Return the arguments of `Hypergraph.from_incidences` for an N×E matrix."""
    if np.ndim(matrix := matrix if hasattr(matrix, "shape") else checks.floats(matrix, "It")) != 2:
        raise DataError(f"Expected a matrix of nodes × hyperedges, got shape {list(matrix.shape)}.")
    nodes, hyperedges = matrix.shape
    entries = checks.feature_matrix(matrix, nodes, "node").cpu().to_sparse_coo().coalesce()
    is_set = entries.values() != 0
    (node, hyperedge), values = entries.indices()[:, is_set], entries.values()[is_set]
    if is_learnt(matrix):
        features: Any = defer(getitem, checks.column(matrix), (node, hyperedge))
    else:
        features = values if (values != 1).any() else None
    return {
        "node": node,
        "hyperedge": hyperedge,
        "num_nodes": nodes,
        "num_hyperedges": hyperedges,
        "incidence_features": features,
    }


def feature_column(features: Any, rows: int, owner: str) -> Any:
    matrix = checks.feature_matrix(evaluate(features), rows, owner)
    return checks.column(features if is_learnt(features) else matrix)


def _as_matrix(features: Any) -> Any:
    values = features if hasattr(features, "tocoo") else checks.floats(features, "Features")
    return values.reshape(-1, 1) if values.ndim < 2 else values


def _label_column(labels: Any, rows: int) -> Tensor:
    try:
        values = np.array(labels.tolist() if isinstance(labels, Tensor) else labels, np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"Incidence labels must be numbers: {error}.") from None
    return checks.rows(torch.from_numpy(values), rows, "incidence")


def _ends(
    node: Any, hyperedge: Any, nodes: int | None, hyperedges: int | None
) -> tuple[Tensor, Tensor, int, int]:
    if len(node) != len(hyperedge):
        raise DataError(f"Got {len(node)} nodes for {len(hyperedge)} hyperedge indices.")
    limits.INCIDENCES.check(len(node))
    nodes = None if nodes is None else checks.count(nodes, "num_nodes")
    hyperedges = None if hyperedges is None else checks.count(hyperedges, "num_hyperedges")

    def rule(name: str, end: int | None) -> str:
        return "whole numbers from 0" + ("" if end is None else f", below {name} = {end}")

    def size(indices: Tensor, given: int | None) -> int:
        return given if given is not None else int(indices.max()) + 1 if len(indices) else 0

    hyperedge, fault = checks.indices(hyperedge, hyperedges)
    if fault:
        raise DataError(
            f"Incidence {fault[0]} names hyperedge {fault[1]!r}. "
            f"Hyperedges are {rule('num_hyperedges', hyperedges)}."
        )
    node, fault = checks.indices(node, nodes)
    if fault:
        raise DataError(
            f"Hyperedge {int(hyperedge[fault[0]])} has the member {fault[1]!r}. "
            f"Members are {rule('num_nodes', nodes)}."
        )
    limits.NODES.check(nodes := size(node, nodes))
    limits.HYPEREDGES.check(hyperedges := size(hyperedge, hyperedges))
    return node, hyperedge, nodes, hyperedges
