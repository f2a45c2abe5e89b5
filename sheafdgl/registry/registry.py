"""`registry.toml`: defaults, models, experiments and search spaces."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import Field

from sheafdgl import limits
from sheafdgl.errors import ConfigError, LimitError, suggest
from sheafdgl.registry import grids
from sheafdgl.registry.config import Config
from sheafdgl.registry.experiment import Experiment, Level, Published
from sheafdgl.registry.spaces import Space
from sheafdgl.settings import Strict

VERSION = 1
_STRUCTURE = ("extends", "grid", "published")  # an experiment's keys that are not settings


class _Document(Strict):
    version: int = VERSION
    plugins: list[str] = Field(default_factory=list)
    defaults: dict[str, Any] = Field(default_factory=dict)
    models: dict[str, dict[str, Any]] = Field(default_factory=dict)
    experiments: dict[str, dict[str, Any]] = Field(default_factory=dict)
    spaces: dict[str, dict[str, Any]] = Field(default_factory=dict)


@dataclass(frozen=True)
class _Cell:
    labels: tuple[str, ...]
    levels: tuple[Level, ...]


class Registry:
    """One registry file. What it does not define is looked up in `parent`, the bundled one."""

    def __init__(self, path: Path, parent: "Registry | None" = None) -> None:
        self.path, self.parent = path, parent
        self._folder = path.resolve().parent
        document = _read(path)
        self.plugin_files = [self._folder / Path(name).expanduser() for name in document.plugins]
        self.defaults: tuple[Level, ...] = (
            *(parent.defaults if parent else ()),
            self._level(document.defaults, "[defaults]"),
        )
        self.models: dict[str, Level] = (parent.models if parent else {}) | {
            name: self._level(settings, f"[models.{name}]", without="model")
            for name, settings in document.models.items()
        }
        self.spaces: dict[str, Space] = (parent.spaces if parent else {}) | {
            name: Space.read(Level(table, f"{path} [spaces.{name}]", self._folder))
            for name, table in document.spaces.items()
        }
        self._entries = document.experiments
        for name, entry in self._entries.items():
            check_name(name, str(path))
            _check_keys(entry, [*Config.model_fields, *_STRUCTURE], self._where(name))

    @classmethod
    def find(cls, path: str | PathLike[str] | None = None) -> "Registry":
        """The registry at `path`, else `./registry.toml`, else the bundled one."""
        if path is None and not Path("registry.toml").is_file():
            return bundled()
        file = Path(path or "registry.toml")
        return bundled() if file.resolve() == bundled().path else cls(file, bundled())

    @property
    def names(self) -> list[str]:
        return list(self._entries)

    def model(self, name: str) -> Experiment:
        """A model with the defaults under it, or else the experiment of that name."""
        if name in self.models:
            level = Level({"model": name}, "The model's name")
            return Experiment(name, self.defaults, self.models, (level,))
        if "/" not in name and name not in self._entries:
            raise ConfigError(
                f"{self.path} has no model or experiment {name!r}. "
                + suggest(name, [*self.models, *self.names])
            )
        return self.one(name)

    def space(self, name: str) -> Space:
        if name not in self.spaces:
            raise ConfigError(f"{self.path} has no [spaces.{name}]. {suggest(name, self.spaces)}")
        return self.spaces[name]

    def one(self, name: str) -> Experiment:
        found = self.select([name])
        if len(found) > 1:
            raise ConfigError(
                f"{name!r} names {len(found)} experiments, such as {found[0].name!r}. Name one."
            )
        return found[0]

    def select(self, patterns: Iterable[str]) -> list[Experiment]:
        """The experiments, and the cells of grids, that match any name or glob."""
        found: dict[str, Experiment] = {}
        for pattern in patterns:
            matches = self._match(pattern) or (self.parent._match(pattern) if self.parent else [])
            if not matches:
                raise ConfigError(
                    f"No experiment in {self.path} matches {pattern!r}. "
                    + suggest(pattern, self._all_names())
                )
            found |= {experiment.name: experiment for experiment in matches}
        return list(found.values())

    def _all_names(self) -> list[str]:
        return self.names + (self.parent.names if self.parent else [])

    def _match(self, pattern: str) -> list[Experiment]:
        if pattern in self._entries:
            return self._experiments(pattern)
        stem = re.split(r"[*?\[]", pattern)[0]
        return [
            experiment
            for name in self._entries
            if name.startswith(stem) or stem.startswith(f"{name}/")
            for experiment in self._experiments(name)
            if pattern == experiment.name
            or any(fnmatchcase(text, pattern) for text in (name, experiment.name))
        ]

    def _experiments(self, name: str) -> list[Experiment]:
        written, published = self._entries[name].get("published"), None
        if written is not None:
            where = f"{self._where(name)} published"
            if not isinstance(written, dict):
                raise ConfigError(f"{where} must be a table, like {{ mean = 0.81, std = 0.02 }}.")
            _check_keys(written, Published.model_fields, where)
            published = Published.parse(written, where)
        return [
            Experiment(
                f"{name}/{','.join(cell.labels)}" if cell.labels else name,
                self.defaults,
                self.models,
                cell.levels,
                published=None if cell.labels else published,
                point=dict(label.split("=", 1) for label in cell.labels),
            )
            for cell in self._cells(name, (), frozenset())
        ]

    def _cells(self, name: str, path: tuple[str, ...], settled: frozenset[str]) -> list[_Cell]:
        """Expand an entry, less the axes that the entries which extend it have `settled`."""
        entry, where = self._entries[name], self._where(name)
        settings = {key: value for key, value in entry.items() if key not in _STRUCTURE}
        axes = grids.read_axes(entry.get("grid", {}), where)
        _check_keys(axes, [*Config.model_fields, "extends"], f"{where} grid")
        axes = {key: values for key, values in axes.items() if not grids.is_settled(key, settled)}
        settled |= grids.dotted_keys(settings) | (axes.keys() - {"extends"})

        cells = []
        for point in grids.points(axes, where):
            labels = grids.labels(point)
            base = point.pop("extends", entry.get("extends"))
            levels = (
                Level(settings, where, self._folder),
                Level(point, f"{where} grid", self._folder),
            )
            for inherited in self._inherit(base, (*path, name), settled):
                cells.append(_Cell(inherited.labels + labels, inherited.levels + levels))
            limits.RUNS.check(len(cells), where)
        return cells

    def _inherit(self, base: object, path: tuple[str, ...], settled: frozenset[str]) -> list[_Cell]:
        if base is None:
            return [_Cell((), ())]
        where = self._where(path[-1])
        limits.NESTING.check(len(path), f"{where} extends")
        if isinstance(base, str):
            if base in self._entries and base not in path:
                return self._cells(base, path, settled)
            if self.parent and base in self.parent._entries:
                return self.parent._cells(base, (), settled)
            if base in path:
                raise ConfigError(f"{where} extends itself: {' → '.join((*path, base))}.")
        raise ConfigError(
            f"{where} extends {base!r}, which is unknown. {suggest(base, self._all_names())}"
        )

    def _where(self, name: str) -> str:
        return f'{self.path} [experiments."{name}"]'

    def _level(self, settings: dict[str, Any], table: str, without: str = "") -> Level:
        where = f"{self.path} {table}"
        _check_keys(settings, Config.model_fields.keys() - {without}, where)
        return Level(settings, where, self._folder)


@cache
def bundled() -> Registry:
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "registry.toml"
    return Registry(in_wheel if in_wheel.is_file() else package.parent / "registry.toml")


def check_name(name: str, where: str) -> None:
    """Results are stored under an experiment's name, so it must not lead out of their folder."""
    if ".." in name or "\\" in name or {"", "."} & set(name.split("/")):
        raise ConfigError(
            f"{where}: {name!r} cannot name an experiment. Use words joined by single slashes, "
            "with no '..' and no slash at either end."
        )


