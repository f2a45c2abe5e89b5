"""Telling a plugin's author where an exception came from."""

import site
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sheafdgl.errors import PluginError, describe_exception

CORE = Path(__file__).resolve().parents[1]
_LIBRARIES = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()


@contextmanager
def as_plugin_error(what: str) -> Iterator[None]:
    """Turn an exception from a plugin's code into a `PluginError` that starts with `what`."""
    try:
        yield
    except PluginError:
        raise
    except Exception as error:
        raise PluginError(f"{what}: {describe_exception(error)}{user_line(error)}") from error


def user_line(error: BaseException) -> str:
    """The last line of the user's own files in the traceback, as " (FILE, line N)", or nothing."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not frame.filename.startswith("<frozen") and not is_library(Path(frame.filename)):
            return f" ({frame.filename}, line {frame.lineno})"
    return ""


def is_library(path: Path) -> bool:
    """Whether a file or folder belongs to sheafdgl, to Python or to an installed package."""
    path = path.resolve()
    folders = [CORE, *(Path(folder).resolve() for folder in _LIBRARIES)]
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return installed or any(map(path.is_relative_to, folders))
