"""Looking at a run's data before any training, to key the run and to find mistakes early."""

from dataclasses import dataclass, field

import torch

from sheafdgl.errors import ConfigError, DataError, SheafError
from sheafdgl.model import SheafModel
from sheafdgl.nn.memberships import Memberships
from sheafdgl.registry.config import Config
from sheafdgl.runner.provenance import fingerprint
from sheafdgl.runner.runner import Runner, split_checksum
from sheafdgl.training import devices


@dataclass(frozen=True)
class Facts:
    """What is worth keeping of one run's data."""

    checksums: tuple[str, str]  # of the dataset, and of the split
    nodes: int
    incidences: int
    widths: tuple[int, int, int, Memberships]  # a model's arguments, from `in_features` on
    is_collection: bool


@dataclass
class Preflight:
    runner: Runner
    _facts: dict[str, Facts | None] = field(default_factory=dict)

    def facts(self, config: Config, k: int) -> Facts | None:
        """None if the dataset's plugin crashes, which is for the run itself to report."""
        settings = config.to_json()
        key = fingerprint([*map(settings.get, ("dataset", "task", "split", "seed")), k])
        if key not in self._facts:
            try:
                self._facts[key] = self._look(config, k)
            except SheafError:
                raise
            except Exception:
                self._facts[key] = None
        return self._facts[key]

    def check_memory(self, config: Config, facts: Facts) -> None:
        if not (config.batch_size or facts.is_collection):
            sizes = facts.widths[0], facts.nodes, facts.incidences
            devices.check_memory(config, *sizes, self.runner.device)

    def check_model(self, config: Config, facts: Facts) -> None:
        """Let the plugins' constructors refuse their settings. Nothing is allocated."""
        try:
            with torch.device("meta"), torch.random.fork_rng([]):
                SheafModel(config.model_settings(), self.runner.catalog, *facts.widths)
        except (ConfigError, DataError):
            raise
        except Exception:  # a constructor that needs real numbers, or one whose runs will fail
            return

    def _look(self, config: Config, k: int) -> Facts:
        data, split = self.runner.load(config, k)
        return Facts(
            (data.checksum(), split_checksum(split)),
            data.graph.num_nodes,
            data.graph.num_incidences,
            (
                data.num_features,
                data.num_classes,
                data.num_hyperedge_features,
                Memberships.of(data.graph),
            ),
            data.level == "hypergraph",
        )
