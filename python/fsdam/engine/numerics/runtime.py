"""Where and how tensors are computed: devices, forked processes and CUDA graphs."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from threading import Lock, get_ident

import numpy as np
import torch
from torch import Tensor

CPU = torch.device("cpu")
BLOCK_CELLS = {"cpu": 2**18, "cuda": 2**25}
THREADED_CELLS = 400_000  # a smaller table is fitted by one thread

_IMPORTED_IN = os.getpid()
_users_threads: dict[int, int] = {}  # for each caller inside `one_thread`
_setting_threads = Lock()


def survive_fork() -> None:
    """In a forked child, use one thread: OpenMP's others were not copied, and would be awaited for ever."""
    # R's mclapply() runs none of Python's fork hooks, so the process number is the only witness.
    if os.getpid() != _IMPORTED_IN and torch.get_num_threads() > 1:
        torch.set_num_threads(1)


@contextmanager
def computing(cells: float = 0) -> Iterator[None]:
    """Enter the engine to work on a table of so many cells: no autograd, and safe after a fork.

    PyTorch's threads meet at the end of every operation. On a small table that costs more than they gain, and many
    times more when another process holds one of their cores. So small work has one thread.
    """
    survive_fork()
    with torch.inference_mode(), one_thread() if cells < THREADED_CELLS else nullcontext():
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep the calling thread's work to itself, and then give it back the user's number of threads."""
    caller = get_ident()
    if caller in _users_threads:
        yield
        return
    with _setting_threads:
        # A new thread inherits the number that was set last, which may be another caller's 1.
        _users_threads[caller] = max([torch.get_num_threads(), *_users_threads.values()])
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _setting_threads:
            torch.set_num_threads(_users_threads.pop(caller))


def has_gpu() -> bool:
    """Whether this process can use CUDA, which does not survive a fork."""
    return os.getpid() == _IMPORTED_IN and torch.cuda.is_available()


def tensor(values: np.ndarray, device: torch.device = CPU) -> Tensor:
    """Copy an array, whatever its strides and flags, to a float64 tensor."""
    return torch.from_numpy(np.array(values, dtype=np.float64, order="C")).to(device)


def argsort(series: Tensor) -> Tensor:
    """Along the last axis. NumPy's vectorised sort is several times faster than PyTorch's on a CPU."""
    return series.argsort() if series.is_cuda else torch.from_numpy(np.argsort(series.numpy()))


def home(n_bytes: int, device: torch.device) -> torch.device:
    """Where data of this size should live: on the device if it fits well, else on the host."""
    if device.type == "cuda" and 4 * n_bytes > torch.cuda.mem_get_info(device)[0]:
        return CPU
    return device


def row_blocks(n: int, width: int, device: torch.device) -> Iterator[slice]:
    """Split n rows into blocks that stay in a CPU's cache, or that keep a GPU busy."""
    step = max(256, BLOCK_CELLS[device.type] // max(width, 64))
    return (slice(start, start + step) for start in range(0, max(n, 1), step))


def replayable(step: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """Wrap an in-place step that never reads a value back, so that a GPU replays it as a graph."""
    if device.type != "cuda":
        return step
    graph, side, calls = torch.cuda.CUDAGraph(), torch.cuda.Stream(device), 0

    def replay() -> None:
        nonlocal calls
        calls += 1
        with torch.cuda.device(device):
            if calls == 1:  # libraries set up their workspaces, which capture forbids
                side.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(side):
                    step()
                torch.cuda.current_stream().wait_stream(side)
                return
            if calls == 2:  # capture records the step and does not run it
                with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
                    step()
            graph.replay()

    return replay
