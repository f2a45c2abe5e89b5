"""One trial. It trains and validates, and never looks at a test node."""

import math
import statistics
import time
from collections.abc import Mapping

from sheafdgl.registry.config import Config
from sheafdgl.runner.runner import Runner, explain
from sheafdgl.training.loop import Epoch
from sheafdgl.tuning.record import Trial

CHECKPOINTS = (0.25, 0.5, 0.75, 1.0)  # shares of the epochs, at which a trial may be pruned


class _OutOfTimeError(Exception):
    pass


class _PrunedError(Exception):
    pass


def attempt(
    runner: Runner, config: Config, trial: Trial, bars: Mapping[int, float], seconds: float
) -> Trial | None:
    """Fill in a trial, or return None if its `seconds` run out.

    It is pruned at a checkpoint where its first seed has not reached that epoch's bar.
    """
    began, best = time.monotonic(), -math.inf
    checkpoints = {math.ceil(share * config.epochs) for share in CHECKPOINTS}

    def score(epoch: Epoch) -> float:
        return epoch.valid_macro_f1 if config.select_by == "macro-f1" else epoch.valid_accuracy

    def watch_time(epoch: Epoch) -> None:
        if time.monotonic() - began > seconds:
            raise _OutOfTimeError

    def watch_first_seed(epoch: Epoch) -> None:
        nonlocal best
        watch_time(epoch)
        best = max(best, score(epoch))
        if epoch.epoch in checkpoints:
            trial.curve[epoch.epoch] = best
            if best < bars.get(epoch.epoch, best):
                raise _PrunedError

    watchers = [watch_first_seed, *[watch_time] * (config.runs - 1)]
    try:
        trial.score = statistics.fmean(
            score(runner.train(config, k, *runner.load(config, k), watch).best)
            for k, watch in enumerate(watchers)
        )
    except _OutOfTimeError:
        return None
    except _PrunedError:
        trial.status = "pruned"
    except Exception as error:
        if runner.debug:
            raise
        trial.status, trial.error = "failed", explain(error)
    trial.seconds = time.monotonic() - began
    return trial
