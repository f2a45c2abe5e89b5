"""`sheafdgl tune`"""

import json
from typing import Any

import click

from sheafdgl.cli import options
from sheafdgl.cli.output import note
from sheafdgl.cli.progress import working

_METHOD = ("space", "runs", "seed", "sampler", "pruning", "trials", "minutes")
_POSITIVE = click.FloatRange(0, min_open=True)
_SAMPLERS = click.Choice(["tpe", "grid"])
_RUNS, _SEEDS = click.IntRange(1, 1000), click.IntRange(0, 2**61)


@click.command("tune", context_settings={"show_default": True})
@click.argument("name", metavar="NAME_OR_GLOB")
@click.option("--trials", type=click.IntRange(1), metavar="N", help="Stop at this many trials.")
@click.option("--minutes", type=_POSITIVE, metavar="M", help="Stop at this much time.")
@click.option("--space", default="quick", metavar="NAME", help="The [spaces.NAME] to search.")
@click.option("--runs", type=_RUNS, default=3, metavar="N", help="The seeds of each trial.")
@click.option("--seed", type=_SEEDS, help="The first. [default: 1000 past the experiment's]")
@click.option("--sampler", type=_SAMPLERS, default="tpe", help="grid tries every combination.")
@click.option("--pruning/--no-pruning", default=True, help="Stop trials that lag behind.")
@options.study
def command(name: str, settings: dict[str, Any], as_json: bool, **where: Any) -> None:
    """Search for an experiment's best settings, and print them as a registry entry.

    Each cell of a grid, or match of a glob, gets a study and a budget of its own. Only validation
    scores are used. The same command continues a study, and a larger budget extends it.
    """
    method = {key: where.pop(key) for key in _METHOD}
    if not (method["trials"] or method["minutes"] or method["sampler"] == "grid"):
        raise click.UsageError("Give a budget: --trials N, --minutes M, or both.")
    with working(**where) as workspace:
        chosen = [each.with_settings(settings, "--set") for each in workspace.listed.select([name])]
        from sheafdgl.tuning.search import Method, Search

        searches = [Search(workspace, experiment, Method(**method)) for experiment in chosen]
        workspace.connect()
        for search in searches:
            search.run()
    found = []
    for search in searches:
        if best := (tuning := search.tuning).best:
            extra = {"best": best.model_dump(mode="json"), "entry": search.entry(best)}
            found.append(tuning.model_dump(mode="json") | extra)
        else:
            note(f"{tuning.name}: No trial finished. The last one said: {tuning.trials[-1].error}")
    if as_json and found:
        click.echo(json.dumps(found if len(searches) > 1 else found[0], indent=1))
    elif found:
        click.echo("\n\n".join(f"# {_outcome(study)}\n{study['entry']}" for study in found))
    if len(found) < len(searches):
        raise SystemExit(1)


def _outcome(study: dict[str, Any]) -> str:
    score = study["best"]["score"]
    return f"The best trial of {len(study['trials'])}: {study['metric']} {score:.4f}"
