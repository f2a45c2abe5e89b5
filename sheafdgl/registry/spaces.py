"""A registry's `[spaces.NAME]`: the values that `tune` may give to each setting."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from sheafdgl.errors import ConfigError, check_known
from sheafdgl.registry import grids
from sheafdgl.registry.config import Config
from sheafdgl.registry.experiment import Level
from sheafdgl.settings import Strict

# These say what is measured, so a search over them would only find the easiest test.
_NOT_TUNABLE = {"model", "task", "dataset", "split", "runs", "seed", "select_by", "record_energy"}
_NOT_TUNABLE |= {"floor"}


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


@dataclass(frozen=True)
class Space:
    dimensions: Mapping[str, Range | list[Any]]  # by dotted key
    level: Level  # where it is written

    @classmethod
    def read(cls, level: Level) -> "Space":
        dimensions = _dimensions(level.settings, level.origin)
        if not dimensions:
            raise ConfigError(f"{level.origin} is empty. Add a setting, like lr = [0.01, 0.001].")
        for key in dimensions:
            if (top := key.split(".")[0]) in _NOT_TUNABLE:
                raise ConfigError(f"{level.origin}: {top} cannot be tuned. Use a grid for it.")
            check_known(top, Config.model_fields.keys() - _NOT_TUNABLE, f"{level.origin}: the key")
        return cls(dimensions, level)


def _dimensions(table: Mapping[str, Any], where: str, prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in table.items():
        key = prefix + name
        if isinstance(value, dict) and ("." in key or {"low", "high"} & value.keys()):
            found[key] = Range.parse(value, f"{where} {key}")
        elif isinstance(value, dict):
            found |= _dimensions(value, where, f"{key}.")
        elif isinstance(value, list) and len(set(map(grids.label, value))) == len(value) > 0:
            found[key] = value
        else:
            raise ConfigError(
                f"{where}: {key} must be a list of different values, or a range like "
                "{ low = 1, high = 8 }."
            )
    return found
