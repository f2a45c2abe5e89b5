"""`sheafdgl tune`"""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sheafdgl.cli import options
from sheafdgl.cli.output import note
from sheafdgl.cli.progress import above_bar, announce, count, progress_bar, working

if TYPE_CHECKING:
    from sheafdgl.tuning.record import Trial


@click.command("tune")
@click.argument("name")
@click.option("--trials", type=click.IntRange(1), metavar="N", help="Stop at this many trials.")
@click.option(
    "--minutes",
    type=click.FloatRange(0, min_open=True),
    metavar="M",
    help="Stop at this much time.",
)
@click.option(
    "--space",
    default="quick",
    show_default=True,
    metavar="NAME",
    help="The registry's [spaces.NAME] to search.",
)
@click.option(
    "--runs",
    type=click.IntRange(1, 1000),
    default=3,
    show_default=True,
    metavar="N",
    help="The seeds that each trial is averaged over.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**61),
    metavar="N",
    help="The first of those seeds. [default: 1000 past the experiment's]",
)
@options.settings
@options.registry
@options.plugins
@options.data_dir
@options.results_folder
@options.device
@click.option("--force", is_flag=True, help="Start the study again.")
@options.as_json
@options.debug
def command(
    name: str,
    trials: int | None,
    minutes: float | None,
    space: str,
    runs: int,
    seed: int | None,
    settings: dict[str, Any],
    registry: Path | None,
    plugins: tuple[Path, ...],
    data_dir: Path | None,
    out: Path,
    device: str,
    force: bool,
    as_json: bool,
    debug: bool,
) -> None:
    """Search for an experiment's best settings, and print them as a registry entry.

    Only validation scores are used. The budget is for the whole study, so the same command
    continues one that was cut short, and a larger budget extends it.
    """
    if trials is None and minutes is None:
        raise click.UsageError("Give a budget: --trials N, --minutes M, or both.")
    from sheafdgl.registry.registry import Registry
    from sheafdgl.runner.store import check_writable

    listed = Registry.find(registry)
    experiment, searched = listed.model(name).with_settings(settings, "--set"), listed.space(space)
    with working("trials"):
        from sheafdgl.runner.provenance import Code
        from sheafdgl.runner.runner import Runner
        from sheafdgl.training.devices import choose_device
        from sheafdgl.tuning.search import Budget, Search

        code = Code([*listed.plugin_files, *plugins])
        runner = Runner(code.catalog, choose_device(device), data_dir, debug=debug)
        search = Search(experiment, searched, code, runner, out, runs, seed)
        check_writable(search.path.parent)
        announce(device, runner.device)
        if search.left_out:
            note(f"Left out, as they do not apply to this model: {', '.join(search.left_out)}.")
        budget = Budget(trials or math.inf, 60 * minutes if minutes else math.inf)
        with progress_bar() as progress:
            bar = progress.add_task(name, total=1)
            for trial in search.run(budget, force):
                progress.update(bar, completed=budget.share_spent(search.tuning))
                above_bar(_describe(trial))

    tuning, best = search.tuning, search.tuning.best
    note(f"{count(len(tuning.trials), 'trial')} in {search.path}")
    if best is None:
        note(f"No trial finished. The last one said: {tuning.trials[-1].error}")
        raise SystemExit(1)
    entry = search.entry(best, listed.names)
    if as_json:
        found = {"best": best.model_dump(mode="json"), "entry": entry}
        click.echo(json.dumps(tuning.model_dump(mode="json") | found, indent=1))
    else:
        first = tuning.config["seed"]
        click.echo(
            f"# The best of {count(len(tuning.trials), 'trial')} in the space {json.dumps(space)}: "
            f"{tuning.metric} {best.score:.4f}, over {count(runs, 'seed')} from {first}.\n" + entry
        )


def _describe(trial: "Trial") -> str:
    from sheafdgl.registry.grids import labels

    outcome = trial.status if trial.score is None else f"{100 * trial.score:.2f}"
    line = f"Trial {trial.number + 1}: {outcome}  {' '.join(labels(trial.settings))}"
    return f"{line}\n  {trial.error}" if trial.error else line
