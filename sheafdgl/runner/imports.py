"""Finding the source files that a plugin imports, without running it."""

import ast
import importlib.util
import site
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

Files = dict[str, Path]  # by the relative path under which Python imports each

_LIBRARIES = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]


def package(folder: Path) -> Files:
    files = (path for path in folder.rglob("*.py") if path.is_file())
    return {path.relative_to(folder.parent).as_posix(): path for path in sorted(files)}


def module(name: str) -> Files:
    """The source of a top-level module or package, or nothing."""
    return {
        relative: path
        for place in _places(name)
        for relative, path in (package(place) if place.is_dir() else {place.name: place}).items()
    }


def closure(roots: Files) -> Files:
    """These files and all that they import, except sheafdgl and the installed libraries."""
    found, waiting, seen = dict(roots), list(roots.values()), {"sheafdgl", "__main__"}
    while waiting:
        for name in _imported(waiting.pop().read_bytes()) - seen:
            seen.add(name)
            if not any(map(_is_library, _places(name))):
                files = module(name)
                waiting += [path for relative, path in files.items() if relative not in found]
                found = files | found
    return found


def _places(name: str) -> list[Path]:
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(name):
            own = [spec.origin] if spec.origin and spec.has_location else []
            paths = (Path(place).resolve() for place in spec.submodule_search_locations or own)
            return [path for path in paths if path.exists()]
    return []


def _is_library(path: Path) -> bool:
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return installed or any(path.is_relative_to(Path(folder).resolve()) for folder in _LIBRARIES)


@cache
def _imported(source: bytes) -> frozenset[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # a compiled module, or one that could never be imported
        return frozenset()
    return frozenset(name.partition(".")[0] for node in ast.walk(tree) for name in _names(node))


def _names(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Import(names=aliases):
            yield from (alias.name for alias in aliases)
        case ast.ImportFrom(module=str(name), level=0):
            yield name
        case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
            if ast.unparse(function).endswith(("import_module", "__import__")):
                yield name
