"""The errors and warnings that a user can cause."""

import difflib
import warnings
from collections.abc import Collection, Iterable


class SheafError(Exception):
    """The base of every error that a user can cause. Its message says what to change."""


class InvalidValueError(SheafError, ValueError):
    """An argument has the wrong value, type or shape."""


class ConfigError(InvalidValueError):
    """A setting, option or registry is wrong."""


class DataError(InvalidValueError):
    """A hypergraph, dataset or file is malformed."""


class LimitError(InvalidValueError):
    """An input is past one of `sheafdgl.limits`."""


class DownloadError(SheafError):
    """A file could not be downloaded, or arrived altered."""


class PluginError(SheafError):
    """A plugin cannot be loaded, or breaks its contract."""


class TrainingError(SheafError):
    """Training could not go on: a value stopped being finite, or memory ran out."""

    def __init__(self, message: str, epoch: int | None = None) -> None:
        super().__init__(message)
        self.epoch = epoch


class SheafWarning(UserWarning):
    """Something in the input deserves a look, but work can go on."""


def warn(message: str) -> None:
    """Give a `SheafWarning`, which the command line prints once."""
    warnings.warn(message, SheafWarning, stacklevel=2)


def suggest(name: object, choices: Iterable[str]) -> str:
    """The sentence that follows an unknown name: the nearest choice, or else the first few."""
    if not (known := sorted(choices)):
        return "There are none to choose from."
    listed = f"Choose from: {', '.join(known[:12])}{', …' if len(known) > 12 else '.'}"
    return did_you_mean(name, known) or listed


def did_you_mean(name: object, choices: Iterable[str]) -> str:
    """A question that names the nearest choice, or nothing if none is near."""
    by_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).lower(), by_case, n=1)
    return f"Did you mean {by_case[nearest[0]]!r}?" if nearest else ""


def check_known(
    name: object, known: Collection[str], what: str, error: type[SheafError] = ConfigError
) -> None:
    """Refuse a name that is not among the known ones. `what` opens the message, as "The key"."""
    if not isinstance(name, str) or name not in known:
        raise error(f"{what} {name!r} is unknown. {suggest(name, known)}")
