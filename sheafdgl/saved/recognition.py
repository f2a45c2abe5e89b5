"""Which of some new rows a model has met before.

Each function gives the old row of each new one, or −1. `hyperedge` does so for the new hyperedges.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
from torch import Tensor

from sheafdgl.io import cells
from sheafdgl.saved.inputs import Prepared

NEARLY_ALL = 0.99


def places_among(ids: pa.Array, many: pa.Array) -> np.ndarray:
    """Where each of some distinct ids is among `many`, or −1. Only the former are hashed."""
    met, places = cells.positions(many, ids), np.full(len(ids), -1)
    found = np.flatnonzero(met >= 0)[::-1]  # so that the first of two is written last
    places[met[found]] = found
    return places


def by_id(old: Prepared, new: Prepared, hyperedge: np.ndarray) -> np.ndarray:
    """Ids get reused, so the two must also have the same cells, or a group in common."""
    former = places_among(new.node_ids, old.node_ids)
    if (former < 0).all():
        return former
    is_same = _hash_of_cells(new.own) == _hash_of_cells(old.own)[former]
    node, size = new.graph.node.numpy(), old.graph.num_nodes
    before = (old.graph.hyperedge * size + old.graph.node).numpy()
    now = hyperedge[new.graph.hyperedge.numpy()] * size + former[node]
    is_same[node[np.isin(now, before)]] = True
    return np.where(is_same, former, -1)


def by_cells(old: Prepared, new: Prepared, hyperedge: np.ndarray) -> np.ndarray:
    """The same features and groups make the same row, if they tell rows apart or all rows recur."""

    def keys(data: Prepared, numbers: np.ndarray) -> pd.MultiIndex:
        node, groups = data.graph.node.numpy(), numbers[data.graph.hyperedge.numpy()]
        of_groups = _hash_by_row(node, -1 - groups, len(data.own))
        hashes = pd.Series(_hash_of_cells(data.own) + of_groups)
        return pd.MultiIndex.from_arrays([hashes, hashes.groupby(hashes).cumcount()])

    known = keys(old, np.arange(old.graph.num_hyperedges))
    former = known.get_indexer(keys(new, hyperedge))
    are_distinct = (known.get_level_values(1) == 0).mean() >= NEARLY_ALL
    return np.where(are_distinct or (former >= 0).sum() == len(known), former, -1)


def _hash_of_cells(own: Tensor) -> np.ndarray:
    if own.is_sparse:
        (row, column), values = own.indices().numpy(), own.values().numpy()
    else:
        row, column = own.numpy().nonzero()
        values = own.numpy()[row, column]
    return _hash_by_row(row, column << 32 | values.view(np.uint32), len(own))


def _hash_by_row(row: np.ndarray, items: np.ndarray, rows: int) -> np.ndarray:
    """uint64 [rows], whatever the order of each row's items."""
    hashes = np.zeros(rows, np.uint64)
    np.add.at(hashes, row, pd.util.hash_array(items))
    return hashes
