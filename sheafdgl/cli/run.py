"""`sheafdgl run`"""

import json
from typing import TYPE_CHECKING, Any

import click

from sheafdgl.cli import options
from sheafdgl.cli.output import print_table
from sheafdgl.cli.progress import working

if TYPE_CHECKING:
    from sheafdgl.runner.results import Result
    from sheafdgl.runner.study import Entry


@click.command("run")
@click.argument("names", nargs=-1, required=True, metavar="NAME_OR_GLOB...")
@options.settings
@options.registry
@options.plugins
@options.data_dir
@options.results_folder
@options.device
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Do this many runs at once.")
@click.option("--ray", metavar="ADDRESS", help="Do the runs on the Ray cluster at this address.")
@click.option("--force", is_flag=True, help="Do finished runs again.")
@click.option("--save-models", is_flag=True, help="Keep the best model of each run.")
@click.option("--dry-run", is_flag=True, help="Show what would run, and how the settings differ.")
@options.as_json
@options.debug
def command(
    names: tuple[str, ...],
    settings: dict[str, Any],
    jobs: int | None,
    save_models: bool,
    dry_run: bool,
    as_json: bool,
    **where: Any,
) -> None:
    """Run experiments from the registry. Runs that have finished before are not repeated."""
    from sheafdgl.runner.planning import plan
    from sheafdgl.runner.workspace import Workspace

    with (
        working("runs") as screen,
        Workspace(**where, jobs=None if dry_run else jobs, progress=screen) as workspace,
    ):
        planned = plan(workspace.select(names, settings), workspace.code.catalog)
        from sheafdgl.runner.study import (
            Study,
        )  # and so torch, once the names are known to be right

        study = Study(workspace, planned, save_models, dry_run)
        results = [] if dry_run else study.run()
    if dry_run:
        _print_plan(study.entries, as_json)
    else:
        _print_results(results, as_json)
    if any(result.failed for result in results):
        raise SystemExit(1)


def _print_plan(entries: list["Entry"], as_json: bool) -> None:
    from sheafdgl.runner.planning import differences

    if as_json:
        listed = [
            {"name": e.planned.name, "config": e.planned.config.to_json(), "runs_to_do": e.missing}
            for e in entries
        ]
        click.echo(json.dumps(listed, indent=1))
        return
    columns = {
        "Experiment": [entry.planned.label for entry in entries],
        "To do": [f"{entry.missing}/{entry.planned.config.runs}" for entry in entries],
    } | differences([entry.planned for entry in entries])
    print_table(list(columns), zip(*columns.values(), strict=True))


def _print_results(results: list["Result"], as_json: bool) -> None:
    from sheafdgl.runner.results import percent

    if as_json:
        click.echo(json.dumps([result.to_json() for result in results], indent=1))
        return
    print_table(
        ["Experiment", "Valid %", "Test %", "Published %", "Runs", "Seconds"],
        (
            [
                r.label,
                percent(r.valid_accuracy),
                percent(r.test_accuracy),
                percent(r.published),
                f"{len(r.finished)}/{len(r.runs)}",
                f"{sum(run.seconds for run in r.runs):.1f}",
            ]
            for r in results
        ),
    )
