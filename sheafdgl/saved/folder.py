"""A saved model's folder, which is replaced whole or not at all."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from sheafdgl import atomic
from sheafdgl.errors import DataError, SheafError

FORMAT = "sheafdgl-model"

MANIFEST = "model.json"
WEIGHTS = "weights.safetensors"
POSITIONS = "positions.safetensors"
NODES = "nodes.json"
ROWS, ROW_IDS = "rows.safetensors", "rows.json"
PAGE = "report.html"


def damaged(path: Path, fault: str) -> DataError:
    return DataError(
        f"{path} is damaged: {fault} Restore it from a copy, or train the model again."
    )


def check_target(folder: Path, force: bool) -> None:
    """Refuse a place where saving would fail or destroy something. Call it before training."""
    place = folder.resolve()
    try:
        occupied = place.exists() and not (place.is_dir() and not any(place.iterdir()))
        parent = next(parent for parent in (*place.parents, place) if parent.exists())
    except OSError as error:
        raise SheafError(f"Cannot write {folder}: {error.strerror}.") from None
    if occupied and not _manifest(place):
        raise SheafError(
            f"{folder} exists and is not a saved model, so it is never replaced. Choose another "
            "folder."
        )
    if occupied and not force:
        raise SheafError(
            f"{folder} already holds a model. Choose another folder, or replace it with --force "
            "(in Python, force=True)."
        )
    if Path.cwd().is_relative_to(place):
        raise SheafError(f"{folder} holds the working directory. Name a folder inside it.")
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise SheafError(f"Cannot write {folder}: {parent} is not a folder that you can write to.")


def write(folder: Path, files: Mapping[str, bytes], force: bool) -> None:
    """Write the files beside `folder`, and then move them into its place in one piece."""
    check_target(folder, force)
    old = _manifest(folder)
    obsolete = [*(old.get("checksums") or ()), *([PAGE] if old.get("report") else ())]
    with atomic.replacing_folder(folder, obsolete) as scratch:
        for name, content in files.items():
            (scratch / name).write_bytes(content)
        check_target(folder, force)  # someone else may have filled the place meanwhile


def _manifest(folder: Path) -> dict[str, Any]:
    """Unchecked, and empty if the folder holds no saved model."""
    with suppress(OSError, ValueError, RecursionError):
        document = json.loads((folder / MANIFEST).read_bytes())
        if isinstance(document, dict) and document.get("format") == FORMAT:
            return document
    return {}
