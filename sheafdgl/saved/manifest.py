"""`model.json`: what a saved model is made of, and the checksums of its other files."""

import hashlib
import json
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from sheafdgl import __version__, limits
from sheafdgl.data.labels import Objective
from sheafdgl.errors import DataError
from sheafdgl.formats import Document, Format
from sheafdgl.saved.batching import Batching
from sheafdgl.saved.columns import Columns
from sheafdgl.saved.folder import FORMAT, MANIFEST, damaged
from sheafdgl.saved.network import Architecture
from sheafdgl.saved.predictor import Blend
from sheafdgl.saved.report import Report
from sheafdgl.saved.summaries import Summaries, View
from sheafdgl.settings import Choice, Strict, describe
from sheafdgl.tasks.targets import LOPSIDED


def _one_of_several_members(document: Document) -> Document:
    """Version 1 was one network that predicted classes, with no calibration."""
    sizes = ("settings", "in_features", "hyperedge_in_features")
    member = {"name": "network", "view": "plain", "learner": {key: document[key] for key in sizes}}
    names = document["class_names"]
    ensemble = {
        "target": {"objective": "classification", "names": names},
        "blend": Blend.of_one(0, len(names)).model_dump(),
    }
    kept = {key: value for key, value in document.items() if key not in sizes}
    return kept | {"members": [member], "ensemble": document.get("columns") and ensemble}


def _with_a_task(document: Document) -> Document:
    """Version 2 knew the built-in tasks alone, by their objective."""
    if not document.get("ensemble"):
        return document
    document = deepcopy(document)
    ensemble, report = document["ensemble"], document.get("report") or {}
    target, evaluation = ensemble["target"], report.get("evaluation") or {}
    objective = target.pop("objective")
    target["column"] = target.get("column") or ""
    if len(counts := list(map(sum, evaluation.get("confusion", ())))) == 2:
        target["positive"] = int(counts[1] < LOPSIDED * sum(counts))
    ensemble["task"], ensemble["objective"] = {"name": f"node-{objective}"}, objective
    ensemble["metric"] = report.get("metric", "accuracy")
    floors = {"regression": "mean value", "multilabel": "usual tags"}
    report["floor"] = evaluation["floor"] = floors.get(objective, "majority class")
    report["level"] = document["columns"].get("level", "node")
    return document


VERSIONS = Format("saved model", (_one_of_several_members, _with_a_task))


class StoredMember(Strict):
    name: str
    view: View
    learner: Architecture | Literal["linear", "trees"]


class Ensemble(Strict):
    task: Choice
    objective: Objective
    target: dict[str, Any]  # the fields of the task's `Target`
    metric: str
    blend: Blend
    fallback: Blend | None = None
    summaries: Summaries | None = None


class Manifest(Strict):
    format: str = FORMAT
    version: int = VERSIONS.version
    written_by: str = f"sheafdgl {__version__}"
    class_names: list[str] = Field(min_length=1)
    members: list[StoredMember] = Field(min_length=1)
    checksums: dict[str, str]  # file name → SHA-256
    report: Report | None = None
    batching: Batching = Field(default_factory=Batching)
    columns: Columns | None = None  # None for a model that was trained on tensors
    ensemble: Ensemble | None = None  # also None for one that predicts hyperedges

    def to_bytes(self) -> bytes:
        return (json.dumps(self.model_dump(mode="json"), indent=1) + "\n").encode()

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        if not path.is_file():
            fault = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
            raise DataError(
                f"{folder} is not a saved model: {fault}. Name the folder that the model was "
                "saved to."
            )
        document = parse_json(_read_bytes(path), path)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise DataError(f"{folder} is not a saved model: sheafdgl did not write {path}.")
        document = VERSIONS.upgrade(document, path)
        try:
            return cls.model_validate_json(json.dumps(document))
        except ValidationError as error:
            raise damaged(path, describe(error)) from None

    def read_file(self, path: Path) -> bytes:
        """One of the model's other files, exactly as it was saved."""
        content = _read_bytes(path)
        if checksum(content) != self.checksums.get(path.name):
            raise damaged(path, f"it does not match its checksum in {MANIFEST}.")
        return content


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def parse_json(content: bytes, path: Path) -> Any:
    try:
        document = json.loads(content)
    except RecursionError:
        raise damaged(path, "it nests too deeply.") from None
    except ValueError as error:
        raise damaged(path, f"it is not valid JSON ({error}).") from None
    limits.check_nesting(document, str(path))
    return document


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
