"""Where plugins come from: installed distributions and Python files."""

import hashlib
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

import pluggy

from sheafdgl.errors import PluginError, check_known, describe_exception, warn
from sheafdgl.plugin_system import hookspecs
from sheafdgl.plugin_system.hookspecs import KINDS
from sheafdgl.plugin_system.plugin import Plugin


@dataclass(frozen=True)
class Provider:
    """An entry point of the group `sheafdgl`, or a Python file."""

    origin: str
    plugins: tuple[Plugin, ...] = ()
    file: str | None = None  # of its module
    fault: str | None = None  # why it is disabled
    on_epoch: Callable[..., object] | None = None


@cache
def installed_entries() -> tuple[Provider, ...]:
    entries = []
    for entry in sorted(entry_points(group="sheafdgl"), key=lambda entry: entry.value):
        origin = entry.dist.name if entry.dist else entry.name
        try:
            module = entry.load()
        except Exception as error:
            what, why = f"The plugin {entry.name!r} of {origin}", describe_exception(error)
            fault = f"{what} is disabled, because it cannot be imported: {why}"
            warn(fault)
            entries.append(Provider(origin, fault=fault))
        else:
            entries.append(collect(module, origin))
    return tuple(entries)


def read_file(path: Path) -> Provider:
    """A Python file is run again only when it has changed."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise PluginError(f"Cannot read the plugin file {path}: {error.strerror}.") from None
    for entry in installed_entries():
        # An installed plugin's own source is that plugin, and no rival for its names.
        file = Path(entry.file or "")
        if file.name == path.name and file.is_file() and file.read_bytes() == source:
            return entry
    return _run_file(path.resolve(), source)


def _run_file(path: Path, source: bytes) -> Provider:
    # Compiled here and named by its text, since a cached .pyc can miss a quick edit.
    name = f"_sheafdgl_file_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        folder = path.parents[1] if path.name == "__init__.py" else path.parent
        if str(folder) not in sys.path:  # so that it can import its package, or the files beside it
            sys.path.append(str(folder))
        try:
            exec(compile(source, path, "exec"), vars(module))
        except Exception as error:
            del sys.modules[name]
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
            where = f"The plugin file {path}{lines[-1] if lines else ''}"
            raise PluginError(f"{where} cannot be imported: {describe_exception(error)}") from error
    return collect(sys.modules[name], str(path))


def collect(module: object, origin: str) -> Provider:
    """Call every hook that a module implements."""
    manager = pluggy.PluginManager("sheafdgl")
    manager.add_hookspecs(hookspecs)
    hooks = [*(kind.hook for kind in KINDS.values()), "sheafdgl_on_epoch"]
    for name in dir(module):
        marked = manager.parse_hookimpl_opts(module, name)
        if marked is None and name in hooks:
            raise PluginError(f"{origin}: {name} needs the decorator @sheafdgl.hookimpl.")
        if marked is not None:
            check_known(marked.get("specname") or name, hooks, f"{origin}: the hook", PluginError)
    try:
        manager.register(module, origin)
    except pluggy.PluginValidationError as error:
        raise PluginError(
            f"{origin}: a hook takes no arguments but those listed. {error}"
        ) from None

    plugins = []
    for key, kind in KINDS.items():
        where = f"{origin}: {kind.hook}"
        for implementation in getattr(manager.hook, kind.hook).get_hookimpls():
            try:
                offered = implementation.function()
            except Exception as error:
                raise PluginError(f"{where} failed: {describe_exception(error)}") from error
            if not isinstance(offered, Mapping):
                raise PluginError(f"{where} must return {{name: class}}, not {offered!r}.")
            plugins += [Plugin(key, name, target, origin) for name, target in offered.items()]
    on_epoch = manager.hook.sheafdgl_on_epoch
    listener = on_epoch if on_epoch.get_hookimpls() else None
    if not plugins and not listener:
        raise PluginError(
            f"{origin} contributes nothing. Mark a hook with @sheafdgl.hookimpl, and return "
            f"{{name: class}} from it. The hooks are {', '.join(hooks)}."
        )
    return Provider(origin, tuple(plugins), getattr(module, "__file__", None), None, listener)
