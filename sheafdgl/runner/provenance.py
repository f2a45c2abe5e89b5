"""All that a run's numbers depend on: its settings, its code and the libraries' versions."""

import hashlib
import json
import platform
import re
import sys
import time
from collections.abc import Container
from functools import cache, cached_property
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import psutil

from sheafdgl.errors import warn
from sheafdgl.plugin_system.catalog import REGISTERED, Catalog, Paths
from sheafdgl.plugin_system.discovery import installed_entries
from sheafdgl.plugin_system.faults import CORE
from sheafdgl.plugin_system.plugin import Plugin
from sheafdgl.registry.config import PLUGIN_KEYS, Config
from sheafdgl.runner import imports
from sheafdgl.runner.results import Source
from sheafdgl.settings import Choice

_STARTED = psutil.Process().create_time() + 1  # the system may round it down by up to a second
_PLUGIN_MAKERS = {"create", "build_model", "load_model", "SheafConv"}  # which take plugins by name


class Snapshot:
    """Some source files as they are now. `read_at` says when Python read those that it knows."""

    def __init__(self, files: imports.Files, read_at: dict[Path, float]) -> None:
        self.texts = {name: path.read_bytes() for name, path in files.items()}
        hashes = {name: hashlib.sha256(text).hexdigest() for name, text in self.texts.items()}
        self.sha256 = fingerprint(hashes) if hashes else None
        self.edited = [p for p in files.values() if _changed(p, read_at.get(p, _STARTED))]

    @cached_property
    def plugin_makers(self) -> set[str]:
        """The files that may make other plugins."""
        names = {file: imports.mentions(text).names for file, text in self.texts.items()}
        return {file for file in names if names[file] & _PLUGIN_MAKERS}


class Code:
    """A catalog of plugins, and the hashes of their source and of sheafdgl's own."""

    def __init__(self, plugin_files: Paths = ()) -> None:
        began = time.time()
        self.catalog = Catalog(plugin_files)
        # Python imports a module once, but each catalog reads its plugin files anew.
        self._read_at = {path: began for path in self.catalog.files if not _is_imported(path)}
        self._core = Snapshot(imports.files_at(CORE), {})
        self.snapshot = cache(self._take_snapshot)

    def plugins(self, config: Config) -> list[Plugin]:
        chosen = {kind: getattr(config, kind) for kind in PLUGIN_KEYS}
        return [self.catalog.get(kind, choice.name) for kind, choice in chosen.items() if choice]

    def source(self, plugin: Plugin) -> Source:
        hashes = sorted(snapshot.sha256 or "" for snapshot in self._behind(plugin))
        return Source(origin=plugin.origin, sha256=fingerprint(hashes) if all(hashes) else None)

    def sources(self, config: Config) -> dict[str, Source]:
        """Return the origin and hash of the core, and of each plugin in use by its kind."""
        core = Source(origin="sheafdgl", sha256=self._core.sha256)
        return {"core": core} | {p.kind: self.source(p) for p in self.plugins(config)}

    def versions(self, config: Config) -> dict[str, str | None]:
        """Return what must agree between two processes for them to compute the same numbers."""
        numbers = {name: v.partition("+")[0] for name, v in library_versions().items()}  # no +cpu
        return {kind: source.sha256 for kind, source in self.sources(config).items()} | numbers

    def portable(self, config: Config, keep: Container[str] = ()) -> dict[str, Any]:
        """Return the settings as JSON, or raise `ValueError` if it cannot hold one of them.

        An option at its default, which may be any object, is left out unless `keep` has its dotted
        key. So is a `select_by` that no level sets, since the dataset's task will choose it.
        """
        lean = {}
        for plugin in self.plugins(config):
            given = {
                key: value
                for key, value in getattr(config, plugin.kind).options.items()
                if f"{plugin.kind}.{key}" in keep or not _same(value, plugin.options[key].default)
            }
            lean[plugin.kind] = Choice(name=plugin.name, **given)
        unset = {"select_by"} - config.model_fields_set
        return config.model_copy(update=lean).model_dump(mode="json", exclude=unset)

    def is_portable(self, config: Config) -> bool:
        try:
            return bool(self.portable(config))
        except (TypeError, ValueError):
            return False

    def recipe(self, config: Config) -> dict[str, Any] | None:
        """Return all that decides a run but its seed and data, or None if that cannot be known."""
        plugins, versions = self.plugins(config), self.versions(config)
        used = [self._core, *(snapshot for plugin in plugins for snapshot in self._behind(plugin))]
        if edited := [path for snapshot in used for path in snapshot.edited]:
            warn(
                f"{edited[0]} changed after this process began, so Python may hold an older "
                "version. Until Python is restarted, runs that use it are not stored or reused."
            )
        if edited or not all(versions.values()) or not self.is_portable(config):
            return None
        settings = self.portable(config)
        del settings["model"], settings["runs"], settings["seed"]
        files = {
            f"{plugin.kind}.{name}": _hash_file(value)
            for plugin in plugins
            for name, value in getattr(config, plugin.kind).options.items()
            if plugin.kind != "dataset" and isinstance(value, Path) and value.is_file()
        }
        return {"settings": settings, "versions": versions, "files": files}

    def _behind(self, plugin: Plugin) -> list[Snapshot]:
        """Return the snapshots of all the origins on which a plugin depends."""
        origins = {plugin.origin, *plugin.depends_on}
        makers = {name for origin in origins for name in self.snapshot(origin).plugin_makers}
        if origins == {"sheafdgl"}:  # a built-in makes plugins in its own module, if at all
            makers &= {str(plugin.target).partition(":")[0].replace(".", "/") + ".py"}
        if makers:  # so it may use any
            origins |= {other.origin for other in self.catalog}
        return [self.snapshot(origin) for origin in origins]

    def _take_snapshot(self, origin: str) -> Snapshot:
        """Read an origin's hooks, the modules that they name, and the user's that those import."""
        if origin == REGISTERED:  # it may close over anything in a notebook
            return Snapshot({}, {})
        targets = (plugin.target for plugin in self.catalog if plugin.origin == origin)
        packages = {re.split("[.:]", target)[0] for target in targets if isinstance(target, str)}
        packages |= {e.package for e in installed_entries() if e.origin == origin and e.package}
        roots = imports.files_at(Path(origin)) if Path(origin) in self.catalog.files else {}
        for name in sorted(packages):
            roots |= imports.module(name)
        return Snapshot(imports.closure(roots), self._read_at)


def _same(value: Any, default: Any) -> bool:
    plain = type(value) is type(default) and isinstance(value, str | int | float)
    return value is default or (plain and value == default)


def _changed(path: Path, since: float) -> bool:
    status = path.stat()  # a file that is moved into place keeps its mtime, but not its ctime
    return any(since < moment <= time.time() for moment in (status.st_mtime, status.st_ctime))


def _is_imported(path: Path) -> bool:
    """Return whether a plugin file is an ordinary module too, as when another imports it."""
    return (path.parent.name if path.stem == "__init__" else path.stem) in sys.modules


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def library_versions() -> dict[str, str]:
    """Return the versions of the numerical libraries. DGL is missing on Python 3.13 and later."""
    names = "sheafdgl", "torch", "numba", "numpy", "dgl"
    found = {name: next(iter(distributions(name=name)), None) for name in names}
    return {name: package.version for name, package in found.items() if package}


def environment() -> dict[str, str]:
    system = {"python": platform.python_version(), "platform": platform.platform()}
    return library_versions() | system


def fingerprint(value: Any) -> str:
    """Return the SHA-256 of a value that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
