"""Who else belongs with some nodes, by a model that scores sets or completes facts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor

from sheafdgl import io
from sheafdgl.data.dataset import Dataset
from sheafdgl.errors import ConfigError, DataError, check_known, suggest
from sheafdgl.hypergraph import Hypergraph
from sheafdgl.io import cells
from sheafdgl.io.dates import TimeFormat
from sheafdgl.io.options import listed
from sheafdgl.model import SheafModel
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.spectra.features import structural_features
from sheafdgl.tabular.evaluation import Scores
from sheafdgl.tabular.options import DEFAULTS, FLOORS, FitOptions
from sheafdgl.tabular.report import CandidateScore, Report
from sheafdgl.tabular.rows import Rows
from sheafdgl.tabular.schema import Arranged, Schema, Sources
from sheafdgl.tabular.search import Progress
from sheafdgl.tasks.choosing import choose_split
from sheafdgl.tasks.measures import Measure
from sheafdgl.tasks.task import Task
from sheafdgl.training.devices import expect_room
from sheafdgl.training.floors import Budget
from sheafdgl.training.loop import train
from sheafdgl.training.trained import Epoch

MOST_FACTS = 3  # that are named in support of a suggestion
_PER_STEP, _PER_INCIDENCE = 0.02, 4e-6  # seconds on one CPU core


@dataclass(frozen=True, eq=False)
class Suggester:
    """A network that scores sets of nodes or completes facts, and how its tables are read."""

    schema: Schema
    catalog: Catalog  # for its readers and its task
    network: SheafModel

    @torch.no_grad()
    def suggest(self, given: Arranged, members: Any, role: str | None, top: int) -> pd.DataFrame:
        """Rank the other nodes as a further member, in a `role` if the model completes facts."""
        choice = self.network.settings.task
        assert choice is not None
        task = self.catalog.get("task", choice.name).create(choice.options)
        rows = _rows(given, self.schema)
        roles: Any = self.network.memberships.roles if task.completes_facts else ()
        if bool(roles) != (role is not None):
            raise ConfigError(
                f"Name the role to fill with `wanted=`, one of: {', '.join(roles)}."
                if roles
                else "This model knows no roles, so leave out `wanted=`."
            )
        held, ids = _by_role(members) if roles else ([], listed(members))
        if not ids:
            raise ConfigError("Name at least one node in `members=`.")
        chosen = cells.positions(pa.array(ids, pa.string()), rows.node_ids)
        if chosen.min() < 0:
            name, known = ids[int(chosen.argmin())], given.tables.node_ids
            raise DataError(f"There is no node {name!r}. {suggest(name, known[:100_000])}")
        if role:
            for asked in [*held, role]:
                check_known(asked, roles, "The role", DataError)
        others = given.keys.drop(index=np.unique(chosen))
        if task.completes_facts:
            scores = self._complete(task, rows, chosen, held, role)[others.index].softmax(0)
        else:
            scores = self._score_sets(rows, np.unique(chosen), others.index.to_numpy()).sigmoid()
        best = scores.argsort(descending=True, stable=True)[:top]
        table = others.iloc[best.numpy()].assign(score=scores[best].numpy())
        if task.completes_facts:
            table["facts"] = [_support(rows, node, chosen, role) for node in table.index]
        return table.reset_index(drop=True)

    @property
    def _device(self) -> torch.device:
        return next(self.network.parameters()).device

    def _score_sets(self, rows: Rows, chosen: np.ndarray, others: np.ndarray) -> Tensor:
        """The logit of the set that each other node would make with the chosen ones."""
        sets = np.column_stack([np.tile(chosen, (len(others), 1)), others])
        graph, device, network = rows.graph, self._device, self.network.eval()
        floats = 6 * sets.size * network.dims.hidden
        expect_room(floats, "Scoring every node", "Name fewer members.", device)
        owners = np.arange(len(sets)).repeat(sets.shape[1])
        candidates = Hypergraph.from_incidences(sets.ravel(), owners, graph.num_nodes).to(device)
        features = rows.own if rows.own.shape[1] else structural_features(graph)
        return network(graph.to(device), features.to(device), candidates=candidates)[:, 0].cpu()

    def _complete(
        self, task: Any, rows: Rows, chosen: np.ndarray, held: list[str], role: str | None
    ) -> Tensor:
        roles = {} if role is None else {"roles": held, "hyperedge_types": [role]}
        query = Hypergraph.from_hyperedges([chosen], rows.graph.num_nodes, **roles)
        features = rows.own if rows.own.shape[1] else None
        batch = task.ask(rows.graph, features, query, self._device, bool(self.schema.time))
        return batch.outputs(self.network.eval())[0].cpu()


def _by_role(members: Any) -> tuple[list[str], Sequence[str]]:
    """The members' roles and ids, from a mapping of roles or from words like "from=ann"."""
    if isinstance(members, Mapping):
        pairs = [(str(role), name) for role, names in members.items() for name in listed(names)]
    else:
        pairs = [word.partition("=")[::2] for word in listed(members)]
    if bare := [role for role, name in pairs if not name]:
        raise ConfigError(f"Give each member a role, as in ROLE={bare[0]}.")
    return [role.strip() for role, _ in pairs], [name.strip() for _, name in pairs]


