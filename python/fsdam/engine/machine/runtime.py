"""Where and how tensors are computed: threads, devices and forked processes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from threading import Lock, get_ident

import numpy as np
import torch
from torch import Tensor

CPU = torch.device("cpu")
PEAK_COPIES = 7  # of its data, that a fit holds at once
THREADED_CELLS = 400_000  # a smaller table is fitted by one thread

_IMPORTED_IN = os.getpid()
_callers: dict[int, int] = {}  # the threads that are in the engine, each with the user's number of threads
_entrance = Lock()  # held to enter or leave


def survive_fork() -> None:
    """In a forked child, use one thread: OpenMP's others were not copied, and would be awaited for ever."""
    # R's mclapply() runs none of Python's fork hooks, so the process number is the only witness.
    if os.getpid() != _IMPORTED_IN and torch.get_num_threads() > 1:
        torch.set_num_threads(1)


@contextmanager
def computing(cells: float = 0, gradients: bool = False) -> Iterator[None]:
    """Enter the engine to work on a table of so many cells: safe after a fork, and with no autograd unless some step
    turns it on for its own `gradients`.

    PyTorch's threads meet at the end of every operation. On a small table that costs more than they gain, and many
    times more when another process holds one of their cores. So small work has one thread.
    """
    survive_fork()
    try:
        with torch.no_grad() if gradients else torch.inference_mode(), _threads(cells >= THREADED_CELLS):
            yield
    except torch.cuda.OutOfMemoryError as error:
        raise MemoryError(
            "The GPU ran out of memory. Free some, ask for fewer starts or components, or use the CPU: "
            '`device="cpu"` in Python, and a GPU number of -1 in R.'
        ) from error


@contextmanager
def _threads(several: bool) -> Iterator[None]:
    """The outermost call chooses one thread or the user's number, within the cores at hand, and then restores it."""
    caller = get_ident()
    if caller in _callers:
        yield
        return
    with _entrance:
        # A new thread inherits the number that was set last, which may be another caller's 1.
        _callers[caller] = max([torch.get_num_threads(), *_callers.values()])
        torch.set_num_threads(min(_callers[caller], _cores()) if several else 1)
    try:
        yield
    finally:
        with _entrance:
            torch.set_num_threads(_callers.pop(caller))


@cache
def _cores() -> int:
    """PyTorch counts the host's cores, and joblib those of a container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def has_gpu(index: int | None = None) -> bool:
    """Whether this process can compute on that GPU, by default PyTorch's current one.

    CUDA does not survive a fork, and PyTorch calls a card available even if it has no kernels for it.
    """
    if os.getpid() != _IMPORTED_IN or not torch.cuda.is_available() or (index or 0) >= torch.cuda.device_count():
        return False
    try:
        return torch.ones(1, device=gpu(index)).add_(1).item() == 2
    except RuntimeError:
        return False


def gpu(index: int | None) -> torch.device:
    """With its index, which some of PyTorch's functions need and which another thread would not assume."""
    return torch.device("cuda", torch.cuda.current_device() if index is None else index)


def tensor(values: np.ndarray, device: torch.device = CPU) -> Tensor:
    """Copy an array, whatever its strides and flags, to a float64 tensor."""
    return torch.from_numpy(np.array(values, dtype=np.float64, order="C")).to(device)


def empty(shape: Sequence[int], device: torch.device) -> Tensor:
    """Room for a table. On a CPU, a large array of NumPy's is first written several times as fast as PyTorch's."""
    return (
        torch.from_numpy(np.empty(shape)) if device == CPU else torch.empty(shape, dtype=torch.float64, device=device)
    )


def empty_like(*tables: Tensor) -> Tensor:
    """Room for what an operation on their cells gives."""
    return empty(np.broadcast_shapes(*(table.shape for table in tables)), tables[0].device)


def home(n_bytes: int, device: torch.device) -> torch.device:
    """Where data of this size should live: on the device if it fits well, else on the host."""
    if device != CPU and PEAK_COPIES * n_bytes > torch.cuda.mem_get_info(device)[0]:
        return CPU
    return device


def argsort(series: Tensor) -> Tensor:
    """Along the last axis. On a CPU, NumPy's is several times as fast."""
    return torch.from_numpy(np.argsort(series.numpy())) if series.device == CPU else series.argsort()


def nonzero(mask: Tensor) -> Tensor:
    """The places of a mask's true cells, counted through all of it. On a CPU, NumPy's is several times as fast."""
    return torch.from_numpy(np.flatnonzero(mask.numpy())) if mask.device == CPU else mask.flatten().nonzero()[:, 0]
