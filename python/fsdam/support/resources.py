"""The machine: which device to use, what fits in memory, and showing progress."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psutil
import torch

from fsdam.engine.numerics.runtime import CPU, has_gpu

from .checks import refuse
from .messages import InputError, word

PATIENCE = 2.0  # seconds before a progress bar appears by itself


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
    device, count = torch.device(choice), torch.cuda.device_count() if has_gpu() else 0
    if (device.index or 0) >= count:
        cpu = 'device="cpu"'
        raise InputError(
            f"{word('device')} asks for GPU {device.index or 0}, counting from 0, but this process can use "
            f"{count}. Choose one that exists, or {word(cpu)}."
        )
    return device


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    limit = psutil.virtual_memory().total
    if n_bytes > limit:
        raise InputError(
            f"{what} would need about {n_bytes / 2**30:,.0f} GiB of memory, and the limit is this "
            f"machine's {limit / 2**30:,.0f} GiB. {remedy}"
        )


@contextmanager
def progress(total: int, unit: str, verbose: bool | None) -> Iterator[Callable[[int], None]]:
    """Yields a function that hears how many are done. With `verbose` None, only long work shows a bar."""
    due = time.monotonic() + {True: 0.0, None: PATIENCE, False: float("inf")}[verbose]
    bar = None

    def report(done: int) -> None:
        nonlocal bar, due
        if time.monotonic() < due:
            return
        if bar is None:
            from tqdm import tqdm  # noqa: PLC0415

            bar = tqdm(total=total, initial=done, unit=unit, desc="fsdam", leave=bool(verbose))
        bar.n, due = done, time.monotonic() + 0.2 * (done < total)
        bar.refresh()

    try:
        yield report
        if bar is not None:
            bar.n = total
    finally:
        if bar is not None:
            bar.close()
