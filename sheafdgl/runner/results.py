"""The record of an experiment, with all that is needed to repeat it."""

import statistics
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, computed_field

from sheafdgl.formats import Format
from sheafdgl.registry import grids
from sheafdgl.registry.experiment import Published
from sheafdgl.runner.records import Record, file_name


class Summary(BaseModel):
    mean: float
    std: float  # the sample standard deviation; 0 for one run


class Source(BaseModel):
    """Where some code came from, and its hash if it has source on disk."""

    origin: str
    sha256: str | None


class Run(BaseModel):
    """One seed's outcome. Accuracies are fractions, and None if the run failed."""

    seed: int
    status: Literal["finished", "failed"] = "finished"
    best_epoch: int | None = None
    valid_accuracy: float | None = None
    test_accuracy: float | None = None
    valid_macro_f1: float | None = None
    test_macro_f1: float | None = None
    seconds: float = 0.0
    peak_memory_bytes: int | None = None
    device: str = "cpu"
    threads: int = 1
    data_checksum: str | None = None
    split_checksum: str | None = None
    saved_model: str | None = None  # a folder for `load_model`
    release: str | None = None  # the earlier sheafdgl that did it, if it is reused from one
    error: str | None = None
    failed_epoch: int | None = None
    history: list[dict[str, int | float]] = Field(default_factory=list)
    energy: list[dict[str, int | float | None]] | None = None


class Result(Record):
    """An experiment's runs, with all that is needed to repeat them. `run` makes one.

    Args:
        name: The experiment's name in the registry.
        changes: The settings that were changed from the registry's.
        grid: For a cell of a grid, its value on each axis.
        config: Every resolved setting. Give them to `run` to repeat the result.
        published: The figure from the literature, unless the experiment was changed.
        runs: One for each seed, with its scores, history, cost and saved model.
        code: The origin and hash of the core, and of each plugin by its kind.
        environment: The versions of Python and the libraries, and the platform.

    Example:
        >>> import sheafdgl as sd
        >>> result = sd.run("mlp", dataset="karate", runs=2, epochs=2)
        >>> [run.seed for run in result.finished], result.config["epochs"]
        ([0, 1], 2)
        >>> result.save("results").name
        'mlp@dataset=karate,epochs=2,runs=2.json'
    """

    stored_as = Format("sheafdgl.result")

    format: Literal["sheafdgl.result"] = "sheafdgl.result"
    version: Literal[1] = 1
    name: str
    changes: dict[str, Any] = Field(default_factory=dict)
    grid: dict[str, str] = Field(default_factory=dict)
    config: dict[str, Any]
    published: Published | None = None
    runs: list[Run]
    code: dict[str, Source] = Field(default_factory=dict)
    environment: dict[str, Any] = Field(default_factory=dict)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def test_accuracy(self) -> Summary | None:
        return self.summary("test_accuracy")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def valid_accuracy(self) -> Summary | None:
        return self.summary("valid_accuracy")

    @property
    def label(self) -> str:
        """The name, and after it whatever makes this differ from the listed experiment."""
        return with_changes(self.name, self.changes)

    @property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run.status == "finished"]

    @property
    def failed(self) -> list[Run]:
        return [run for run in self.runs if run.status == "failed"]

    def summary(self, metric: str) -> Summary | None:
        """Over the runs that finished."""
        values = [getattr(run, metric) for run in self.finished]
        if not values:
            return None
        spread = statistics.stdev(values) if len(values) > 1 else 0.0
        return Summary(mean=statistics.fmean(values), std=spread)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write NAME.json, or NAME@CHANGES.json so as to leave the listed experiment's alone."""
        *parents, last = self.name.split("/")
        changes = [",".join(grids.labels(self.changes))] if self.changes else []
        path = Path(folder, *map(file_name, parents), file_name(last, *changes) + ".json")
        self.write(path)
        return path


def with_changes(name: str, changes: Mapping[str, Any]) -> str:
    return f"{name} [{', '.join(grids.labels(changes))}]" if changes else name


def percent(figure: Summary | Published | None) -> str:
    if figure is None:
        return ""
    return f"{100 * figure.mean:.2f}" + ("" if figure.std is None else f" ± {100 * figure.std:.2f}")


def flatten(config: Mapping[str, Any]) -> dict[str, Any]:
    """Settings under the keys that --set takes: a plugin's name, then each dotted option."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            flat |= {key if inner == "name" else f"{key}.{inner}": value[inner] for inner in value}
        else:
            flat[key] = value
    return flat
