"""An experiment as written: levels of settings, of which the later win."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sheafdgl.settings import Strict


class Published(Strict):
    """A test score from the literature. A share such as accuracy is a fraction."""

    mean: float
    std: float | None = None
    source: str = ""
    metric: str = "accuracy"


@dataclass(eq=False)
class Level:
    """Settings from one place. `origin` names it in errors, and paths are relative to `folder`."""

    settings: Mapping[str, Any]
    origin: str
    folder: Path = field(default_factory=Path.cwd)

    def __post_init__(self) -> None:
        scalars = {k: v.item() for k, v in self.settings.items() if getattr(v, "ndim", None) == 0}
        self.settings = {**self.settings, **scalars}  # Python's own, for NumPy's or torch's

    def items(self) -> Iterator[tuple[str, Any]]:
        """Yield the settings, with each dotted key turned into a table."""
        for dotted, value in sorted(self.settings.items(), key=lambda item: item[0].count(".")):
            key, *inner = dotted.split(".")
            for name in reversed(inner):
                value = {name: value}
            yield key, value

    def name(self, key: str) -> Any:
        """Return the value of `key`, or just the name if that is a plugin with options."""
        value = self.settings.get(f"{key}.name", self.settings.get(key))
        return value.get("name") if isinstance(value, Mapping) else value


@dataclass(frozen=True)
class Experiment:
    name: str
    defaults: tuple[Level, ...]
    models: Mapping[str, Level]  # the chosen one's settings go right after the defaults
    levels: tuple[Level, ...] = ()
    overrides: tuple[Level, ...] = ()  # from the command line, or a function's keywords
    published: Published | None = None
    point: Mapping[str, str] = field(default_factory=dict)  # a grid cell's label on each axis

    def with_settings(self, settings: Mapping[str, Any], origin: str) -> "Experiment":
        if not settings:
            return self
        return replace(self, overrides=(*self.overrides, Level(settings, origin)))

    def with_level(self, level: Level) -> "Experiment":
        """Add settings under the overrides. They are meant for the model that those may name."""
        model = {"model": name} if (name := last("model", self.overrides)) else {}
        level = replace(level, settings={**model, **level.settings})
        return replace(self, levels=(*self.levels, level))


def last(key: str, levels: Sequence[Level]) -> Any:
    """Return the last value or plugin's name that some levels give to a key, or else no text."""
    return next(filter(None, (level.name(key) for level in reversed(levels))), "")
