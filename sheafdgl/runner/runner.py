"""One run: load its data, train a model, and test it."""

import hashlib
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import torch

from sheafdgl.data.dataset import Dataset
from sheafdgl.data.loading import Folder, load_from
from sheafdgl.data.splits import Split
from sheafdgl.errors import ConfigError, DataError, SheafError, TrainingError, describe_exception
from sheafdgl.model import SheafModel
from sheafdgl.nn.memberships import Memberships
from sheafdgl.plugin_system.faults import user_line
from sheafdgl.registry.config import Config
from sheafdgl.runner.provenance import Code, fingerprint
from sheafdgl.runner.results import Run
from sheafdgl.spectra.layers import layer_energies
from sheafdgl.tabular.model import TrainedModel
from sheafdgl.tasks import distributed
from sheafdgl.tasks.choosing import choose_metric, choose_split, choose_task
from sheafdgl.tasks.distributed import ProcessGroup
from sheafdgl.tasks.measures import Measure
from sheafdgl.tasks.task import Task
from sheafdgl.training import devices
from sheafdgl.training.building import MakeModule
from sheafdgl.training.loop import Steps, interleave, train_steps
from sheafdgl.training.trained import Epoch, Trained

_KEPT_BYTES = 2**29  # of datasets that wait for their runs, beside the one in use

ModelFiles = dict[str, bytes]  # by name, because a worker may share no disk with the results


@dataclass(frozen=True)
class RunInfo:
    """What `sheafdgl_on_epoch` is told of a run."""

    name: str  # its experiment's
    seed: int
    settings: dict[str, Any] = field(compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.name}/seed={self.seed}"


@dataclass(frozen=True)
class Problem:
    """What one run learns from, and the metric that chooses its best epoch."""

    data: Dataset
    task: Task
    split: Split
    measure: Measure
    checksums: tuple[str, str]  # of the dataset, and of the split


@dataclass
class Runner:
    """Does runs on one device. It keeps the datasets that it loads, for later runs."""

    code: Code
    device: torch.device
    data_dir: Folder = None
    debug: bool = False  # whether even a training that cannot go on raises
    keep_going: bool = True  # whether a crash only marks its run as failed
    data: Dataset | None = None  # takes the place of the experiments' own datasets
    make_module: MakeModule | None = None  # takes the place of their models
    _datasets: dict[str, tuple[Dataset, str]] = field(default_factory=dict, init=False)

    @torch.inference_mode(False)
    def problem(self, config: Config, seed: int) -> Problem:
        data, checksum = self._dataset(config, seed)
        task = choose_task(config, self.code.catalog, data)
        split = choose_split(config, task, data, seed, seed - config.seed)
        measure = Measure.of(choose_metric(config, task))
        return Problem(data, task, split, measure, (checksum, _split_checksum(split)))

    def check(self, config: Config, seed: int, runs_here: bool) -> None:
        """Refuse a network that cannot fit on this device, or whose plugins refuse its settings."""
        if self.make_module or config.floor:
            return
        data, catalog = self._dataset(config, seed)[0], self.code.catalog
        if runs_here and not config.batch_size and data.level != "hypergraph":
            sizes = data.num_features, data.graph.num_nodes, data.graph.num_incidences
            devices.check_memory(config, *sizes, self.device)
        parts = (plugin for plugin in self.code.plugins(config) if plugin.kind != "dataset")
        if any(Path(plugin.origin) in catalog.files for plugin in parts):
            return  # a user's model is built inside a run, where a crash costs no more than that
        sizes = data.num_features, data.num_classes, data.num_hyperedge_features
        memberships = Memberships.of(data.graph)
        try:
            with torch.device("meta"), torch.random.fork_rng([]):
                SheafModel(config.model_settings(), catalog, *sizes, memberships)
        except (ConfigError, DataError):
            raise
        except Exception:  # a constructor that needs real numbers, or one whose runs will fail
            return

    def run(
        self,
        config: Config,
        seeds: Sequence[int],
        name: str,
        save_models: bool = False,
        on_epoch: Callable[[Epoch], None] | None = None,
    ) -> Iterator[tuple[Run, ModelFiles]]:
        """Do these runs of one experiment, and yield each as it ends. A user's mistake raises."""
        with ProcessGroup.launched(config.batch_size).joined(self.device) as self.device:
            yield from interleave(self._run(config, s, name, save_models, on_epoch) for s in seeds)

    def _run(
        self,
        config: Config,
        seed: int,
        name: str,
        save_model: bool,
        on_epoch: Callable[[Epoch], None] | None,
    ) -> Steps[tuple[Run, ModelFiles]]:
        about = RunInfo(name, seed, config.to_json())

        def end_epoch(epoch: Epoch) -> None:
            if not distributed.current.get().rank:
                self.code.catalog.on_epoch(run=about, epoch=epoch.epoch, metrics=epoch.row())
            if on_epoch:
                on_epoch(epoch)

        run, files = Run(seed=seed, device=str(self.device), threads=torch.get_num_threads()), {}
        try:
            problem = self.problem(config, seed)
            run.selected_by = problem.measure.name
            run.data_checksum, run.split_checksum = problem.checksums
            warm_up()
            devices.reset_peak_memory(self.device)
            start = time.perf_counter()
            try:
                trained = yield from self.train(config, seed, problem, end_epoch)
                _evaluate(run, trained, config.record_energy)
            finally:
                run.seconds = time.perf_counter() - start
                run.peak_memory_bytes = devices.peak_memory(self.device)
            files = _model_files(trained, problem.data) if save_model else {}
        except (Exception, SystemExit) as error:
            if self.debug or not (self.keep_going or isinstance(error, TrainingError)):
                raise
            if isinstance(error, ConfigError | DataError):
                raise ConfigError(f"{name}: {error}") from None
            run.status, run.error = "failed", explain(error)
            run.failed_epoch = error.epoch if isinstance(error, TrainingError) else None
        return run, files

    def train(
        self, config: Config, seed: int, problem: Problem, on_epoch: Callable[[Epoch], None]
    ) -> Steps[Trained]:
        what = config, self.code.catalog, problem.data, problem.split, seed
        how = self.device, on_epoch, self.debug, self.make_module, problem.task
        try:
            return (yield from train_steps(*what, *how))
        finally:
            if problem.data.checksum() != problem.checksums[0]:  # a plugin changed it in place
                self._datasets.clear()

    @torch.inference_mode(False)
    def _dataset(self, config: Config, seed: int) -> tuple[Dataset, str]:
        """Return a run's dataset and its checksum. One that takes no seed serves every run."""
        if self.data is not None:
            return self.data, self.data.checksum()
        if config.dataset is None:
            raise ConfigError("The experiment names no dataset. Choose one with `dataset=NAME`.")
        plugin = self.code.catalog.get("dataset", config.dataset.name)
        key = fingerprint([config.to_json()["dataset"], seed if "seed" in plugin.needs else None])
        if key not in self._datasets:
            while sum(_rough_bytes(data) for data, _ in self._datasets.values()) > _KEPT_BYTES:
                self._datasets.popitem()
            data = load_from(plugin, config.dataset.options, seed, self.data_dir)
            self._datasets[key] = data, data.checksum()
        return self._datasets[key]


