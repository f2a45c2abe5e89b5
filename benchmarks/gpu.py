"""Time Triton's kernels beside the portable ones on a GPU, and print Markdown tables.

The table of kernels needs only torch, Triton and Numba. That of training steps needs the whole
package and the datasets, and is left out where the package's dependencies are missing.
"""

import os
from collections.abc import Callable
from importlib.util import find_spec

import torch
import triton
from timing import Rows, median_seconds, print_table, training_step

import sheafdgl as sd
from sheafdgl.kernels import fused
from sheafdgl.kernels.furthest import furthest_pairs
from sheafdgl.kernels.pattern import Groups, Pattern

Step = Callable[[], object]

# Nodes, hyperedges, their size, and channels.
SHAPES = [(2_000, 80_000, 10, 128), (200_000, 100_000, 10, 16), (200_000, 100_000, 10, 128)]
CHANNELS = {"cora": 128, "house": 128, "congress": 128, "walmart": 64}
COLUMNS = ["Triton, ms", "Portable, ms", "Faster"]


def compare(step: Step) -> list[str]:
    seconds = []
    for kernels in ("triton", "portable"):
        os.environ["SHEAFDGL_KERNELS"] = kernels
        seconds.append(median_seconds(lambda: (step(), torch.cuda.synchronize()), seconds=0.3))
    return [*(f"{1e3 * s:.2f}" for s in seconds), f"{seconds[1] / seconds[0]:.1f}×"]


def kernel_steps(nodes: int, hyperedges: int, size: int, channels: int) -> dict[str, Step]:
    row = torch.arange(hyperedges).repeat_interleave(size)
    column = torch.randint(nodes, row.shape)
    pattern = Pattern(Groups.of(row, hyperedges), Groups.of(column, nodes)).to("cuda")
    shapes = (len(row), 4), (len(row), 4), (nodes, 4), (nodes, 4, channels)
    inputs = [torch.randn(shape, device="cuda", requires_grad=True) for shape in shapes]
    blocks, x = inputs[0], inputs[3]
    return {
        "relay and its gradients": lambda: torch.autograd.grad(
            fused.relay(pattern, *inputs), inputs, x
        ),
        "furthest pairs": lambda: furthest_pairs(pattern, blocks, x, exact=False),
    }


def kernels() -> Rows:
    yield ["Nodes", "Incidences", "f", "Kernel", *COLUMNS]
    for nodes, hyperedges, size, channels in SHAPES:
        for name, step in kernel_steps(nodes, hyperedges, size, channels).items():
            yield [f"{nodes:,}", f"{hyperedges * size:,}", str(channels), name, *compare(step)]


def model_step(data: "sd.Dataset", name: str, channels: int) -> Step:
    sizes = {"stalk": 4, "channels": channels, "layers": 2, "dropout": 0.5}
    model = sd.build_model(name, data.num_features, data.num_classes, **sizes).cuda()
    graph, features, labels = (part.to("cuda") for part in (data.graph, data.features, data.labels))
    return training_step(model, lambda: model(graph, features), labels)


def steps() -> Rows:
    yield ["Data", "f", "Model", *COLUMNS]
    for dataset, channels in CHANNELS.items():
        data = sd.load_dataset(dataset)
        for name in ("sheaf-hypergnn", "sheaf-hypergcn"):
            yield [dataset, str(channels), f"`{name}`", *compare(model_step(data, name, channels))]


if __name__ == "__main__":
    print(
        f"{torch.cuda.get_device_name()}, torch {torch.__version__}, Triton {triton.__version__}\n"
    )
    print_table(kernels())
    if find_spec("pydantic"):
        print_table(steps())
