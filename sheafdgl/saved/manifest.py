"""`model.json`: what a saved model is made of, and the checksums of its other files."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeInt, ValidationError

from sheafdgl import __version__, limits
from sheafdgl.errors import DataError
from sheafdgl.formats import Format
from sheafdgl.saved.batching import Batching
from sheafdgl.saved.folder import FORMAT, MANIFEST
from sheafdgl.saved.inputs import Columns
from sheafdgl.saved.report import Report
from sheafdgl.settings import ModelSettings, Strict, describe

VERSIONS = Format("saved model")


class Manifest(Strict):
    format: str = FORMAT
    version: int = VERSIONS.version
    written_by: str = f"sheafdgl {__version__}"
    settings: ModelSettings
    in_features: NonNegativeInt
    hyperedge_in_features: NonNegativeInt
    class_names: list[str] = Field(min_length=1)
    checksums: dict[str, str]  # file name → SHA-256
    report: Report | None = None
    batching: Batching = Field(default_factory=Batching)
    columns: Columns | None = None  # None for a model that was trained on tensors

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


def damaged(path: Path, fault: str) -> DataError:
    return DataError(
        f"{path} is damaged: {fault} Restore it from a copy, or train the model again."
    )


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
