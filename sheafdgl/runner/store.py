"""Finished runs on disk, each under a key that changes with whatever could change its numbers."""

import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import BaseModel, Field

from sheafdgl import atomic
from sheafdgl.errors import DataError, SheafError, warn
from sheafdgl.runner.results import MODELS, NewerFormatError, Run, read_record, write_record


@dataclass(frozen=True)
class Key:
    recipe: str  # the hash of the settings, the code and the libraries' versions
    seed: int
    data: str  # the hash of the dataset and the split

    def __str__(self) -> str:
        return f"{self.recipe}-{self.seed}-{self.data}"


class StoredRun(BaseModel):
    format: Literal["sheafdgl.run"] = "sheafdgl.run"
    version: Literal[1] = 1
    recipe: dict[str, Any]
    run: Run
    model_files: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class Store:
    """The runs and saved models under one `--out`, which several commands may share."""

    out: Path

    def knows(self, recipe: str) -> bool:
        return (self.out / ".runs" / recipe).is_dir()

    def get(self, key: Key, with_model: bool = False) -> Run | None:
        path = self._path(key, ".json")
        try:
            stored = read_record(path, StoredRun) if path.is_file() else None
        except NewerFormatError:
            raise
        except DataError as error:
            warn(f"{error} That run will be done again.")
            return None
        if stored is None:
            return None
        folder = self.out / MODELS / str(key)
        saved = stored.model_files and all((folder / f).is_file() for f in stored.model_files)
        stored.run.saved_model = str(folder) if saved else None
        return stored.run if saved or not with_model else None

    def put(self, key: Key, recipe: dict[str, Any], run: Run, model_files: list[str]) -> None:
        write_record(
            self._path(key, ".json"), StoredRun(recipe=recipe, run=run, model_files=model_files)
        )

    def put_model(self, name: str, files: Mapping[str, bytes]) -> Path:
        folder = self.out / MODELS / name
        try:
            for file, content in files.items():
                with atomic.replacing(folder / file) as scratch:
                    scratch.write_bytes(content)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return folder

    def claim(self, key: Key) -> BaseFileLock | None:
        """A lock on doing this run, or None while another command is doing it."""
        return try_lock(self._path(key, ".lock"))

    def _path(self, key: Key, suffix: str) -> Path:
        return self.out / ".runs" / key.recipe / f"{key.seed}-{key.data}{suffix}"


def try_lock(path: Path) -> BaseFileLock | None:
    """The system lets go of such a lock when its process dies, however that happens."""
    lock = FileLock(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        return None
    except OSError as error:
        raise SheafError(f"Cannot write {path}: {error.strerror}.") from None
    return lock


def check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"\n")
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise SheafError(
            f"Cannot write results to {folder}: {reason}. Choose another folder with --out."
        ) from None
