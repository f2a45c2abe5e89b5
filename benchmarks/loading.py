"""Time and peak memory of reading a membership table, and of encoding a wide node table.

    python benchmarks/loading.py [--rows 5000000] [--repeats 3]

Each table is read in a new process. The time is CPU time, the median of the repeats, and leaves out
the imports. The memory includes them.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

WIDE = {"cora": (2708, 1433), "citeseer": (3312, 3703)}


def write_memberships(path: Path, rows: int) -> None:
    """Shuffled text ids, with five rows to each node and to each hyperedge on average."""
    random = np.random.default_rng(0)
    with path.open("w") as file:
        file.write("node,hyperedge\n")
        for start in range(0, rows, 100_000):
            pairs = random.integers(rows // 5, size=(min(100_000, rows - start), 2)).tolist()
            file.writelines(f"member-{v},group-{e}\n" for v, e in pairs)


def write_words(path: Path, rows: int, columns: int) -> None:
    """A bag of words in which one cell of a hundred is 1."""
    random = np.random.default_rng(0)
    with path.open("w") as file:
        file.write(",".join(["id", *(f"word{k}" for k in range(columns))]) + "\n")
        for row in range(rows):
            cells = np.where(random.random(columns) < 0.01, "1", "0")
            file.write(",".join([f"member-{row}", *cells.tolist()]) + "\n")


def load(structure: Path, nodes: Path | None) -> tuple[float, float]:
    """Seconds, and peak gigabytes."""
    from sheafdgl import io

    tiny = structure.with_name("tiny.csv")
    tiny.write_text("node,hyperedge\na,b\n")
    io.read(tiny)  # which imports the readers
    start = time.process_time()
    tables = io.read(structure, nodes)
    io.Encoding.learn(tables.nodes).apply(tables.nodes)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def measure(name: str, repeats: int, structure: Path, nodes: Path | None = None) -> float:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        seconds, peak = np.median([pool.apply(load, (structure, nodes)) for _ in range(repeats)], 0)
    print(f"{name:<44}{seconds:7.2f} s{peak:7.2f} GB", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    rows, repeats = vars(parser.parse_args()).values()
    with tempfile.TemporaryDirectory() as folder:
        structure, nodes = Path(folder, "groups.csv"), Path(folder, "nodes.csv")
        times = []
        for size in (rows // 10, rows):
            write_memberships(structure, size)
            times.append(measure(f"Membership table, {size:,} rows", repeats, structure))
        print(f"Ten times the rows take {times[1] / times[0]:.1f} times as long.")
        write_memberships(structure, 5000)
        for name, shape in WIDE.items():
            write_words(nodes, *shape)
            measure(
                f"Node table like {name}'s, {shape[0]:,} × {shape[1]:,}", repeats, structure, nodes
            )


if __name__ == "__main__":
    main()
