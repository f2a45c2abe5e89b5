"""Reading a registry's files: the one that is named, and those that it includes."""

import glob
import json
import os.path
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field

from sheafdgl import limits
from sheafdgl.errors import ConfigError, DataError
from sheafdgl.formats import Format
from sheafdgl.settings import Strict

FORMAT = Format("registry")


class RegistryFile(Strict):
    version: int
    include: list[str] = Field(default_factory=list)
    plugins: list[str] = Field(default_factory=list)
    defaults: dict[str, Any] = Field(default_factory=dict)
    models: dict[str, dict[str, Any]] = Field(default_factory=dict)
    experiments: dict[str, dict[str, Any]] = Field(default_factory=dict)
    spaces: dict[str, dict[str, Any]] = Field(default_factory=dict)

    def definitions(self) -> Iterator[str]:
        """Yield the names that it defines, which no other file of the registry may define too."""
        yield from (f"default {key.split('.')[0]!r}" for key in self.defaults)
        for kind in ("model", "experiment", "space"):
            yield from (f"{kind} {name!r}" for name in getattr(self, f"{kind}s"))


def read_files(root: Path) -> dict[Path, RegistryFile]:
    """Read `root` and all that it includes. A file that is reached twice counts once."""
    files: dict[Path, RegistryFile] = {}
    defined_in: dict[str, Path] = {}

    def visit(path: Path, chain: tuple[Path, ...]) -> None:
        limits.NESTING.check(len(chain), f"{path} include")
        files[path] = _read(path)
        for what in files[path].definitions():
            if (first := defined_in.setdefault(what, path)) != path:
                raise ConfigError(f"Both {first} and {path} define the {what}. Keep one of them.")
        for file in (file for pattern in files[path].include for file in _matches(pattern, path)):
            if any(map(file.samefile, chain)):
                cycle = " → ".join(map(str, (*chain, file)))
                raise ConfigError(f"{file} includes itself: {cycle}. Remove one `include`.")
            if not any(map(file.samefile, files)):
                visit(file, (*chain, file))

    visit(root, (root,))
    return files


def _matches(pattern: str, includer: Path) -> list[Path]:
    """Return the files that a pattern includes. `glob` passes over hidden ones."""
    folder, written = includer.resolve().parent, os.path.expanduser(pattern)  # noqa: PTH111
    names = glob.glob(written, root_dir=folder, recursive=True)  # noqa: PTH207
    files = [folder / name for name in sorted(names) if (folder / name).is_file()]
    if glob.has_magic(pattern):  # "*.toml" means the others
        files = [file for file in files if not file.samefile(includer)]
    if not files:
        raise ConfigError(f"{includer} includes {pattern!r}, which matches no file in {folder}.")
    return files


def _read(path: Path) -> RegistryFile:
    try:
        raw = path.read_bytes()
        document = tomllib.loads(re.sub(r"\r+\n?", "\n", raw.decode(json.detect_encoding(raw))))
        document = FORMAT.upgrade({"version": 1} | document, path)
    except OSError as error:
        raise ConfigError(f"Cannot read the registry {path}: {error.strerror}.") from None
    except DataError as error:
        raise ConfigError(str(error)) from None
    except ValueError as error:
        raise ConfigError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    except RecursionError:
        raise ConfigError(f"{path} nests too deeply to read ({limits.NESTING.variable}).") from None
    limits.check_nesting(document, str(path))
    return RegistryFile.parse(document, str(path))
