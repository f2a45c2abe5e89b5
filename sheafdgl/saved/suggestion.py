"""Who else belongs with some nodes, by a model that tells hyperedges from other sets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor

from sheafdgl.errors import DataError, suggest
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io import cells
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.saved.columns import Columns, Given
from sheafdgl.saved.inputs import Prepared, expect_room
from sheafdgl.saved.predictor import Member
from sheafdgl.spectra.features import structural_features

TASK = "hyperedge-prediction"


@dataclass(frozen=True, eq=False)
class Suggester:
    columns: Columns
    member: Member
    catalog: Catalog  # for its readers

    @torch.no_grad()
    def suggest(self, given: Given, members: Sequence[str], top: int) -> pd.DataFrame:
        """Each other node is scored by the set that it would make with the `members`."""
        data, network = Prepared.of(given, self.columns, None), self.member.network
        assert network is not None
        chosen = np.unique(cells.positions(pa.array(members, pa.string()), data.node_ids))
        if not len(members) or chosen[0] < 0:
            known = given.tables.node_ids
            name = next((name for name in members if name not in known), "")
            raise DataError(f"There is no node {name!r}. {suggest(name, known[:100_000])}")
        others = np.flatnonzero(~np.isin(given.place, chosen))
        sets = np.column_stack([np.tile(chosen, (len(others), 1)), given.place[others]])
        graph, device = data.graph, network.encoder.weight.device
        expect_room(
            6 * sets.size * network.dims.hidden, "Scoring every node", "Name fewer members.", device
        )
        owners = np.arange(len(sets)).repeat(sets.shape[1])
        candidates = Hypergraph.from_incidences(sets.ravel(), owners, graph.num_nodes).to(device)
        features: Tensor = data.own if data.own.shape[1] else structural_features(graph)
        logits = network.eval()(graph.to(device), features.to(device), candidates=candidates)[
            :, 0
        ].cpu()
        best = logits.argsort(descending=True, stable=True)[:top]
        table = given.keys.iloc[others[best.numpy()]].reset_index(drop=True)
        return table.assign(score=logits[best].sigmoid().numpy())
