"""Which of some new rows a model was fitted on.

A row is a fitted row only if its id and all the cells that the model reads are the same. Any other
row is new, and neither replaces a fitted row nor takes its label.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

from sheafdgl.io import cells
from sheafdgl.io.cells import places_among
from sheafdgl.tabular.rows import Rows

NEARLY_ALL = 0.99


def match_rows(
    fitted: Rows, new: Rows, has_ids: bool, to_update: bool = False
) -> np.ndarray | None:
    """The fitted row that each row of a flat table is, or −1, or None if that cannot be told.

    Without ids or times the cells decide, if they tell the fitted rows apart. Otherwise rows are
    known only in a table that has most of the fitted ones in their places, and no others there.
    That is too little to replace a label by, if they are `to_update` the model. With times or
    in an update, the second of two equal rows is not the first.
    """
    if has_ids and (places_among(new.node_ids, fitted.node_ids) < 0).all():
        return np.full(new.graph.num_nodes, -1)
    old, now = _hash_rows(fitted), _hash_rows(new)
    if has_ids:
        old, now = old + _hash_ids(fitted.node_ids), now + _hash_ids(new.node_ids)
    elif new.times is None and len(pd.unique(old)) < NEARLY_ALL * len(old):
        places = places_among(new.node_ids, fitted.node_ids)
        is_placed = places >= 0
        is_same = np.array_equal(now[is_placed], old[places[is_placed]])
        return places if is_same and 2 * is_placed.sum() > len(old) and not to_update else None
    elif new.times is not None or to_update:
        old, now = _with_copy_numbers(old), _with_copy_numbers(now)
    return cells.positions(pa.array(now), pa.array(old))


def match_nodes(fitted: Rows, new: Rows) -> np.ndarray:
    """The fitted node that each node of a whole hypergraph is, or −1.

    Ids such as 0, 1, 2 recur in unrelated hypergraphs, so the structure must be the same too.
    """
    former = places_among(new.node_ids, fitted.node_ids)
    if not _is_same_structure(fitted, new, former):
        return np.full(len(former), -1)
    return np.where(_hash_cells(new) == _hash_cells(fitted)[former], former, -1)


def _is_same_structure(fitted: Rows, new: Rows, former: np.ndarray) -> bool:
    """Whether the nodes that both have keep most of their memberships, beyond chance.

    A hyperedge is known by its members, as lines are renumbered in a list, or else by its id.
    """
    old = np.column_stack([fitted.graph.node, fitted.graph.hyperedge])
    now = np.column_stack([former[new.graph.node.numpy()], new.graph.hyperedge])
    old, now = old[np.isin(old[:, 0], former)], now[now[:, 0] >= 0]
    if not len(old) or not len(now):
        return False
    count = fitted.graph.num_hyperedges
    old_members = _hash_by_row(old[:, 1], old[:, 0], count)
    new_members = _hash_by_row(now[:, 1], now[:, 0], new.graph.num_hyperedges)
    by_members = cells.positions(pa.array(new_members), pa.array(old_members))
    by_id = places_among(new.hyperedge_ids, fitted.hyperedge_ids)
    hyperedge = np.where(by_members >= 0, by_members, by_id)[now[:, 1]]
    node, hyperedge = now[hyperedge >= 0, 0], hyperedge[hyperedge >= 0]

    kept = np.isin(node * count + hyperedge, old[:, 0] * count + old[:, 1]).sum()
    by_chance = np.bincount(old[:, 1], minlength=count)[hyperedge].sum() / (former >= 0).sum()
    return bool(2 * kept >= min(len(old), len(now)) + by_chance)


def _hash_ids(ids: pa.Array) -> np.ndarray:
    return pd.util.hash_array(ids.to_numpy(zero_copy_only=False), categorize=False)


def _hash_rows(rows: Rows) -> np.ndarray:
    graph = rows.graph
    groups = _hash_ids(rows.hyperedge_ids)[graph.hyperedge.numpy()]
    if graph.role is not None:
        groups += graph.role.numpy().view(np.uint64)
    return _hash_cells(rows) + _hash_by_row(graph.node.numpy(), groups, graph.num_nodes)


def _with_copy_numbers(hashes: np.ndarray) -> np.ndarray:
    return hashes + pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)


def _hash_cells(rows: Rows) -> np.ndarray:
    entries = rows.own.to_sparse().coalesce()
    (row, column), values = entries.indices().numpy(), entries.values().numpy()
    items = (column + 1) << 32 | values.view(np.uint32)
    hashes = _hash_by_row(row[values != 0], items[values != 0], len(rows.own))
    return hashes if rows.times is None else hashes + pd.util.hash_array(rows.times)


def _hash_by_row(row: np.ndarray, items: np.ndarray, count: int) -> np.ndarray:
    """uint64 [count]: a hash of each row's items, whatever their order."""
    hashes = np.zeros(count, np.uint64)
    np.add.at(hashes, row, pd.util.hash_array(items + 1))  # the hash of 0 is 0
    return hashes
