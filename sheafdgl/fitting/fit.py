"""`sheafdgl.fit`, and the body that it shares with the command."""

import inspect
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from sheafdgl import io
from sheafdgl.errors import ConfigError
from sheafdgl.fitting.candidates import candidates_for
from sheafdgl.fitting.completion import fit_completion
from sheafdgl.fitting.problem import Question, read_problem
from sheafdgl.fitting.reporting import report_of
from sheafdgl.fitting.search import Progress, Search
from sheafdgl.fitting.settings import Request
from sheafdgl.io.opening import Source
from sheafdgl.plugin_system.catalog import Catalog, Paths
from sheafdgl.registry.config import Config
from sheafdgl.registry.experiment import Level
from sheafdgl.registry.registry import Registry
from sheafdgl.saved import suggestion
from sheafdgl.saved.columns import Structure
from sheafdgl.saved.folder import check_target
from sheafdgl.saved.trained import TrainedModel, first_network
from sheafdgl.training.devices import choose_device


def fit(
    structure: Structure,
    nodes: Source | None = None,
    hyperedges: Source | None = None,
    *,
    label: str | None = None,
    groups: Sequence[str] = (),
    hypergraph: str | None = None,
    ignore: Sequence[str] = (),
    positions: bool = False,
    task: str | None = None,
    metric: str | None = None,
    time: str | None = None,
    split: str | Mapping[str, float] | None = None,
    model: str | None = None,
    budget: float | None = None,
    out: str | PathLike[str] | None = None,
    force: bool = False,
    registry: str | PathLike[str] | None = None,
    plugins: Paths = (),
    device: str = "auto",
    debug: bool = False,
    **options: Any,
) -> TrainedModel:
    """Learn to predict the column `label`. Tables are paths or DataFrames.

    Args:
        structure: With `groups`, a table with a row for each node. Otherwise a hypergraph: a file,
            a membership table, a `Hypergraph` or `io.Tables`.
        nodes: A table with a row for each node.
        hyperedges: A table with a row for each hyperedge.
        label: The column to predict, in any of the tables. The other columns are features.
        groups: The columns whose values are hyperedges.
        hypergraph: A column that says which hypergraph each row belongs to. Each has one label.
        ignore: Columns that are not features.
        positions: Learn from positions in the structure, even though there are feature columns.
        task: Such as "node-regression", "hyperedge-prediction" or a plugin's. By default the label
            decides.
        metric: What to choose models and thresholds by, such as "macro-f1".
        time: A column of dates or numbers. The latest rows are then held out.
        split: A column of train, valid and test, or the setting of that name.
        model: A model or experiment of the registry, "logistic", "linear" or "boosted-trees". By
            default several are tried, unless `options` shape a network.
        budget: Seconds to spend on learning: 60 by default, and no limit for a named model.
        out: A folder to save the model in.
        force: Replace the model that is in `out`.
        registry: A registry file, in place of ./registry.toml or the bundled one.
        plugins: Python files of plugins.
        device: "auto", "cpu" or "cuda:K".
        debug: Name the first module whose output is not finite.
        **options: Settings of the networks, and the options of `io.read`.

    Example:
        >>> import pandas as pd, sheafdgl as sd
        >>> people = pd.DataFrame({"club": list("abcd") * 25, "side": ["left", "right"] * 50})
        >>> model = sd.fit(people, groups=["club"], label="side", model="logistic")
        >>> model.predict(pd.DataFrame({"club": ["d", "a"]})).prediction.tolist()
        ['right', 'left']
    """
    if force and out is None:
        raise ConfigError("force=True has no effect without out=, the folder to save to.")
    if not isinstance(split, str | None):
        options["split"], split = split, None
    catalog = Registry.find(registry).catalog(plugins)
    reading = {key: options.pop(key) for key in list(options) if _is_for_reading(key, catalog)}
    return fit_tables(
        structure,
        reading | {"nodes": nodes, "hyperedges": hyperedges},
        Question(label, groups, hypergraph, ignore, positions, metric, time, split),
        Level(options, "sheafdgl.fit"),
        Progress(),
        task=task,
        model=model,
        budget=budget,
        out=out,
        force=force,
        registry=registry,
        plugins=plugins,
        device=device,
        debug=debug,
    )


@torch.inference_mode(False)
def fit_tables(
    structure: Structure,
    reading: Mapping[str, Any],
    question: Question,
    settings: Level,
    progress: Progress,
    *,
    task: str | None,
    model: str | None,
    budget: float | None,
    out: str | PathLike[str] | None,
    force: bool,
    registry: str | PathLike[str] | None,
    plugins: Paths,
    device: str,
    debug: bool,
) -> TrainedModel:
    """`fit`, with the options of reading and the settings apart. It checks before it reads."""
    listed = Registry.find(registry)
    catalog, chosen = listed.catalog(plugins), choose_device(device)
    request = Request.of(model, task, settings, budget, listed, catalog, chosen, debug)
    choice = request.config().task
    completes = choice is not None and choice.name == suggestion.TASK
    if question.label is None and not completes:
        raise ConfigError("Name the column to predict with --label.")
    if out is not None:
        check_target(Path(out), force)
    reading = {"catalog": catalog} | {key: x for key, x in reading.items() if x is not None}
    if completes:
        trained = fit_completion(structure, reading, question, request, progress)
    else:
        problem = read_problem(structure, reading, question, choice)
        progress.say(str(problem))
        search = Search(problem, request, candidates_for(problem, request), progress)
        fitted = search.run()
        network = first_network(fitted.members)
        trained = TrainedModel(network, problem.decoder.target.names, report_of(search), fitted)
    if out is not None:
        trained.save(out, force)
    return trained


def _is_for_reading(key: str, catalog: Catalog) -> bool:
    if key.partition(".")[0] in Config.model_fields:
        return False
    return key in inspect.signature(io.read).parameters or any(
        key in catalog.get("reader", name).options for name in catalog.names("reader")
    )
