"""`sheafdgl.TrainedModel` and `sheafdgl.load_model`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sheafdgl.display.text import count
from sheafdgl.errors import ConfigError, DataError, InvalidValueError, suggest, warn
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io.opening import Source
from sheafdgl.io.options import ReadOptions
from sheafdgl.io.reading import Structure
from sheafdgl.model import SheafModel
from sheafdgl.plugin_system.catalog import Catalog, Paths, as_paths
from sheafdgl.recipe import BatchSettings
from sheafdgl.registry.experiment import Level
from sheafdgl.tabular import storage
from sheafdgl.tabular.evaluation import Evaluation, Predicted
from sheafdgl.tabular.explanation import Explanation, explain
from sheafdgl.tabular.intervals import bounds
from sheafdgl.tabular.levels import ids_of
from sheafdgl.tabular.predictor import Predictor
from sheafdgl.tabular.report import Report
from sheafdgl.tabular.schema import Arranged, Sources
from sheafdgl.tabular.suggestion import Suggester
from sheafdgl.training import devices


@dataclass(eq=False)
class TrainedModel:
    """A trained model, as `fit` and `load_model` return it.

    If `fit` made it, its methods take tables as `fit` did, and the options of `sheafdgl.io.read`.
    For a model of one flat table, `structure` is a table of new rows.

    Args:
        network: The model's first network, or None if it is made of trees and linear models alone.
        class_names: The classes or tags, in the order of the outputs.
        report: The scores on held-out labels.

    Example:
        >>> import sheafdgl as sd
        >>> network = sd.build_model("sheaf-hypergnn", 3, 2)
        >>> sd.TrainedModel.from_network(network, ["no", "yes"]).class_names
        ('no', 'yes')
    """

    network: SheafModel | None = field(repr=False)
    class_names: tuple[str, ...]
    report: Report | None = field(default=None, repr=False)
    _fitted: Predictor | Suggester | None = field(default=None, repr=False)

    @classmethod
    def of(cls, fitted: Predictor | Suggester, report: Report | None) -> "TrainedModel":
        if isinstance(fitted, Suggester):
            return cls(fitted.network, ("hyperedge",), report, fitted)
        plain_first = sorted(fitted.members, key=lambda member: member.view != "plain")
        network = next((member.network for member in plain_first if member.network), None)
        return cls(network, fitted.decoder.target.names, report, fitted)

    @classmethod
    def from_network(
        cls, network: SheafModel, class_names: Sequence[str] | None = None
    ) -> "TrainedModel":
        """Wrap a network that was trained on tensors. Classes are numbered unless named."""
        names = tuple(map(str, range(network.classes) if class_names is None else class_names))
        if len(names) != network.classes:
            raise InvalidValueError(f"Got {len(names)} names for {network.classes} classes.")
        return cls(network.eval(), names)

    def __call__(self, graph: Hypergraph, features: Tensor, **extras: Any) -> Tensor:
        """Call `network`: features [N,F] give outputs [N,classes]."""
        if self.network is None:
            raise ConfigError("This model has no network. Call its predict, with tables.")
        return self.network(graph, features, **extras)

    def predict(
        self,
        structure: Structure,
        nodes: Source | None = None,
        hyperedges: Source | None = None,
        *,
        together: bool = False,
        interval: float | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Return the ids in their table's order, and the task's columns: prediction, p_<class>.

        A new row of a flat table sees the fitted rows alone, and with `together` the other new ones
        too. With times it sees every earlier row. `options` may also change the fit's `batch_size`,
        `sampling` and `precision`. For a regression, `interval=0.9` adds the columns lower and
        upper, between which that share of the labels should fall.
        """
        model = self._predictor(options)
        given = self._read(structure, nodes, hyperedges, options)
        rows, wanted, blend = model.place(given, together)
        model.check_memory(rows.graph, blend)
        predictions = model.decoder.predict(model.outputs(rows, wanted, blend))
        columns = model.decoder.tabulate(predictions, blend.thresholds)
        if interval is not None:
            if model.decoder.objective != "regression" or blend is not model.blend:
                raise ConfigError(
                    "`interval=` is for a regression, on rows like those that it was fitted on."
                )
            ends = zip(("lower", "upper"), bounds(model.errors, interval), strict=True)
            columns |= {name: columns["prediction"] + error for name, error in ends}
        return given.keys.reset_index(drop=True).assign(**columns)

    def evaluate(
        self,
        structure: Structure,
        nodes: Source | None = None,
        hyperedges: Source | None = None,
        *,
        label: str | None = None,
        together: bool = False,
        **options: Any,
    ) -> Evaluation:
        """Score the predictions against the column `label`, which defaults to the fit's."""
        model = self._predictor(options)
        if not (label := label or model.decoder.target.column):
            raise ConfigError("This model does not know its label column. Name it with `label=`.")
        given = self._read(structure, nodes, hyperedges, options, label)
        target = model.decoder.target.model_copy(update={"column": label})
        table = given.table_with(label)
        labels = target.read(table)[given.places]
        encoded = target.encode(labels)
        if not (known := ~np.isnan(encoded[:, 0])).any():
            raise DataError(f"{table.source}, column {label!r} has no labels.")
        rows, wanted, blend = model.place(given, together)
        if seen := int(rows.known[wanted[known]].sum()):
            scored = count(int(known.sum()), "label")
            warn(f"The model learnt from {seen:,} of these {scored}, so the scores flatter it.")
        model.check_memory(rows.graph, blend)
        outputs = model.outputs(rows, wanted[known], blend)
        training = model.rows.targets[model.rows.known] if model.rows else encoded[known]
        predicted = Predicted.of(model.decoder, labels[known], outputs, blend.thresholds)
        return predicted.evaluate(model.metric, training)

    def update(self, table: Source, *, label: str | None = None, **options: Any) -> bool:
        """Add rows, and labels where they have them, to those that a model of one table knows.

        Nothing is trained, and `save` stores the result. A row that the model has already only
        gets its label, so the same rows twice change nothing. It returns whether anything
        changed.
        """
        model = self._predictor({})
        label = label or model.decoder.target.column
        given = self._read(table, None, None, options, label)
        target = model.decoder.target.model_copy(update={"column": label})
        rows = given.table_with(label)
        blanks = np.full((len(rows), len(target.names)), np.nan, "f")
        has_labels = label in rows or label != model.decoder.target.column
        if not has_labels:
            warn(f"{rows.source} has no column {label!r}, so its rows come without labels.")
        targets = target.encode(target.read(rows)) if has_labels else blanks
        self._fitted = model.updated(given, targets)
        return self._fitted is not model

    @torch.inference_mode(False)
    def explain(
        self,
        structure: Structure,
        nodes: Source | None = None,
        hyperedges: Source | None = None,
        *,
        node: object,
        top: int = 10,
        together: bool = False,
        **options: Any,
    ) -> Explanation:
        """Find the `top` columns, hyperedges and neighbours that moved `node`'s prediction."""
        _check_top(top)
        model, given = self._predictor({}), self._read(structure, nodes, hyperedges, options)
        ids = ids_of(given.keys).tolist()
        if (name := str(node)) not in ids:
            hint = suggest(name, ids[:100_000])
            raise DataError(f"There is no {model.schema.level} {name!r}. {hint}")
        rows, wanted, blend = model.place(given, together)
        device = next(self.network.parameters()).device if self.network else torch.device("cpu")
        with devices.explain_out_of_memory(device):
            return explain(
                model, *model.seen_from(rows, int(wanted[ids.index(name)])), blend, name, top
            )

    def suggest(
        self,
        structure: Structure,
        nodes: Source | None = None,
        hyperedges: Source | None = None,
        *,
        members: Sequence[object] | Mapping[str, object],
        wanted: str | None = None,
        top: int = 10,
        **options: Any,
    ) -> pd.DataFrame:
        """Return the `top` nodes that best complete the ids `members`, with their scores.

        For role completion, `members` maps each role to an id or a list of them, and `wanted` is
        the one to fill. The column `facts` then names the hyperedges that support each suggestion.
        """
        _check_top(top)
        if not isinstance(self._fitted, Suggester):
            raise ConfigError(
                "suggest needs a model that was fitted to predict hyperedges or members."
            )
        given = self._read(structure, nodes, hyperedges, options)
        return self._fitted.suggest(given, members, None if wanted is None else str(wanted), top)

    def save(self, folder: str | PathLike[str], force: bool = False) -> Path:
        """Write a new folder. With `force` it may replace a saved model, and nothing else."""
        model = self._fitted or self.network
        assert model is not None
        storage.save(Path(folder), model, self.class_names, self.report, force)
        return Path(folder)

    def _predictor(self, options: dict[str, Any]) -> Predictor:
        """The predictor, with any batch settings that it finds in `options` and takes out."""
        if isinstance(self._fitted, Suggester):
            raise ConfigError("This model predicts hyperedges, and no label. Use suggest.")
        if self._fitted is None:
            raise ConfigError(
                "This model was trained on tensors, not by fit, so it cannot read tables. In "
                "Python, call it as sheafdgl.load_model(folder)(graph, features)."
            )
        keys = [key for key in options if key.partition(".")[0] in BatchSettings.model_fields]
        batching = _changed(self._fitted.batching, {key: options.pop(key) for key in keys})
        return replace(self._fitted, batching=batching)

    def _read(
        self,
        structure: Structure,
        nodes: Source | None,
        hyperedges: Source | None,
        options: dict[str, Any],
        label: str | None = None,
    ) -> Arranged:
        fitted = self._fitted
        assert fitted is not None
        sources = Sources(structure, nodes, hyperedges, ReadOptions.of(**options), fitted.catalog)
        rows = fitted.rows if isinstance(fitted, Predictor) else None
        return fitted.schema.read(sources, label, rows.hyperedge_ids if rows else None)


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
    catalog = Catalog(as_paths(plugins))
    model, names, report = storage.load(Path(folder), catalog, devices.choose_device(device))
    if isinstance(model, SheafModel):
        return TrainedModel(model, names, report)
    return TrainedModel.of(model, report)


def _changed(batching: BatchSettings, settings: Mapping[str, Any]) -> BatchSettings:
    values = batching.model_dump()
    for key, value in Level(settings, "predict").items():
        is_table = isinstance(value, Mapping) and isinstance(values[key], dict)
        values[key] = values[key] | dict(value) if is_table else value
    changed = BatchSettings.parse(values, "predict")
    if not changed.batch_size and changed.sampling != batching.sampling:
        warn("predict: sampling has no effect without a batch_size.")
    return changed


def _check_top(top: int) -> None:
    if not isinstance(top, int) or top < 1:
        raise InvalidValueError(f"top must be a whole number from 1 up, not {top!r}.")
