"""`sheafdgl run`"""

import json
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sheafdgl.cli import options
from sheafdgl.cli.output import note, percent, print_table
from sheafdgl.cli.progress import above_bar, announce, count, progress_bar, working

if TYPE_CHECKING:
    from sheafdgl.runner.results import Result
    from sheafdgl.runner.study import Entry, Study, Task
    from sheafdgl.runner.workers import Outcome, Pool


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
    registry: Path | None,
    plugins: tuple[Path, ...],
    data_dir: Path | None,
    out: Path,
    device: str,
    jobs: int | None,
    ray: str | None,
    force: bool,
    save_models: bool,
    dry_run: bool,
    as_json: bool,
    debug: bool,
) -> None:
    """Run experiments from the registry. Runs that have finished before are not repeated."""
    from sheafdgl.registry.registry import Registry
    from sheafdgl.runner.store import Store, check_writable
    from sheafdgl.runner.workers import Processes

    listed = Registry.find(registry)
    experiments = [e.with_settings(settings, "--set") for e in listed.select(names)]
    if debug and (jobs or ray):
        note("--debug runs in one process, without --jobs or --ray.")
        jobs = ray = None

    with working("runs"), ExitStack() as stack:
        pool: Pool | None = None
        if jobs and jobs > 1 and not (ray or dry_run):
            pool = stack.enter_context(closing(Processes(jobs)))

        from sheafdgl.runner.cluster import Cluster
        from sheafdgl.runner.planning import plan
        from sheafdgl.runner.provenance import Code
        from sheafdgl.runner.runner import Runner
        from sheafdgl.runner.study import Study
        from sheafdgl.training.devices import choose_device

        code = Code([*listed.plugin_files, *plugins])
        planned = plan(experiments, code.catalog)
        runner = Runner(
            code.catalog, choose_device("cpu" if ray else device), data_dir, debug=debug
        )
        study = Study(code, runner, Store(out), force, save_models, device)
        if not dry_run:
            check_writable(out)
        study.add(planned, dry=dry_run, local=not ray)
        note(_summary(study))
        if not dry_run:
            if ray and study.tasks:
                pool = stack.enter_context(closing(Cluster(ray, device, jobs)))
            elif study.tasks:
                announce(device, runner.device)
            results = _run(study, pool, out)

    if dry_run:
        _print_plan(study, as_json)
    else:
        _print_results(results, as_json)
        if any(result.failed for result in results):
            raise SystemExit(1)


def _summary(study: "Study") -> str:
    done = sum(len(entry.runs) for entry in study.entries)
    return f"{count(len(study.entries), 'experiment')}: {count(len(study.tasks), 'run')} to do" + (
        f", {done:,} already done." if done else "."
    )


def _run(study: "Study", pool: "Pool | None", out: Path) -> list["Result"]:
    from sheafdgl.runner.workers import Here

    results: dict[Entry, Result] = {}

    def save(entry: "Entry") -> None:
        result = results[entry] = study.result(entry)
        accuracy = percent(result.test_accuracy) or "no run finished"
        above_bar(f"{result.label}: {accuracy}, written to {result.save(out)}")

    def do_here(task: "Task") -> "Outcome":
        config = task.entry.planned.config
        progress.update(bar, description=f"{task.entry.planned.label}, seed {task.seed}")
        return study.runner.attempt(
            config, task.k, study.save_models, lambda _: progress.advance(bar, 1 / config.epochs)
        )

    for entry in study.entries:
        if not entry.missing:
            save(entry)
    with progress_bar() as progress:
        bar = progress.add_task("Runs", total=len(study.tasks))
        for done, task in enumerate(study.run(pool or Here(do_here)), 1):
            progress.update(bar, completed=done)
            if error := task.entry.runs[task.k].error:
                above_bar(f"{task.entry.planned.label}, seed {task.seed} failed: {error}")
            if not task.entry.missing:
                save(task.entry)
    return [results[entry] for entry in study.entries]


def _print_plan(study: "Study", as_json: bool) -> None:
    from sheafdgl.runner.planning import differences

    entries = study.entries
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
