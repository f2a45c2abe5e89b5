"""The record of an experiment, with all that is needed to repeat it."""

import hashlib
import json
import re
import statistics
from collections import Counter
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError, computed_field

from sheafdgl import atomic
from sheafdgl.errors import DataError, warn
from sheafdgl.registry import grids
from sheafdgl.registry.experiment import Published
from sheafdgl.settings import describe

if TYPE_CHECKING:
    import pandas

MODELS = "models"  # the folder of saved models, beside the results
_LONGEST_NAME = 200  # file systems allow 255 bytes

Record = TypeVar("Record", bound=BaseModel)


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
    error: str | None = None
    failed_epoch: int | None = None
    history: list[dict[str, int | float]] = Field(default_factory=list)
    energy: list[dict[str, int | float | None]] | None = None


class Result(BaseModel):
    format: Literal["sheafdgl.result"] = "sheafdgl.result"
    version: Literal[1] = 1
    name: str
    changes: dict[str, Any] = Field(default_factory=dict)  # overrides of the listed settings
    grid: dict[str, str] = Field(default_factory=dict)  # a cell's value on each axis
    config: dict[str, Any]
    published: Published | None = None
    runs: list[Run]
    code: dict[str, Source] = Field(default_factory=dict)  # the core's, and each plugin's by kind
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
        write_record(path, self)
        return path


def with_changes(name: str, changes: Mapping[str, Any]) -> str:
    return f"{name} [{', '.join(grids.labels(changes))}]" if changes else name


def file_name(*parts: str) -> str:
    """A name that is safe, not hidden, and different for different parts."""
    name = "@".join(quote(part, safe="=,()") for part in parts)
    name = re.sub(r"^\.|\.(?=\.|json$)", "%2E", name) or "%"  # a name can end in a slash
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 17]}~{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def flatten(config: Mapping[str, Any]) -> dict[str, Any]:
    """Settings under the keys that --set takes: a plugin's name, then each dotted option."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            flat |= {key if inner == "name" else f"{key}.{inner}": value[inner] for inner in value}
        else:
            flat[key] = value
    return flat


def write_record(path: Path, record: BaseModel) -> None:
    atomic.write_text(path, record.model_dump_json(indent=1) + "\n")


def read_record(path: Path, kind: type[Record]) -> Record | None:
    """A file of one of our formats, or None if it is some other JSON."""
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise DataError(f"{path} is not valid JSON.") from None
    name, version = (kind.model_fields[field].default for field in ("format", "version"))
    if not isinstance(document, dict) or document.get("format") != name:
        return None
    if document.get("version") != version:
        raise NewerFormatError(
            f"{path} has version {document.get('version')!r}, and this sheafdgl reads version "
            f"{version}. Upgrade sheafdgl."
        )
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        raise DataError(f"{path} is damaged: {describe(error)[:200]}") from None


class NewerFormatError(DataError):
    """A file is whole, but was written by a later sheafdgl."""


def read_results(source: str | PathLike[str]) -> list[Result]:
    """The result in a file, or all those under a folder, in the order of their names."""
    root, results = Path(source), dict[Path, Result]()
    for path in [root] if root.is_file() else root.rglob("*.json"):
        if any(part.startswith(".") for part in path.relative_to(root).parts) or path.is_dir():
            continue
        try:
            result = read_record(path, Result)
        except NewerFormatError:
            raise
        except DataError as error:
            warn(f"{error} It is left out.")
        else:
            if result is not None:
                results[path.relative_to(root)] = _with_models_beside(result, path)
    if not results:
        raise DataError(
            f"There are no results in {root}. Name the folder that `sheafdgl run` was given as "
            "--out."
        )
    _tell_apart(results)
    return sorted(results.values(), key=lambda result: natural(result.label))


def _tell_apart(results: dict[Path, Result]) -> None:
    """Put its --out, or else its file, before the name of an experiment that is there twice."""
    for by_file in (False, True):
        labels = Counter(result.label for result in results.values())
        for path, result in results.items():
            if labels[result.label] > 1:
                place = path.parts if by_file else path.parts[: -1 - result.name.count("/")]
                result.name = "/".join([*place, result.name])


def _with_models_beside(result: Result, path: Path) -> Result:
    """Point at the saved models where they are now, since a folder of results can be moved."""
    out = Path(*path.parent.parts, *[".."] * result.name.count("/")).resolve()
    for run in result.runs:
        if run.saved_model:
            run.saved_model = str(out / MODELS / Path(run.saved_model).name)
    return result


def natural(text: str) -> list[str | float]:
    """A sort key that puts layers=2 before layers=10."""
    parts = re.split(r"(\d+(?:\.\d+)?(?:e-\d+)?)", text)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def load_results(
    source: str | PathLike[str] = "results", *, per: Literal["run", "epoch"] = "run"
) -> "pandas.DataFrame":
    """The results under a folder, with a row for each run, or for each epoch of each run.

    `experiment` is a result's label. Each setting is a column, named as for --set.
    """
    import pandas

    if per not in ("run", "epoch"):
        raise DataError(f"per must be 'run' or 'epoch', not {per!r}.")
    rows = []
    for result in read_results(source):
        settings = {key: v for key, v in flatten(result.config).items() if key != "seed"}
        for run in result.runs:
            own = run.history if per == "epoch" else [run.model_dump(exclude={"history"})]
            rows += [{"experiment": result.label, "seed": run.seed} | row | settings for row in own]
    return pandas.DataFrame(rows)
