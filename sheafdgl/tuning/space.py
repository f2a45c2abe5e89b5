"""Drawing a trial's settings from a space, less those that mean nothing to the model."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.pruners import MedianPruner, NopPruner
from optuna.trial import TrialState

from sheafdgl import limits
from sheafdgl.errors import ConfigError, PluginError, SheafWarning, check_known
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.recipe import SOME_TASKS
from sheafdgl.registry import grids
from sheafdgl.registry.config import NEED_NETWORK, ONLY_MEASURE, PLUGIN_KEYS, Config
from sheafdgl.registry.experiment import Experiment, Level
from sheafdgl.registry.resolve import NEED_HYPERGRAPH, NEED_LEARNT_MAPS, resolve
from sheafdgl.tasks.measures import Measure
from sheafdgl.tuning.record import Trial

STARTUP_TRIALS = 5  # the trials that must finish before any is pruned

# These say what is measured, so a search over them would only find the easiest test.
_NOT_TUNABLE = {"model", "floor", "task", "dataset", "split", "select_by", *ONLY_MEASURE}
_NOT_TUNABLE |= {"inductive", "perturb"}
_DECIDING = (*PLUGIN_KEYS, "batch_size")  # these decide which other settings apply
_STATES = {"finished": "COMPLETE", "failed": "FAIL", "running": "RUNNING", "pruned": "PRUNED"}


class SearchSpace:
    """A registry's space, as it applies to one experiment.

    Making one tries each listed value and each end of a range, so that a wrong one fails at once.
    `configs` holds those tried, and `left_out` the keys that applied to none of them.
    """

    def __init__(self, experiment: Experiment, space: Level, catalog: Catalog) -> None:
        self.experiment, self._space, self._catalog = experiment, space, catalog
        fixed = set[str]().union(*(grids.fixed_keys(at.settings) for at in experiment.overrides))
        free = grids.free_axes(space.settings, fixed)
        self._decided: dict[tuple[str, ...], Config] = {}
        self.axes: dict[str, Any] = {}
        self.configs = [self.config({})]
        bases: list[dict[str, Any]] = [{}]
        for key in dict.fromkeys([*filter(free.get, _DECIDING), *free]):
            self._check_key(key)
            if fitting := [base for base in bases if self._applies(key, base)]:
                axis = self.axes[key] = free[key]
                among = _distribution(axis)
                values = axis if isinstance(axis, list) else [among.low, among.high]
                tried = [fitting[0] | {key: value} for value in values]
                self.configs += map(self.config, tried)
                bases = tried + bases if key in _DECIDING else bases
        self.left_out = [key for key in free if key not in self.axes]
        if not self.axes:
            raise ConfigError(
                f"{space.origin} has nothing to tune in {experiment.name}. It needs a setting that "
                "this model uses, and that `settings=` leaves free."
            )

    def config(self, drawn: dict[str, Any]) -> Config:
        experiment = self.experiment.with_level(replace(self._space, settings=drawn))
        with warnings.catch_warnings(action="ignore", category=SheafWarning):  # given once already
            return resolve(experiment, self._catalog)

    def study(
        self, others: Sequence[Trial], seed: int, measure: Measure, pruning: bool
    ) -> optuna.Study:
        """Return Optuna's study of these trials. It is built anew, so resuming changes nothing."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)  # avoids running trials
        goal: Any = "minimize" if measure.lower_is_better else "maximize"
        pruner = MedianPruner(STARTUP_TRIALS) if pruning else NopPruner()
        study = optuna.create_study(direction=goal, sampler=sampler, pruner=pruner)
        study.add_trials(
            optuna.trial.create_trial(
                state=TrialState[_STATES[other.status]],
                value=other.score,
                params={key: _to_optuna(self.axes[key], v) for key, v in other.settings.items()},
                distributions={key: _distribution(self.axes[key]) for key in other.settings},
                intermediate_values=other.curve,
            )
            for other in others
        )
        return study

    def sample(self, study: optuna.Study) -> dict[str, Any]:
        """Draw the settings of one more trial."""
        drawn = study.ask({key: _distribution(axis) for key, axis in self.axes.items()}).params
        return self._applicable({k: _from_optuna(axis, drawn[k]) for k, axis in self.axes.items()})

    def grid(self) -> list[dict[str, Any]]:
        """Return every combination of the values that apply."""
        values = {key: self._values(key) for key in self.axes}
        points = map(self._applicable, grids.points(values, f"The grid of {self._space.origin}"))
        return list({grids.labels(point): point for point in points}.values())

    def _values(self, key: str) -> list[Any]:
        if isinstance(axis := self.axes[key], list):
            return axis
        if not (step := _distribution(axis).step):
            raise ConfigError(
                f"{self._space.origin}: a grid cannot hold every {key} in a range. List its "
                "values, give it a step, or fix it with `settings=`."
            )
        limits.RUNS.check(steps := round((axis.high - axis.low) / step), self._space.origin)
        return [_from_optuna(axis, axis.low + n * step) for n in range(steps + 1)]

    def _applicable(self, values: dict[str, Any]) -> dict[str, Any]:
        """Return the settings for a value on each axis, less those that the others leave unused."""
        drawn: dict[str, Any] = {}
        for key, value in values.items():
            if self._applies(key, drawn):
                drawn[key] = value
        return drawn

    def _applies(self, key: str, drawn: dict[str, Any]) -> bool:
        deciding = {name: value for name, value in drawn.items() if name in _DECIDING}
        if (labels := grids.labels(deciding)) not in self._decided:
            self._decided[labels] = self.config(deciding)
        config, (top, _, option) = self._decided[labels], key.partition(".")
        if config.backbone is None:
            return top not in NEED_NETWORK
        if option and top in PLUGIN_KEYS:
            return (choice := getattr(config, top)) is not None and option in choice.options
        if key in ("maps", "stalk", *NEED_LEARNT_MAPS):  # or it would sheafify a classical twin
            return config.hyperedge_features is not None
        if key in SOME_TASKS and config.task:
            task = self._catalog.get("task", config.task.name).create(config.task.options)
            return key in task.settings
        if key in NEED_HYPERGRAPH:
            backbone = self._catalog.get("backbone", config.backbone.name)
            return backbone.declares("uses_hypergraph", True)
        if key in ("laplacian", "normalization"):
            return config.laplacian is not None
        return top != "sampling" or config.batch_size > 0

    def _check_key(self, key: str) -> None:
        kind, _, option = key.partition(".")
        if kind in _NOT_TUNABLE:
            raise ConfigError(f"{self._space.origin}: {kind} cannot be tuned. Use a grid for it.")
        if option and kind in PLUGIN_KEYS:  # one that no plugin of its kind has is misspelt
            known: set[str] = set()
            for name in self._catalog.names(kind):
                with suppress(PluginError):
                    known |= self._catalog.get(kind, name).options.keys()
            check_known(option, known, f"{self._space.origin}: in {kind}, the option")


def _distribution(axis: grids.Range | list[Any]) -> Any:
    if isinstance(axis, list):
        return CategoricalDistribution(range(len(axis)))
    if all(isinstance(n, int) for n in (axis.low, axis.high, axis.step or 1)):
        return IntDistribution(int(axis.low), int(axis.high), axis.log, int(axis.step or 1))
    return FloatDistribution(axis.low, axis.high, axis.log, axis.step)


def _to_optuna(axis: grids.Range | list[Any], setting: Any) -> Any:
    return axis.index(setting) if isinstance(axis, list) else setting


def _from_optuna(axis: grids.Range | list[Any], value: Any) -> Any:
    if isinstance(value, int):
        return axis[value] if isinstance(axis, list) else value
    assert isinstance(axis, grids.Range)
    short = float(f"{value:.{12 if axis.step else 3}g}")  # the digits that are worth pasting
    return float(min(max(short, axis.low), axis.high))
