"""Time a training step and take its peak memory, beside the peer's, and print Markdown tables.

Run this on an idle machine. docs/speed.md says how to install the peer.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from timing import Rows, print_table

import sheafdgl as sd

HERE = Path(__file__).parent
# Channels, and how many times faster than the peer we mean to be.
TARGETS = {
    "cora": (128, 10),
    "senate": (128, 55),
    "house": (128, 130),
    "synthetic": (128, 50),
    "congress": (128, 100),
    "walmart": (64, 70),
}
CLASSICAL = "hypergnn hcha hypergcn ed-hnn unigcnii hnhn alldeepsets allsettransformer hypernd"
RAW = {"name": "hypernd", "backbone.raw": True}
# A row's name → our settings and the peer's model.
BASELINES = {f"`{name}`": ({"name": name}, name) for name in CLASSICAL.split()} | {
    "`hypernd`, `raw`": (RAW, "hypernd"),
    "`hypernd`, `raw`; the peer with a hidden layer": (RAW, "hypernd-hidden"),
}
VARIANTS = {
    "`directional` maps": {"maps": "directional"},
    "`general` maps": {"maps": "general"},
    "`sheaf-hypergcn`": {"name": "sheaf-hypergcn"},
}
THREE = ("cora", "house", "congress")

Settings = dict[str, Any]
Figures = dict[str, float]


def measure(*command: object) -> list[Figures]:
    """One process's figures for each of its models. Only the first model's memory is its own."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(f"{command[1]} failed:\n{done.stderr[-2000:]}")
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


def options(dataset: str) -> Settings:
    return {"name": dataset} | ({"alpha": 7} if dataset == "synthetic" else {})


def ours(dataset: Settings, *models: Settings) -> list[Figures]:
    def complete(settings: Settings) -> Settings:
        name = settings.get("name", "sheaf-hypergnn")
        stalk = 4 if name.startswith("sheaf-") else 1
        return {
            "name": name,
            "stalk": stalk,
            "channels": 128,
            "layers": 2,
            "dropout": 0.5,
        } | settings

    return measure(
        sys.executable, HERE / "ours.py", json.dumps([dataset, [*map(complete, models)]])
    )


def theirs(
    python: Path, dataset: str, channels: int, self_loops: bool, *names: str
) -> list[Figures]:
    data = sd.load_dataset(**options(dataset))
    graph = data.graph.with_self_loops() if self_loops else data.graph
    isolated = np.flatnonzero(graph.node_degree == 0)  # the peer needs a hyperedge on every node
    singletons = np.stack([isolated, graph.num_hyperedges + np.arange(len(isolated))])
    incidences = np.hstack([np.stack([graph.node, graph.hyperedge]), singletons])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "data.npz")
        np.savez(file, features=data.features, labels=data.labels, incidences=incidences)
        return measure(python, HERE / "peer.py", file, channels, *names)


def in_turn(*sides: Callable[[], list[Figures]]) -> list[Figures]:
    """Each side's median over three rounds, since a machine's speed drifts. Slow ones get one."""
    rounds = [[side()[0] for side in sides]]
    if max(figures["seconds"] for figures in rounds[0]) < 2:
        rounds += [[side()[0] for side in sides] for _ in range(2)]
    return [
        {key: statistics.median(figures[key] for figures in side) for key in side[0]}
        for side in zip(*rounds, strict=True)
    ]


def ms(figures: Figures) -> str:
    return f"{1e3 * figures['seconds']:,.1f}"


def ratio(a: Figures, b: Figures, key: str = "seconds") -> str:
    value = a[key] / b[key]
    return f"{value:.1f}×" if value >= 0.5 else f"{value:.2g}×"


def headline(python: Path, datasets: list[str]) -> Rows:
    yield ["Data", "f", "Ours, ms", "Peer, ms", "Faster", "Ours, GB", "Peer, GB", "Target"]
    for dataset in datasets:
        channels, target = TARGETS[dataset]
        we, they = in_turn(
            partial(ours, options(dataset), {"channels": channels}),
            partial(theirs, python, dataset, channels, False, "sheaf-hypergnn"),
        )
        memory = [f"{side['bytes'] / 1e9:.2f}" for side in (we, they)]
        yield [dataset, str(channels), ms(we), ms(they), ratio(they, we), *memory, f"{target}×"]


def baselines(python: Path, datasets: list[str]) -> Rows:
    def loops(row: str) -> bool:
        return sd.build_model(BASELINES[row][0]["name"], 1, 2).settings.self_loops

    cells: dict[str, list[str]] = {row: [] for row in BASELINES}
    for dataset in datasets:
        for self_loops in (False, True):
            rows = [row for row in BASELINES if loops(row) == self_loops]
            settings, names = zip(*(BASELINES[row] for row in rows), strict=True)
            sides = (
                ours(options(dataset), *settings),
                theirs(python, dataset, 128, self_loops, *names),
            )
            for row, we, they in zip(rows, *sides, strict=True):
                cells[row].append(f"{ms(we)} / {ms(they)} ({ratio(they, we)})")
    yield ["Model", *(f"{dataset}: ours / peer, ms" for dataset in datasets)]
    yield from ([row, *cells[row]] for row in BASELINES)


def variants(datasets: list[str]) -> Rows:
    yield ["Data", *VARIANTS]
    for dataset in datasets:
        base, *others = ours(options(dataset), {}, *VARIANTS.values())
        yield [dataset, *(ratio(other, base) for other in others)]


def scaling() -> Rows:
    def synthetic(nodes: int = 20_000, hyperedges: int = 10_000, size: int = 10) -> Settings:
        sizes = {"nodes": nodes, "hyperedges": hyperedges, "size": size, "alpha": size // 2}
        return options("synthetic") | sizes

    changes = {
        "10 × the nodes, hyperedges and incidences": synthetic(200_000, 100_000),
        "10 × the hyperedges and incidences": synthetic(hyperedges=100_000),
        "the same incidences in hyperedges of 20,000": synthetic(hyperedges=5, size=20_000),
    }
    models = [{"name": name, "channels": 32} for name in ("sheaf-hypergnn", "sheaf-hypergcn")]
    bases = [ours(synthetic(), model)[0] for model in models]
    yield ["Change", *(f"`{model['name']}`: time, memory" for model in models)]
    yield ["none", *(f"{ms(base)} ms, {base['growth'] / 1e6:.0f} MB" for base in bases)]
    for change, dataset in changes.items():
        pairs = [(ours(dataset, model)[0], base) for model, base in zip(models, bases, strict=True)]
        yield [change, *(f"{ratio(*pair)}, {ratio(*pair, 'growth')}" for pair in pairs)]


@click.command(help=__doc__)
@click.argument(
    "tables", nargs=-1, type=click.Choice(["headline", "baselines", "variants", "scaling"])
)
@click.option("--peer", type=click.Path(exists=True, path_type=Path), help="The peer's python.")
@click.option(
    "--dataset", "datasets", multiple=True, type=click.Choice(list(TARGETS)), help="[default: all]"
)
def main(tables: tuple[str, ...], peer: Path, datasets: tuple[str, ...]) -> None:
    every = {
        "headline": headline(peer, list(datasets or TARGETS)),
        "baselines": baselines(peer, list(datasets or THREE)),
        "variants": variants(list(datasets or THREE)),
        "scaling": scaling(),
    }
    if peer is None and {"headline", "baselines"} & set(tables or every):
        raise click.UsageError("The tables headline and baselines need --peer.")
    for table in tables or every:
        print_table(every[table])


if __name__ == "__main__":
    main()