@cache
def warm_up() -> None:
    """Make a first optimizer, whose imports take seconds that no run should be charged."""
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])


def explain(error: BaseException) -> str:
    """Describe an exception in one line, with the plugin's line that led to it."""
    if isinstance(error, SheafError):
        return str(error)
    return f"{describe_exception(error)}{user_line(error)}. See the traceback with `debug=True`."


def _rough_bytes(data: Dataset) -> int:
    return 4 * data.graph.num_nodes * data.num_features + 64 * data.graph.num_incidences + 2**20


def _split_checksum(split: Split) -> str:
    digest = hashlib.sha256(str([len(part) for part in split]).encode())
    digest.update(torch.cat(list(split)).cpu().numpy().tobytes())
    return digest.hexdigest()


def _evaluate(run: Run, trained: Trained, energy: bool) -> None:
    """Fill in the run's scores, size, history and energies."""
    valid, test = (trained.evaluate(part)[1] for part in ("valid", "test"))
    run.best_epoch = trained.best.epoch
    run.metrics = {"valid": valid, "test": test}
    metrics = dict.fromkeys([*trained.task.metrics, trained.selected_by])
    run.lower_is_better = [m.name for m in metrics if m.lower_is_better]
    run.not_percent = [m.name for m in metrics if not m.is_share]
    if not trained.recipe.floor:
        run.parameters = sum(p.numel() for p in trained.model.parameters() if p.requires_grad)
    run.history = [epoch.row() for epoch in trained.history]
    if energy and isinstance(model := trained.model, SheafModel):
        batch = next(iter(trained.loader("valid")))
        run.energy = [asdict(e) for e in layer_energies(model, batch.graph, batch.features)]


def _model_files(trained: Trained, data: Dataset) -> ModelFiles:
    with tempfile.TemporaryDirectory() as scratch:
        network = trained.model
        assert isinstance(network, SheafModel)
        fits = len(data.class_names or ()) == network.classes
        model = TrainedModel.from_network(network, data.class_names if fits else None)
        return {f.name: f.read_bytes() for f in model.save(Path(scratch, "model")).iterdir()}
