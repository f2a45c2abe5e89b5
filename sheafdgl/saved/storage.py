"""A model as the files of its folder, and back. None of them holds code."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from pydantic import ValidationError
from torch import Tensor

from sheafdgl.errors import PluginError
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.saved import folder as names
from sheafdgl.saved.folder import damaged
from sheafdgl.saved.manifest import Ensemble, Manifest, StoredMember, checksum, parse_json
from sheafdgl.saved.network import Architecture, check_plugins
from sheafdgl.saved.page import page
from sheafdgl.saved.positions import Positions
from sheafdgl.saved.predictor import Member, Predictor
from sheafdgl.saved.report import Report
from sheafdgl.saved.rows import Rows
from sheafdgl.saved.suggestion import Suggester
from sheafdgl.settings import describe
from sheafdgl.tasks.decoders import Decoder, target_of
from sheafdgl.training.floors import Linear, Trees

Fitted = Predictor | Suggester

_AS_THEY_ARE = "metric", "blend", "fallback", "summaries"  # of a `Predictor`, in its `Ensemble`


def to_files(
    members: Sequence[Member],
    class_names: Sequence[str],
    report: Report | None,
    fitted: Fitted | None,
) -> dict[str, bytes]:
    files, stored, more = {}, [], dict[str, Any]()
    for number, member in enumerate(members):
        learner, content = _dump(member.learner, len(class_names))
        stored.append(StoredMember(name=member.name, view=member.view, learner=learner))
        files[_file_name(number, learner)] = content
    if fitted:
        more["columns"] = fitted.columns
    if isinstance(fitted, Predictor):
        target = fitted.decoder.target
        ensemble = Ensemble(
            task=fitted.decoder.choice,
            objective=target.objective,
            target=target.model_dump(mode="json"),
            **{key: getattr(fitted, key) for key in _AS_THEY_ARE},
        )
        more |= {"batching": fitted.batching, "ensemble": ensemble}
        if fitted.positions:
            files[names.POSITIONS] = _tensor_bytes({"coordinates": fitted.positions.coordinates})
            files[names.NODES] = json.dumps(fitted.positions.node_ids).encode()
        if fitted.rows:
            tensors, ids = fitted.rows.to_parts()
            files |= {names.ROWS: _tensor_bytes(tensors), names.ROW_IDS: json.dumps(ids).encode()}
    checksums = {name: checksum(content) for name, content in files.items()}
    manifest = Manifest(
        class_names=list(class_names), members=stored, checksums=checksums, report=report, **more
    )
    if report:
        label = isinstance(fitted, Predictor) and (fitted.decoder.target.column or "classes")
        files[names.PAGE] = page(report, label or "hyperedges").encode()
    return files | {names.MANIFEST: manifest.to_bytes()}


def from_folder(
    folder: Path, catalog: Catalog, device: torch.device
) -> tuple[Manifest, tuple[Member, ...], Fitted | None]:
    manifest = Manifest.read(folder)

    def tensors(name: str) -> dict[str, Tensor]:
        try:
            return safetensors.torch.load(manifest.read_file(folder / name))
        except safetensors.SafetensorError as error:
            raise damaged(folder / name, f"{error}.") from None

    def document(name: str) -> Any:
        return parse_json(manifest.read_file(folder / name), folder / name)

    def learner(number: int, kind: Architecture | str) -> Any:
        name, outputs = _file_name(number, kind), len(manifest.class_names)
        if isinstance(kind, Architecture):
            return kind.build(tensors(name), outputs, folder / name, catalog).to(device)
        if kind == "trees":
            return Trees.parse(document(name), outputs)
        return Linear(tensors(name)["coefficients"].numpy(), 0)

    members = tuple(
        Member(m.name, m.view, learner(k, m.learner)) for k, m in enumerate(manifest.members)
    )
    if not (columns := manifest.columns):
        return manifest, members, None
    if not (ensemble := manifest.ensemble):
        return manifest, members, Suggester(columns, members[0], catalog)

    positions = rows = None
    if names.POSITIONS in manifest.checksums:
        ids, coordinates = document(names.NODES), tensors(names.POSITIONS).get("coordinates")
        if (
            coordinates is None
            or not isinstance(ids, list)
            or coordinates.shape[:-1] != (len(ids),)
        ):
            raise damaged(folder / names.NODES, f"it does not list the nodes of {names.POSITIONS}.")
        positions = Positions(ids, coordinates)
    if ensemble.summaries:  # unchecked for nesting, since version 2 has millions of ids there
        ids = json.loads(manifest.read_file(folder / names.ROW_IDS))
        rows = Rows.from_parts(tensors(names.ROWS), ids, positions)
    fitted = Predictor(
        columns,
        _decoder(ensemble, folder, catalog),
        members=members,
        batching=manifest.batching,
        catalog=catalog,
        positions=positions,
        rows=rows,
        **{key: getattr(ensemble, key) for key in _AS_THEY_ARE},
    )
    if not fitted.adds_up():
        raise damaged(folder / names.MANIFEST, "its columns, classes and members do not add up.")
    return manifest, members, fitted


def _decoder(ensemble: Ensemble, folder: Path, catalog: Catalog) -> Decoder:
    choice = ensemble.task
    check_plugins({"task": choice}, folder, catalog)
    task = catalog.get("task", choice.name).create(choice.options)
    try:
        target = target_of(task, ensemble.objective).model_validate_json(
            json.dumps(ensemble.target)
        )
    except ValidationError as error:
        raise damaged(folder / names.MANIFEST, describe(error, "target")) from None
    return Decoder.of(choice, task, target)


def _file_name(number: int, learner: Architecture | str) -> str:
    if learner == "trees":
        return f"trees-{number}.json"
    return f"weights-{number}.safetensors" if number else names.WEIGHTS


def _dump(learner: Any, names: int) -> tuple[Any, bytes]:
    if isinstance(learner, Trees):
        return "trees", json.dumps(learner.texts()).encode()
    if isinstance(learner, Linear):
        return "linear", _tensor_bytes({"coefficients": torch.from_numpy(learner.coefficients)})
    return Architecture.of(learner, names), _tensor_bytes(learner.state_dict())


def _tensor_bytes(tensors: dict[str, Any]) -> bytes:
    for name, value in tensors.items():
        if not isinstance(value, Tensor) or value.layout != torch.strided:
            raise PluginError(f"The model cannot be saved: its state {name!r} is no dense tensor.")
    # Copies, since safetensors refuses tensors that share memory, as tied weights do.
    return safetensors.torch.save(
        {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}
    )