def _check_keys(table: Mapping[str, Any], known: Iterable[str], where: str) -> None:
    allowed = set(known)
    for key in table:
        if key.split(".")[0] not in allowed:
            raise ConfigError(f"{where}: the key {key!r} is unknown. {suggest(key, allowed)}")


def _read(path: Path) -> _Document:
    try:
        raw = path.read_bytes()
        utf16 = raw.startswith((b"\xff\xfe", b"\xfe\xff"))
        text = re.sub(r"\r+\n?", "\n", raw.decode("utf-16" if utf16 else "utf-8-sig"))
        document = tomllib.loads(text)
    except OSError as error:
        raise ConfigError(f"Cannot read the registry {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}, line {line} is not UTF-8. Save the file as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}.{_look_alike(text, error)}") from None
    except RecursionError:
        raise LimitError(
            f"{path} nests too deeply to read. The limit is {limits.NESTING.value} levels "
            f"({limits.NESTING.variable})."
        ) from None
    limits.check_nesting(document, str(path))
    if isinstance(version := document.get("version"), int) and version != VERSION:
        raise ConfigError(
            f"{path} has version = {version}, and this sheafdgl reads version "
            f"{VERSION}. Correct it, or upgrade sheafdgl."
        )
    _check_keys(document, _Document.model_fields, str(path))
    return _Document.parse(document, str(path))


def _look_alike(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Word processors put in curly quotes and no-break spaces, which the eye cannot find."""
    if place := re.search(r"line (\d+), column (\d+)", str(error)):
        character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not character.isascii():
            return f" The character there is a {unicodedata.name(character, 'symbol').lower()}."
    return ""
