"""`sheafdgl.TrainedModel` and `sheafdgl.load_model`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sheafdgl import io
from sheafdgl.errors import ConfigError, DataError, InvalidValueError, suggest
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io.opening import Source
from sheafdgl.model import SheafModel
from sheafdgl.plugin_system.catalog import Catalog, Paths, as_paths
from sheafdgl.saved import folder as folders
from sheafdgl.saved.batching import Batching
from sheafdgl.saved.explanation import Explanation, explain
from sheafdgl.saved.inputs import Columns, Prepared, sort_by_id
from sheafdgl.saved.manifest import Manifest, checksum, damaged, parse_json
from sheafdgl.saved.network import dump_tensors, read_network, read_tensors, storable_settings
from sheafdgl.saved.positions import Positions
from sheafdgl.saved.report import Report
from sheafdgl.tasks.batches import Batches
from sheafdgl.training import devices

Structure: TypeAlias = Source | Hypergraph | io.Tables


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a model that was fitted to tables needs, to read more of them."""

    columns: Columns
    positions: Positions | None
    batching: Batching
    catalog: Catalog  # for its readers


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """A network with the names of its classes. `fit` and `load_model` return one.

    One that `fit` made has a `report`, and can `predict` and `explain` from tables.

    Args:
        network: The trained `nn.Module`.
        class_names: The classes, in the order of the network's outputs.
        report: The scores on held-out labels.

    Example:
        >>> import sheafdgl as sd
        >>> network = sd.build_model("sheaf-hypergnn", 3, 2)
        >>> sd.TrainedModel.from_network(network, ["no", "yes"]).class_names
        ('no', 'yes')
    """

    network: SheafModel = field(repr=False)
    class_names: tuple[str, ...]
    report: Report | None = field(default=None, repr=False)
    _fitted: Fitted | None = field(default=None, repr=False)

    @classmethod
    def from_network(
        cls, network: SheafModel, class_names: Sequence[str] | None = None
    ) -> "TrainedModel":
        """Wrap a network that was trained on tensors. Classes are numbered unless named."""
        names = tuple(map(str, range(network.classes) if class_names is None else class_names))
        if len(names) != network.classes:
            raise InvalidValueError(f"Got {len(names)} names for {network.classes} classes.")
        return cls(network.eval(), names)

    def __call__(self, graph: Hypergraph, features: Tensor) -> Tensor:
        """[N,F] → logits [N,classes], as from `network`."""
        return self.network(graph, features)

    def predict(
        self,
        structure: Structure,
        nodes: Source | None = None,
        hyperedges: Source | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """The columns node, prediction and p_<class>, with the nodes in the order of their table.

        `options` are those of `sheafdgl.io.read`, and the settings `batch_size`, `sampling` and
        `precision`, which default to those of the fit.
        """
        settings = {k: options.pop(k) for k in list(options) if Batching.takes(k)}
        batching = self._for_tables().batching.changed(settings, "predict")
        data, place = self._prepare(structure, nodes, hyperedges, options)
        device = self.network.encoder.weight.device
        with devices.explain_out_of_memory(device):
            batches = Batches(data.graph, data.features(data.graph), batching, device)
            logits = batches.predict(self.network, torch.arange(data.graph.num_nodes))[place]
        ids = np.array(data.node_ids, object)[place]
        if len(wrong := (~logits.isfinite()).nonzero()):
            raise DataError(
                f"The prediction for node {ids[int(wrong[0, 0])]!r} is not finite. Look for huge "
                "features or weights at it and around it."
            )
        names = np.array(self.class_names, object)
        probabilities = dict(zip("p_" + names, logits.softmax(1).numpy().T, strict=True))
        return pd.DataFrame(
            {"node": ids, "prediction": names[logits.argmax(1).numpy()]} | probabilities
        )

    @torch.inference_mode(False)
    def explain(
        self,
        structure: Structure,
        nodes: Source | None = None,
        hyperedges: Source | None = None,
        *,
        node: object,
        top: int = 10,
        **options: Any,
    ) -> Explanation:
        """The `top` hyperedges that moved the prediction for the node with the id `node`.

        It runs on the whole hypergraph. `options` are those of `sheafdgl.io.read`.
        """
        if not isinstance(top, int) or top < 1:
            raise InvalidValueError(f"top must be a whole number from 1 up, not {top!r}.")
        data, _ = self._prepare(structure, nodes, hyperedges, options)
        if (name := str(node)) not in data.node_ids:
            raise DataError(f"There is no node {name!r}. {suggest(name, data.node_ids[:100_000])}")
        with devices.explain_out_of_memory(self.network.encoder.weight.device):
            index = data.node_ids.index(name)
            return explain(self.network.eval(), self.class_names, data, index, top)

    def save(self, folder: str | PathLike[str], force: bool = False) -> Path:
        """Write a new folder. With `force` it may replace a saved model, and nothing else."""
        fitted = self._fitted
        files = {folders.WEIGHTS: dump_tensors(self.network.state_dict())}
        if fitted and fitted.positions:
            files[folders.POSITIONS] = dump_tensors({"coordinates": fitted.positions.coordinates})
            files[folders.NODES] = json.dumps(fitted.positions.node_ids).encode()
        manifest = Manifest(
            settings=storable_settings(self.network),
            in_features=self.network.dims.in_features,
            hyperedge_in_features=self.network.dims.hyperedge_in_features,
            class_names=list(self.class_names),
            checksums={name: checksum(content) for name, content in files.items()},
            report=self.report,
            batching=fitted.batching if fitted else Batching(),
            columns=fitted.columns if fitted else None,
        )
        folders.write(Path(folder), files | {folders.MANIFEST: manifest.to_bytes()}, force)
        return Path(folder)

    def _for_tables(self) -> Fitted:
        if self._fitted is None:
            raise ConfigError(
                "This model was trained on tensors, not by fit, so it cannot read tables. In "
                "Python, call it as sheafdgl.load_model(folder)(graph, features)."
            )
        return self._fitted

    def _prepare(
        self,
        structure: Structure,
        nodes: Source | None,
        hyperedges: Source | None,
        options: dict[str, Any],
    ) -> tuple[Prepared, np.ndarray]:
        fitted = self._for_tables()
        options = {"catalog": fitted.catalog, **fitted.columns.reading(options)}
        tables, place = sort_by_id(io.read(structure, nodes, hyperedges, **options))
        if not tables.node_ids:
            raise DataError(f"{tables.nodes.source} has no nodes to predict for.")
        data = Prepared.of(tables, fitted.columns, fitted.positions)
        data.check_placed()
        return data, place


def load_model(
    folder: str | PathLike[str], plugins: Paths = (), device: str = "cpu"
) -> TrainedModel:
    """Read a saved model. It runs no code from the folder.

    Args:
        folder: Where the model was saved.
        plugins: Python files of the plugins that it uses, unless they are installed.
        device: "auto", "cpu" or "cuda:K".

    Example:
        >>> import sheafdgl as sd
        >>> folder = sd.TrainedModel.from_network(sd.build_model("mlp", 3, 2)).save("model")
        >>> sd.load_model(folder).class_names
        ('0', '1')
    """
    path, chosen = Path(folder), devices.choose_device(device)
    manifest, catalog = Manifest.read(path), Catalog(as_paths(plugins))
    network, fitted = read_network(manifest, path, catalog).to(chosen), None
    if columns := manifest.columns:
        positions = _read_positions(manifest, path)
        width = columns.nodes.width + columns.hyperedges.width
        if width + (positions.width if positions else 0) != manifest.in_features:
            raise damaged(path / folders.MANIFEST, "its columns do not add up to in_features.")
        fitted = Fitted(columns, positions, manifest.batching, catalog)
    return TrainedModel(network, tuple(manifest.class_names), manifest.report, fitted)


def _read_positions(manifest: Manifest, folder: Path) -> Positions | None:
    if folders.POSITIONS not in manifest.checksums:
        return None
    path = folder / folders.NODES
    ids = parse_json(manifest.read_file(path), path)
    coordinates = read_tensors(manifest, folder / folders.POSITIONS).get("coordinates")
    if coordinates is None or not isinstance(ids, list) or coordinates.shape[:-1] != (len(ids),):
        raise damaged(path, f"it does not list the nodes of {folders.POSITIONS}.")
    return Positions(ids, coordinates)
