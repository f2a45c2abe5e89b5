"""`sheafdgl tune`"""

import json
import math
from typing import Any

import click

from sheafdgl.cli import options
from sheafdgl.cli.output import note
from sheafdgl.cli.progress import count, working

_POSITIVE = click.FloatRange(0, min_open=True)
_RUNS, _SEEDS = click.IntRange(1, 1000), click.IntRange(0, 2**61)


@click.command("tune", context_settings={"show_default": True})
@click.argument("name")
@click.option("--trials", type=click.IntRange(1), metavar="N", help="Stop at this many trials.")
@click.option("--minutes", type=_POSITIVE, metavar="M", help="Stop at this much time.")
@click.option("--space", default="quick", metavar="NAME", help="The [spaces.NAME] to search.")
@click.option("--runs", type=_RUNS, default=3, metavar="N", help="The seeds of each trial.")
@click.option("--seed", type=_SEEDS, help="The first. [default: 1000 past the experiment's]")
@options.study
@click.option("--force", is_flag=True, help="Start the study again.")
def command(
    name: str,
    trials: int | None,
    minutes: float | None,
    space: str,
    runs: int,
    seed: int | None,
    settings: dict[str, Any],
    as_json: bool,
    **where: Any,
) -> None:
    """Search for an experiment's best settings, and print them as a registry entry.

    Only validation scores are used. The budget is for the whole study, so the same command
    continues one that was cut short, and a larger budget extends it.
    """
    if trials is None and minutes is None:
        raise click.UsageError("Give a budget: --trials N, --minutes M, or both.")
    with working("trials", **where) as workspace:
        experiment = workspace.listed.model(name).with_settings(settings, "--set")
        from sheafdgl.tuning.search import Budget, Search

        search = Search(workspace, experiment, space, runs, seed)
        tuning = search.run(Budget(trials or math.inf, 60 * minutes if minutes else math.inf))
    best = tuning.best
    if best is None:
        note(f"No trial finished. The last one said: {tuning.trials[-1].error}")
        raise SystemExit(1)
    entry = search.entry(best)
    if as_json:
        found = {"best": best.model_dump(mode="json"), "entry": entry}
        click.echo(json.dumps(tuning.model_dump(mode="json") | found, indent=1))
    else:
        first = tuning.config["seed"]
        click.echo(
            f"# The best of {count(len(tuning.trials), 'trial')} in the space {json.dumps(space)}: "
            f"{tuning.metric} {best.score:.4f}, over {count(runs, 'seed')} from {first}.\n" + entry
        )
