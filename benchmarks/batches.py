"""Mini-batches: their accuracy on Walmart, and their memory on a million nodes.

Each row is the `sheafdgl run` that it shows, in a process of its own.
"""

import json
import subprocess
import sys
import tempfile

import click

MILLION = [
    "dataset.alpha=2",
    "dataset.nodes=1000000",
    "dataset.hyperedges=333334",
    "split.train=0.1",
    "split.valid=0.02",
    "runs=1",
    "epochs=1",
    "batch_size=1024",
]
CASES = {
    "walmart": [
        ("walmart/sheaf-hypergnn", ["runs=1", "epochs=200"]),
        ("walmart/sheaf-hypergnn", ["runs=1", "epochs=12", "batch_size=4096", "sampling.hops=2"]),
        ("walmart/sheaf-hypergnn", ["runs=1", "epochs=10", "batch_size=1024"]),
    ],
    "million": [
        ("demo/sheaf-hypergnn", [*MILLION, "channels=8"]),
        ("demo/mlp", [*MILLION, "channels=32", "sampling={hyperedges=1,members=1}"]),
    ],
}


@click.command(help=__doc__)
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
def main(cases: tuple[str, ...]) -> None:
    click.echo("| Experiment | Settings | Test % | Peak GB |\n|---|---|--:|--:|")
    for name, settings in (row for case in cases or CASES for row in CASES[case]):
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "sheafdgl", "run", name, "--json", "--out", out]
            command += [f"--set={setting}" for setting in settings]
            printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        (run,) = json.loads(printed)[0]["runs"]
        click.echo(
            f"| `{name}` | {', '.join(settings)} | {100 * run['test_accuracy']:.1f} | "
            f"{run['peak_memory_bytes'] / 1e9:.2f} |"
        )


if __name__ == "__main__":
    main()
