"""A saved model's folder: `model.json`, and the files that it lists with their checksums.

Each save gives its files new names, and then replaces `model.json` in one step. So whenever a save
is killed, either the old model or the new one loads.
"""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sheafdgl import __version__, atomic, limits
from sheafdgl.errors import DataError, SheafError
from sheafdgl.formats import Document
from sheafdgl.tabular.upgrade import FIRST_WITH_CHECKSUM, VERSIONS, upgrade_files

FORMAT, MANIFEST, PAGE = "sheafdgl-model", "model.json", "report.html"
_FILE = re.compile(
    r"(weights|trees|positions|nodes|rows)(-\d+)?(\.[0-9a-f]{12})?\.(safetensors|json)"
)


def damaged(path: Path, fault: str) -> DataError:
    return DataError(
        f"{path} is damaged: {fault} Restore it from a copy, or fit it again with `force=True`."
    )


def check_target(folder: Path, force: bool) -> None:
    """Refuse a place where saving would fail or destroy something. Call it before training."""
    place = folder.resolve()
    try:
        occupied = place.exists() and not (place.is_dir() and not any(place.iterdir()))
        parent = next(parent for parent in (*place.parents, place) if parent.exists())
    except OSError as error:
        raise SheafError(f"Cannot write {folder}: {error.strerror}.") from None
    if occupied and not _holds_model(place):
        raise SheafError(
            f"{folder} exists and is not a saved model, so it is never replaced. Choose another "
            "folder."
        )
    if occupied and not force:
        raise SheafError(
            f"{folder} already holds a model. Choose another folder, or replace it with "
            "`force=True`."
        )
    if not occupied and Path.cwd() == place:
        raise SheafError(f"{folder} is the working directory. Name a folder inside it.")
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise SheafError(f"Cannot write {folder}: {parent} is not a folder that you can write to.")


def write(
    folder: Path, document: Document, files: Mapping[str, bytes], page: str | None, force: bool
) -> None:
    """Save a model. The files are private to their owner, since they may hold the user's rows."""
    check_target(folder, force)
    tag = uuid.uuid4().hex[:12]
    files = {name.replace(".", f".{tag}.", 1): content for name, content in files.items()}
    header = {
        "format": FORMAT,
        "version": VERSIONS.version,
        "written_by": f"sheafdgl {__version__}",
    }
    document = header | document | {"checksums": {k: _sha256(v) for k, v in files.items()}}
    files[MANIFEST] = json.dumps(document | {"checksum": _checksum(document)}, indent=1).encode()
    if force and _holds_model(folder):
        _replace(folder, files, page)
        return
    with atomic.new_folder(folder) as scratch:  # of two saves into one place, it refuses one
        _replace(scratch, files, page)


def read(folder: Path) -> tuple[Document, dict[str, bytes]]:
    """The document and the files that were given to `write`, in the current version."""
    path = folder / MANIFEST
    if not path.is_file():
        fault = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise DataError(
            f"{folder} is not a saved model: {fault}. Name the folder that the model was saved to."
        )
    try:
        stored = json.loads(_read_bytes(path))
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise damaged(path, f"it is not valid JSON ({error}).") from None
    limits.check_nesting(stored, str(path))
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise DataError(f"{folder} is not a saved model: sheafdgl did not write {path}.")
    is_intact = stored.pop("checksum", None) == _checksum(stored)
    document = VERSIONS.upgrade(stored, path)
    if not is_intact and stored["version"] >= FIRST_WITH_CHECKSUM:
        raise damaged(path, "it was edited after it was saved.")

    files = {}
    for name, expected in document["checksums"].items():
        if not (match := _FILE.fullmatch(name)):
            raise damaged(path, f"it lists the file {name!r}.")
        files[name.replace(match[3] or "", "")] = content = _read_bytes(folder / name)
        if _sha256(content) != expected:
            raise damaged(folder / name, f"it does not match its checksum in {MANIFEST}.")
    for key in ("format", "version", "written_by", "checksums"):
        del document[key]
    return document, upgrade_files(files, stored)


def _replace(folder: Path, files: Mapping[str, bytes], page: str | None) -> None:
    """Write the files, of which the last is `model.json`, and then delete the old model's."""
    old = _peek(folder)
    listed = old.get("checksums")
    obsolete = filter(_FILE.fullmatch, listed) if isinstance(listed, dict) else _tagged(folder)
    try:
        for name, content in files.items():
            atomic.write_bytes(folder / name, content, private=True)
            if "checksum" in old:  # that model was private too, until its owner shared it
                shutil.copymode(folder / MANIFEST, folder / name)
    except SheafError:
        for name in files.keys() - {MANIFEST}:
            (folder / name).unlink(missing_ok=True)
        raise
    for name in obsolete:
        (folder / name).unlink(missing_ok=True)
    if page:
        atomic.write_bytes(folder / PAGE, page.encode(), private=True)
    elif old.get("report"):
        (folder / PAGE).unlink(missing_ok=True)


def _holds_model(folder: Path) -> bool:
    """Whether it holds a saved model, even one whose `model.json` is damaged or lost."""
    if not folder.is_dir():
        return False
    if document := _peek(folder):
        return document.get("format") == FORMAT or bool(_tagged(folder))
    names = [entry.name for entry in folder.iterdir()]
    return bool(_tagged(folder)) or (MANIFEST in names and any(map(_FILE.fullmatch, names)))


def _tagged(folder: Path) -> list[str]:
    """The files whose names only `write` can have made."""
    matches = (_FILE.fullmatch(entry.name) for entry in folder.iterdir())
    return [match[0] for match in matches if match and match[3]]


def _peek(folder: Path) -> Document:
    """What `model.json` holds, unchecked, or nothing if it cannot be read."""
    with suppress(OSError, ValueError, TypeError, RecursionError):
        return dict(json.loads((folder / MANIFEST).read_bytes()))
    return {}


def _checksum(document: Document) -> str:
    """It does not depend on white space or line endings, which version control may change."""
    return _sha256(json.dumps(document).encode())


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
