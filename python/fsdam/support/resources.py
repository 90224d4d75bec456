"""The machine: which device to use, what fits in memory, and showing progress."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import torch

from fsdam.engine.machine.runtime import CPU, gpu, has_gpu

from .blas import restore_blas
from .checks import refuse
from .messages import InputError, warn, word

PATIENCE = 2.0  # seconds before progress is shown unasked
FRAME_SECONDS = 0.2  # between the frames of a bar
LINE_SECONDS = 60.0  # between the lines of a log


restore_blas()


def check_device(value: Any) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(value)):
        raise refuse("device", '"auto", "cpu", "cuda" or "cuda:N"', value)
    return str(value)


def pick_device(choice: str, rows: int, cpu_seconds: float) -> torch.device:
    """The device for work on so many rows at a time, which a CPU would finish in about that time."""
    if choice == "auto":
        # A GPU gains nothing on few rows, and starting CUDA takes about a second.
        worthwhile = rows >= 2000 and cpu_seconds > (0.2 if torch.cuda.is_initialized() else 1.5)
        choice = "cuda" if worthwhile and has_gpu() else "cpu"
    if choice == "cpu":
        return CPU
    index = torch.device(choice).index
    if not has_gpu(index):
        cpu = 'device="cpu"'
        raise InputError(
            f"{word('device')} asks for GPU {index or 0}, counting from 0, which this process cannot use: it is absent "
            f"or full, or this build of PyTorch has no kernels for it. Choose another, or {word(cpu)}."
        )
    return gpu(index)


def on_device[Result](choice: str, rows: int, cpu_seconds: float, work: Callable[[torch.device], Result]) -> Result:
    """Do the `work` where `pick_device` says. If a GPU that the user did not ask for fails, do it again on the CPU."""
    device = pick_device(choice, rows, cpu_seconds)
    try:
        return work(device)
    except (RuntimeError, MemoryError, FloatingPointError) as error:
        if choice != "auto" or device == CPU:
            raise
        cause = str(error).partition("\n")[0].partition(". ")[0]
    # Outside the handler, whose traceback holds the card's tensors.
    warn(f"The GPU failed ({cause}), so the work is done again on the CPU.", RuntimeWarning)
    return work(CPU)


def device_at_hand(choice: str) -> str:
    """A device that was chosen earlier, perhaps on another machine; the CPU if it cannot be used here."""
    return "cpu" if choice.startswith("cuda") and not has_gpu(torch.device(choice).index) else choice


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    room, limit = memory_left()
    if n_bytes > room:
        raise InputError(
            f"{what} would need about {n_bytes / 2**30:,.1f} GiB of memory, and the limit is the "
            f"{room / 2**30:,.1f} GiB that {limit} leaves. {remedy}"
        )


def memory_left() -> tuple[float, str]:
    """The most bytes that this process could add to those it holds, and what sets that."""
    process = psutil.Process()
    held = process.memory_info()
    rooms = [
        (psutil.virtual_memory().total - held.rss, "this machine"),
        (control_group_bytes() - held.rss, "this container or job"),
    ]
    if sys.platform == "linux":
        for kind, used in ((psutil.RLIMIT_AS, held.vms), (psutil.RLIMIT_DATA, held.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                rooms.append((limit - used, "this process's `ulimit`"))
    room, cause = min(rooms)
    return max(room, 0), cause


@cache
def control_group_bytes(root: Path = Path("/")) -> float:
    """The least memory limit of this process's control groups and their parents, as Docker and Slurm set them."""
    limits, membership = [float("inf")], root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers not in ("", "memory"):  # version 2 names no controller
            continue
        name, own = "memory.limit_in_bytes" if controllers else "memory.max", Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # not mounted here, or "max"
                limits.append(int((root / "sys/fs/cgroup" / controllers / folder / name).read_text()))
    return min(limits)


@contextmanager
def progress(total: int, unit: str, verbose: bool | None) -> Iterator[Callable[[int], None]]:
    """Yields a function that hears how many are done. With `verbose` None, only long work is shown.

    A terminal or a notebook gets a bar. A log, which keeps every frame, gets a line each minute.
    """
    start = time.monotonic()
    due = start + {True: 0.0, None: PATIENCE, False: float("inf")}[verbose]
    bar = None

    def line(done: int) -> None:
        state = (
            f"{done:,} of {total:,} {unit}s" if total > 1 else f"the {unit} is {'done' if done else 'still running'}"
        )
        print(f"fsdam: {state} after {time.monotonic() - start:,.0f} s", file=sys.stderr)

    def report(done: int) -> None:
        nonlocal bar, due
        if time.monotonic() < due:
            return
        if not _redraws():
            line(done)
            due = time.monotonic() + LINE_SECONDS
            return
        if bar is None:
            from tqdm import tqdm

            bar = tqdm(total=total, initial=done, unit=unit, desc="fsdam", leave=bool(verbose))
        bar.n, due = done, time.monotonic() + FRAME_SECONDS * (done < total)
        bar.refresh()

    try:
        yield report
        if bar is not None:
            bar.n = total
        elif verbose:
            line(total)
    finally:
        if bar is not None:
            bar.close()


def _redraws() -> bool:
    """Whether a bar can overwrite itself. reticulate passes an interactive R off as a terminal."""
    return sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")
