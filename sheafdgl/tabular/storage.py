"""A model as a JSON document and files of tensors, and back. None of them holds code."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
import torch
from pydantic import Field, ValidationError
from torch import Tensor

from sheafdgl.data.labels import Objective
from sheafdgl.errors import PluginError
from sheafdgl.model import SheafModel
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.recipe import BatchSettings
from sheafdgl.settings import Choice, Strict, describe
from sheafdgl.tabular import folder as folders
from sheafdgl.tabular.architecture import Architecture, check_plugins
from sheafdgl.tabular.blending import Blend
from sheafdgl.tabular.decoder import Decoder
from sheafdgl.tabular.features import Summaries, View
from sheafdgl.tabular.positions import Positions
from sheafdgl.tabular.predictor import Member, Predictor
from sheafdgl.tabular.report import Report
from sheafdgl.tabular.rows import Rows
from sheafdgl.tabular.schema import Schema
from sheafdgl.tabular.suggestion import Suggester
from sheafdgl.tasks.targets import target_of
from sheafdgl.training.floors import Linear, Trees

Model = Predictor | Suggester | SheafModel

# The fields of a `Predictor` that its `Ensemble` holds.
_AS_THEY_ARE = "metric", "blend", "fallback", "summaries", "errors"


class StoredMember(Strict):
    name: str
    view: View
    learner: Architecture | Literal["linear", "trees"]

    def file(self, number: int) -> str:
        if self.learner == "trees":
            return f"trees-{number}.json"
        return f"weights-{number}.safetensors" if number else "weights.safetensors"


class Ensemble(Strict):
    task: Choice
    objective: Objective
    target: dict[str, Any]  # the fields of the task's `Target`
    metric: str
    blend: Blend
    fallback: Blend | None = None
    summaries: Summaries | None = None
    errors: tuple[float, ...] = ()


class Manifest(Strict):
    """What `model.json` says about the model."""

    class_names: list[str] = Field(min_length=1)
    members: list[StoredMember] = Field(min_length=1)
    report: Report | None = None
    batching: BatchSettings = Field(default_factory=BatchSettings)
    tables: Schema | None = None  # None for a model that was trained on tensors
    ensemble: Ensemble | None = None  # also None for one that predicts hyperedges


def save(
    folder: Path, model: Model, names: Sequence[str], report: Report | None, force: bool
) -> None:
    files, stored, label = {}, [], "hyperedges"
    more: dict[str, Any] = {} if isinstance(model, SheafModel) else {"tables": model.schema}
    if isinstance(model, Predictor):
        members, target = model.members, model.decoder.target
        more["batching"], label = model.batching, target.column or "classes"
        more["ensemble"] = Ensemble(
            task=model.decoder.choice,
            objective=target.objective,
            target=target.model_dump(mode="json"),
            **{key: getattr(model, key) for key in _AS_THEY_ARE},
        )
        if model.positions:
            files["positions.safetensors"] = _dump({"coordinates": model.positions.coordinates})
            files["nodes.json"] = json.dumps(model.positions.node_ids).encode()
        if model.rows:
            tensors, about = model.rows.to_tensors()
            files |= {"rows.safetensors": _dump(tensors), "rows.json": json.dumps(about).encode()}
    else:
        network = model if isinstance(model, SheafModel) else model.network
        members = (Member("network", "plain", network),)

    for number, member in enumerate(members):
        kind: Any
        if isinstance(learner := member.learner, Trees):
            kind, content = "trees", json.dumps(learner.texts()).encode()
        elif isinstance(learner, Linear):
            kind = "linear"
            content = _dump({"coefficients": torch.from_numpy(learner.coefficients)})
        else:
            kind, content = Architecture.of(learner, len(names)), _dump(learner.state_dict())
        stored.append(StoredMember(name=member.name, view=member.view, learner=kind))
        files[stored[-1].file(number)] = content
    manifest = Manifest(class_names=list(names), members=stored, report=report, **more)
    page = report.to_html(label) if report else None
    folders.write(folder, manifest.model_dump(mode="json"), files, page, force)


def load(
    folder: Path, catalog: Catalog, device: torch.device
) -> tuple[Model, tuple[str, ...], Report | None]:
    try:
        document, files = folders.read(folder)
        manifest = Manifest.model_validate_json(json.dumps(document))
        model = _build(manifest, files, folder, catalog, device)
    except ValidationError as error:
        raise folders.damaged(folder / folders.MANIFEST, describe(error)) from None
    except (LookupError, TypeError, safetensors.SafetensorError) as error:
        fault = f"it does not fit the model's other files ({error!r})."
        raise folders.damaged(folder / folders.MANIFEST, fault) from error
    return model, tuple(manifest.class_names), manifest.report


def _build(
    manifest: Manifest, files: Mapping[str, bytes], folder: Path, catalog: Catalog, device: Any
) -> Model:
    def tensors(name: str) -> dict[str, Tensor]:
        return safetensors.torch.load(files[name])

    members, width = [], len(manifest.class_names)
    for number, stored in enumerate(manifest.members):
        learner: Any
        if isinstance(stored.learner, Architecture):
            weights = tensors(stored.file(number))
            learner = stored.learner.build(weights, width, folder, catalog).to(device)
        elif stored.learner == "trees":
            learner = Trees.parse(json.loads(files[stored.file(number)]), width)
        else:
            learner = Linear(tensors(stored.file(number))["coefficients"].numpy(), 0)
        members.append(Member(stored.name, stored.view, learner))
    if manifest.tables is None:
        return learner
    if (ensemble := manifest.ensemble) is None:
        return Suggester(manifest.tables, catalog, learner)

    check_plugins({"task": ensemble.task}, folder, catalog)
    task = catalog.get("task", ensemble.task.name).create(ensemble.task.options)
    target = target_of(task, ensemble.objective).model_validate_json(json.dumps(ensemble.target))
    positions = rows = None
    if "nodes.json" in files:
        coordinates = tensors("positions.safetensors")["coordinates"]
        positions = Positions(json.loads(files["nodes.json"]), coordinates)
    if "rows.json" in files:
        about = json.loads(files["rows.json"])
        rows = Rows.from_tensors(
            tensors("rows.safetensors"), about, positions, manifest.tables.label_delay
        )
    return Predictor(
        schema=manifest.tables,
        catalog=catalog,
        decoder=Decoder(ensemble.task, task, target),
        members=tuple(members),
        batching=manifest.batching,
        positions=positions,
        rows=rows,
        **{key: getattr(ensemble, key) for key in _AS_THEY_ARE},
    )


def _dump(tensors: Mapping[str, Any]) -> bytes:
    for name, value in tensors.items():
        if not isinstance(value, Tensor) or value.layout != torch.strided:
            raise PluginError(f"The model cannot be saved: its state {name!r} is no dense tensor.")
    # Copies, since safetensors refuses tensors that share memory, as tied weights do.
    return safetensors.torch.save(
        {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}
    )
