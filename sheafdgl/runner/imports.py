"""Finding the source files that a plugin imports, without running it."""

import ast
import importlib.util
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from sheafdgl.plugin_system.faults import is_library

Files = dict[str, Path]  # by the relative path under which Python imports each


class Mentions(NamedTuple):
    """What some code refers to."""

    packages: set[str]  # that it imports
    names: set[str]  # of variables, attributes and imported things


def files_at(place: Path) -> Files:
    """Return a module's file, or all those of a package."""
    found = sorted(place.rglob("*.py")) if place.is_dir() else [place]
    return {path.relative_to(place.parent).as_posix(): path for path in found if path.is_file()}


def module(name: str) -> Files:
    """Return the source of a top-level module or package, or nothing."""
    return {relative: path for at in _places(name) for relative, path in files_at(at).items()}


def closure(roots: Files) -> Files:
    """Return these files and all that they import, except sheafdgl and installed libraries."""
    found, waiting, seen = dict(roots), list(roots.values()), {"sheafdgl", "__main__"}
    while waiting:
        for name in mentions(waiting.pop().read_bytes()).packages - seen:
            seen.add(name)
            if not any(map(is_library, _places(name))):
                found = module(name) | found
                waiting += module(name).values()
    return found


def _places(name: str) -> list[Path]:
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(name):
            own = [spec.origin] if spec.origin and spec.has_location else []
            return [Path(place).resolve() for place in spec.submodule_search_locations or own]
    return []


@cache
def mentions(source: bytes) -> Mentions:
    modules, names = [], set()
    with suppress(SyntaxError, ValueError):  # a compiled module, or one that cannot be imported
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Import(names=aliases):
                    modules += [alias.name for alias in aliases]
                case ast.ImportFrom(module=str(name), level=0):
                    modules.append(name)
                case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
                    if ast.unparse(function).endswith(("import_module", "__import__")):
                        modules.append(name)
                case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
                    names.add(name)
    return Mentions({name.partition(".")[0] for name in modules}, names)
