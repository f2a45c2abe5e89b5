"""`sheafdgl data`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sheafdgl.cli import options
from sheafdgl.cli.output import note, print_table
from sheafdgl.cli.reading import reading_options
from sheafdgl.plugin_system.catalog import Catalog

if TYPE_CHECKING:
    from sheafdgl.io.summary import Distribution, Summary

_FILE = click.Path(path_type=Path)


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
    from sheafdgl.io.sources import describe

    summary = describe(source, label, Catalog(plugins), data_dir, reading)
    if as_json:
        click.echo(json.dumps(asdict(summary), indent=2))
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
    nodes_to: Path | None,
    hyperedges_to: Path | None,
    reading: dict[str, Any],
    data_dir: Path | None,
    plugins: tuple[Path, ...],
    **writing: Any,
) -> None:
    """Write SOURCE in the format of TARGET, and say what that format cannot hold."""
    from sheafdgl.io import sources

    writing |= {"nodes": nodes_to, "hyperedges": hyperedges_to}
    sources.convert(source, Catalog(plugins), data_dir, reading, **writing)
    note(
        f"Wrote {', '.join(map(str, filter(None, (writing['target'], nodes_to, hyperedges_to))))}."
    )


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


def _rows(summary: "Summary") -> list[tuple[str, str]]:
    rows = [
        ("Nodes", f"{summary.nodes:,}"),
        ("Hyperedges", f"{summary.hyperedges:,}"),
        ("Incidences", f"{summary.incidences:,}"),
        ("Node attributes", f"{summary.node_attributes:,}"),
        ("Hyperedge attributes", f"{summary.hyperedge_attributes:,}"),
        ("Incidence attributes", f"{summary.incidence_attributes:,}"),
        *((f"Role {name[:30]}", f"{size:,}") for name, size in [*summary.roles.items()][:12]),
        *_distribution("Hyperedge size", summary.hyperedge_size),
        *_distribution("Node degree", summary.node_degree),
    ]
    if labels := summary.labels:
        largest = sorted(labels.classes.items(), key=lambda item: -item[1])
        rows.append(("Classes", f"{len(largest):,}, and {labels.unlabelled:,} nodes without one"))
        rows += [(f"  {name[:30]}", f"{size:,}") for name, size in largest[:12]]
        if labels.homophily is not None:
            chance = f"{labels.homophily_by_chance:.1%} by chance"
            rows.append(("Homophily", f"{labels.homophily:.1%}, against {chance}"))
    return [*rows, ("Odd", ", ".join(summary.oddities) or "nothing")]


def _distribution(name: str, values: "Distribution") -> list[tuple[str, str]]:
    middle = f"median {values.median:g}, mean {values.mean:.2f}"
    most = max(values.histogram.values(), default=0)
    width = len(f"{most:,}")
    return [
        (name, f"{values.min:,} to {values.max:,}, {middle}"),
        *(
            (f"  {span}", f"{number:>{width},} {'#' * round(30 * number / most)}")
            for span, number in values.histogram.items()
        ),
    ]