def _support(rows: Rows, node: int, members: np.ndarray, role: str | None) -> str:
    """The node's facts with the most of the members. Next count its role there, and the time."""
    graph = rows.graph
    is_own = graph.node == node
    shared = graph.sum(torch.isin(graph.node, torch.from_numpy(members)))
    if graph.role_names and role in graph.role_names:
        has_role = graph.sum(is_own & (graph.role == graph.role_names.index(role))) > 0
        shared = 2 * shared + has_role
    facts = graph.hyperedge[is_own].unique()
    if graph.hyperedge_time is not None:
        facts = facts[graph.hyperedge_time[facts].argsort(descending=True, stable=True)]
    facts = facts[shared[facts] > 0]
    best = facts[shared[facts].argsort(descending=True, stable=True)[:MOST_FACTS]]
    return "; ".join(rows.hyperedge_ids.take(best.numpy()).to_pylist())


def _rows(given: Arranged, schema: Schema) -> Rows:
    """Encode the tables. The schema's time is that of the hyperedges, and not of the nodes."""
    tables = given.tables
    if schema.time:
        tables = tables.with_times(schema.time, schema.time_format)
    timeless = schema.model_copy(update={"time": None})
    return Rows.encode(Arranged(tables, given.level, given.keys, True), timeless, None, 0)


def _read(sources: Sources, options: FitOptions, task: Task) -> tuple[Schema, Rows]:
    """Decide the schema, without the columns that a set or a fact being asked about would lack."""
    schema = Schema.of(sources.options)
    given = schema.arrange(sources.read_tables(), sources, has_ids=True)
    schema = schema.with_encodings(given.tables, listed(options.time or None), options.ignore)
    fields: dict[str, Any] = {"hyperedges": io.Encoding()}
    if not task.completes_facts:
        fields["incidences"] = io.Encoding()
    if column := options.time:
        tables = given.tables
        table = tables.hyperedges if column in tables.hyperedges else tables.incidences
        fields |= {"time": table.find(column), "time_format": TimeFormat.learn(table, column)}
    schema = schema.model_copy(update=fields)
    return schema, _rows(given, schema)


def _refuse_unused(sources: Sources, options: FitOptions, task: Task, name: str) -> None:
    keys = "label", "groups", "hypergraph", "positions", "label_delay", "split"
    given = {key: getattr(options, key) for key in keys} | {
        "model": options.model in FLOORS,
        "hyperedges": sources.hyperedges is not None,
        "task.entities": getattr(task, "entities", 0),
        "role": sources.options.role and not task.completes_facts,
    }
    for key, value in given.items():
        if value:
            raise ConfigError(f"That `{key}=` does not apply to fitting {name}.")


def fit_suggester(
    sources: Sources, options: FitOptions, progress: Progress
) -> tuple[Suggester, Report]:
    """Train one network under the task's own protocol."""
    task = options.asked_task
    assert task is not None
    by_time = {"split.by": "time"} if options.time else {}
    config = options.config({"select_by": options.metric or task.metrics[0].name}, **by_time)
    assert config.task is not None
    _refuse_unused(sources, options, task, config.task.name)
    schema, rows = _read(sources, options, task)
    graph = rows.graph if task.completes_facts else rows.graph.without_roles()
    data = Dataset(graph, rows.own if rows.own.shape[1] else None)
    if options.time:
        split = choose_split(config, task, data, config.seed)
    else:  # in which there may be none to test
        split = task.split(data, config.seed, config.split.train, config.split.valid)
    name, budget = config.model or options.experiment.name, Budget(options.seconds)
    work = getattr(task, "steps", 1) * (_PER_STEP + _PER_INCIDENCE * graph.num_incidences)
    epochs = max(1, int(min(config.epochs, budget.seconds / work)))

    def show(epoch: Epoch) -> None:
        progress(epoch.epoch / epochs, name)

    how = data, split, config.seed, options.device
    within = config.model_copy(update={"epochs": epochs})
    run = train(within, options.catalog, *how, show, options.debug)
    assert isinstance(run.model, SheafModel)
    floor, scores = "chance", {"auroc": 0.5}
    if floor_name := DEFAULTS["floors"].get(config.task.name):
        floor, rule = floor_name, options.counterpart(floor_name, None, **by_time)
        scores = train(rule, options.catalog, *how).evaluate("test")[1]
    report = Report(
        metric=config.select_by,
        measures=tuple(map(Measure.of, task.metrics)),
        rows=len(split.test),
        model=Scores.of(run.evaluate("test")[1] if len(split.test) else {}),
        majority=Scores.of(scores),
        floor=floor,
        name=name,
        task=config.task.name,
        level="hyperedge",
        train_nodes=len(split.train),
        valid_nodes=len(split.valid),
        test_nodes=len(split.test),
        candidates=(
            CandidateScore(
                name=name,
                view="plain",
                weight=1.0,
                epochs=run.best.epoch,
                cut_short=epochs < config.epochs,
            ),
        ),
    )
    return Suggester(schema, options.catalog, run.model), report
