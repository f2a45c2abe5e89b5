"""How a step is measured, the same way for us and for the peer. It needs only torch."""

import re
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

Rows = Iterator[list[str]]  # a table, header first


def training_step(
    model: nn.Module, logits: Callable[[], Tensor], labels: Tensor
) -> Callable[[], None]:
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits(), labels).backward()
        optimizer.step()

    return step


def median_seconds(step: Callable[[], object], seconds: float = 1.5) -> float:
    """Measure for that long, after a third as long of warm-up."""

    def repeat(seconds: float, at_least: int) -> list[float]:
        times: list[float] = []
        while sum(times) < seconds or len(times) < at_least:
            start = time.perf_counter()
            step()
            times.append(time.perf_counter() - start)
        return times

    (first,) = repeat(0, 1)  # it compiles, converts and sorts
    if first > 20:  # too slow for a median, so the better of two
        return min(first, *repeat(0, 1))
    repeat(seconds / 3, 0)
    return statistics.median(repeat(seconds, 3))


def print_table(rows: Rows) -> None:
    for number, row in enumerate(rows):
        print(f"| {' | '.join(row)} |", flush=True)
        if number == 0:
            print("|---" + "|--:" * (len(row) - 1) + "|")
    print()


def resident_bytes(peak: bool = True) -> int:
    """Of the whole process, interpreter and libraries included. Linux only."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", status)[0])
