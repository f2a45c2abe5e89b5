"""One run: load its data, train a model, and test it."""

import hashlib
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

import torch

from sheafdgl.data.dataset import Dataset
from sheafdgl.data.loading import Folder, load_from
from sheafdgl.data.splits import Split, random_split
from sheafdgl.errors import ConfigError, DataError, SheafError, TrainingError
from sheafdgl.plugin_system.blame import culprit
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.registry.config import Config
from sheafdgl.runner.measures import Measure
from sheafdgl.runner.results import Run
from sheafdgl.saved.trained import TrainedModel
from sheafdgl.spectra.layers import layer_energies
from sheafdgl.training import devices
from sheafdgl.training.loop import Epoch, Trained, train
from sheafdgl.training.metrics import score

OnEpoch = Callable[[Epoch], None] | None


@dataclass(frozen=True)
class Attempt:
    run: Run
    model: dict[str, bytes] = field(default_factory=dict)  # the files of the saved model
    mistaken: bool = False  # whether it failed by the user's mistake, which stops the other runs


@dataclass(frozen=True)
class Runner:
    catalog: Catalog
    device: torch.device
    data_dir: Folder = None
    data: Dataset | None = None  # takes the place of the experiments' own datasets
    debug: bool = False

    def load(self, config: Config, k: int) -> tuple[Dataset, Split]:
        """The data and the split of run k."""
        if self.data is not None:
            data = self.data
        elif config.dataset is None:
            raise ConfigError('The experiment names no dataset. Add one, like dataset = "cora".')
        else:
            plugin = self.catalog.get("dataset", config.dataset.name)
            data = load_from(plugin, config.dataset.options, config.seeds[k], self.data_dir)
        if data.splits:
            return data, data.splits[k % len(data.splits)]
        return data, random_split(
            data.labels, config.seeds[k], config.split.train, config.split.valid
        )

    def train(
        self, config: Config, k: int, data: Dataset, split: Split, on_epoch: OnEpoch = None
    ) -> Trained:
        nodes, seed = (split.train, split.valid), config.seeds[k]
        return train(config, self.catalog, data, *nodes, seed, self.device, on_epoch, self.debug)

    def measure(self, config: Config) -> Measure:
        """The metric that chooses the best epoch."""
        return Measure(config.select_by)

    def validate(self, config: Config, k: int, watch: Callable[[int, float], None]) -> float:
        """Run k's validation score, which `watch` is told after each epoch. Nothing is tested."""
        field = self.measure(config).field("valid")
        trained = self.train(
            config, k, *self.load(config, k), lambda e: watch(e.epoch, getattr(e, field))
        )
        return getattr(trained.best, field)

    def run(
        self, config: Config, k: int, save_model: bool = False, on_epoch: OnEpoch = None
    ) -> Attempt:
        """Run k. If its training cannot go on it is marked failed, and other faults are raised."""
        data, split = self.load(config, k)
        if len(split.train) and not len(split.test):
            raise DataError("The split leaves no labelled node for testing.")
        run = Run(
            seed=config.seeds[k],
            selected_by=self.measure(config).name,
            device=str(self.device),
            threads=torch.get_num_threads(),
            data_checksum=data.checksum(),
            split_checksum=split_checksum(split),
        )
        warm_up()
        devices.reset_peak_memory(self.device)
        start, trained = time.perf_counter(), None
        try:
            trained = self.train(config, k, data, split, on_epoch)
            _measure(run, trained, data, split, config.record_energy)
        except TrainingError as error:
            if self.debug:
                raise
            run.status, run.error, run.failed_epoch = "failed", str(error), error.epoch
        run.seconds = time.perf_counter() - start
        run.peak_memory_bytes = devices.peak_memory(self.device)
        return Attempt(run, _model_files(trained, data) if trained and save_model else {})

    def attempt(
        self, config: Config, k: int, save_model: bool = False, on_epoch: OnEpoch = None
    ) -> Attempt:
        """`run`, but whatever goes wrong is handed back, unless we are debugging."""
        try:
            return self.run(config, k, save_model, on_epoch)
        except (Exception, SystemExit) as error:
            if self.debug:
                raise
            run = Run(seed=config.seeds[k], status="failed", error=explain(error))
            return Attempt(run, mistaken=isinstance(error, ConfigError | DataError))


@cache
def warm_up() -> None:
    """A process's first optimizer takes seconds to import, which is not the first run's doing."""
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])


def explain(error: BaseException) -> str:
    """One line about an exception, with the plugin's line that led to it."""
    if isinstance(error, SheafError):
        return str(error)
    frame = culprit(error)
    where = f" ({frame.filename}, line {frame.lineno})" if frame else ""
    return f"{type(error).__name__}: {error}{where}. See the traceback with --debug."


def split_checksum(split: Split) -> str:
    digest = hashlib.sha256(str([len(part) for part in split]).encode())
    digest.update(torch.cat(list(split)).cpu().numpy().tobytes())
    return digest.hexdigest()


def _measure(run: Run, trained: Trained, data: Dataset, split: Split, energy: bool) -> None:
    test = score(trained.logits(split.test), data.labels[split.test])
    run.best_epoch = trained.best.epoch
    run.metrics = {
        "valid": {"accuracy": trained.best.valid_accuracy, "macro-f1": trained.best.valid_macro_f1},
        "test": {"accuracy": test.accuracy, "macro-f1": test.macro_f1},
    }
    run.parameters = sum(p.numel() for p in trained.model.parameters() if p.requires_grad)
    run.history = [asdict(epoch) for epoch in trained.history]
    if energy:
        batch = next(trained.batches.over(split.valid))
        run.energy = [asdict(e) for e in layer_energies(trained.model, batch.graph, batch.features)]


def _model_files(trained: Trained, data: Dataset) -> dict[str, bytes]:
    """As bytes, because a worker on a cluster may share no disk with the results."""
    with tempfile.TemporaryDirectory() as scratch:
        model = TrainedModel.from_network(trained.model, data.class_names)
        return {f.name: f.read_bytes() for f in model.save(Path(scratch, "model")).iterdir()}
