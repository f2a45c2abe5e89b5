"""`registry.toml`: defaults, models, experiments and search spaces."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from sheafdgl import limits
from sheafdgl.errors import ConfigError, check_known, suggest
from sheafdgl.plugin_system.catalog import Catalog, Paths, as_paths
from sheafdgl.registry import grids
from sheafdgl.registry.config import Config
from sheafdgl.registry.experiment import Experiment, Level, Published
from sheafdgl.registry.files import RegistryFile, read_files

_STRUCTURE = ("extends", "grid", "published")  # an experiment's keys that are not settings
_Cell = tuple[tuple[str, ...], tuple[Level, ...]]  # its label on each axis, and its levels


class Registry:
    """A file and those it includes. What they lack is looked up in `parent`, the bundled one."""

    def __init__(self, path: Path, parent: "Registry | None" = None) -> None:
        self.path, self._parent = path, parent
        self.plugin_files: list[Path] = []
        self.defaults: tuple[Level, ...] = parent.defaults if parent else ()
        self.models: dict[str, Level] = dict(parent.models) if parent else {}
        self.spaces: dict[str, Level] = dict(parent.spaces) if parent else {}
        self.entries: dict[str, Level] = {}  # its own experiments, as written
        for file, contents in read_files(path).items():
            self._add(file, contents)
        self._names = [*self.entries, *(parent.entries if parent else ())]

    def _add(self, path: Path, file: RegistryFile) -> None:
        folder, keys = path.resolve().parent, Config.model_fields.keys()

        def level(table: dict[str, Any], title: str, known: Collection[str]) -> Level:
            return _checked(Level(table, f"{path} [{title}]", folder), known)

        self.plugin_files += [folder / Path(name).expanduser() for name in file.plugins]
        if file.defaults:
            self.defaults += (level(file.defaults, "defaults", keys),)
        for name, table in file.models.items():
            self.models[name] = level(table, f"models.{name}", keys - {"model"})
        for name, table in file.spaces.items():
            axes = grids.read_axes(table, f"{path} [spaces.{name}]", ranges=True)
            self.spaces[name] = level(axes, f"spaces.{name}", keys)
        for name, table in file.experiments.items():
            if ".." in name or "\\" in name or {"", "."} & set(name.split("/")):
                raise ConfigError(
                    f"{path}: {name!r} cannot name an experiment. Use words joined by single "
                    "slashes, with no '..' and no slash at either end."
                )
            self.entries[name] = level(table, f'experiments."{name}"', [*keys, *_STRUCTURE])

    @classmethod
    def find(cls, path: str | PathLike[str] | None = None) -> "Registry":
        """Return the registry at `path`, else `./registry.toml`, else the bundled one."""
        if path is None and not Path("registry.toml").is_file():
            return bundled()
        file = Path(path or "registry.toml")
        return bundled() if file.resolve() == bundled().path else cls(file, bundled())

    def catalog(self, plugins: Paths = ()) -> Catalog:
        """Return the installed plugins, the registry's own, and those of some more files."""
        return Catalog([*self.plugin_files, *as_paths(plugins)])

    def model(self, name: str) -> Experiment:
        """Return a model with the defaults under it, or else the experiment of that name."""
        if name not in self.models:
            return self.one(name)
        return Experiment(name, self.defaults, self.models, (Level({"model": name}, "The name"),))

    def one(self, name: str) -> Experiment:
        first, *others = self.select([name])
        if others:
            raise ConfigError(f"{name!r} names several experiments, like {first.name!r}. Name one.")
        return first

    def select(self, patterns: Iterable[str]) -> list[Experiment]:
        """Return the experiments and cells that match any name or glob, or else that model."""
        found: dict[str, Experiment] = {}
        for pattern in patterns:
            matches = self._match(pattern) or (self._parent and self._parent._match(pattern))
            if not matches and pattern not in self.models:
                raise ConfigError(
                    f"No experiment or model in {self.path} matches {pattern!r}. "
                    + suggest(pattern, [*self._names, *self.models])
                )
            found |= {each.name: each for each in matches or [self.model(pattern)]}
        return list(found.values())

    def _match(self, pattern: str) -> list[Experiment]:
        if pattern in self.entries:
            return list(self._experiments(pattern))
        stem = re.split(r"[*?\[]", pattern)[0]  # so that other grids are not expanded
        return [
            each
            for name in self.entries
            if name.startswith(stem) or stem.startswith(f"{name}/")
            for each in self._experiments(name)
            if pattern == each.name or fnmatchcase(name, pattern) or fnmatchcase(each.name, pattern)
        ]

    def _experiments(self, name: str) -> Iterator[Experiment]:
        published = _published(self.entries[name])
        for count, (labels, levels) in enumerate(self._cells((name,), set()), 1):
            limits.RUNS.check(count, self.entries[name].origin)
            whole = Experiment(name, self.defaults, self.models, levels, published=published)
            point = dict(label.split("=", 1) for label in labels)
            cell = replace(whole, name=f"{name}/{','.join(labels)}", published=None, point=point)
            yield cell if labels else whole

    def _cells(self, chain: tuple[str, ...], fixed: set[str]) -> Iterator[_Cell]:
        """Expand the last of a chain of `extends`, less the axes that the others have `fixed`."""
        entry = self.entries[chain[-1]]
        own = {key: value for key, value in entry.settings.items() if key not in _STRUCTURE}
        where = f"{entry.origin} grid"
        axes = grids.free_axes(grids.read_axes(entry.settings.get("grid", {}), where), fixed)
        fixed = fixed | grids.fixed_keys(own) | (axes.keys() - {"extends"})
        for point in grids.points(axes, where):
            labels = grids.labels(point)
            base = point.pop("extends", entry.settings.get("extends"))
            cell = _checked(Level(point, where, entry.folder), Config.model_fields)
            for first_labels, levels in self._inherit(base, chain, fixed):
                yield first_labels + labels, (*levels, replace(entry, settings=own), cell)

    def _inherit(self, base: Any, chain: tuple[str, ...], fixed: set[str]) -> Iterable[_Cell]:
        if base is None:
            return [((), ())]
        where = self.entries[chain[-1]].origin
        limits.NESTING.check(len(chain), f"{where} extends")
        check_known(base, self._names, f"{where}: the extended experiment")
        if base in self.entries and base not in chain:
            return self._cells((*chain, base), fixed)
        if self._parent and base in self._parent.entries:
            return self._parent._cells((base,), fixed)
        raise ConfigError(f"{where} extends itself: {' → '.join((*chain, base))}.")


@cache
def bundled() -> Registry:
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "bundled" / "registry.toml"
    return Registry(in_wheel if in_wheel.is_file() else package.parent / "registry.toml")


def _published(entry: Level) -> Published | None:
    written, where = entry.settings.get("published"), f"{entry.origin} published"
    if written is None:
        return None
    if not isinstance(written, dict):
        raise ConfigError(f"{where} must be a table, like {{ mean = 0.81, std = 0.02 }}.")
    return Published.parse(written, where)


def _checked(level: Level, known: Collection[str]) -> Level:
    for key in level.settings:
        check_known(key.split(".")[0], known, f"{level.origin}: the key")
    return level
