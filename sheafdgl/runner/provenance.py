"""Which code a run depends on, and hashes that change when that code does."""

import hashlib
import json
import platform
import re
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions, entry_points
from os import PathLike
from pathlib import Path
from typing import Any

import psutil

from sheafdgl.errors import warn
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.plugin_system.plugin import Plugin
from sheafdgl.registry.config import PLUGIN_KEYS, Config
from sheafdgl.runner import imports
from sheafdgl.runner.results import Source

CORE = Path(__file__).resolve().parents[1]
_STARTED = psutil.Process().create_time() + 1  # the system may round it down by up to a second
_MAKES_PLUGINS = re.compile(rb"\b(create|build_model|load_model)\(")


@dataclass(frozen=True)
class _Unit:
    """A package or a plugin file, with the user's modules that it imports."""

    files: imports.Files
    sha256: str | None
    edited: Path | None  # a file that may have changed since Python read it

    @classmethod
    def read(cls, files: imports.Files, reread: dict[Path, float]) -> "_Unit":
        hashes = {name: hash_file(path) for name, path in files.items()}
        edited = (path for path in files.values() if _changed(path, reread.get(path, _STARTED)))
        return cls(files, fingerprint(hashes) if hashes else None, next(edited, None))

    def resting_on(self, units: list["_Unit"]) -> "_Unit":
        hashes = sorted(unit.sha256 or "" for unit in units)
        edited = next((unit.edited for unit in units if unit.edited), None)
        return _Unit(self.files, fingerprint(hashes) if all(hashes) else None, edited)


class Code:
    """A catalog of plugins, and the hashes of their source and of sheafdgl's own."""

    def __init__(self, plugin_files: Iterable[str | PathLike[str]] = ()) -> None:
        began = time.time()
        self.catalog = Catalog(plugin_files)
        # Python imports a module once, but each catalog reads its plugin files anew.
        self._reread = {path: began for path in self.catalog.files if not _is_imported(path)}
        self._core = _Unit.read(imports.package(CORE), {})
        self._units: dict[str, _Unit] = {}

    def plugins(self, config: Config) -> list[Plugin]:
        chosen = {kind: getattr(config, kind) for kind in PLUGIN_KEYS}
        return [self.catalog.get(kind, choice.name) for kind, choice in chosen.items() if choice]

    def source(self, plugin: Plugin | None = None) -> Source:
        """A plugin's, or the core's."""
        if plugin is None:
            return Source(origin="sheafdgl", sha256=self._core.sha256)
        return Source(origin=plugin.origin, sha256=self._unit(plugin.origin).sha256)

    def sources(self, config: Config) -> dict[str, Source]:
        return {"core": self.source()} | {p.kind: self.source(p) for p in self.plugins(config)}

    def files(self, path: Path) -> imports.Files:
        """A plugin file, and the user's modules that it needs."""
        return self._unit(str(path)).files

    def from_file(self, plugin: Plugin) -> bool:
        return Path(plugin.origin) in self.catalog.files

    def vouches_for(self, plugins: Iterable[Plugin]) -> bool:
        """Whether the hashes are surely those of the code that this process runs."""
        units = [self._core, *(self._unit(plugin.origin) for plugin in plugins)]
        if any(unit.sha256 is None for unit in units):
            return False
        if edited := next((unit.edited for unit in units if unit.edited), None):
            warn(
                f"{edited} changed after this process began, so Python may hold an older "
                "version. Until Python is restarted, runs that use it are not stored or reused."
            )
        return edited is None

    def describe(self, plugins: Iterable[tuple[str, str]]) -> tuple[tuple[str, str | None], ...]:
        """What must agree between two processes for them to compute the same numbers."""
        described = {"the code of sheafdgl": self.source().sha256}
        for kind, name in plugins:
            plugin = self.catalog.get(kind, name)
            plugin.load()  # now, so that a later edit cannot come between its hash and its import
            described[f"the code of the {kind} {name!r}"] = self.source(plugin).sha256
        for name, number in library_versions().items():
            described[f"the version of {name}"] = number.partition("+")[0]  # +cpu and +cu126 agree
        return tuple(described.items())

    def _unit(self, origin: str) -> _Unit:
        if origin not in self._units:
            unit = self._read(origin)
            # Code that asks for plugins by name may use any of them.
            if any(_MAKES_PLUGINS.search(path.read_bytes()) for path in unit.files.values()):
                origins = {origin, *(plugin.origin for plugin in self.catalog)}
                unit = unit.resting_on([self._read(other) for other in origins])
            self._units[origin] = unit
        return self._units[origin]

    def _read(self, origin: str) -> _Unit:
        if origin == "sheafdgl.register":  # it may close over anything in a notebook
            return _Unit({}, None, None)
        return _Unit.read(imports.closure(self._roots(origin)), self._reread)

    def _roots(self, origin: str) -> imports.Files:
        """The source that holds an origin's hooks, and the modules that they name lazily."""
        targets = (plugin.target for plugin in self.catalog if plugin.origin == origin)
        modules = {target.partition(":")[0] for target in targets if isinstance(target, str)}
        packages = {name.partition(".")[0] for name in (*modules, *_entry_modules(origin))}
        roots = {Path(origin).name: Path(origin)} if Path(origin) in self.catalog.files else {}
        for name in sorted(packages):
            roots |= imports.module(name)
        return roots


def _changed(path: Path, since: float) -> bool:
    status = path.stat()  # a file that is moved into place keeps its mtime, but not its ctime
    return any(since < moment <= time.time() for moment in (status.st_mtime, status.st_ctime))


def _is_imported(path: Path) -> bool:
    """Whether a plugin file is an ordinary module too, as when another imports it."""
    return (path.parent.name if path.stem == "__init__" else path.stem) in sys.modules


@cache
def _entry_modules(distribution: str) -> list[str]:
    entries = entry_points(group="sheafdgl")
    return [e.module for e in entries if (e.dist.name if e.dist else e.name) == distribution]


@cache
def library_versions() -> dict[str, str]:
    """Of those that are installed, which DGL is not on Python 3.13 and later."""
    names = "sheafdgl", "torch", "numba", "numpy", "dgl"
    found = {name: next(iter(distributions(name=name)), None) for name in names}
    return {name: package.version for name, package in found.items() if package}


def environment() -> dict[str, str]:
    return library_versions() | {
        "python": platform.python_version(),
        "platform": platform.platform(),
    }


def fingerprint(value: Any) -> str:
    """The SHA-256 of a value that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
