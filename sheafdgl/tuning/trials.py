"""One trial. It trains and validates, and never looks at the test data."""

import math
import statistics
import time
from collections.abc import Iterator

from optuna import Study, TrialPruned

from sheafdgl.registry.config import Config
from sheafdgl.runner.runner import Runner, explain
from sheafdgl.training.loop import interleave
from sheafdgl.training.trained import Epoch
from sheafdgl.tuning.record import Trial


def run_trial(
    runner: Runner, config: Config, trial: Trial, study: Study, seconds: float
) -> Iterator[Trial]:
    """Fill in a trial and yield it, unless its `seconds` run out.

    At each quarter of its first seed's epochs, the pruner of `study` may stop it.
    """
    began, best, scores = time.monotonic(), -math.inf, list[float]()
    watched = study.ask()
    quarters = {math.ceil(config.epochs * n / 4) for n in (1, 2, 3, 4)}

    def watch(epoch: Epoch) -> None:
        nonlocal best
        if time.monotonic() - began > seconds:
            raise TrialPruned
        best = max(best, epoch.score)
        if not scores and epoch.epoch in quarters:
            trial.curve[epoch.epoch] = sign * best
            watched.report(sign * best, epoch.epoch)
            if watched.should_prune():
                raise TrialPruned

    try:
        for seed in config.seeds:
            problem = runner.problem(config, seed)
            sign = problem.measure.sign
            (trained,) = interleave([runner.train(config, seed, problem, watch)])
            scores.append(sign * trained.best.score)
        trial.status, trial.score = "finished", statistics.fmean(scores)
    except TrialPruned:
        trial.status = "pruned"
    except Exception as error:
        if runner.debug:
            raise
        trial.status, trial.error = "failed", explain(error)
    trial.seconds = time.monotonic() - began
    if trial.status != "pruned" or trial.seconds <= seconds:
        yield trial
