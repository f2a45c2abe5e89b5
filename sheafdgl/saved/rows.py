"""The rows that a model was fitted on, and finding new rows' place among them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor

from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io import cells
from sheafdgl.saved.inputs import Prepared
from sheafdgl.saved.positions import Positions

NEARLY_ALL = 0.99


@dataclass(frozen=True, eq=False)
class Rows:
    data: Prepared
    targets: np.ndarray  # [N,C], with NaN where the label is unknown

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.targets[:, 0])

    def with_graph(self, graph: Hypergraph) -> "Rows":
        return replace(self, data=replace(self.data, graph=graph))

    def to_parts(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Tensors, and names for JSON. Neither holds roles, weights or hyperedges' features."""
        data, graph = self.data, self.data.graph
        tensors = {"node": graph.node.int(), "hyperedge": graph.hyperedge.int()}
        tensors |= {"targets": torch.from_numpy(self.targets), "position": data.position_rows.int()}
        if graph.hyperedge_type is not None:
            tensors["type"] = graph.hyperedge_type.int()
        if data.own.is_sparse:
            tensors |= {"own": data.own.values(), "own_at": data.own.indices().int()}
        ids = {"nodes": data.node_ids.to_pylist(), "hyperedges": data.hyperedge_ids.to_pylist()}
        return {"own": data.own} | tensors, ids | {
            "types": graph.type_names,
            "width": data.own.shape[1],
        }

    @classmethod
    def from_parts(
        cls, tensors: dict[str, Tensor], names: dict[str, Any], positions: Positions | None
    ) -> "Rows":
        nodes, hyperedges = (pa.array(names[what], pa.string()) for what in ("nodes", "hyperedges"))
        types = names["types"] and pd.Categorical.from_codes(
            tensors["type"].numpy(), names["types"]
        )
        ends = tensors["node"], tensors["hyperedge"], len(nodes), len(hyperedges)
        graph, own = Hypergraph.from_incidences(*ends, hyperedge_types=types), tensors["own"]
        if "own_at" in tensors:
            shape = len(nodes), names["width"]
            own = torch.sparse_coo_tensor(tensors["own_at"], own, shape, check_invariants=True)
            own = own.coalesce()
        data = Prepared(graph, nodes, hyperedges, own, positions, tensors["position"].long())
        return cls(data, tensors["targets"].numpy())

    def joined(self, new: Prepared, has_ids: bool) -> tuple["Rows", np.ndarray]:
        """These rows with the `new` ones of a flat table, and the places of the new among them.

        A new row takes the place of its former self, whose label it keeps for the others to see.
        """
        old, graph = self.data, self.data.graph
        hyperedge, fresh = _appended(
            cells.positions(new.hyperedge_ids, old.hyperedge_ids), graph.num_hyperedges
        )
        former = (
            self._former_by_id(new, hyperedge) if has_ids else self._former_by_cells(new, hyperedge)
        )
        place, added = _appended(former, graph.num_nodes)

        source = np.arange(graph.num_nodes + added.sum())  # in the old rows with the new below them
        source[place] = graph.num_nodes + np.arange(len(place))
        stays = source[graph.node.numpy()] < graph.num_nodes
        assert graph.hyperedge_type is not None
        assert new.graph.hyperedge_type is not None
        codes = torch.cat([graph.hyperedge_type, new.graph.hyperedge_type[fresh]])
        joint = Hypergraph.from_incidences(
            np.append(graph.node.numpy()[stays], place[new.graph.node.numpy()]),
            np.append(graph.hyperedge.numpy()[stays], hyperedge[new.graph.hyperedge.numpy()]),
            len(source),
            len(codes),
            hyperedge_types=pd.Categorical.from_codes(codes.numpy(), graph.type_names),
        )
        own = new.own.to_sparse() if old.own.is_sparse else new.own.to_dense()
        own = torch.cat([old.own, own]).index_select(0, torch.from_numpy(source))
        data = Prepared(
            joint,
            pa.concat_arrays([old.node_ids, new.node_ids]).take(source),
            pa.concat_arrays([old.hyperedge_ids, new.hyperedge_ids.filter(fresh)]),
            own.coalesce() if own.is_sparse else own,
            old.positions,
            torch.cat([old.position_rows, torch.full([added.sum()], -1)]),
        )
        blanks = np.full((added.sum(), self.targets.shape[1]), np.nan, "f")
        return Rows(data, np.vstack([self.targets, blanks])), place

    def lent_to(self, new: Prepared) -> "Rows":
        """A hypergraph that is given whole, with the labels of those of its nodes that are here.

        Ids such as 0, 1, 2 recur in unrelated hypergraphs, so most of the nodes must be recognised.
        """
        former = cells.positions(new.node_ids, self.data.node_ids)
        hyperedge = cells.positions(new.hyperedge_ids, self.data.hyperedge_ids)
        if 2 * (self._former_by_id(new, hyperedge) >= 0).sum() < (former >= 0).sum():
            former[:] = -1
        return Rows(new, np.where(former[:, None] >= 0, self.targets[former], np.float32("nan")))

    def _former_by_id(self, new: Prepared, hyperedge: np.ndarray) -> np.ndarray:
        """[n]: the old row with each one's id, if it has the same cells or a group in common."""
        old, former = self.data, cells.positions(new.node_ids, self.data.node_ids)
        if (former < 0).all():
            return former
        is_same = _hash_of_cells(new.own) == _hash_of_cells(old.own)[former]
        node, size = new.graph.node.numpy(), old.graph.num_nodes
        before = (old.graph.hyperedge * size + old.graph.node).numpy()
        is_same[
            node[np.isin(hyperedge[new.graph.hyperedge.numpy()] * size + former[node], before)]
        ] = True
        return np.where(is_same, former, -1)

    def _former_by_cells(self, new: Prepared, hyperedge: np.ndarray) -> np.ndarray:
        """[n]: the old row with the same cells, if cells tell rows apart or all rows recur."""

        def keys(data: Prepared, numbers: np.ndarray) -> pd.MultiIndex:
            node, groups = data.graph.node.numpy(), numbers[data.graph.hyperedge.numpy()]
            hashes = pd.Series(
                _hash_of_cells(data.own) + _hash_by_row(node, -1 - groups, len(data.own))
            )
            return pd.MultiIndex.from_arrays([hashes, hashes.groupby(hashes).cumcount()])

        old = keys(self.data, np.arange(self.data.graph.num_hyperedges))
        former = old.get_indexer(keys(new, hyperedge))
        are_distinct = (old.get_level_values(1) == 0).mean() >= NEARLY_ALL
        return (
            former if are_distinct or (former >= 0).sum() == len(old) else np.full_like(former, -1)
        )


def _appended(places: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """With each −1 replaced by the next place from `size` on, and which those were."""
    is_new = places < 0
    return np.where(is_new, size + is_new.cumsum() - 1, places), is_new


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
