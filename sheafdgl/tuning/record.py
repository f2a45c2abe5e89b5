"""A tuning study on disk, and the registry entry that it arrives at."""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, Field

from sheafdgl.registry.config import Config
from sheafdgl.registry.experiment import Experiment
from sheafdgl.runner.results import Source
from sheafdgl.settings import Choice


class Trial(BaseModel):
    number: int
    status: Literal["finished", "pruned", "failed"]
    settings: dict[str, Any]  # those drawn from the space
    score: float | None = None  # the mean over the seeds, if it finished
    curve: dict[int, float] = Field(default_factory=dict)  # the first seed's best score by epoch
    seconds: float = 0.0
    error: str | None = None


class Tuning(BaseModel):
    format: Literal["sheafdgl.tuning"] = "sheafdgl.tuning"
    version: Literal[1] = 1
    name: str
    config: dict[str, Any]  # what each trial starts from, with the seeds that it trains on
    space: dict[str, Any]
    metric: Literal["valid_accuracy", "valid_macro_f1"]
    code: dict[str, Source]  # by "KIND NAME"
    environment: dict[str, Any]
    seconds: float = 0.0
    trials: list[Trial] = Field(default_factory=list)

    @property
    def best(self) -> Trial | None:
        finished = [trial for trial in self.trials if trial.status == "finished"]
        return max(finished, key=lambda trial: trial.score or 0, default=None)


def registry_entry(
    name: str, settings: dict[str, Any], experiment: Experiment, tuned: set[str]
) -> str:
    """TOML that resolves to `settings`. It leaves out only what no registry has a say in."""
    model = [experiment.models[settings["model"]]] if settings["model"] else []
    written = tuned | {key for level in (*experiment.defaults, *model) for key, _ in level.items()}
    plain = Config(backbone=Choice(name="")).to_json()
    kept = {
        key: value["name"] if isinstance(value, dict) and list(value) == ["name"] else value
        for key, value in ({"model": None, "dataset": None} | settings).items()
        if key in written or value != plain[key]
    }
    return "\n".join([f"[experiments.{_toml(name)}]", *_pairs(kept)])


def _pairs(table: Mapping[str, Any]) -> list[str]:
    return [
        f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else _toml(key)} = {_toml(value)}"
        for key, value in table.items()
        if value is not None
    ]


def _toml(value: Any) -> str:
    """On one line, which tomli-w cannot be asked for."""
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
