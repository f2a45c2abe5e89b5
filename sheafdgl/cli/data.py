"""`sheafdgl data`"""

import json
from pathlib import Path
from typing import Any

import click

from sheafdgl.cli import flags, options
from sheafdgl.cli.output import note, print_table
from sheafdgl.cli.reading import reading_options
from sheafdgl.display.text import count
from sheafdgl.plugin_system.catalog import Catalog

_FILE = click.Path(path_type=Path)
_ODDITIES = {
    "isolated_nodes": "isolated node",
    "empty_hyperedges": "empty hyperedge",
    "singleton_hyperedges": "singleton hyperedge",
    "duplicate_hyperedges": "duplicate hyperedge",
    "zero_weight_hyperedges": "zero-weight hyperedge",
}


@click.group("data")
def command() -> None:
    """Describe, convert or download hypergraphs."""


@command.command()
@click.argument("source")
@click.option("--label", metavar="COLUMN", help="The nodes' classes. [default: label, if present]")
@options.as_json
@reading_options
@options.data_dir
@options.plugins
def info(
    source: str,
    label: str | None,
    as_json: bool,
    reading: dict[str, Any],
    data_dir: Path | None,
    plugins: tuple[Path, ...],
) -> None:
    """Describe SOURCE, which is a file, a folder or a dataset's name."""
    from sheafdgl.io.sources import open_source
    from sheafdgl.io.summary import summarize

    summary = summarize(open_source(source, Catalog(plugins), data_dir, reading), label)
    if as_json:
        click.echo(json.dumps(summary, indent=2))
    else:
        print_table([source, ""], _rows(summary))


@command.command()
@click.argument("source")
@click.argument("target", type=_FILE)
@click.option("--to", metavar="NAME", help="The target's format. [default: by its suffix]")
@click.option("--nodes-to", type=_FILE, metavar="TABLE", help="Also write the node table.")
@click.option(
    "--hyperedges-to", type=_FILE, metavar="TABLE", help="Also write the hyperedge table."
)
@click.option("--force", is_flag=True, help="Overwrite files that exist.")
@reading_options
@options.data_dir
@options.plugins
def convert(
    source: str,
    target: Path,
    to: str | None,
    force: bool,
    nodes_to: Path | None,
    hyperedges_to: Path | None,
    reading: dict[str, Any],
    data_dir: Path | None,
    plugins: tuple[Path, ...],
) -> None:
    """Write SOURCE in the format of TARGET, and say what that format cannot hold."""
    from sheafdgl.io import sources, write

    catalog = Catalog(plugins)
    tables = sources.as_tables(sources.open_source(source, catalog, data_dir, reading))
    flags.rename(nodes="nodes_to", hyperedges="hyperedges_to")
    write(tables, target, nodes_to, hyperedges_to, catalog=catalog, to=to, force=force)
    note(f"Wrote {', '.join(str(file) for file in (target, nodes_to, hyperedges_to) if file)}.")


@command.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@options.data_dir
@options.plugins
def fetch(names: tuple[str, ...], data_dir: Path | None, plugins: tuple[Path, ...]) -> None:
    """Download to the cache whatever these datasets lack, and check that they load."""
    from sheafdgl.data.downloads import cache_dir
    from sheafdgl.data.loading import load_from

    catalog = Catalog(plugins)
    for dataset in [catalog.get("dataset", name) for name in names]:
        graph = load_from(dataset, {}, 0, data_dir).graph
        size = f"{graph.num_nodes:,} nodes and {graph.num_hyperedges:,} hyperedges"
        click.echo(f"{dataset.name} is ready: {size}.")
    note(f"Downloads are kept in {cache_dir()}.")


def _rows(summary: dict[str, Any]) -> list[tuple[str, str]]:
    counted = ["nodes", "hyperedges", "incidences", *(k for k in summary if "attributes" in k)]
    rows = [(key.replace("_", " ").capitalize(), f"{summary[key]:,}") for key in counted]
    rows += [(f"Role {name[:30]}", f"{n:,}") for name, n in [*summary["roles"].items()][:12]]
    rows += _distribution("Hyperedge size", **summary["hyperedge_size"])
    rows += _distribution("Node degree", **summary["node_degree"])
    if labels := summary["labels"]:
        largest = sorted(labels["classes"].items(), key=lambda item: -item[1])
        rows.append(
            ("Classes", f"{len(largest):,}, and {labels['unlabelled']:,} nodes without one")
        )
        rows += [(f"  {name[:30]}", f"{size:,}") for name, size in largest[:12]]
        if labels["homophily"] is not None:
            text = "{homophily:.1%}, against {homophily_by_chance:.1%} by chance"
            rows.append(("Homophily", text.format(**labels)))
    odd = [count(summary[key], noun) for key, noun in _ODDITIES.items() if summary[key]]
    if summary["components"] > 1:
        odd.append(count(summary["components"], "separate component"))
    return [*rows, ("Odd", ", ".join(odd) or "nothing")]


def _distribution(name: str, histogram: dict[str, int], **figures: float) -> list[tuple[str, str]]:
    most = max(histogram.values(), default=0)
    width = len(f"{most:,}")
    bars = [(f"  {k}", f"{n:>{width},} {'#' * round(30 * n / most)}") for k, n in histogram.items()]
    return [
        (name, "{min:,} to {max:,}, median {median:g}, mean {mean:.2f}".format(**figures)),
        *bars,
    ]
