"""The rows that a model was fitted on, and finding new rows' place among them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from sheafdgl.errors import warn
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.saved import recognition
from sheafdgl.saved.inputs import Prepared
from sheafdgl.saved.positions import Positions

SURPRISING = 15  # known groups to expect among new rows, from which finding none is reported


@dataclass(frozen=True, eq=False)
class Rows:
    data: Prepared
    targets: np.ndarray  # the labels at `data.level`, encoded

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
        tensors["own"] = data.own
        if data.own.is_sparse:
            tensors |= {"own": data.own.values(), "own_at": data.own.indices().int()}
        for what, ids in (("nodes", data.node_ids), ("hyperedges", data.hyperedge_ids)):
            tensors[f"{what}_ends"], tensors[f"{what}_text"] = _packed(ids)
        return tensors, {"types": graph.type_names, "width": data.own.shape[1]}

    @classmethod
    def from_parts(
        cls, tensors: dict[str, Tensor], names: dict[str, Any], positions: Positions | None
    ) -> "Rows":
        nodes, hyperedges = (
            pa.array(names[what], pa.string())  # as version 2 has them
            if what in names
            else _unpacked(tensors[f"{what}_ends"], tensors[f"{what}_text"])
            for what in ("nodes", "hyperedges")
        )
        types = names["types"]
        types = types and pd.Categorical.from_codes(tensors["type"].numpy(), types)
        ends = tensors["node"], tensors["hyperedge"], len(nodes), len(hyperedges)
        graph, own = Hypergraph.from_incidences(*ends, hyperedge_types=types), tensors["own"]
        if "own_at" in tensors:
            shape = len(nodes), names["width"]
            own = torch.sparse_coo_tensor(tensors["own_at"], own, shape, check_invariants=True)
            own = own.coalesce()
        data = Prepared(graph, nodes, hyperedges, own, positions, tensors["position"].long())
        return cls(data, tensors["targets"].numpy())

    def joined(self, new: Prepared, has_ids: bool, reach: int | None) -> tuple["Rows", np.ndarray]:
        """These rows with the `new` ones of a flat table, and the places of the new among them.

        A new row takes the place of its former self, whose label it keeps for the others to see.
        Rows that are over `reach` hyperedges from every new one may be left out.
        """
        met = recognition.places_among(new.hyperedge_ids, self.data.hyperedge_ids)
        _warn_of_strangers(self.data, new, met)
        recognise = recognition.by_id if has_ids else recognition.by_cells
        former = recognise(self.data, new, _appended(met, self.data.graph.num_hyperedges)[0])
        if reach is None or (former >= 0).any():  # whose folds are dealt among all the rows
            return self._with(new, former, met)
        near = self._around(met[met >= 0], reach)
        met = recognition.places_among(new.hyperedge_ids, near.data.hyperedge_ids)
        return near._with(new, former, met)

    def _around(self, hyperedges: np.ndarray, reach: int) -> "Rows":
        """The members of these hyperedges, and for each further step of `reach`, their fellows."""
        data, graph = self.data, self.data.graph
        node, hyperedge = graph.node.numpy(), graph.hyperedge.numpy()
        is_near = np.zeros(graph.num_nodes, bool)
        is_met = np.isin(np.arange(graph.num_hyperedges), hyperedges)
        for _ in range(reach):
            is_met[hyperedge[is_near[node]]] = True
            is_near[node[kept := is_met[hyperedge]]] = True
        ends = is_near.cumsum()[node[kept]] - 1, is_met.cumsum()[hyperedge[kept]] - 1
        types = pd.Categorical.from_codes(
            np.asarray(graph.hyperedge_type)[is_met], graph.type_names
        )
        own = data.own.index_select(0, torch.from_numpy(np.flatnonzero(is_near)))
        part = Prepared(
            Hypergraph.from_incidences(*ends, len(own), len(types), hyperedge_types=types),
            data.node_ids.filter(is_near),
            data.hyperedge_ids.filter(is_met),
            own,
            data.positions,
            data.position_rows[is_near],
        )
        return Rows(part, self.targets[is_near])

    def _with(
        self, new: Prepared, former: np.ndarray, met: np.ndarray
    ) -> tuple["Rows", np.ndarray]:
        """`former` and `met` are the old places of the new nodes and hyperedges, or −1."""
        old, graph = self.data, self.data.graph
        hyperedge, fresh = _appended(met, graph.num_hyperedges)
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
        former = recognition.places_among(new.node_ids, self.data.node_ids)
        hyperedge = recognition.places_among(new.hyperedge_ids, self.data.hyperedge_ids)
        recognised = recognition.by_id(self.data, new, hyperedge) >= 0
        if 2 * recognised.sum() < (former >= 0).sum():
            former[:] = -1
        return Rows(new, np.where(former[:, None] >= 0, self.targets[former], np.float32("nan")))


def _packed(ids: pa.Array) -> tuple[Tensor, Tensor]:
    """Where each id ends, and their UTF-8. Millions take seconds to load from JSON."""
    text = "".join(ids.to_pylist()).encode()
    ends = np.append(0, pc.binary_length(ids)).cumsum()
    return torch.tensor(ends, dtype=torch.int32), torch.tensor(np.frombuffer(text, np.uint8))


def _unpacked(ends: Tensor, text: Tensor) -> pa.Array:
    buffers = (pa.py_buffer(part.numpy()) for part in (ends.int(), text))
    ids = pa.StringArray.from_buffers(len(ends) - 1, *buffers)
    ids.validate(full=True)
    return ids


def _warn_of_strangers(old: Prepared, new: Prepared, met: np.ndarray) -> None:
    """A spreadsheet may have respelt a whole column, as by dropping its leading zeros."""
    for code, name in enumerate(new.graph.type_names or ()):
        own = met[np.asarray(new.graph.hyperedge_type) == code]
        sizes = old.graph.hyperedge_size[old.graph.hyperedge_type == code]
        recurrence = 1 - len(sizes) / max(int(sizes.sum()), 1)  # how often a row met a known group
        if len(own) * recurrence >= SURPRISING and (own < 0).all():
            warn(f"The model knows none of the {len(own):,} groups in {name!r}. Are they respelt?")


def _appended(places: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """With each −1 replaced by the next place from `size` on, and which those were."""
    is_new = places < 0
    return np.where(is_new, size + is_new.cumsum() - 1, places), is_new
