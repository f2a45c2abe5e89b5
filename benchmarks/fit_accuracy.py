"""Default `fit` against LightGBM on hand-made columns: python -m benchmarks.fit_accuracy

A quarter of each table is kept from both: the latest rows if it has times, and otherwise random
ones. `fit` meets them as new rows, each alone and then `together`. LightGBM's sizes and means count
the kept rows too, and where the groups are noise it gets the own columns alone. Each line says
what the budget let `fit` try.
"""

import argparse
import json
import time
import warnings

import numpy as np
import pandas as pd

import sheafdgl as sd
from benchmarks import fit_rival
from benchmarks.fit_problems import PROBLEMS

KEPT = 0.25


def compare(name: str, seed: int, budget: float | None) -> dict:
    problem = PROBLEMS[name](seed)
    table, metric = problem.table, sd.METRICS[problem.metric]
    order = (
        np.arange(len(table))
        if problem.time
        else np.random.default_rng(seed).permutation(len(table))
    )
    known = order < (1 - KEPT) * len(table)
    started, cpu = time.monotonic(), time.process_time()
    model = sd.fit(
        table[known],
        groups=problem.groups,
        label=problem.label,
        time=problem.time,
        budget=budget,
        seed=seed,
    )
    seconds, cpu, report = time.monotonic() - started, time.process_time() - cpu, model.report
    evaluation = model.evaluate(table[~known])
    together = evaluation if problem.time else model.evaluate(table[~known], together=True)

    truth = fit_rival.targets(problem)[~known]
    truth = truth if problem.label == "tags" or problem.metric == "rmse" else truth.argmax(1)
    rival = fit_rival.predict(problem, known, seed, with_groups=name != "noise")
    unit = 100 if metric.is_share else 1
    return {
        "problem": name,
        "seed": seed,
        "metric": problem.metric,
        "fit": unit * evaluation.model[problem.metric],
        "together": unit * together.model[problem.metric],
        "lightgbm": unit * float(metric.compute(truth, rival)),
        "printed": unit * report.model[problem.metric],
        "printed_error": unit * (report.standard_error or 0),
        "kept_error": unit * (evaluation.standard_error or 0),
        "calibration_error": evaluation.calibration_error,
        "seconds": round(seconds),
        "cpu_seconds": round(cpu),
        "weights": {f"{c.name}/{c.view}": round(c.weight, 2) for c in report.candidates if c.ran},
        "cut_short": [c.name for c in report.candidates if c.cut_short],
        "left_out": [c.name for c in report.candidates if not c.ran],
    }


def summary(runs: pd.DataFrame) -> pd.DataFrame:
    """`lead` is how much better fit is, with the standard error of that paired difference.

    `optimism` is how much better its printed score is than that on the kept rows. Both have a
    sampling error, and `largest_z` is the widest gap in units of the two together.
    """
    sign = np.where(runs.metric == "rmse", -1, 1)
    runs = runs.assign(
        lead=sign * (runs.fit - runs.lightgbm), optimism=sign * (runs.printed - runs.fit)
    )
    runs = runs.assign(z=runs.optimism.abs() / np.hypot(runs.printed_error, runs.kept_error))
    means = {key: (key, "mean") for key in ("fit", "together", "lightgbm", "printed", "lead")}
    return runs.groupby(["problem", "metric"], sort=False).agg(
        seeds=("seed", "size"),
        **means,
        lead_error=("lead", "sem"),
        optimism=("optimism", "mean"),
        optimism_error=("optimism", "sem"),
        largest_z=("z", "max"),
        worst_calibration=("calibration_error", "max"),
        seconds=("seconds", "mean"),
        cpu_seconds=("cpu_seconds", "mean"),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROBLEMS), help=", ".join(PROBLEMS))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--budget", type=float, help="seconds, in place of fit's default")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sd.SheafWarning)
    runs = []
    for name in arguments.names:
        for seed in arguments.seeds:
            runs.append(compare(name, seed, arguments.budget))
            print(json.dumps(runs[-1]), flush=True)
    table = summary(pd.DataFrame(runs))
    print(table.round(3).to_string())
    allowed = np.where(table.index.get_level_values("problem") == "noise", 1, table.lead_error)
    return int((table.lead < -allowed).any())


if __name__ == "__main__":
    raise SystemExit(main())
