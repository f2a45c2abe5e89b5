"""The axes of a `grid` or of a search space, and the names of their values."""

import itertools
import math
from collections.abc import Iterator, Mapping, Set
from typing import Any, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from sheafdgl import limits
from sheafdgl.errors import ConfigError
from sheafdgl.settings import Strict


class Range(Strict):
    """From `low` to `high`, both included. Whole numbers give whole numbers."""

    low: int | float
    high: int | float
    step: PositiveInt | PositiveFloat | None = None
    log: bool = False

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high")
        if self.log and (self.step or self.low <= 0):
            raise ValueError("log = true needs a positive low, and no step")
        steps = (self.high - self.low) / self.step if self.step else 0
        if not math.isclose(steps, round(steps)):
            raise ValueError("steps from low must land on high. Change step or high")
        return self


def read_axes(table: object, where: str, ranges: bool = False, key: str = "") -> dict[str, Any]:
    """Return each list of values, and with `ranges` each `Range`, under its dotted key."""
    if key and isinstance(table, list) and len(set(map(label, table))) == len(table) > 0:
        return {key: table}
    if not isinstance(table, dict):
        kind = "a list of different values" if key else "a table of lists"
        raise ConfigError(f"{where}: {key or 'it'} must be {kind}, as in {{ layers = [1, 2] }}.")
    if ranges and key and {"low", "high"} & table.keys():
        return {key: Range.parse(table, f"{where} {key}")}
    axes: dict[str, Any] = {}
    for name, inner in table.items():
        axes |= read_axes(inner, where, ranges, f"{key}.{name}" if key else name)
    return axes


def points(axes: Mapping[str, list[Any]], where: str) -> Iterator[dict[str, Any]]:
    """Return every combination of the axes' values, unless there are too many to run."""
    limits.RUNS.check(math.prod(map(len, axes.values())), where)
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def labels(point: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(f"{key}={label(value)}" for key, value in point.items())


def label(value: Any) -> str:
    """Return a setting's value as it stands in a name, like `low-rank(rank=2)`."""
    if isinstance(value, dict):
        options = ";".join(labels({key: value[key] for key in value if key != "name"}))
        return str(value.get("name", "")) + (f"({options})" if options else "")
    if isinstance(value, list):
        return f"({';'.join(map(label, value))})"
    return str(value).lower() if isinstance(value, bool) else str(value)


def fixed_keys(settings: Mapping[str, Any]) -> set[str]:
    """Return the dotted keys that settings fix. A table with no name fixes only its own options."""
    keys = set()
    for key, value in settings.items():
        partial = isinstance(value, dict) and "name" not in value
        keys |= {f"{key}.{inner}" for inner in value} if partial else {key}
    return keys


def free_axes(axes: Mapping[str, Any], fixed: Set[str]) -> dict[str, Any]:
    """Return the axes that are not fixed, and are no option of a plugin that is."""
    return {key: axes[key] for key in axes if fixed.isdisjoint([key, key.split(".")[0]])}
