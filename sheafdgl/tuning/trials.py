"""One trial. It trains and validates, and never looks at the test data."""

import math
import statistics
import time
from collections.abc import Mapping

from sheafdgl.registry.config import Config
from sheafdgl.runner.runner import Runner, explain
from sheafdgl.tuning.record import Trial

CHECKPOINTS = (0.25, 0.5, 0.75, 1.0)  # shares of the epochs, at which a trial may be pruned


class _OutOfTimeError(Exception):
    pass


class _PrunedError(Exception):
    pass


def attempt(
    runner: Runner,
    config: Config,
    trial: Trial,
    sign: int,
    bars: Mapping[int, float],
    seconds: float,
) -> Trial | None:
    """Fill in a trial, or return None if its `seconds` run out.

    It is pruned at a checkpoint where its first seed has not reached that epoch's bar.
    `sign` is −1 where lower is better.
    """
    began, scores = time.monotonic(), []
    checkpoints = {math.ceil(share * config.epochs) for share in CHECKPOINTS}

    def watch_time(epoch: int, score: float) -> None:
        if time.monotonic() - began > seconds:
            raise _OutOfTimeError

    def watch_first_seed(epoch: int, score: float) -> None:
        watch_time(epoch, score)
        scores.append(sign * score)
        if epoch in checkpoints:
            trial.curve[epoch] = sign * max(scores)
            if epoch in bars and max(scores) < sign * bars[epoch]:
                raise _PrunedError

    watchers = [watch_first_seed, *[watch_time] * (config.runs - 1)]
    try:
        trial.score = statistics.fmean(
            runner.validate(config, k, w) for k, w in enumerate(watchers)
        )
        trial.status = "finished"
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
