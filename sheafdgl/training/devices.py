"""Choosing a device, reading from it without stalling it, and staying within its memory."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import torch
from torch import Tensor

from sheafdgl.errors import ConfigError, LimitError, TrainingError
from sheafdgl.kernels import memory
from sheafdgl.limits import Limit
from sheafdgl.settings import ModelSettings

REMEDY = (
    "Train on mini-batches with `batch_size=1024` (or a smaller batch), or lower channels, stalk "
    "or layers."
)


def choose_device(name: str | torch.device) -> torch.device:
    """Return the device for "auto", "cpu", "cuda" or "cuda:K". "auto" prefers a GPU."""
    name, gpus = str(name), torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "cpu" or (name == "auto" and not gpus):
        return torch.device("cpu")
    if not (match := re.fullmatch(r"auto|cuda(?::(\d+))?", name)):
        raise ConfigError(f"The device {name!r} is unknown. Use auto, cpu, cuda or cuda:K.")
    if (index := int(match[1] or 0)) >= gpus:
        raise ConfigError(
            f'There is no device {name}: torch finds {gpus} CUDA GPUs. Use `device="cpu"`.'
        )
    return torch.device("cuda", index)


def is_asynchronous(device: torch.device) -> bool:
    """Whether the host queues work for the device, and goes on without waiting for it."""
    return device.type == "cuda"


def default_generator(device: torch.device) -> torch.Generator:
    if device.type == "cuda":
        return torch.cuda.default_generators[device.index]
    return torch.default_generator


def copy_to_host(tensors: list[Tensor]) -> Callable[[], list[Tensor]]:
    """Queue copies to the CPU. The function returned waits for those, and for no later work."""
    copies = [tensor.to("cpu", non_blocking=tensor.is_cuda) for tensor in tensors]
    gpus = {tensor.device for tensor in tensors if tensor.is_cuda}
    events = [torch.cuda.current_stream(gpu).record_event() for gpu in gpus]

    def wait() -> list[Tensor]:
        for event in events:
            event.synchronize()
        return copies

    return wait


def free_memory(device: torch.device) -> int:
    """The bytes that a run could still allocate on the device."""
    if device.type == "cuda":
        spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + spare
    memory.empty_cache()
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # a container's own limit
        ceiling = int(Path("/sys/fs/cgroup/memory.max").read_text())
        free = min(free, ceiling - psutil.Process().memory_info().rss)
    return free


def check_memory(
    settings: ModelSettings,
    in_features: int,
    nodes: int,
    incidences: int,
    device: torch.device,
    full_maps: bool = False,
) -> None:
    """Refuse a run that cannot fit. The estimate errs low, since plugins vary."""
    hidden = settings.stalk * settings.channels
    weights = in_features * hidden + settings.layers * settings.channels**2
    signals = (4 + 3 * settings.layers) * nodes * hidden
    block = 0 if settings.maps is None else settings.stalk ** (2 if full_maps else 1)
    maps = (4 + 2 * settings.layers) * incidences * block
    floats = 5 * weights + signals + maps  # each weight, its gradient, Adam's two, and the best
    expect_room(floats, "This run", REMEDY, device)


def expect_room(floats: int, purpose: str, remedy: str, device: str | torch.device = "cpu") -> None:
    """Refuse work that needs more numbers at once than the device can hold."""
    limit = Limit("memory", "SHEAFDGL_MAX_MEMORY", free_memory(torch.device(device)))
    if 4 * floats > limit.value:
        raise LimitError(
            f"{purpose} would need about {4 * floats / 1e9:,.2f} GB, and {device} has "
            f"{limit.value / 1e9:,.2f} GB to give. {remedy} To try anyway, set the environment "
            f"variable {limit.variable} to a larger number of bytes."
        )


@contextmanager
def explain_out_of_memory(device: torch.device) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        exhausted = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not exhausted and "can't allocate memory" not in str(error):
            raise
        raise TrainingError(f"{device} ran out of memory. {REMEDY}") from error


def reset_peak_memory(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.init()
        torch.cuda.reset_peak_memory_stats(device)
    else:
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")


def peak_memory(device: torch.device) -> int:
    """The most bytes in use since the last reset: by a GPU's tensors, or by the whole process.

    Outside Linux, the CPU's figure is the present size.
    """
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    with suppress(OSError):
        if match := re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()):
            return int(match[1]) * 1024
    return psutil.Process().memory_info().rss
